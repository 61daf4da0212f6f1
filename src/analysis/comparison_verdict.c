/*
 * The verdict on the whole selected weight, by Welch's test on the logarithm of each side's mean.
 * There is no Poisson test here: a timer's count of a whole run is nearly exact.
 */
#include "analysis/comparison_state.h"

#include <inttypes.h>
#include <math.h>

/* The chance that the change lies beyond a bound; half for an interval's. */
#define ONE_TAIL 0.05
#define DEFAULT_TOLERANCE 0.05
#define LEAST_TOLERANCE 0.01
/* Standard errors to spare, so that the advised runs decide four times in five. */
#define POWER_MARGIN 0.84

enum {
    USUAL_RUNS = 5
};

static double limit_of(const spc_diff *diff)
{
    return diff->view->options->fail_if_slower / 100;
}

static spc_series series_of(const spc_diff_side *side)
{
    spc_series series = {0};
    for (uint32_t i = 0; i < side->run_count; i++)
        spc_series_add(&series, side->run_weights[i]);
    return series;
}

static spc_estimate log_of_mean(const spc_comparer *comparer, unsigned index)
{
    const spc_diff_side *side = &comparer->diff->sides[index];
    spc_series series = series_of(side);
    double variance = fmax(spc_series_variance(&series, side->run_count),
                           spc_rounding_variance(comparer->sample_weights[index]));
    return (spc_estimate){log(side->weight), variance / (side->weight * side->weight),
                          side->run_count};
}

/* How many runs a side would tell the change that was seen from the nearest other answer. */
static uint32_t runs_to_decide(const spc_diff *diff, double change, double variances)
{
    double tolerance = log1p(diff->tolerance);
    double margin = diff->gate != SPC_GATE_NONE && change > tolerance / 2
                        ? fabs(change - log1p(limit_of(diff)))
                        : fmax(fabs(change), tolerance - fabs(change));
    uint32_t fewest = SPC_MIN(diff->sides[SPC_BASE].run_count, diff->sides[SPC_NEW].run_count);
    uint32_t runs = SPC_MAX(fewest + 1, SPC_GATE_LEAST_RUNS);
    while (runs < SPC_MOST_RUNS_ADVISED &&
           (spc_t_quantile(ONE_TAIL / 2, 2.0 * runs - 2) + POWER_MARGIN) * sqrt(variances / runs) >
               margin)
        runs = SPC_MIN(runs + 1 + runs / 10, SPC_MOST_RUNS_ADVISED);
    return runs;
}

static void judge_ratio(const spc_comparer *comparer)
{
    spc_diff *diff = comparer->diff;
    spc_estimate base = log_of_mean(comparer, SPC_BASE), new = log_of_mean(comparer, SPC_NEW);
    spc_difference ratio = spc_welch(base, new);
    double reach = spc_t_quantile(ONE_TAIL / 2, ratio.freedom) * ratio.error;
    double bound = spc_t_quantile(ONE_TAIL, ratio.freedom) * ratio.error;
    double most_change = expm1(ratio.value + bound);
    diff->has_interval = true;
    diff->low = expm1(ratio.value - reach);
    diff->high = expm1(ratio.value + reach);
    diff->least_change = expm1(ratio.value - bound);
    if (diff->gate != SPC_GATE_NONE && diff->low > 0 && diff->least_change > limit_of(diff))
        diff->gate = SPC_GATE_FAILED;
    else if (diff->gate != SPC_GATE_NONE && most_change <= limit_of(diff))
        diff->gate = SPC_GATE_PASSED;

    if (diff->high < 0)
        diff->verdict = SPC_VERDICT_FASTER;
    else if (diff->low > 0) /* Under a gate, the question is whether it is slower than the limit. */
        diff->verdict =
            diff->gate == SPC_GATE_UNDECIDED ? SPC_VERDICT_INCONCLUSIVE : SPC_VERDICT_SLOWER;
    else if (diff->least_change >= -diff->tolerance && most_change <= diff->tolerance)
        diff->verdict = SPC_VERDICT_SAME;
    double larger = fmax(base.variance, new.variance);
    bool is_borrowed = base.count == 1 || new.count == 1;
    diff->runs_needed =
        runs_to_decide(diff, ratio.value, is_borrowed ? 2 * larger : base.variance + new.variance);
}

/* Judges a copy of the comparison in which the doubts up to `last` all count against one side. */
static spc_diff judge_extreme(const spc_comparer *comparer, spc_doubt last, unsigned heavier,
                              double *weights)
{
    spc_diff diff = *comparer->diff;
    spc_comparer trial = *comparer;
    trial.diff = &diff;
    for (unsigned index = 0; index < SPC_SIDES; index++) {
        spc_diff_side *side = &diff.sides[index];
        spc_bound_weights(comparer, last, index, index == heavier, weights + side->first_run);
        side->run_weights = weights + side->first_run;
        side->weight = 0;
        for (uint32_t i = 0; i < side->run_count; i++)
            side->weight += side->run_weights[i];
        side->weight /= side->run_count;
    }
    judge_ratio(&trial);
    return diff;
}

