/*
 * Puts records in time order. perf copies each CPU's buffer to the file in turn, so the file is a
 * series of runs that are sorted already, and these need only be merged:
 *
 *     file:   | CPU 0: 1 4 7 | CPU 1: 2 3 9 | round | CPU 0: 8 12 | CPU 1: 10 | round
 *
 * The caller says up to which time nothing more can come. Equal times keep their file order, and a
 * straggler is delivered late rather than dropped. Records that wait beyond a memory budget move,
 * merged, to a temporary file, so the order stays exact however rare the rounds are.
 */
#ifndef SPC_PERFDATA_SORTER_H
#define SPC_PERFDATA_SORTER_H

#include "base/store.h"
#include "base/vec.h"
#include "perfdata/block.h"

/* For prefetching. */
enum {
    SPC_CACHE_LINE = 64,
    SPC_SMALL_RECORD = 1024
};

typedef struct spc_queued {
    uint64_t time;
    const uint8_t *bytes;
    spc_block *block;
    uint32_t size;
    uint32_t attr;
    int32_t pid, tid;
    uint32_t cpu;
    uint16_t type, misc;
} spc_queued;

typedef spc_error *spc_sorted_fn(void *context, const spc_queued *record);

/* A sorted run in the temporary file. */
typedef struct spc_spilled_run {
    spc_queued head;      /* Its bytes are NULL when the run is used up. */
    uint64_t offset, end; /* What has not been fetched yet. */
    spc_block *fetched;
    size_t position;
} spc_spilled_run;

/* Set the first three members; the others start as zeros. */
typedef struct spc_sorter {
    spc_sorted_fn *deliver;
    void *context;
    size_t budget;

    SPC_VEC(spc_queued) queue; /* In file order. */
    size_t held_bytes;
    SPC_VEC(struct spc_run) runs;
    SPC_VEC(struct spc_run *) heap;

    spc_store spill;
    SPC_VEC(spc_spilled_run) spilled;
} spc_sorter;

/* Queues a record, and holds on to its block. */
spc_error *spc_sorter_push(spc_sorter *sorter, const spc_queued *record);

/* Delivers the records up to and including that time. */
spc_error *spc_sorter_release(spc_sorter *sorter, uint64_t limit);

void spc_sorter_free(spc_sorter *sorter);

#endif
