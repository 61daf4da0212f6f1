/*
 * A temporary file for sorted runs. A run is written in pages, each of which fits a block. The
 * place of a page that has been read back takes the next one that is written, so the file grows
 * with what is waiting and not with what has passed through.
 */
#ifndef SPC_PERFDATA_SPILL_H
#define SPC_PERFDATA_SPILL_H

#include "perfdata/block.h"

typedef struct spc_spilled_page {
    uint64_t first_time;
    uint32_t slot;
    uint32_t size, count; /* Of the records' bytes, and of the entries that follow them. */
} spc_spilled_page;

typedef struct spc_spilled_run {
    SPC_VEC(spc_spilled_page) pages;
    size_t next_page;
    unsigned level; /* How many times its records have been written. */
} spc_spilled_run;

/* All zeros is an empty one. */
typedef struct spc_spill {
    int fd;
    uint32_t slot_count; /* The file is open while this is not 0. */
    SPC_VEC(uint32_t) free_slots;
    bool is_draining; /* Nothing more will be written, so free space goes back to the system. */
    /* The page being filled. */
    spc_buffer bytes;
    SPC_VEC(spc_queued) entries;
} spc_spill;

/* Appends a record to a run. One run is written at a time, up to spc_spill_flush(). */
spc_error *spc_spill_add(spc_spill *spill, spc_spilled_run *run, const spc_block *block,
                         const spc_queued *record);
spc_error *spc_spill_flush(spc_spill *spill, spc_spilled_run *run);

/* Moves a run's next page into an empty block. */
spc_error *spc_spill_load(spc_spill *spill, spc_spilled_run *run, spc_block *block);

void spc_spill_free(spc_spill *spill);

#endif
