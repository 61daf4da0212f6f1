/* Reads context switches from whichever records a recording has for them. */
#ifndef SPC_IMPORT_SCHED_SWITCHES_H
#define SPC_IMPORT_SCHED_SWITCHES_H

#include "import/state.h"

/* Decides where switches will come from, once the events are known. */
void spc_switches_choose_source(spc_import *import);

spc_error *spc_switches_on_record(spc_import *import, const spc_record *record);

/* For the samples of an event with a role in scheduling. */
spc_error *spc_switches_on_sample(spc_import *import, const spc_record *record,
                                  spc_thread_state *thread, const spc_stack_ref *stack);

/* Says which perf flag to add, if the recording asked for switches but holds too little. */
spc_error *spc_switches_finish(spc_import *import);

#endif
