/* Passes over a view's timeline. */
#include "analysis/view.h"

spc_error *spc_view_next(const spc_view *view, spc_scan *scan, const spc_entry **out)
{
    spc_entry *entry;
    do
        SPC_TRY(spc_scan_next(scan, &entry));
    while (entry && !view->selection.is_everything &&
           !spc_selection_apply(&view->selection, entry));
    if (view->shown_stacks && entry && spc_entry_has_stack(entry))
        entry->stack = view->shown_stacks[entry->stack];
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
