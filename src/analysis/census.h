/* What the selected samples' stacks hold, and where and why they were cut. */
#ifndef SPC_ANALYSIS_CENSUS_H
#define SPC_ANALYSIS_CENSUS_H

#include "analysis/view.h"

/* Why a stack was cut: an spc_unwind, or one of these, which call for other advice than theirs. */
enum {
    SPC_CUT_COPY_HAD_ROOM = SPC_UNWIND_COUNT, /* Rather than STACK_COPY_TOO_SMALL. */
    SPC_CUT_LBR_FULL,                         /* Rather than TOO_DEEP, as is the next. */
    SPC_CUT_OFF_CPU_BUFFER_FULL,
    /* Rather than BROKEN_CHAIN: few C libraries keep frame pointers, but nothing above is lost. */
    SPC_CUT_AT_THREAD_START,
    SPC_CUT_COUNT
};

typedef struct spc_module_census {
    uint64_t samples;    /* Those that have a frame in it, however many. */
    uint64_t callerless; /* Those whose only user frame is in it. */
    uint64_t roots;      /* Those whose outermost frame is in it, and that are not marked as cut. */
    uint64_t unnamed_frames;
    uint64_t unnamed_leaves;
    uint64_t cuts[SPC_CUT_COUNT]; /* Of the stacks whose outermost frame is in it. */
} spc_module_census;

typedef struct spc_census {
    uint32_t event; /* Whose samples these are, or SPC_NONE for all. */
    uint64_t samples;
    uint64_t unwind_counts[SPC_UNWIND_COUNT];
    uint64_t cuts[SPC_CUT_COUNT]; /* All 0, as are the modules', if there are next to none. */
    uint64_t stackless;           /* Samples with nothing but markers. */
    uint64_t frames;
    uint64_t named_frames;
    uint64_t user_samples;      /* Those with a user frame in some module. */
    uint64_t callerless;        /* Those of them with just one: the sampled address. */
    uint64_t unmapped;          /* Those taken in user code that lies in no mapping. */
    uint64_t in_v8_interpreter; /* Those with a frame of it, in place of a JavaScript function. */
    uint64_t in_python_interpreter;
    spc_module_census *modules; /* One for each of the model's. */
} spc_census;

/*
 * The result lives in `arena`. A single event, or a great many cut stacks, cost a pass over the
 * timeline on all the jobs.
 */
spc_error *spc_census_take(const spc_view *view, uint32_t event, spc_arena *arena, spc_census *out);

/* The part of that which needs only the samples of each of the view's nodes. */
spc_error *spc_census_count_stacks(const spc_view *view, const uint64_t *node_samples,
                                   spc_census *census);

#endif
