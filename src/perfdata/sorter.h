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

#include "perfdata/spill.h"

/* Takes records that follow one another in time and in their block. */
typedef spc_error *spc_sorted_fn(void *context, spc_block *block, const spc_queued *records,
                                 size_t count);

/* What is left of a run: the entries from `at` to `end` of a block, then any spilled pages. */
typedef struct spc_run {
    uint64_t time;    /* Of its next record. */
    uint64_t order;   /* Its place in the file, which breaks ties. */
    spc_block *block; /* NULL while its next record is in the temporary file. */
    uint32_t at, end;
    spc_spilled_run *spilled;
} spc_run;

/* A binary heap, with the run whose next record comes first on top. */
typedef SPC_VEC(spc_run) spc_runs;

/* Set the first four members; the others start as zeros. */
typedef struct spc_sorter {
    spc_sorted_fn *deliver;
    void *context;
    size_t budget;
    spc_block_pool *pool;

    spc_runs runs;
    spc_run newest; /* It may still grow, and is not in the heap. */
    uint64_t run_count;
    size_t held_bytes;

    spc_spill spill;
    spc_runs leaving; /* The runs being merged into the temporary file. */
} spc_sorter;

/* Queues some entries of a block, which are in time order, and holds on to the block. */
spc_error *spc_sorter_push(spc_sorter *sorter, spc_block *block, uint32_t first, uint32_t count);

/* Delivers the records up to and including that time. */
spc_error *spc_sorter_release(spc_sorter *sorter, uint64_t limit);

void spc_sorter_free(spc_sorter *sorter);

#endif
