/* Reads context switches from whichever records a recording has for them. */
#ifndef SPC_IMPORT_SCHED_SWITCHES_H
#define SPC_IMPORT_SCHED_SWITCHES_H

#include "import/sched/schedule.h"

/* Decides where switches will come from, once the events are known. */
void spc_switches_choose_source(spc_scheduler *scheduler);

spc_error *spc_switches_on_record(spc_scheduler *scheduler, const spc_record *record);

/* For a decoded sample of an event with a role in scheduling, after it has been added. */
spc_error *spc_switches_on_sample(spc_scheduler *scheduler, const spc_record *record,
                                  spc_thread_state *thread);

/* Finds the threads that perf attached to and that never ran. Call it before they are finished. */
void spc_switches_find_sleepers(spc_scheduler *scheduler);

/* Says which perf flag to add, if the recording asked for switches but holds too little. */
spc_error *spc_switches_finish(spc_scheduler *scheduler);

#endif
