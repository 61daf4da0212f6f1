/* The cause of each cut, and a pass over the timeline for what the view's totals do not hold. */
#include "analysis/census.h"

#include "spool/paths.h"

struct pass {
    const spc_view *view;
    spc_census *census;
    uint32_t *outermost;    /* For each node, its outermost node that is no marker, or SPC_NONE. */
    uint64_t *node_samples; /* NULL when the view has them. */
};

struct cut {
    uint32_t module;
    uint32_t cause;
};

struct chunk {
    SPC_VEC(uint32_t) stacks;
    SPC_VEC(struct cut) cuts;
    uint64_t unwind_counts[SPC_UNWIND_COUNT];
};

static void find_outermost(const spc_view *view, uint32_t *outermost)
{
    for (uint32_t i = 0; i < view->node_count; i++) {
        const spc_node *node = &view->nodes[i];
        outermost[i] = node->parent == SPC_NONE ? SPC_NONE : outermost[node->parent];
        if (outermost[i] == SPC_NONE && !view->model->frames.items[node->frame].is_marker)
            outermost[i] = i;
    }
}

/* Without debug symbols these functions have no names, so any unnamed caller passes. */
static bool starts_a_thread(const spc_view *view, uint32_t frame)
{
    const spc_frame_def *def = &view->model->frames.items[frame];
    if (def->module == SPC_NONE || !def->is_return_address ||
        !spc_path_is_c_library(view->model->modules.items[def->module].path))
        return false;
    const char *name = view->model->strings.items[spc_view_symbol(view, frame)->name];
    return !*name || strstr(name, "libc_start") || strcmp(name, "start_thread") == 0 ||
           strcmp(name, "start") == 0 || strstr(name, "clone");
}

static uint32_t cause_of_full_chain(const spc_model *model, spc_cut_sample sample)
{
    const spc_source_def *source = &model->sources.items[sample.source];
    if (sample.kind == SPC_ENTRY_GAP && *source->perf_name)
        return SPC_CUT_OFF_CPU_BUFFER_FULL;
    return model->events.items[source->event].stack_method == SPC_STACKS_LBR ? SPC_CUT_LBR_FULL
                                                                             : SPC_UNWIND_TOO_DEEP;
}

static struct cut describe_cut(const struct pass *pass, spc_cut_sample sample)
{
    const spc_view *view = pass->view;
    const uint32_t end = pass->outermost[sample.stack];
    struct cut cut = {SPC_NONE, sample.unwind};
    if (end != SPC_NONE)
        cut.module = view->model->frames.items[view->nodes[end].frame].module;
    if (cut.cause == SPC_UNWIND_STACK_COPY_TOO_SMALL && (sample.flags & SPC_ENTRY_COPY_HAD_ROOM))
        cut.cause = SPC_CUT_COPY_HAD_ROOM;
    else if (cut.cause == SPC_UNWIND_TOO_DEEP)
        cut.cause = cause_of_full_chain(view->model, sample);
    else if (cut.cause == SPC_UNWIND_BROKEN_CHAIN && end != SPC_NONE &&
             starts_a_thread(view, view->nodes[end].frame))
        cut.cause = SPC_CUT_AT_THREAD_START;
    return cut;
}

static bool is_counted(const struct pass *pass, const spc_entry *entry)
{
    if (pass->census->event != SPC_NONE)
        return spc_entry_has_stack(entry) && entry->event == pass->census->event;
    return entry->kind == (pass->view->has_samples ? SPC_ENTRY_SAMPLE : SPC_ENTRY_GAP);
}

