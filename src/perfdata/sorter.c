#include "perfdata/sorter.h"

enum {
    FETCH_SIZE = 192 * 1024,
    PREFETCHED_BYTES = 3072,
    /* Bounds the temporary file, and the buffers that merging it takes. */
    MAX_SPILLED_RUNS = 256
};

/* A run being merged: part of the queue, or the head of a spilled one. */
struct spc_run {
    const spc_queued *at;
    const spc_queued *end;
    spc_spilled_run *spilled;
};

static void let_go(spc_sorter *sorter, spc_block *block)
{
    if (--block->queued)
        return;
    sorter->held_bytes -= block->bytes.capacity;
    spc_block_release(block);
}

static spc_error *fetch_head(const spc_store *spill, spc_spilled_run *run)
{
    size_t left = run->fetched ? run->fetched->bytes.size - run->position : 0;
    if (left < sizeof run->head + UINT16_MAX && run->offset < run->end) {
        size_t more = (size_t)SPC_MIN(FETCH_SIZE - left, run->end - run->offset);
        spc_block *old = run->fetched, *block = calloc(1, sizeof *block);
        if (!block)
            return spc_no_memory();
        block->references = 1;
        run->fetched = block;
        uint8_t *room = spc_buffer_room(&block->bytes, left + more);
        if (room && left)
            memcpy(room, old->bytes.data + run->position, left);
        spc_block_release(old);
        if (!room)
            return spc_no_memory();
        run->position = 0;
        SPC_TRY(spc_store_read(spill, run->offset, room + left, more));
        run->offset += more;
        left = block->bytes.size = left + more;
    }
    run->head.bytes = NULL;
    if (left == 0)
        return NULL;
    const uint8_t *at = run->fetched->bytes.data + run->position;
    memcpy(&run->head, at, sizeof run->head);
    run->head.bytes = at + sizeof run->head;
    run->head.block = run->fetched;
    run->position += sizeof run->head + run->head.size;
    return NULL;
}

/* Runs are listed in file order, so their addresses break ties. */
static inline bool comes_first(const struct spc_run *a, const struct spc_run *b)
{
    return a->at->time != b->at->time ? a->at->time < b->at->time : a < b;
}

static inline void sift_down(struct spc_run **heap, size_t count, size_t index)
{
    struct spc_run *run = heap[index];
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], run))
            break;
        heap[index] = heap[child];
    }
    heap[index] = run;
}

static spc_error *list_runs(spc_sorter *sorter, bool with_spilled)
{
    sorter->runs.count = 0;
    SPC_VEC_EACH (run, &sorter->spilled)
        if (with_spilled && run->head.bytes)
            SPC_TRY(SPC_VEC_PUSH(&sorter->runs, (struct spc_run){&run->head, &run->head + 1, run}));
    const spc_queued *queue = sorter->queue.items;
    for (size_t start = 0, end; start < sorter->queue.count; start = end) {
        for (end = start + 1; end < sorter->queue.count && queue[end].time >= queue[end - 1].time;)
            end++;
        SPC_TRY(SPC_VEC_PUSH(&sorter->runs, (struct spc_run){queue + start, queue + end, NULL}));
    }
    return NULL;
}

/* The record was read long ago, by another thread. A stack copy has its valid size at the end. */
static inline void prefetch(const spc_queued *record)
{
    for (size_t offset = 0; offset < SPC_MIN(record->size, PREFETCHED_BYTES);
         offset += SPC_CACHE_LINE)
        __builtin_prefetch(record->bytes + offset);
    __builtin_prefetch(record->bytes + record->size - SPC_MIN(record->size, 16));
}

