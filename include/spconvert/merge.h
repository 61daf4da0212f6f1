/*
 * Merging spools into one profile, and comparing two sets of them. Each input is a run. One thread
 * at a time may use a merger. After an error, or once it has given its result, it can only be
 * destroyed.
 */
#ifndef SPCONVERT_MERGE_H
#define SPCONVERT_MERGE_H

#include <spconvert/spool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spc_merger spc_merger;

/** Creates a merger whose result has these options. `name` stands for the result in messages. */
SPC_API spc_error *spc_merger_create(const char *name, const spc_options *options,
                                     spc_merger **out);

/**
 * Adds all the samples of a spool, whatever its own filters, as a run that has the spool's name
 * and labels. A spool that was merged before adds each of its runs. It may be closed on return.
 */
SPC_API spc_error *spc_merger_add(spc_merger *merger, const spc_spool *spool);

/** Makes the runs so far the base of a comparison, and those that follow its new side. */
SPC_API spc_error *spc_merger_end_base(spc_merger *merger);

/**
 * Gives the merged spool. After spc_merger_end_base() it is a comparison: its samples and totals
 * are those of both sides, and it exports their difference. The formats "perfetto", "firefox",
 * "spool" and "stackpulse" cannot hold one.
 */
SPC_API spc_error *spc_merger_finish(spc_merger *merger, spc_spool **out);

/** Frees a merger. Accepts NULL. */
SPC_API void spc_merger_destroy(spc_merger *merger);

/** Returns whether a format can hold a comparison. */
SPC_API int spc_format_compares(const char *format);

/** Weights are means of a run, in the event's unit. */
typedef struct spc_comparison {
    uint32_t event;
    const char *verdict; /**< "slower", "faster", "same" or "inconclusive". */
    uint32_t base_runs;
    uint32_t new_runs;
    double base_weight;
    double new_weight;
    double change; /**< 0.15 is 15% more. Infinite when the base has no weight. */
    /** The change's 95% confidence interval. NaN with one run a side, or a side without weight. */
    double low;
    double high;
    uint32_t runs_needed; /**< About how many runs a side would decide; 0 if more would not help. */
    int fails_gate;       /**< Nonzero when it grew by more than "fail-if-slower" allows. */
} spc_comparison;

/** Returns the result of a comparison, or NULL for any other spool. */
SPC_API const spc_comparison *spc_spool_comparison(const spc_spool *spool);

typedef struct spc_function_change {
    const char *name;
    const char *module; /**< Its base name without a version. May be empty, as may `file`. */
    const char *file;
    double base_weight; /**< Self weights, as means of a run. */
    double new_weight;
    int is_significant; /**< Nonzero when the change is beyond the noise between runs. */
} spc_function_change;

/**
 * Returns a function of a comparison that has self weight on either side, the largest growth
 * first, or NULL past the last.
 */
SPC_API const spc_function_change *spc_spool_function_change(const spc_spool *spool,
                                                             uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
