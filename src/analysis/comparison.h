/*
 * The difference between two sets of runs. Both sides are runs of one merged spool, the base's
 * first, so they share a view. Runs are the observations: a change counts only when it stands out
 * from the variation between the runs of a side.
 *
 * Every weight here is the mean of a run, in the event's unit. Under --normalize each run is first
 * scaled so that its total before shaping equals the base's mean total.
 */
#ifndef SPC_ANALYSIS_COMPARISON_H
#define SPC_ANALYSIS_COMPARISON_H

#include "analysis/view.h"

/* Indexes of the arrays that have an item for each side. */
enum {
    SPC_BASE,
    SPC_NEW,
    SPC_SIDES
};

typedef enum spc_verdict {
    SPC_VERDICT_SAME, /* Any change is smaller than `tolerance`. */
    SPC_VERDICT_SLOWER,
    SPC_VERDICT_FASTER,
    SPC_VERDICT_INCONCLUSIVE
} spc_verdict;

typedef enum spc_gate {
    SPC_GATE_NONE, /* --fail-if-slower was not given. */
    SPC_GATE_PASSED,
    SPC_GATE_FAILED,
    SPC_GATE_UNDECIDED /* It does not fail, though the growth may exceed the limit. */
} spc_gate;

/* With fewer runs on a side, the gate is undecided. */
#define SPC_GATE_LEAST_RUNS 3

/* As `runs_needed`, it stands for any larger number too. */
#define SPC_MOST_RUNS_ADVISED 1000

typedef struct spc_diff_side {
    const spc_run_def *runs; /* With their names, labels, commands and machines. */
    const double *run_weights;
    const double *run_scales; /* 1, or what --normalize multiplies a run's weights by. */
    uint32_t first_run, run_count;
    const spc_label_def *labels; /* Those that all of its runs share. */
    uint32_t label_count;
    const char *program; /* The module that its busiest thread ran, or "". */
    double weight;
    uint64_t samples; /* Of all its runs together. */
} spc_diff_side;

typedef struct spc_diff_weight {
    double mean[SPC_SIDES];
    bool is_significant; /* Beyond the noise, allowing for how many were tested. */
} spc_diff_weight;

static inline double spc_diff_growth(const spc_diff_weight *weight)
{
    return weight->mean[SPC_NEW] - weight->mean[SPC_BASE];
}

#define SPC_DIFF_MAX_CALLERS 6

typedef struct spc_diff_function {
    const char *name; /* No string here is NULL. */
    const char *module;
    const char *file; /* A path, or "". */
    spc_frame_kind kind;
    spc_diff_weight self, total;

    /* The chain of callers, nearest first, under which most of the change in `self` arose. */
    uint32_t callers[SPC_DIFF_MAX_CALLERS];
    uint32_t caller_count; /* 0 when no caller accounts for half of it. */
    double callers_growth; /* The change in `self` under that chain. */

    /* The line that changed most, numbered as on the side where the function is heavier. */
    const char *line_file;
    uint32_t line;      /* 0 when unknown. */
    double line_weight; /* Its self weight on that side. */
} spc_diff_function;

/* A node of the union of both sides' call trees. Each has some weight on one side at least. */
typedef struct spc_diff_node {
    uint32_t parent; /* A lower index, or SPC_NONE for a root. */
    uint32_t function;
    double self[SPC_SIDES];
    spc_diff_weight total;
} spc_diff_node;

typedef struct spc_diff {
    const spc_view *view;
    uint32_t event;
    bool is_normalized;
    spc_diff_side sides[SPC_SIDES];
    bool is_program_renamed; /* The base's program goes by the name of the new side's. */

    spc_verdict verdict;
    /* An empty side, unlike modes or missing data may explain any change, so none is proven. */
    bool is_unsound;
    double change;     /* 0.15 is 15% more. INFINITY when the base has no weight. */
    bool has_interval; /* Not with one run a side, nor when a side has no weight. */
    double low, high;  /* The change's 95% confidence interval. */
    double tolerance;  /* The gate's limit but at least 0.01, or else 0.05. */
    uint32_t
        runs_needed; /* About how many runs a side would decide, or 0 if more would not help. */
    spc_gate gate;
    double least_change; /* The change is at least this, with 95% confidence. The gate tests it. */

    /* By falling growth of self weight, so those that shrank most are last. Markers are too. */
    SPC_VEC(spc_diff_function) functions;
    SPC_VEC(spc_diff_node) nodes;
    uint32_t *stack_nodes; /* For each of the view's nodes, one of `nodes`, or SPC_NONE. */
    spc_arena arena;
} spc_diff;

static inline unsigned spc_side_of(const spc_diff *diff, uint32_t run)
{
    return run < diff->sides[SPC_NEW].first_run ? SPC_BASE : SPC_NEW;
}

/* Where nothing is selected, in words; NULL if both sides have some weight. */
static inline const char *spc_empty_side(const spc_diff *diff)
{
    if (diff->sides[SPC_NEW].weight <= 0)
        return "on the new side";
    return diff->sides[SPC_BASE].weight <= 0 ? "in the base" : NULL;
}

/*
 * Compares the first `base_runs` runs of a view with the rest. Adds warnings about differences
 * between the sides, and about a verdict that is inconclusive.
 */
spc_error *spc_diff_create(const spc_view *view, uint32_t base_runs, spc_warnings *warnings,
                           spc_diff **out);

/* Accepts NULL. */
void spc_diff_destroy(spc_diff *diff);

/* "same", "slower", "faster" or "inconclusive". */
static inline const char *spc_verdict_name(spc_verdict verdict)
{
    static const char *const names[] = {"same", "slower", "faster", "inconclusive"};
    return names[verdict];
}

#endif
