/* The public view of an open spool. */
#include "api/handle.h"

const spc_summary *spc_spool_summary(const spc_spool *spool)
{
    return &spool->summary;
}

const spc_event *spc_spool_event(const spc_spool *spool, uint32_t index)
{
    return index < spool->reader.model.events.count ? &spool->events[index] : NULL;
}

const spc_module *spc_spool_module(const spc_spool *spool, uint32_t index)
{
    return index < spool->reader.model.modules.count ? &spool->modules[index] : NULL;
}

const spc_thread *spc_spool_thread(const spc_spool *spool, uint32_t index)
{
    return index < spool->reader.model.threads.count ? &spool->threads[index] : NULL;
}

const spc_frame *spc_spool_frame(const spc_spool *spool, uint32_t index)
{
    return index < spool->reader.model.frames.count && spool->view->frames[index].line_count
               ? &spool->frames[index]
               : NULL;
}

const spc_location *spc_spool_location(const spc_spool *spool, uint32_t frame, uint32_t level)
{
    if (frame >= spool->reader.model.frames.count)
        return NULL;
    const spc_view_frame *shown = &spool->view->frames[frame];
    return level < shown->line_count
               ? &spool->locations[shown->first_line + shown->line_count - 1 - level]
               : NULL;
}

const spc_warning *spc_spool_warning(const spc_spool *spool, uint32_t index)
{
    return index < spool->warnings.list.count ? spool->warnings.list.items[index] : NULL;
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
    spc_error *error = spc_scan_create(&spool->reader, spool->options, NULL, &samples->scan);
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
                         .thread = spool->reader.model.tasks.items[entry->task].thread,
                         .stack = entry->stack,
                         .cpu = entry->cpu,
                         .unwind = (spc_unwind)entry->unwind};
    *out = entry ? &samples->sample : NULL;
    return NULL;
}

void spc_samples_destroy(spc_samples *samples)
{
    if (samples)
        spc_scan_destroy(samples->scan);
    free(samples);
}
