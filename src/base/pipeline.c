#include "base/pipeline.h"

#include "base/parallel.h"

#include <stdlib.h>

struct slot {
    void *item;
    spc_error *error;
    bool is_done;
};

struct helper {
    spc_pipeline *pipeline;
    unsigned number;
    pthread_t thread;
};

struct spc_pipeline {
    spc_pipeline_steps steps;
    size_t depth;
    struct helper *helpers;
    unsigned helper_count, most_helpers;

    pthread_mutex_t lock; /* Guards the members below. */
    pthread_cond_t has_work, has_result;
    struct slot *slots; /* A ring, indexed by these three counts of items. */
    size_t collected, started, submitted;
    unsigned idle_helpers;
    bool must_stop;
};

/* Runs the next item that nobody has started. The lock is held before and after. */
static void run_next(spc_pipeline *pipeline, unsigned worker)
{
    struct slot *slot = &pipeline->slots[pipeline->started++ % pipeline->depth];
    pthread_mutex_unlock(&pipeline->lock);
    spc_error *error = pipeline->steps.work(pipeline->steps.context, slot->item, worker);
    pthread_mutex_lock(&pipeline->lock);
    slot->error = error;
    slot->is_done = true;
    pthread_cond_signal(&pipeline->has_result);
}

static void *help(void *argument)
{
    const struct helper *helper = argument;
    spc_pipeline *pipeline = helper->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->must_stop) {
        if (pipeline->started < pipeline->submitted) {
            run_next(pipeline, helper->number);
        } else {
            pipeline->idle_helpers++;
            pthread_cond_wait(&pipeline->has_work, &pipeline->lock);
            pipeline->idle_helpers--;
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

spc_error *spc_pipeline_create(unsigned jobs, size_t depth, spc_pipeline_steps steps,
                               spc_pipeline **out)
{
    spc_pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline)
        return spc_no_memory();
    *pipeline = (spc_pipeline){.steps = steps,
                               .depth = depth,
                               .helpers = calloc(jobs, sizeof *pipeline->helpers),
                               .most_helpers = jobs - 1,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .has_result = PTHREAD_COND_INITIALIZER,
                               .slots = calloc(depth, sizeof *pipeline->slots)};
    if (!pipeline->helpers || !pipeline->slots) {
        spc_pipeline_destroy(pipeline);
        return spc_no_memory();
    }
    *out = pipeline;
    return NULL;
}

static void start_helper(spc_pipeline *pipeline)
{
    struct helper *helper = &pipeline->helpers[pipeline->helper_count];
    *helper = (struct helper){.pipeline = pipeline, .number = pipeline->helper_count + 1};
    if (spc_thread_start(&helper->thread, help, helper))
        pipeline->helper_count++;
    else
        pipeline->most_helpers = pipeline->helper_count;
}

spc_error *spc_pipeline_collect(spc_pipeline *pipeline)
{
    if (pipeline->collected == pipeline->submitted)
        return NULL;
    struct slot *oldest = &pipeline->slots[pipeline->collected % pipeline->depth];
    pthread_mutex_lock(&pipeline->lock);
    while (!oldest->is_done) {
        if (pipeline->started < pipeline->submitted)
            run_next(pipeline, 0);
        else
            pthread_cond_wait(&pipeline->has_result, &pipeline->lock);
    }
    struct slot result = *oldest;
    *oldest = (struct slot){0};
    pipeline->collected++;
    pthread_mutex_unlock(&pipeline->lock);
    return result.error || !pipeline->steps.collect
               ? result.error
               : pipeline->steps.collect(pipeline->steps.context, result.item);
}

/* `own_share` is the number of waiting items that need no helper, since the owner will do them. */
static spc_error *submit(spc_pipeline *pipeline, void *item, unsigned own_share)
{
    if (pipeline->submitted - pipeline->collected == pipeline->depth)
        SPC_TRY(spc_pipeline_collect(pipeline));
    pthread_mutex_lock(&pipeline->lock);
    pipeline->slots[pipeline->submitted++ % pipeline->depth].item = item;
    bool needs_help = pipeline->submitted - pipeline->started > pipeline->idle_helpers + own_share;
    /* Alone, the owner does the work while the item is still in the processor's cache. */
    if (pipeline->most_helpers == 0)
        run_next(pipeline, 0);
    pthread_mutex_unlock(&pipeline->lock);
    pthread_cond_signal(&pipeline->has_work);
    if (needs_help && pipeline->helper_count < pipeline->most_helpers)
        start_helper(pipeline);
    return NULL;
}

spc_error *spc_pipeline_submit(spc_pipeline *pipeline, void *item)
{
    return submit(pipeline, item, 1);
}

spc_error *spc_pipeline_delegate(spc_pipeline *pipeline, void *item)
{
    return submit(pipeline, item, 0);
}

spc_error *spc_pipeline_drain(spc_pipeline *pipeline)
{
    while (pipeline->collected < pipeline->submitted)
        SPC_TRY(spc_pipeline_collect(pipeline));
    return NULL;
}

void spc_pipeline_destroy(spc_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->must_stop = true;
    pthread_mutex_unlock(&pipeline->lock);
    pthread_cond_broadcast(&pipeline->has_work);
    for (unsigned i = 0; i < pipeline->helper_count; i++)
        pthread_join(pipeline->helpers[i].thread, NULL);
    for (size_t i = 0; pipeline->slots && i < pipeline->depth; i++)
        spc_error_destroy(pipeline->slots[i].error);
    free(pipeline->slots);
    free(pipeline->helpers);
    free(pipeline);
}