static spc_error *merge(spc_sorter *sorter, uint64_t limit, spc_sorted_fn *deliver, void *context)
{
    sorter->heap.count = 0;
    SPC_VEC_EACH (run, &sorter->runs)
        if (run->at->time <= limit)
            SPC_TRY(SPC_VEC_PUSH(&sorter->heap, run));
    struct spc_run **heap = sorter->heap.items;
    size_t count = sorter->heap.count;
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (count) {
        struct spc_run *run = heap[0];
        /* A small record takes less time to import than the next takes to arrive. */
        const int ahead = run->at->size < SPC_SMALL_RECORD ? 6 : 1;
        if (run->end - run->at > ahead)
            prefetch(run->at + ahead);
        SPC_TRY(deliver(context, run->at));
        if (SPC_UNLIKELY(run->spilled)) {
            SPC_TRY(fetch_head(&sorter->spill, run->spilled));
            run->at += !run->at->bytes;
        } else {
            let_go(sorter, run->at++->block);
        }
        if (run->at == run->end || run->at->time > limit)
            heap[0] = heap[--count];
        if (count > 1)
            sift_down(heap, count, 0);
    }
    return NULL;
}

/* Merges, then keeps in the queue what was not delivered, also after a failure. */
static spc_error *drain(spc_sorter *sorter, bool with_spilled, uint64_t limit,
                        spc_sorted_fn *deliver, void *context)
{
    SPC_TRY(list_runs(sorter, with_spilled));
    spc_error *error = merge(sorter, limit, deliver, context);
    sorter->queue.count = 0;
    SPC_VEC_EACH (run, &sorter->runs) {
        if (run->spilled)
            continue;
        size_t left = (size_t)(run->end - run->at);
        memmove(sorter->queue.items + sorter->queue.count, run->at, left * sizeof *run->at);
        sorter->queue.count += left;
    }
    return error;
}

static void drop_spilled(spc_sorter *sorter)
{
    SPC_VEC_EACH (run, &sorter->spilled)
        spc_block_release(run->fetched);
    SPC_VEC_FREE(&sorter->spilled);
    spc_store_free(&sorter->spill);
}

spc_error *spc_sorter_release(spc_sorter *sorter, uint64_t limit)
{
    SPC_TRY(drain(sorter, true, limit, sorter->deliver, sorter->context));
    SPC_VEC_EACH (run, &sorter->spilled)
        if (run->head.bytes)
            return NULL;
    drop_spilled(sorter);
    return NULL;
}

static spc_error *write_spilled(void *context, const spc_queued *record)
{
    SPC_TRY(spc_store_append(context, record, sizeof *record));
    return spc_store_append(context, record->bytes, record->size);
}

static spc_error *spill(spc_sorter *sorter)
{
    if (sorter->spilled.count == MAX_SPILLED_RUNS)
        return spc_sorter_release(sorter, UINT64_MAX);
    spc_spilled_run run = {.offset = spc_store_size(&sorter->spill)};
    SPC_TRY(drain(sorter, false, UINT64_MAX, write_spilled, &sorter->spill));
    run.end = spc_store_size(&sorter->spill);
    SPC_TRY(SPC_VEC_PUSH(&sorter->spilled, run));
    return fetch_head(&sorter->spill, &sorter->spilled.items[sorter->spilled.count - 1]);
}

spc_error *spc_sorter_push(spc_sorter *sorter, const spc_queued *record)
{
    spc_block *block = record->block;
    if (SPC_UNLIKELY(block->queued == 0) &&
        sorter->held_bytes + sorter->queue.count * sizeof *record > sorter->budget)
        SPC_TRY(spill(sorter));
    SPC_TRY(SPC_VEC_PUSH(&sorter->queue, *record));
    if (block->queued++ == 0) {
        block->references++;
        sorter->held_bytes += block->bytes.capacity;
    }
    return NULL;
}

void spc_sorter_free(spc_sorter *sorter)
{
    SPC_VEC_EACH (record, &sorter->queue)
        let_go(sorter, record->block);
    SPC_VEC_FREE(&sorter->queue);
    SPC_VEC_FREE(&sorter->runs);
    SPC_VEC_FREE(&sorter->heap);
    drop_spilled(sorter);
}
