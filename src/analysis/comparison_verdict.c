/*
 * The verdict on the whole selected weight, by Welch's test on the logarithm of each side's mean.
 * There is no Poisson test here: a timer's count of a whole run is nearly exact.
 */
#include "analysis/comparison_state.h"

#include <inttypes.h>
#include <math.h>

#define ONE_TAIL                                                                                   \
    0.05 /* The chance that the change lies beyond a bound; half for an interval's.                \
          */
#define DEFAULT_TOLERANCE 0.05
#define LEAST_TOLERANCE 0.01
/* Standard errors to spare, so that the advised runs decide four times in five. */
#define POWER_MARGIN 0.84

enum {
    USUAL_RUNS = 5,
    MOST_RUNS = 1000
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
    while (runs < MOST_RUNS &&
           (spc_t_quantile(ONE_TAIL / 2, 2.0 * runs - 2) + POWER_MARGIN) * sqrt(variances / runs) >
               margin)
        runs = SPC_MIN(runs + 1 + runs / 10, MOST_RUNS);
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

/* As when --focus names a function that one side does not have. */
static void judge_absence(const spc_comparer *comparer)
{
    spc_diff *diff = comparer->diff;
    const spc_series series[] = {series_of(&diff->sides[SPC_BASE]),
                                 series_of(&diff->sides[SPC_NEW])};
    uint32_t most = SPC_MAX(diff->sides[SPC_BASE].run_count, diff->sides[SPC_NEW].run_count);
    diff->runs_needed = SPC_MAX(2 * most, USUAL_RUNS);
    if (diff->change == 0 || spc_change_p_value(comparer, series) > ONE_TAIL)
        return;
    diff->least_change = diff->change;
    diff->verdict = diff->change > 0 ? SPC_VERDICT_SLOWER : SPC_VERDICT_FASTER;
    if (diff->gate != SPC_GATE_NONE)
        diff->gate = diff->change > 0 ? SPC_GATE_FAILED : SPC_GATE_PASSED;
}

static spc_error *warn_of_doubt(const spc_diff *diff, spc_warnings *warnings)
{
    const char *code = SPC_WARN_INCONCLUSIVE_COMPARISON;
    if (diff->view->model->runs.count == SPC_SIDES)
        return spc_warn(warnings, code,
                        "one run a side cannot tell a change from the noise between runs; record "
                        "about %" PRIu32 " runs a side",
                        diff->runs_needed);
    if (!diff->has_interval)
        return spc_warn(warnings, code,
                        "one side has no selected sample and the other too few to tell; record "
                        "about %" PRIu32 " runs a side",
                        diff->runs_needed);
    return spc_warn(warnings, code,
                    "the runs vary too much to decide: the change lies between %+.0f%% and "
                    "%+.0f%%; record %s %" PRIu32 " runs a side, or use a quieter machine",
                    floor(100 * diff->low), ceil(100 * diff->high),
                    diff->runs_needed == MOST_RUNS ? "over" : "about", diff->runs_needed);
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
    if (base->run_count > 1 || new->run_count > 1)
        (base->weight > 0 && new->weight > 0 ? judge_ratio : judge_absence)(comparer);
    if (has_gate && !can_gate)
        diff->gate = SPC_GATE_UNDECIDED;
    if (diff->verdict == SPC_VERDICT_INCONCLUSIVE)
        return warn_of_doubt(diff, warnings);
    diff->runs_needed = 0;
    return NULL;
}