static spc_error *read_chunk(void *context, void *state, spc_scan *scan, size_t index,
                             unsigned worker)
{
    (void)index;
    (void)worker;
    const struct pass *pass = context;
    struct chunk *chunk = state;
    chunk->stacks.count = chunk->cuts.count = 0;
    memset(chunk->unwind_counts, 0, sizeof chunk->unwind_counts);
    for (;;) {
        const spc_entry *entry;
        SPC_TRY(spc_view_next(pass->view, scan, &entry));
        if (!entry)
            return NULL;
        if (!is_counted(pass, entry))
            continue;
        chunk->unwind_counts[entry->unwind]++;
        if (pass->node_samples)
            SPC_TRY(SPC_VEC_PUSH(&chunk->stacks, entry->stack));
        if (entry->unwind > SPC_UNWIND_UNVERIFIED)
            SPC_TRY(SPC_VEC_PUSH(&chunk->cuts, describe_cut(pass, spc_cut_sample_of(entry))));
    }
}

static void count_cut(spc_census *census, struct cut cut)
{
    census->cuts[cut.cause]++;
    if (cut.module != SPC_NONE)
        census->modules[cut.module].cuts[cut.cause]++;
}

static spc_error *add_chunk(void *context, void *state)
{
    const struct pass *pass = context;
    const struct chunk *chunk = state;
    for (size_t i = 0; i < SPC_UNWIND_COUNT; i++)
        pass->census->unwind_counts[i] += chunk->unwind_counts[i];
    SPC_VEC_EACH (stack, &chunk->stacks)
        pass->node_samples[*stack]++;
    SPC_VEC_EACH (cut, &chunk->cuts)
        count_cut(pass->census, *cut);
    return NULL;
}

static void free_chunk(void *state)
{
    struct chunk *chunk = state;
    SPC_VEC_FREE(&chunk->stacks);
    SPC_VEC_FREE(&chunk->cuts);
}

static spc_error *read_timeline(struct pass *pass)
{
    return spc_view_walk_chunks(pass->view,
                                &(spc_chunk_walk){"selecting", pass, sizeof(struct chunk),
                                                  free_chunk, read_chunk, add_chunk});
}

static spc_error *read_kept_cuts(struct pass *pass)
{
    SPC_VEC_EACH (sample, &pass->view->cuts)
        count_cut(pass->census, describe_cut(pass, *sample));
    return NULL;
}

static spc_error *run_pass(struct pass *pass, spc_error *(*read)(struct pass *pass))
{
    pass->outermost = reallocarray(NULL, pass->view->node_count + 1, sizeof *pass->outermost);
    if (!pass->outermost)
        return spc_no_memory();
    find_outermost(pass->view, pass->outermost);
    spc_error *error = read(pass);
    free(pass->outermost);
    return error;
}

/* Every recording has a few, and no warning is given of under a thousandth. */
static spc_error *count_all_cuts(struct pass *pass)
{
    const spc_view *view = pass->view;
    uint64_t all = 0;
    for (size_t i = 0; i < SPC_UNWIND_COUNT; i++)
        all += view->unwind_counts[i];
    uint64_t cut =
        all - view->unwind_counts[SPC_UNWIND_COMPLETE] - view->unwind_counts[SPC_UNWIND_UNVERIFIED];
    if (cut <= all / 1000)
        return NULL;
    return run_pass(pass, cut == view->cuts.count ? read_kept_cuts : read_timeline);
}

spc_error *spc_census_take(const spc_view *view, uint32_t event, spc_arena *arena, spc_census *out)
{
    *out = (spc_census){.event = event};
    out->modules = spc_arena_alloc(arena, view->model->modules.count, sizeof *out->modules);
    if (!out->modules)
        return spc_no_memory();
    struct pass pass = {view, out};
    if (event == SPC_NONE) {
        SPC_TRY(count_all_cuts(&pass));
        memcpy(out->unwind_counts, view->unwind_counts, sizeof out->unwind_counts);
        return spc_census_count_stacks(view, view->node_samples, out);
    }
    pass.node_samples = calloc(view->node_count + 1, sizeof *pass.node_samples);
    spc_error *error = pass.node_samples ? run_pass(&pass, read_timeline) : spc_no_memory();
    if (!error)
        error = spc_census_count_stacks(view, pass.node_samples, out);
    free(pass.node_samples);
    return error;
}
