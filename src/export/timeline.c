#include "export/timeline.h"

enum {
    KEPT_CHUNK = 8192,
    USUAL_LIMIT = 200000 /* Keeps shares to half a percentage point. */
};

static void mark_kept_stacks(const spc_timeline *timeline, bool *is_used)
{
    SPC_VEC_EACH (kept, &timeline->kept) {
        uint32_t node = spc_entry_has_stack(&kept->entry) ? kept->entry.stack : SPC_NONE;
        for (; node != SPC_NONE && !is_used[node]; node = timeline->view.nodes[node].parent)
            is_used[node] = true;
    }
}

spc_error *spc_timeline_init(spc_timeline *timeline, const spc_view *view)
{
    *timeline = (spc_timeline){.view = *view};
    spc_error *error =
        view->options->max_samples ? spc_timeline_thin(timeline, view->options->max_samples) : NULL;
    if (!timeline->is_thinned)
        return error;
    timeline->view.node_is_used = calloc(view->node_count + 1, sizeof(bool));
    if (error || !timeline->view.node_is_used)
        return error ? error : spc_no_memory();
    mark_kept_stacks(timeline, timeline->view.node_is_used);
    return NULL;
}

void spc_timeline_free(spc_timeline *timeline)
{
    if (timeline->is_thinned)
        free(timeline->view.node_is_used);
    SPC_VEC_FREE(&timeline->kept);
    spc_arena_free(&timeline->fields);
}

spc_error *spc_timeline_each(const spc_timeline *timeline, spc_prefetch_fn *prefetch,
                             spc_entry_fn *visit, void *context)
{
    if (!timeline->is_thinned)
        return spc_view_each_prefetched(&timeline->view, prefetch, visit, context);
    SPC_VEC_EACH (kept, &timeline->kept)
        SPC_TRY(visit(context, &kept->entry));
    return NULL;
}

uint64_t spc_timeline_advised_limit(const spc_view *view, uint64_t size, uint64_t size_limit)
{
    uint64_t samples = 0, limit = USUAL_LIMIT;
    for (size_t i = 0; i < view->model->events.count; i++)
        samples += view->events[i].samples;
    if (view->options->max_samples)
        samples = SPC_MIN(samples, view->options->max_samples);
    uint64_t fitting = samples / (size / (size_limit / 2) + 1);
    while (limit > fitting && limit >= 10)
        limit /= 10;
    return limit;
}

struct walker {
    const spc_timeline *timeline;
    const spc_timeline_walk *walk;
};

static spc_error *work_on_scan(void *context, void *state, spc_scan *scan, size_t chunk,
                               unsigned worker)
{
    const struct walker *walker = context;
    (void)chunk, (void)worker;
    return walker->walk->work(walker->walk->context, state,
                              &(spc_entries){&walker->timeline->view, scan});
}

static spc_error *collect(void *context, void *state)
{
    const spc_timeline_walk *walk = ((const struct walker *)context)->walk;
    return walk->collect ? walk->collect(walk->context, state) : NULL;
}

/* A thinned timeline is short, so one thread does. */
static spc_error *walk_kept(struct walker *walker, void *state)
{
    const spc_timeline *timeline = walker->timeline;
    const spc_kept_entry *kept = timeline->kept.items;
    for (size_t done = 0, count = timeline->kept.count; done < count; done += KEPT_CHUNK) {
        spc_entries entries = {.next = kept + done,
                               .end = kept + SPC_MIN(done + KEPT_CHUNK, count)};
        SPC_TRY(spc_progress(timeline->view.options, walker->walk->stage, done, count));
        SPC_TRY(walker->walk->work(walker->walk->context, state, &entries));
        SPC_TRY(collect(walker, state));
    }
    return NULL;
}

spc_error *spc_timeline_walk_chunks(const spc_timeline *timeline, const spc_timeline_walk *walk)
{
    struct walker walker = {timeline, walk};
    if (!timeline->is_thinned)
        return spc_view_walk_chunks(&timeline->view,
                                    &(spc_chunk_walk){.stage = walk->stage,
                                                      .context = &walker,
                                                      .state_size = walk->state_size,
                                                      .free_state = walk->free_state,
                                                      .work = work_on_scan,
                                                      .collect = collect});
    void *state = calloc(1, walk->state_size + 1);
    if (!state)
        return spc_no_memory();
    spc_error *error = walk_kept(&walker, state);
    if (walk->free_state)
        walk->free_state(state);
    free(state);
    return error;
}
