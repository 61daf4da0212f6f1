#include "perfdata/sorter.h"

enum {
    /* Each spilled run may need a block, so this many of one level are merged into one run. */
    RUNS_PER_LEVEL = 64
};

static inline bool comes_first(const spc_run *a, const spc_run *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static inline void sift_down(spc_runs *runs, size_t index)
{
    spc_run *heap = runs->items;
    const spc_run run = heap[index];
    for (size_t child; (child = 2 * index + 1) < runs->count; index = child) {
        child += child + 1 < runs->count && comes_first(&heap[child + 1], &heap[child]);
        if (!comes_first(&heap[child], &run))
            break;
        heap[index] = heap[child];
    }
    heap[index] = run;
}

static spc_error *insert(spc_runs *runs, spc_run run)
{
    SPC_TRY(SPC_VEC_PUSH(runs, run));
    size_t index = runs->count - 1;
    for (; index && comes_first(&run, &runs->items[(index - 1) / 2]); index = (index - 1) / 2)
        runs->items[index] = runs->items[(index - 1) / 2];
    runs->items[index] = run;
    return NULL;
}

static void hold(spc_sorter *sorter, spc_block *block)
{
    if (block->queued_runs++)
        return;
    spc_block_retain(block);
    block->queued_size = block->bytes.capacity + block->entries.count * sizeof(spc_queued);
    sorter->held_bytes += block->queued_size;
}

static void let_go_of_block(spc_sorter *sorter, spc_run *run)
{
    spc_block *block = run->block;
    run->block = NULL;
    if (block && !run->spilled) {
        if (--block->queued_runs)
            return;
        sorter->held_bytes -= block->queued_size;
    }
    spc_block_release(block);
}

static void drop(spc_sorter *sorter, spc_run *run)
{
    let_go_of_block(sorter, run);
    if (run->spilled)
        SPC_VEC_FREE(&run->spilled->pages);
    free(run->spilled);
    run->spilled = NULL;
}

static spc_error *load_page(spc_sorter *sorter, spc_run *run)
{
    SPC_TRY(spc_block_take(sorter->pool, &run->block));
    SPC_TRY(spc_spill_load(&sorter->spill, run->spilled, run->block));
    run->at = 0;
    run->end = (uint32_t)run->block->entries.count;
    return NULL;
}

/* The top run has used up its block. Its next page is not read until that is due. */
static void leave_block(spc_sorter *sorter, spc_runs *runs)
{
    spc_run *top = runs->items;
    if (top->spilled && top->spilled->next_page < top->spilled->pages.count) {
        let_go_of_block(sorter, top);
        top->time = top->spilled->pages.items[top->spilled->next_page].first_time;
    } else {
        drop(sorter, top);
        *top = runs->items[--runs->count];
    }
}

/* The latest time up to which the top run is ahead of all the others. */
static inline uint64_t end_of_lead(const spc_runs *runs)
{
    if (runs->count == 1)
        return UINT64_MAX;
    const spc_run *top = runs->items;
    const spc_run *second = top + 1 + (runs->count > 2 && comes_first(top + 2, top + 1));
    return second->time - (second->order < top->order);
}

static spc_error *merge(spc_sorter *sorter, spc_runs *runs, uint64_t limit, spc_sorted_fn *deliver,
                        void *context)
{
    spc_run *top = runs->items;
    while (runs->count && top->time <= limit) {
        if (SPC_UNLIKELY(!top->block))
            SPC_TRY(load_page(sorter, top));
        const spc_queued *entries = top->block->entries.items;
        const uint64_t lead = end_of_lead(runs), last_time = SPC_MIN(lead, limit);
        uint32_t end = top->at + 1;
        while (end < top->end && entries[end].time <= last_time)
            end++;
        SPC_TRY(deliver(context, top->block, entries + top->at, end - top->at));
        top->at = end;
        if (end < top->end)
            top->time = entries[end].time;
        else
            leave_block(sorter, runs);
        if (runs->count > 1)
            sift_down(runs, 0);
    }
    return NULL;
}

static spc_error *close_newest(spc_sorter *sorter)
{
    if (sorter->newest.block)
        SPC_TRY(insert(&sorter->runs, sorter->newest));
    sorter->newest.block = NULL;
    return NULL;
}

spc_error *spc_sorter_release(spc_sorter *sorter, uint64_t limit)
{
    SPC_TRY(close_newest(sorter));
    sorter->spill.is_draining = limit == UINT64_MAX;
    return merge(sorter, &sorter->runs, limit, sorter->deliver, sorter->context);
}

static unsigned level_of(const spc_run *run)
{
    return run->spilled ? run->spilled->level : 0;
}

static size_t count_level(const spc_sorter *sorter, unsigned level)
{
    size_t count = 0;
    SPC_VEC_EACH (run, &sorter->runs)
        count += level_of(run) == level;
    return count;
}

static void make_heap(spc_runs *runs)
{
    for (size_t i = runs->count / 2; i-- > 0;)
        sift_down(runs, i);
}

static spc_error *set_level_aside(spc_sorter *sorter, unsigned level)
{
    spc_runs *leaving = &sorter->leaving;
    const size_t count = count_level(sorter, level);
    SPC_TRY(SPC_VEC_RESERVE(leaving, count));
    size_t kept = 0;
    SPC_VEC_EACH (run, &sorter->runs) {
        if (level_of(run) == level)
            leaving->items[leaving->count++] = *run;
        else
            sorter->runs.items[kept++] = *run;
    }
    sorter->runs.count = kept;
    make_heap(&sorter->runs);
    make_heap(leaving);
    return NULL;
}

struct destination {
    spc_spill *spill;
    spc_spilled_run *run;
};

static spc_error *write_records(void *context, spc_block *block, const spc_queued *records,
                                size_t count)
{
    const struct destination *to = context;
    for (size_t i = 0; i < count; i++)
        SPC_TRY(spc_spill_add(to->spill, to->run, block, &records[i]));
    return NULL;
}

static spc_error *write_leaving(spc_sorter *sorter, spc_run *merged)
{
    /* The runs of a level are neighbours in the file, so any one's order does for all. */
    merged->time = sorter->leaving.items->time;
    merged->order = sorter->leaving.items->order;
    struct destination to = {&sorter->spill, merged->spilled};
    SPC_TRY(merge(sorter, &sorter->leaving, UINT64_MAX, write_records, &to));
    SPC_TRY(spc_spill_flush(&sorter->spill, merged->spilled));
    return insert(&sorter->runs, *merged);
}

/* Merges the runs of a level into one of the next. Those in memory have level 0. */
static spc_error *spill_level(spc_sorter *sorter, unsigned level)
{
    SPC_TRY(set_level_aside(sorter, level));
    if (sorter->leaving.count == 0)
        return NULL;
    spc_run merged = {.spilled = calloc(1, sizeof *merged.spilled)};
    if (!merged.spilled)
        return spc_no_memory();
    merged.spilled->level = level + 1;
    spc_error *error = write_leaving(sorter, &merged);
    if (error)
        drop(sorter, &merged);
    return error;
}

static spc_error *spill(spc_sorter *sorter)
{
    SPC_TRY(spill_level(sorter, 0));
    for (unsigned level = 1; count_level(sorter, level) >= RUNS_PER_LEVEL; level++)
        SPC_TRY(spill_level(sorter, level));
    return NULL;
}

spc_error *spc_sorter_push(spc_sorter *sorter, spc_block *block, uint32_t first, uint32_t count)
{
    spc_run *newest = &sorter->newest;
    const spc_queued *entries = block->entries.items;
    if (newest->block == block && newest->end == first &&
        entries[first - 1].time <= entries[first].time) {
        newest->end += count;
        return NULL;
    }
    SPC_TRY(close_newest(sorter));
    if (block->queued_runs == 0 &&
        sorter->held_bytes + sorter->runs.count * sizeof *newest > sorter->budget)
        SPC_TRY(spill(sorter));
    hold(sorter, block);
    *newest = (spc_run){entries[first].time, sorter->run_count++, block, first, first + count};
    return NULL;
}

static void free_runs(spc_sorter *sorter, spc_runs *runs)
{
    SPC_VEC_EACH (run, runs)
        drop(sorter, run);
    SPC_VEC_FREE(runs);
}

void spc_sorter_free(spc_sorter *sorter)
{
    drop(sorter, &sorter->newest);
    free_runs(sorter, &sorter->runs);
    free_runs(sorter, &sorter->leaving);
    spc_spill_free(&sorter->spill);
}
