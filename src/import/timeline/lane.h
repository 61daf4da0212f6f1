/*
 * The way from one thread to the timeline. With `--call-graph fp,defer` the kernel sends the user
 * part of a stack only when the thread returns to user space, so its entries wait here, in order.
 */
#ifndef SPC_IMPORT_TIMELINE_LANE_H
#define SPC_IMPORT_TIMELINE_LANE_H

#include "import/timeline/timeline.h"

/* All zeros is an empty lane. */
typedef struct spc_lane {
    spc_kept_stack kept;           /* Where the thread last left its CPU. */
    struct spc_deferral *deferral; /* NULL unless entries are waiting. */
} spc_lane;

/* `cookie` is NULL unless the sample's user part is deferred. */
spc_error *spc_lane_add_sample(spc_lane *lane, spc_timeline *timeline, const spc_raw_sample *sample,
                               const uint64_t *cookie);

/* Adds a run, an unknown span or a gap. `has_stack` says that the kept stack is the gap's. */
spc_error *spc_lane_add_span(spc_lane *lane, spc_timeline *timeline, const spc_entry *span,
                             bool has_stack);

/* Completes the waiting stacks with a chain, whose addresses lie in `image`. */
spc_error *spc_lane_on_chain(spc_lane *lane, spc_timeline *timeline, const spc_perf_deferred *chain,
                             spc_image *image);

/* Passes on what is waiting, with stacks that lack their user part. */
spc_error *spc_lane_give_up(spc_lane *lane, spc_timeline *timeline);

void spc_lane_free(spc_lane *lane);

#endif
