/*
 * Work that runs on many threads and is collected in order. One thread, the owner, submits items.
 * Any thread may run an item's `work`, the owner included; `collect` then runs on the owner, for
 * one item after another in the order of submission.
 *
 * An item is collected when it is `depth` submissions old, or in spc_pipeline_drain(). With a
 * depth that does not depend on the number of threads, nothing that the owner sees does.
 */
#ifndef SPC_BASE_PIPELINE_H
#define SPC_BASE_PIPELINE_H

#include "base/error.h"

#include <stddef.h>

typedef struct spc_pipeline spc_pipeline;

typedef struct spc_pipeline_steps {
    /* `worker` is below `jobs`, and no two calls that run at once share it. The owner is 0. */
    spc_error *(*work)(void *context, void *item, unsigned worker);
    spc_error *(*collect)(void *context, void *item); /* Or NULL. */
    void *context;
} spc_pipeline_steps;

/* Threads start as items pile up, so a short run starts none. `depth` is at least 1. */
spc_error *spc_pipeline_create(unsigned jobs, size_t depth, spc_pipeline_steps steps,
                               spc_pipeline **out);

/*
 * Adds an item, after collecting the oldest if `depth` are under way. So a ring of depth + 1 items
 * can be filled in turn. An item's error is returned in place of its collection; after an error
 * the pipeline can only be destroyed.
 */
spc_error *spc_pipeline_submit(spc_pipeline *pipeline, void *item);

/* Likewise, for an owner that has other things to do: a thread starts even for a single item. */
spc_error *spc_pipeline_delegate(spc_pipeline *pipeline, void *item);

/* Collects the oldest item, if there is one. */
spc_error *spc_pipeline_collect(spc_pipeline *pipeline);

/* Collects all the items. More may be submitted afterwards. */
spc_error *spc_pipeline_drain(spc_pipeline *pipeline);

/* Waits for the work that is running, and starts no more. Items stay the owner's. Accepts NULL. */
void spc_pipeline_destroy(spc_pipeline *pipeline);

#endif
