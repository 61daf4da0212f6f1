/* What the files of a comparison share while it is made. */
#ifndef SPC_ANALYSIS_COMPARISON_STATE_H
#define SPC_ANALYSIS_COMPARISON_STATE_H

#include "analysis/call_tree.h"
#include "analysis/comparison.h"
#include "analysis/stack_tree.h"
#include "analysis/statistics.h"

/* What a run has of the compared event after the filters, but before shaping. */
typedef struct spc_whole_run {
    double weight;
    uint64_t samples;
    uint64_t lost_records; /* Less those that the filters rule out. */
    double cut_weights[2]; /* Of its truncated stacks, by whether shaping keeps them. */
    uint32_t source;       /* Of its last sample, if it has any. */
} spc_whole_run;

typedef struct spc_comparer {
    spc_diff *diff;
    const spc_view *view;
    double *run_weights, *run_scales; /* For the runs of both sides. The sides point into them. */
    /* The weight of a typical sample on each side, which is the grain of its measurements. */
    double sample_weights[SPC_SIDES];
    bool has_unlike_modes; /* As when only one side counts the kernel. */

    /* The rest is in `scratch`. */
    spc_whole_run *whole_runs;
    double *whole_weights[SPC_SIDES]; /* Before shaping, for each node of the reader's model. */
    uint32_t *functions;              /* For each of the view's, one of the comparison's. */
    uint32_t *line_functions;         /* Likewise, for each of the view's lines. */
    bool *is_unnamed; /* For each of the view's functions: it goes by its library's name. */
    /* For off-CPU time: the view's function that each of its stacks is charged to. Else NULL. */
    uint32_t *waiters;
    double *stack_weights[SPC_SIDES]; /* For each of the view's nodes. */
    spc_arena scratch;
} spc_comparer;

/* Runs that agree exactly are still uncertain: both ends of the work fall between samples. */
static inline double spc_rounding_variance(double sample_weight)
{
    return sample_weight * sample_weight / 6;
}

/* Turns the weights of stacks into those of nodes, which include their callees'. */
static inline void spc_add_to_callers(const spc_node *nodes, size_t count, double *weights)
{
    for (size_t i = count; i--;)
        if (nodes[i].parent != SPC_NONE)
            weights[nodes[i].parent] += weights[i];
}

/* What one run recorded of the compared event. */
typedef struct spc_run_weights {
    uint32_t run;
    unsigned side;
    double scale; /* 1, or what --normalize multiplies its weights by. */
    uint64_t samples;
    spc_series weights;           /* Of its samples. */
    const uint64_t *stacks;       /* For each of the view's nodes. */
    const spc_key_sum *functions; /* For each of the comparison's. */
} spc_run_weights;

typedef spc_error *spc_run_fn(void *context, const spc_run_weights *run);

/* A pass over the timeline that visits every run in order, also those without a sample. */
spc_error *spc_compare_each_run(const spc_comparer *comparer, spc_run_fn *visit, void *context);

/* Fills in the sides but for their weights, and chooses the event and the runs' scales. */
spc_error *spc_compare_sides(spc_comparer *comparer, uint32_t base_runs);

/* Warns of what besides the program differs between the sides. Uses up the nodes' weights. */
spc_error *spc_compare_conditions(spc_comparer *comparer, spc_warnings *warnings);

/* Lists the functions, without weights, and maps the view's functions to them. */
spc_error *spc_compare_match_functions(spc_comparer *comparer);

/*
 * Gives, for each of the tree's functions, the one that it counts as: itself, or for a nameless
 * JavaScript function of the base that has moved, the new side's. The array is in `scratch`.
 */
spc_error *spc_compare_pair_nameless(spc_comparer *comparer, const spc_call_tree *tree,
                                     uint32_t **out);

/* Marks the changes of functions and nodes that stand out from the noise. */
spc_error *spc_compare_test(spc_comparer *comparer);

/* The chance of so large a change between the sides' weights if there were only noise. */
double spc_change_p_value(const spc_comparer *comparer, const spc_series series[SPC_SIDES]);

/* Finds the callers and the line behind each function's change. */
spc_error *spc_compare_explain(spc_comparer *comparer);

/* Why the runs' weights may not be the true ones, the gravest first. */
typedef enum spc_doubt {
    SPC_DOUBT_INCOMPLETE_RUN,
    SPC_DOUBT_LOST_RECORDS,
    SPC_DOUBT_CUT_STACKS,
    SPC_DOUBT_NONE
} spc_doubt;

/* Gives the most, or the least, that each run of a side may weigh, by the doubts up to `last`. */
void spc_bound_weights(const spc_comparer *comparer, spc_doubt last, unsigned index,
                       bool wants_most, double *weights);

/* Says that a doubt could change the verdict. */
spc_error *spc_warn_of_doubt(const spc_comparer *comparer, spc_doubt doubt, spc_warnings *warnings);

/* The share of a side's weight, before shaping, that is in truncated stacks. NaN without any. */
double spc_cut_share(const spc_comparer *comparer, unsigned index);

/* Gives the verdict, the interval and the gate's result. */
spc_error *spc_compare_judge(spc_comparer *comparer, spc_warnings *warnings);

#endif
