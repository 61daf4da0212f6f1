/* Lost records and throttling: the times for which the recording says less than it seems to. */
#ifndef SPC_IMPORT_SCHED_LOSSES_H
#define SPC_IMPORT_SCHED_LOSSES_H

#include "import/state.h"

/* A consumer's `loss`. */
spc_error *spc_losses_foresee(void *context, uint64_t start, uint64_t end, uint32_t cpu,
                              uint64_t count);

/* Writes the losses that have begun by now, and moves import->uncertain_until past them. */
spc_error *spc_losses_catch_up(spc_import *import);

spc_error *spc_losses_on_record(spc_import *import, const spc_record *record);
spc_error *spc_losses_on_throttle(spc_import *import, const spc_record *record);

/* Settles the total. Call it before the threads are finished. */
spc_error *spc_losses_finish(spc_import *import);

#endif
