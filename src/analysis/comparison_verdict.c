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

/* The most, or the least, that a run would weigh had it lost no record. */
static double weight_without_loss(const spc_comparer *comparer, uint32_t run, bool wants_most)
{
    const spc_whole_run *whole = &comparer->whole_runs[run];
    double sample = whole->samples ? whole->weight / (double)whole->samples
                                   : comparer->sample_weights[spc_side_of(comparer->diff, run)];
    double lost = sample * (double)whole->lost_records, weight = comparer->run_weights[run];
    if (!comparer->diff->is_normalized)
        return wants_most ? weight + lost : weight;
    /* A share falls if the lost samples were of code that shaping leaves out. */
    if (wants_most || !spc_options_have_shaping(comparer->view->options))
        weight += lost * comparer->run_scales[run];
    return weight * whole->weight / (whole->weight + lost);
}

/* Judges a copy of the comparison in which the losses all count against one side. */
static spc_diff judge_without_loss(const spc_comparer *comparer, unsigned heavier, double *weights)
{
    spc_diff diff = *comparer->diff;
    spc_comparer trial = *comparer;
    trial.diff = &diff;
    for (unsigned index = 0; index < SPC_SIDES; index++) {
        spc_diff_side *side = &diff.sides[index];
        side->run_weights = weights + side->first_run;
        side->weight = 0;
        for (uint32_t run = side->first_run; run < side->first_run + side->run_count; run++) {
            weights[run] = weight_without_loss(comparer, run, index == heavier);
            side->weight += weights[run];
        }
        side->weight /= side->run_count;
    }
    judge_ratio(&trial);
    return diff;
}

static spc_error *warn_of_losses(const spc_comparer *comparer, spc_warnings *warnings)
{
    uint64_t lost[SPC_SIDES] = {0};
    for (uint32_t run = 0; run < comparer->view->model->runs.count; run++)
        spc_total_add(&lost[spc_side_of(comparer->diff, run)],
                      comparer->whole_runs[run].lost_records);
    const char *code = SPC_WARN_INCONCLUSIVE_COMPARISON;
    const char *rest = "which could change the verdict; record again with larger buffers (-m 16M) "
                       "or a lower rate (-F)";
    if (lost[SPC_BASE] && lost[SPC_NEW])
        return spc_warn(warnings, code,
                        "the base lost %" PRIu64 " of its records and the new side %" PRIu64 ", %s",
                        lost[SPC_BASE], lost[SPC_NEW], rest);
    return spc_warn(warnings, code, "the %s lost %" PRIu64 " of its records, %s",
                    lost[SPC_BASE] ? "base" : "new side", lost[SPC_BASE] + lost[SPC_NEW], rest);
}

/* Keeps the verdict and the gate's result only where they hold whatever the lost records were. */
static spc_error *judge_with_losses(spc_comparer *comparer, bool *depends_on_losses)
{
    spc_diff *diff = comparer->diff;
    double *weights =
        spc_arena_alloc(&comparer->scratch, comparer->view->model->runs.count, sizeof *weights);
    if (!weights)
        return spc_no_memory();
    const spc_diff extremes[] = {judge_without_loss(comparer, SPC_BASE, weights),
                                 judge_without_loss(comparer, SPC_NEW, weights)};
    judge_ratio(comparer);
    for (size_t i = 0; i < SPC_COUNT(extremes) && comparer->view->model->recording.lost_records;
         i++) {
        bool moves_gate = diff->gate != SPC_GATE_UNDECIDED && diff->gate != extremes[i].gate;
        if (moves_gate)
            diff->gate = SPC_GATE_UNDECIDED;
        if (moves_gate ||
            (diff->verdict != SPC_VERDICT_INCONCLUSIVE && diff->verdict != extremes[i].verdict)) {
            diff->verdict = SPC_VERDICT_INCONCLUSIVE;
            *depends_on_losses = true;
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

static spc_error *warn_of_doubt(const spc_diff *diff, spc_warnings *warnings)
{
    const char *code = SPC_WARN_INCONCLUSIVE_COMPARISON;
    if (diff->view->model->runs.count == SPC_SIDES)
        return spc_warn(warnings, code,
                        "one run a side cannot tell a change from the noise between runs; record "
                        "about %" PRIu32 " runs a side",
                        diff->runs_needed);
    return spc_warn(warnings, code,
                    "the runs vary too much to decide; record %s %" PRIu32
                    " runs a side, or use a quieter machine",
                    diff->runs_needed == MOST_RUNS ? "over" : "about", diff->runs_needed);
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
    bool depends_on_losses = false;
    if (!spc_empty_side(diff) && (base->run_count > 1 || new->run_count > 1))
        SPC_TRY(judge_with_losses(comparer, &depends_on_losses));
    if (has_gate && (!can_gate || comparer->has_unlike_modes))
        diff->gate = SPC_GATE_UNDECIDED;
    if (comparer->has_unlike_modes)
        diff->verdict = SPC_VERDICT_INCONCLUSIVE;
    if (spc_empty_side(diff) || comparer->has_unlike_modes || depends_on_losses)
        mark_unsound(diff);
    else if (diff->verdict == SPC_VERDICT_INCONCLUSIVE)
        return warn_of_doubt(diff, warnings);

    /* There is a verdict, or else more runs would not give one. */
    diff->runs_needed = 0;
    if (spc_empty_side(diff))
        return warn_of_absence(diff, warnings);
    if (comparer->has_unlike_modes)
        return spc_warn(warnings, SPC_WARN_INCONCLUSIVE_COMPARISON,
                        "the runs do not count the same modes, so their weights cannot be "
                        "compared; record them all the same way");
    return depends_on_losses ? warn_of_losses(comparer, warnings) : NULL;
}
