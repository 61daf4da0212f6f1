/* The public view of an open spool. */
#include "api/handle.h"

const spc_summary *spc_spool_summary(const spc_spool *spool)
{
    return &spool->summary;
}

const spc_event *spc_spool_event(const spc_spool *spool, uint32_t index)
{
    return index < spool->view->model->events.count ? &spool->events[index] : NULL;
}

const spc_module *spc_spool_module(const spc_spool *spool, uint32_t index)
{
    return index < spool->view->model->modules.count ? &spool->modules[index] : NULL;
}

const spc_thread *spc_spool_thread(const spc_spool *spool, uint32_t index)
{
    return index < spool->view->model->threads.count ? &spool->threads[index] : NULL;
}

const spc_frame *spc_spool_frame(const spc_spool *spool, uint32_t index)
{
    return index < spool->view->model->frames.count && spool->view->frames[index].line_count
               ? &spool->frames[index]
               : NULL;
}

const spc_location *spc_spool_location(const spc_spool *spool, uint32_t frame, uint32_t level)
{
    if (frame >= spool->view->model->frames.count)
        return NULL;
    const spc_view_frame *shown = &spool->view->frames[frame];
    return level < shown->line_count
               ? &spool->locations[shown->first_line + shown->line_count - 1 - level]
               : NULL;
}

const spc_warning *spc_spool_warning(const spc_spool *spool, uint32_t index)
{
    if (index < spool->warnings.list.count)
        return spool->warnings.list.items[index];
    index -= (uint32_t)spool->warnings.list.count;
    const spc_warnings *later = &spool->state->export_warnings;
    pthread_mutex_lock(&spool->state->lock);
    const spc_warning *warning = index < later->list.count ? later->list.items[index] : NULL;
    pthread_mutex_unlock(&spool->state->lock);
    return warning;
}

const spc_merged_run *spc_spool_run(const spc_spool *spool, uint32_t index)
{
    return index < spool->view->model->runs.count ? &spool->runs[index] : NULL;
}

const spc_label *spc_spool_label(const spc_spool *spool, uint32_t run, uint32_t index)
{
    const spc_model *model = spool->view->model;
    if (run == SPC_NONE)
        return index < model->labels.count ? &spool->labels[0][index] : NULL;
    return run < model->runs.count && index < model->runs.items[run].label_count
               ? &spool->labels[run + 1][index]
               : NULL;
}

const char *spc_unwind_name(spc_unwind outcome)
{
    static const char *const names[] = {
        [SPC_UNWIND_COMPLETE] = "complete",
        [SPC_UNWIND_UNVERIFIED] = "unverified",
        [SPC_UNWIND_STACK_COPY_TOO_SMALL] = "stack_copy_too_small",
        [SPC_UNWIND_MISSING_BINARY] = "missing_binary",
        [SPC_UNWIND_NO_UNWIND_INFO] = "no_unwind_info",
        [SPC_UNWIND_BAD_UNWIND_INFO] = "bad_unwind_info",
        [SPC_UNWIND_NO_REGISTERS] = "no_registers",
        [SPC_UNWIND_NO_PROGRESS] = "no_progress",
        [SPC_UNWIND_TOO_DEEP] = "too_deep",
        [SPC_UNWIND_BROKEN_CHAIN] = "broken_chain",
        [SPC_UNWIND_STACK_SWITCH] = "stack_switch",
    };
    return (size_t)outcome < SPC_COUNT(names) ? names[outcome] : NULL;
}

int spc_unwind_is_truncated(spc_unwind outcome)
{
    return outcome != SPC_UNWIND_COMPLETE && outcome != SPC_UNWIND_UNVERIFIED;
}

uint64_t spc_spool_unwind_count(const spc_spool *spool, spc_unwind outcome)
{
    const spc_view *view = spool->view;
    return (size_t)outcome < SPC_COUNT(view->unwind_counts) ? view->unwind_counts[outcome] : 0;
}

size_t spc_spool_stack(const spc_spool *spool, uint32_t stack, uint32_t *frames, size_t capacity)
{
    const spc_node *nodes = spool->view->nodes;
    size_t count = 0;
    if (stack >= spool->view->node_count)
        return 0;
    for (; stack != SPC_NONE && count < capacity; stack = nodes[stack].parent)
        frames[count++] = nodes[stack].frame;
    return count;
}

size_t spc_spool_stack_depth(const spc_spool *spool, uint32_t stack)
{
    const spc_view *view = spool->view;
    if (stack >= view->node_count)
        return 0;
    if (!view->own_nodes)
        return view->model->depths.items[stack];
    size_t depth = 0;
    for (; stack != SPC_NONE; stack = view->nodes[stack].parent)
        depth++;
    return depth;
}

struct spc_samples {
    const spc_spool *spool;
    spc_scan *scan;
    spc_sample sample;
};

spc_error *spc_samples_create(const spc_spool *spool, spc_samples **out)
{
    spc_samples *samples = calloc(1, sizeof *samples);
    if (!samples)
        return spc_no_memory();
    samples->spool = spool;
    spc_error *error = spc_scan_create(spool->view->reader, spool->options, NULL, &samples->scan);
    if (error)
        free(samples);
    else
        *out = samples;
    return error;
}

spc_error *spc_samples_next(spc_samples *samples, const spc_sample **out)
{
    const spc_spool *spool = samples->spool;
    const spc_entry *entry;
    do {
        spc_error *error = spc_view_next(spool->view, samples->scan, &entry);
        if (error)
            return spc_error_in(spool->name, error);
    } while (entry && !spc_entry_has_stack(entry));
    if (entry)
        samples->sample =
            (spc_sample){.time = entry->time,
                         .weight = entry->weight,
                         .event = entry->event,
                         .thread = spool->view->model->tasks.items[entry->task].thread,
                         .stack = entry->stack,
                         .cpu = entry->cpu,
                         .unwind = (spc_unwind)entry->unwind,
                         .is_stitched = !!(entry->flags & SPC_ENTRY_STITCHED),
                         .cgroup = spool->view->model->tasks.items[entry->task].cgroup};
    *out = entry ? &samples->sample : NULL;
    return NULL;
}

void spc_samples_destroy(spc_samples *samples)
{
    if (samples)
        spc_scan_destroy(samples->scan);
    free(samples);
}
