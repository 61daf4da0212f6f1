/*
 * Which stacks and threads each event's sequence must define. Defining more does no harm, so a pass
 * over the timeline is made only where the view's own tables would give far too many. For a single
 * event, they give just the right ones.
 */
#include "export/perfetto/perfetto.h"

enum {
    /* So many samples take about as long to read as one thing takes to define. */
    SAMPLES_PER_DEFINITION = 16
};

static spc_error *mark_chunk(void *context, void *state, spc_entries *entries)
{
    const spc_perfetto *trace = context;
    const spc_task_def *tasks = trace->view->model->tasks.items;
    (void)state;
    for (;;) {
        const spc_entry *entry;
        SPC_TRY(spc_entries_next(entries, &entry));
        if (!entry)
            return NULL;
        if (!spc_entry_has_stack(entry))
            continue;
        spc_mark(trace, entry->event, SPC_INTERNED_STACK, entry->stack);
        spc_mark(trace, entry->event, SPC_INTERNED_THREAD, tasks[entry->task].thread);
    }
}

static spc_error *allocate_marks(spc_perfetto *trace)
{
    const spc_view *view = trace->view;
    const size_t counts[SPC_INTERNED_KINDS] = {
        [SPC_INTERNED_STACK] = view->node_count,
        [SPC_INTERNED_FRAME] = view->model->frames.count,
        [SPC_INTERNED_NAME] = view->strings.list.count,
        [SPC_INTERNED_FILE] = view->strings.list.count,
        [SPC_INTERNED_MODULE] = view->model->modules.count + 1,
        [SPC_INTERNED_THREAD] = view->model->threads.count,
        [SPC_INTERNED_CONTEXT] = (size_t)(trace->defined_cpus + 1) * PERFETTO_MODES,
    };
    for (size_t kind = 0; kind < SPC_INTERNED_KINDS; kind++)
        trace->first_words[kind + 1] = trace->first_words[kind] + counts[kind] / 32 + 1;
    if (!(trace->marks = calloc(view->model->events.count, sizeof *trace->marks)))
        return spc_no_memory();
    for (size_t i = 0; i < view->model->events.count; i++)
        if (view->events[i].samples &&
            !(trace->marks[i] =
                  calloc(trace->first_words[SPC_INTERNED_KINDS], sizeof(atomic_uint))))
            return spc_no_memory();
    return NULL;
}

static void mark_from_tables(const spc_perfetto *trace, uint32_t event)
{
    const spc_view *view = trace->view;
    for (uint32_t i = 0; i < view->node_count; i++)
        if (view->node_is_used[i])
            spc_mark(trace, event, SPC_INTERNED_STACK, i);
    for (uint32_t i = 0; i < view->model->threads.count; i++)
        if (view->threads[i].is_selected)
            spc_mark(trace, event, SPC_INTERNED_THREAD, i);
}

static void mark_only_event(const spc_perfetto *trace, uint32_t event)
{
    const spc_view *view = trace->view;
    atomic_uint *words = trace->marks[event] + trace->first_words[SPC_INTERNED_STACK];
    for (size_t i = 0; i <= view->node_count / 32; i++)
        atomic_store_explicit(&words[i], view->leaf_bits[i], memory_order_relaxed);
    for (uint32_t i = 0; i < view->model->threads.count; i++)
        if (view->threads[i].has_stacks)
            spc_mark(trace, event, SPC_INTERNED_THREAD, i);
}

spc_error *spc_perfetto_mark_uses(spc_perfetto *trace)
{
    const spc_view *view = trace->view;
    uint64_t events = 0, samples = 0;
    for (size_t i = 0; i < view->model->events.count; i++) {
        events += view->events[i].samples != 0;
        samples += view->events[i].samples;
    }
    uint64_t affordable = samples / SAMPLES_PER_DEFINITION / SPC_MAX(events, 1);
    trace->defined_cpus = (uint32_t)SPC_MIN(
        SPC_MIN(view->model->recording.cpu_count, (uint32_t)PERFETTO_MAX_CPUS), affordable);
    SPC_TRY(allocate_marks(trace));
    const bool are_small = view->node_count + view->model->threads.count <= affordable;
    const bool needs_pass = trace->timeline->is_thinned || (!are_small && events > 1);
    for (uint32_t i = 0; i < view->model->events.count; i++) {
        if (!view->events[i].samples)
            continue;
        for (uint32_t j = 0; j < (trace->defined_cpus + 1) * PERFETTO_MODES; j++)
            spc_mark(trace, i, SPC_INTERNED_CONTEXT, j);
        if (!needs_pass)
            (are_small ? mark_from_tables : mark_only_event)(trace, i);
    }
    spc_timeline_walk walk = {.stage = "writing", .context = trace, .work = mark_chunk};
    return needs_pass ? spc_timeline_walk_chunks(trace->timeline, &walk) : NULL;
}
