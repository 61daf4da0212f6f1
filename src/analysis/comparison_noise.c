/*
 * Tells the changes of functions and call paths from noise.
 *
 * A change must be too large both for the variation between runs (Welch's test) and for the chance
 * of where samples fell (a Poisson test). Both look at the square root of the mean, whose sampling
 * error does not depend on the weight. The allowed chance of a false alarm is divided among all
 * that are tested (Bonferroni's correction), so what is too light to matter is not tested.
 *
 * On a shared host most noise slows a whole run. So there is a second way to pass: to stand out
 * once each run is divided by its pace, the median weight of the main functions against their
 * means.
 */
#include "analysis/comparison_state.h"

#include <math.h>

#define FALSE_ALARMS 0.05
#define LEAST_SHARE 0.001 /* Of both sides' weight, for what is tested. */
#define LEAST_SAMPLES 10  /* Likewise. */
#define ASSUMED_NOISE 0.1 /* Between runs, when each side has only one. */
#define PACE_SAMPLES 20   /* In a run, for a function to tell the pace. */

enum {
    LEAST_PACE_FUNCTIONS = 3
};

enum family {
    SELF_WEIGHTS,
    TOTAL_WEIGHTS,
    NODES,
    FAMILIES
};

struct test {
    enum family family;
    uint32_t index; /* Of a function or a node. */
    spc_diff_weight *weight;
    spc_series recorded[SPC_SIDES], paced[SPC_SIDES];
};

struct tester {
    spc_comparer *comparer;
    spc_diff *diff;
    SPC_VEC(struct test) tests;
    size_t counts[FAMILIES];
    SPC_VEC(uint32_t) pace_functions;
    bool has_pace;
    double *ratios;        /* For each of those. */
    uint64_t *node_totals; /* Of the run at hand. */
};

static spc_estimate root_of_mean(const spc_series *series, uint32_t runs, double grain)
{
    double mean = series->sum / runs;
    double variance = fmax(spc_series_variance(series, runs), spc_rounding_variance(grain));
    return (spc_estimate){sqrt(mean), variance / (4 * fmax(mean, grain)), runs};
}

double spc_change_p_value(const spc_comparer *comparer, const spc_series series[SPC_SIDES])
{
    const spc_diff_side *sides = comparer->diff->sides;
    bool has_single_runs = sides[SPC_BASE].run_count == 1 && sides[SPC_NEW].run_count == 1;
    spc_estimate roots[SPC_SIDES];
    double sampling = 0;
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        double grain = comparer->sample_weights[side];
        roots[side] = root_of_mean(&series[side], sides[side].run_count, grain);
        sampling += grain / 4 / sides[side].run_count;
        if (has_single_runs)
            roots[side].variance = (ASSUMED_NOISE * ASSUMED_NOISE * series[side].sum + grain) / 4;
    }
    spc_difference between_runs = spc_welch(roots[SPC_BASE], roots[SPC_NEW]);
    spc_difference by_sampling = {between_runs.value, sqrt(sampling), SPC_KNOWN_VARIANCE};
    return fmax(spc_p_value(between_runs), spc_p_value(by_sampling));
}

static double samples_of(const spc_comparer *comparer, const spc_diff_weight *weight, unsigned side)
{
    return weight->mean[side] / comparer->sample_weights[side];
}

static spc_error *offer(struct tester *tester, enum family family, uint32_t index,
                        spc_diff_weight *weight)
{
    const spc_diff_side *sides = tester->diff->sides;
    double samples = 0;
    for (unsigned side = 0; side < SPC_SIDES; side++)
        samples += samples_of(tester->comparer, weight, side) * sides[side].run_count;
    if (samples < LEAST_SAMPLES ||
        weight->mean[SPC_BASE] + weight->mean[SPC_NEW] <
            LEAST_SHARE * (sides[SPC_BASE].weight + sides[SPC_NEW].weight))
        return NULL;
    /* A node that has all of its parent's weight is the same test again. */
    const spc_diff_node *nodes = tester->diff->nodes.items;
    uint32_t parent = family == NODES ? nodes[index].parent : SPC_NONE;
    tester->counts[family] += parent == SPC_NONE ||
                              nodes[parent].total.mean[SPC_BASE] != weight->mean[SPC_BASE] ||
                              nodes[parent].total.mean[SPC_NEW] != weight->mean[SPC_NEW];
    return SPC_VEC_PUSH(&tester->tests, (struct test){family, index, weight});
}

