#include "analysis/tally.h"

struct counter {
    uint32_t event;
    spc_tally *tally;
    /* Most stacks belong to one task and event, so only their further rows are hashed. */
    uint32_t *first_rows; /* For each node, plus one. */
    spc_map further_rows;
};

static bool holds(const spc_tally_row *row, const spc_entry *entry)
{
    return row->task == entry->task && row->event == entry->event && row->stack == entry->stack &&
           row->is_stitched == !!(entry->flags & SPC_ENTRY_STITCHED);
}

static spc_error *add_row(spc_tally *tally, const spc_entry *entry, uint32_t *index)
{
    if (tally->count >= SPC_NONE - 1)
        return spc_fail(SPC_ERROR_LIMIT, "there are over 4 billion distinct stacks; select fewer "
                                         "samples with the filters");
    *index = (uint32_t)tally->count;
    return SPC_VEC_PUSH(tally, (spc_tally_row){entry->task, entry->event, entry->stack,
                                               entry->flags & SPC_ENTRY_STITCHED});
}

static spc_error *find_row(struct counter *counter, const spc_entry *entry, uint32_t *index)
{
    uint32_t *first = &counter->first_rows[entry->stack];
    if (!*first) {
        SPC_TRY(add_row(counter->tally, entry, index));
        *first = *index + 1;
        return NULL;
    }
    *index = *first - 1;
    if (holds(&counter->tally->items[*index], entry))
        return NULL;
    spc_map_probe probe =
        spc_map_probe_for(spc_hash_combine(spc_pair(entry->task, entry->stack), entry->event));
    while ((*index = spc_map_next(&counter->further_rows, &probe)) != SPC_NONE)
        if (holds(&counter->tally->items[*index], entry))
            return NULL;
    SPC_TRY(add_row(counter->tally, entry, index));
    return spc_map_add(&counter->further_rows, probe.key, *index);
}

static spc_error *count_entry(void *context, const spc_entry *entry)
{
    struct counter *counter = context;
    if (!spc_entry_has_stack(entry) ||
        (counter->event != SPC_NONE && entry->event != counter->event))
        return NULL;
    uint32_t index = 0;
    SPC_TRY(find_row(counter, entry, &index));
    counter->tally->items[index].samples++;
    spc_total_add(&counter->tally->items[index].weight, entry->weight);
    return NULL;
}

static void prefetch_rows(void *context, const uint32_t *stacks, size_t count)
{
    const struct counter *counter = context;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&counter->first_rows[stacks[i]]);
    for (size_t i = 0; i < count; i++)
        if (counter->first_rows[stacks[i]])
            __builtin_prefetch(&counter->tally->items[counter->first_rows[stacks[i]] - 1]);
}

spc_error *spc_tally_count(const spc_view *view, uint32_t event, spc_tally *tally)
{
    struct counter counter = {event, tally, calloc(view->node_count + 1, sizeof(uint32_t))};
    spc_error *error = counter.first_rows
                           ? spc_view_each_prefetched(view, prefetch_rows, count_entry, &counter)
                           : spc_no_memory();
    free(counter.first_rows);
    spc_map_free(&counter.further_rows);
    return error;
}

void spc_tally_prefetch(const spc_view *view, const spc_tally *tally, size_t row)
{
    if (row % SPC_VIEW_BATCH)
        return;
    uint32_t stacks[SPC_VIEW_BATCH];
    size_t count = SPC_MIN(tally->count - row, SPC_VIEW_BATCH);
    for (size_t i = 0; i < count; i++)
        stacks[i] = tally->items[row + i].stack;
    spc_view_prefetch_stacks(view, stacks, count);
}
