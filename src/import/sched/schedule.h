/*
 * Cuts each thread's observed life into spans: on a CPU, off it, or unknown. A span is known only
 * if both its ends were recorded and agree, and no loss could hide a switch within it.
 */
#ifndef SPC_IMPORT_SCHED_SCHEDULE_H
#define SPC_IMPORT_SCHED_SCHEDULE_H

#include "import/state.h"

spc_error *spc_schedule_switch_in(spc_import *import, spc_thread_state *thread, uint32_t cpu);

/* `wait` serves unless a sched_switch sample has just said why. */
spc_error *spc_schedule_switch_out(spc_import *import, spc_thread_state *thread, uint32_t cpu,
                                   spc_wait wait);

void spc_schedule_wake(const spc_import *import, spc_thread_state *thread);

/* The thread, which has been observed, did something now, so it is on that CPU. */
spc_error *spc_schedule_on_activity(spc_import *import, spc_thread_state *thread, uint32_t cpu);

/* Likewise, for what cannot happen near a switch-out, and so ends any gap. */
spc_error *spc_schedule_on_proof_of_running(spc_import *import, spc_thread_state *thread,
                                            uint32_t cpu);

/* Closes the last span. A thread that has not exited is taken to go on as it was until `end`. */
spc_error *spc_schedule_finish(spc_import *import, spc_thread_state *thread, uint64_t end);

#endif
