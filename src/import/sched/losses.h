/* Lost records and throttling: the times for which the recording says less than it seems to. */
#ifndef SPC_IMPORT_SCHED_LOSSES_H
#define SPC_IMPORT_SCHED_LOSSES_H

#include "import/machine/mappings.h"
#include "import/sched/schedule.h"

typedef struct spc_loss {
    uint64_t start, end, count;
    uint32_t cpu;
} spc_loss;

typedef struct spc_losses {
    spc_replay *replay;
    spc_scheduler *scheduler; /* These two are told of each loss, which may hide their records. */
    spc_mappings *mappings;
    struct spc_timeline *timeline;
    SPC_VEC(spc_loss) foreseen; /* Those from `next` on have not begun yet. */
    size_t next;
    bool are_sorted;
    uint64_t in_buffers, recounted, in_hardware;
    SPC_VEC(spc_entry) throttles;
    spc_map throttle_index;
} spc_losses;

/* Notes a loss that the replay may not have reached yet. */
spc_error *spc_losses_foresee(spc_losses *losses, spc_loss loss);

/* Adds the losses that have begun by now to the timeline. */
spc_error *spc_losses_catch_up(spc_losses *losses);

spc_error *spc_losses_on_record(spc_losses *losses, const spc_record *record);
spc_error *spc_losses_on_throttle(spc_losses *losses, const spc_record *record,
                                  const spc_source *source);

/* Settles the total. Call it before the threads are finished. */
spc_error *spc_losses_finish(spc_losses *losses);

void spc_losses_free(spc_losses *losses);

#endif
