/* Samples and gaps, added up by task, event, stack and whether that was stitched. */
#ifndef SPC_ANALYSIS_TALLY_H
#define SPC_ANALYSIS_TALLY_H

#include "analysis/view.h"

typedef struct spc_tally_row {
    uint32_t task;
    uint32_t event;
    uint32_t stack;
    bool is_stitched;
    uint64_t samples;
    uint64_t weight;
} spc_tally_row;

typedef SPC_VEC(spc_tally_row) spc_tally;

/* Fills an empty tally, in order of first occurrence, for one event or with SPC_NONE for all. */
spc_error *spc_tally_count(const spc_view *view, uint32_t event, spc_tally *tally);

/* For a loop that walks each row's stack: now and then brings the next stacks into the cache. */
void spc_tally_prefetch(const spc_view *view, const spc_tally *tally, size_t row);

#endif
