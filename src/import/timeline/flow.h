/* Takes slices and batches through their steps, on the workers, and reuses their memory. */
#ifndef SPC_IMPORT_TIMELINE_FLOW_H
#define SPC_IMPORT_TIMELINE_FLOW_H

#include "base/pipeline.h"
#include "import/timeline/batch.h"

/* All zeros can be freed. */
typedef struct spc_flow {
    spc_replay *replay;
    spc_mappings *mappings;
    spc_store *store;
    spc_stack_table table;
    spc_stack_builder **builders; /* One for each worker, made when it first needs one. */
    spc_merger merger;
    spc_pipeline *pipeline;

    /* The batches under way, oldest first, and the first that awaits each step. */
    spc_batch *oldest, *newest;
    spc_batch *to_link, *to_merge, *to_encode;
    spc_batch *last_linked;
    uint64_t batch_count;
    bool is_at_end; /* No batch will follow the newest. */
    spc_batch *spare_batches;
    spc_slice *spare_slices;

    uint64_t samples, malformed_samples;
    spc_stack_depths depths;
} spc_flow;

/* The flow must not move afterwards. */
spc_error *spc_flow_init(spc_flow *flow, spc_replay *replay, spc_mappings *mappings,
                         spc_store *store);
void spc_flow_free(spc_flow *flow);

/* Starts an empty batch. The one before it must have been closed. */
spc_error *spc_flow_open_batch(spc_flow *flow, spc_batch **out);

/* Adds an empty slice to the newest batch. */
spc_error *spc_flow_open_slice(spc_flow *flow, spc_slice **out);

/* These two hand their part over. The caller may do some of the work that is waiting. */
spc_error *spc_flow_close_slice(spc_flow *flow, spc_slice *slice);
spc_error *spc_flow_close_batch(spc_flow *flow);

/* Returns once all that can be done has been. */
spc_error *spc_flow_settle(spc_flow *flow);

#endif