/* Keeps the verdict and the gate's result only where they hold whatever the runs lack. */
static spc_error *judge_with_doubts(spc_comparer *comparer, spc_doubt *decisive)
{
    spc_diff *diff = comparer->diff;
    double *weights =
        spc_arena_alloc(&comparer->scratch, comparer->view->model->runs.count, sizeof *weights);
    if (!weights)
        return spc_no_memory();
    spc_diff extremes[SPC_DOUBT_NONE][SPC_SIDES];
    for (spc_doubt doubt = 0; doubt < SPC_DOUBT_NONE; doubt++)
        for (unsigned side = 0; side < SPC_SIDES; side++)
            extremes[doubt][side] = judge_extreme(comparer, doubt, side, weights);
    judge_ratio(comparer);
    for (spc_doubt doubt = 0; doubt < SPC_DOUBT_NONE; doubt++) {
        for (unsigned side = 0; side < SPC_SIDES; side++) {
            const spc_diff *extreme = &extremes[doubt][side];
            bool moves_gate = diff->gate != SPC_GATE_UNDECIDED && diff->gate != extreme->gate;
            if (moves_gate)
                diff->gate = SPC_GATE_UNDECIDED;
            if (moves_gate ||
                (diff->verdict != SPC_VERDICT_INCONCLUSIVE && diff->verdict != extreme->verdict)) {
                diff->verdict = SPC_VERDICT_INCONCLUSIVE;
                *decisive = SPC_MIN(*decisive, doubt);
            }
        }
    }
    return NULL;
}

/* A function that is not found may have been removed, but also renamed, inlined or left unnamed. */
static spc_error *warn_of_absence(const spc_diff *diff, spc_warnings *warnings)
{
    return spc_warn(warnings, SPC_WARN_INCONCLUSIVE_COMPARISON,
                    "the selection matches nothing %s, so there is nothing to compare; --info "
                    "lists the threads and functions of a run, which may have other names or none",
                    spc_empty_side(diff));
}

static spc_error *warn_of_noise(const spc_diff *diff, spc_warnings *warnings)
{
    const char *code = SPC_WARN_INCONCLUSIVE_COMPARISON;
    if (diff->view->model->runs.count == SPC_SIDES)
        return spc_warn(warnings, code,
                        "one run a side cannot tell a change from the noise between runs; record "
                        "about %" PRIu32 " runs a side",
                        diff->runs_needed);
    if (diff->runs_needed == SPC_MOST_RUNS_ADVISED && diff->gate != SPC_GATE_NONE &&
        diff->change > diff->tolerance / 2 && diff->low > 0)
        return spc_warn(warnings, code,
                        "it is slower by so nearly the limit that more runs are unlikely to tell "
                        "on which side of it; decide by the interval");
    return spc_warn(warnings, code,
                    "the runs vary too much to decide; record %s %" PRIu32
                    " runs a side, or use a quieter machine",
                    diff->runs_needed == SPC_MOST_RUNS_ADVISED ? "over" : "about",
                    diff->runs_needed);
}

static void mark_unsound(spc_diff *diff)
{
    diff->is_unsound = true;
    SPC_VEC_EACH (function, &diff->functions)
        function->self.is_significant = function->total.is_significant = false;
    SPC_VEC_EACH (node, &diff->nodes)
        node->total.is_significant = false;
}

spc_error *spc_compare_judge(spc_comparer *comparer, spc_warnings *warnings)
{
    spc_diff *diff = comparer->diff;
    const spc_diff_side *base = &diff->sides[SPC_BASE], *new = &diff->sides[SPC_NEW];
    bool has_gate = diff->view->options->has_fail_if_slower;
    bool can_gate = SPC_MIN(base->run_count, new->run_count) >= SPC_GATE_LEAST_RUNS;
    diff->tolerance = has_gate ? fmax(limit_of(diff), LEAST_TOLERANCE) : DEFAULT_TOLERANCE;
    diff->gate = has_gate && can_gate ? SPC_GATE_UNDECIDED : SPC_GATE_NONE;
    diff->verdict = SPC_VERDICT_INCONCLUSIVE;
    diff->least_change = -1;
    diff->runs_needed = USUAL_RUNS;
    diff->change = base->weight > 0  ? new->weight / base->weight - 1
                   : new->weight > 0 ? INFINITY
                                     : 0;
    spc_doubt doubt = SPC_DOUBT_NONE;
    if (!spc_empty_side(diff) && (base->run_count > 1 || new->run_count > 1))
        SPC_TRY(judge_with_doubts(comparer, &doubt));
    if (has_gate && (!can_gate || comparer->has_unlike_modes))
        diff->gate = SPC_GATE_UNDECIDED;
    if (comparer->has_unlike_modes)
        diff->verdict = SPC_VERDICT_INCONCLUSIVE;
    if (spc_empty_side(diff) || comparer->has_unlike_modes || doubt != SPC_DOUBT_NONE)
        mark_unsound(diff);
    else if (diff->verdict == SPC_VERDICT_INCONCLUSIVE)
        return warn_of_noise(diff, warnings);

    /* There is a verdict, or else more runs would not give one. */
    diff->runs_needed = 0;
    if (spc_empty_side(diff))
        return warn_of_absence(diff, warnings);
    if (comparer->has_unlike_modes)
        return spc_warn(warnings, SPC_WARN_INCONCLUSIVE_COMPARISON,
                        "the runs do not count the same modes, so their weights cannot be "
                        "compared; record them all the same way");
    return doubt != SPC_DOUBT_NONE ? spc_warn_of_doubt(comparer, doubt, warnings) : NULL;
}