static spc_error *choose_tests(struct tester *tester)
{
    spc_diff *diff = tester->diff;
    for (uint32_t i = 0; i < diff->functions.count; i++) {
        spc_diff_function *function = &diff->functions.items[i];
        SPC_TRY(offer(tester, SELF_WEIGHTS, i, &function->self));
        SPC_TRY(offer(tester, TOTAL_WEIGHTS, i, &function->total));
        if (samples_of(tester->comparer, &function->self, SPC_BASE) >= PACE_SAMPLES &&
            samples_of(tester->comparer, &function->self, SPC_NEW) >= PACE_SAMPLES)
            SPC_TRY(SPC_VEC_PUSH(&tester->pace_functions, i));
    }
    for (uint32_t i = 0; i < diff->nodes.count; i++)
        SPC_TRY(offer(tester, NODES, i, &diff->nodes.items[i].total));
    tester->has_pace = tester->pace_functions.count >= LEAST_PACE_FUNCTIONS &&
                       diff->view->model->runs.count > SPC_SIDES;
    return NULL;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double pace_of(const struct tester *tester, const spc_run_weights *run)
{
    size_t count = tester->pace_functions.count;
    for (size_t i = 0; i < count; i++) {
        uint32_t function = tester->pace_functions.items[i];
        const double *means = tester->diff->functions.items[function].self.mean;
        tester->ratios[i] = 2 * run->scale * (double)run->functions[function].self /
                            (means[SPC_BASE] + means[SPC_NEW]);
    }
    qsort(tester->ratios, count, sizeof *tester->ratios, by_value);
    return (tester->ratios[count / 2] + tester->ratios[(count - 1) / 2]) / 2;
}

static void sum_nodes(const struct tester *tester, const uint64_t *stacks)
{
    const spc_diff *diff = tester->diff;
    uint64_t *totals = tester->node_totals;
    memset(totals, 0, diff->nodes.count * sizeof *totals);
    for (size_t i = 0; i < diff->view->node_count; i++)
        if (stacks[i])
            spc_total_add(&totals[diff->stack_nodes[i]], stacks[i]);
    for (size_t i = diff->nodes.count; i--;)
        if (diff->nodes.items[i].parent != SPC_NONE)
            spc_total_add(&totals[diff->nodes.items[i].parent], totals[i]);
}

static spc_error *observe(void *context, const spc_run_weights *run)
{
    struct tester *tester = context;
    double pace = tester->has_pace ? pace_of(tester, run) : 0;
    tester->has_pace = pace > 0;
    sum_nodes(tester, run->stacks);
    SPC_VEC_EACH (test, &tester->tests) {
        uint64_t recorded = test->family == NODES          ? tester->node_totals[test->index]
                            : test->family == SELF_WEIGHTS ? run->functions[test->index].self
                                                           : run->functions[test->index].total;
        double weight = (double)recorded * run->scale;
        spc_series_add(&test->recorded[run->side], weight);
        if (tester->has_pace)
            spc_series_add(&test->paced[run->side], weight / pace);
    }
    return NULL;
}

static bool stands_out(const struct tester *tester, const struct test *test)
{
    const spc_diff_side *sides = tester->diff->sides;
    double ways = tester->has_pace ? 2 : 1;
    double limit = FALSE_ALARMS / ways / (double)SPC_MAX(tester->counts[test->family], 1);
    double chance = spc_change_p_value(tester->comparer, test->recorded);
    if (chance <= limit)
        return true;
    /* The recorded weights must agree, or all else would seem to shrink when much grows. */
    double paced_growth = test->paced[SPC_NEW].sum / sides[SPC_NEW].run_count -
                          test->paced[SPC_BASE].sum / sides[SPC_BASE].run_count;
    return tester->has_pace && chance <= FALSE_ALARMS &&
           paced_growth * spc_diff_growth(test->weight) > 0 &&
           spc_change_p_value(tester->comparer, test->paced) <= limit;
}

static spc_error *run_tests(struct tester *tester)
{
    spc_arena *scratch = &tester->comparer->scratch;
    SPC_TRY(choose_tests(tester));
    tester->ratios = spc_arena_alloc(scratch, tester->pace_functions.count, sizeof(double));
    tester->node_totals = spc_arena_alloc(scratch, tester->diff->nodes.count, sizeof(uint64_t));
    if (!tester->ratios || !tester->node_totals)
        return spc_no_memory();
    SPC_TRY(spc_compare_each_run(tester->comparer, observe, tester));
    SPC_VEC_EACH (test, &tester->tests)
        test->weight->is_significant = stands_out(tester, test);
    return NULL;
}

spc_error *spc_compare_test(spc_comparer *comparer)
{
    struct tester tester = {.comparer = comparer, .diff = comparer->diff};
    spc_error *error = run_tests(&tester);
    SPC_VEC_FREE(&tester.tests);
    SPC_VEC_FREE(&tester.pace_functions);
    return error;
}
