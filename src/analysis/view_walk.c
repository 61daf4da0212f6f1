/* Passes over a view's timeline. */
#include "analysis/view_parts.h"

#include "base/pipeline.h"
#include "spool/format.h"

spc_error *spc_view_next(const spc_view *view, spc_scan *scan, const spc_entry **out)
{
    spc_entry *entry;
    do
        SPC_TRY(spc_scan_next(scan, &entry));
    while (entry && !spc_view_admit(view, entry));
    *out = entry;
    return NULL;
}

struct batch {
    spc_entry entries[SPC_VIEW_BATCH];
    uint32_t stacks[SPC_VIEW_BATCH];
    size_t entry_count, stack_count;
};

/* An entry with fields ends a batch, since they last only until the next entry is read. */
static spc_error *read_batch(const spc_view *view, spc_scan *scan, struct batch *batch)
{
    batch->entry_count = batch->stack_count = 0;
    while (batch->entry_count < SPC_VIEW_BATCH) {
        const spc_entry *entry;
        SPC_TRY(spc_view_next(view, scan, &entry));
        if (!entry)
            break;
        batch->entries[batch->entry_count++] = *entry;
        if (spc_entry_has_stack(entry))
            batch->stacks[batch->stack_count++] = entry->stack;
        if (entry->fields_size)
            break;
    }
    return NULL;
}

static spc_error *visit_entries(const spc_view *view, spc_scan *scan, spc_prefetch_fn *prefetch,
                                spc_entry_fn *visit, void *context)
{
    struct batch batch;
    do {
        SPC_TRY(read_batch(view, scan, &batch));
        if (prefetch)
            prefetch(context, batch.stacks, batch.stack_count);
        for (size_t i = 0; i < batch.entry_count; i++)
            SPC_TRY(visit(context, &batch.entries[i]));
    } while (batch.entry_count);
    return NULL;
}

spc_error *spc_view_each_prefetched(const spc_view *view, spc_prefetch_fn *prefetch,
                                    spc_entry_fn *visit, void *context)
{
    spc_scan *scan;
    SPC_TRY(spc_scan_create(view->reader, view->options, "writing", &scan));
    spc_error *error = visit_entries(view, scan, prefetch, visit, context);
    spc_scan_destroy(scan);
    return error;
}

spc_error *spc_view_each(const spc_view *view, spc_entry_fn *visit, void *context)
{
    return spc_view_each_prefetched(view, NULL, visit, context);
}

/* A chunk that is under way. */
struct slot {
    spc_scan *scan;
    void *state;
    size_t chunk;
};

static spc_error *work_on_slot(void *context, void *item, unsigned worker)
{
    const spc_chunk_walk *walk = context;
    const struct slot *slot = item;
    return walk->work(walk->context, slot->state, slot->scan, slot->chunk, worker);
}

static spc_error *collect_slot(void *context, void *item)
{
    const spc_chunk_walk *walk = context;
    const struct slot *slot = item;
    return walk->collect(walk->context, slot->state);
}

static spc_error *submit_chunks(const spc_view *view, const spc_chunk_walk *walk,
                                spc_pipeline *pipeline, struct slot *slots, size_t slot_count)
{
    const spc_reader *reader = view->reader;
    size_t submitted = 0;
    for (size_t i = 0; i < reader->chunks.count; i++) {
        if (reader->chunks.items[i].kind != SPC_CHUNK_TIMELINE)
            continue;
        SPC_TRY(spc_progress(view->options, walk->stage, i + 1, reader->chunks.count));
        struct slot *slot = &slots[submitted % slot_count];
        if (!slot->scan) {
            SPC_TRY(spc_scan_create(reader, view->options, NULL, &slot->scan));
            if (!(slot->state = calloc(1, walk->state_size + 1)))
                return spc_no_memory();
        }
        slot->chunk = submitted++;
        spc_scan_select_chunk(slot->scan, i);
        SPC_TRY(spc_pipeline_submit(pipeline, slot));
    }
    return spc_pipeline_drain(pipeline);
}

spc_error *spc_view_walk_chunks(const spc_view *view, const spc_chunk_walk *walk)
{
    unsigned jobs = view->options->jobs;
    size_t depth = jobs == 1 ? 1 : 2 * (size_t)jobs, slot_count = depth + 1;
    struct slot *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return spc_no_memory();
    spc_pipeline *pipeline = NULL;
    spc_error *error = spc_pipeline_create(
        jobs, depth, (spc_pipeline_steps){work_on_slot, collect_slot, (void *)walk}, &pipeline);
    if (!error)
        error = submit_chunks(view, walk, pipeline, slots, slot_count);
    spc_pipeline_destroy(pipeline);
    for (size_t i = 0; i < slot_count; i++) {
        if (slots[i].state && walk->free_state)
            walk->free_state(slots[i].state);
        free(slots[i].state);
        spc_scan_destroy(slots[i].scan);
    }
    free(slots);
    return error;
}

void spc_view_prefetch_stacks(const spc_view *view, uint32_t *stacks, size_t count)
{
    while (count > 1) {
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            spc_node node = view->nodes[stacks[i]];
            __builtin_prefetch(&view->frames[node.frame]);
            stacks[left] = node.parent;
            left += node.parent != SPC_NONE;
        }
        count = left;
    }
}
