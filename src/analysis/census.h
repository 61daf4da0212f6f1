/* What the selected samples' stacks hold, counted in one walk of the stack tree. */
#ifndef SPC_ANALYSIS_CENSUS_H
#define SPC_ANALYSIS_CENSUS_H

#include "analysis/view.h"

typedef struct spc_module_census {
    uint64_t samples; /* Those that have a frame in it, however many. */
    uint64_t cut;     /* Those whose stack is truncated, and ends in it. */
} spc_module_census;

typedef struct spc_census {
    uint32_t event; /* Whose samples these are, or SPC_NONE for all. */
    uint64_t samples;
    uint64_t unwind_counts[SPC_UNWIND_COUNT];
    uint64_t copies_that_had_room;
    uint64_t stackless; /* Samples with nothing but markers. */
    uint64_t frames;
    uint64_t named_frames;
    uint64_t user_samples;      /* Those with a user frame in some module. */
    uint64_t callerless;        /* Those of them with just one: the sampled address. */
    uint64_t unmapped;          /* Those taken in user code that lies in no mapping. */
    spc_module_census *modules; /* One for each of the model's. */
} spc_census;

/* The result lives in `arena`. A single event costs a pass over the timeline. */
spc_error *spc_census_take(const spc_view *view, uint32_t event, spc_arena *arena, spc_census *out);

#endif
