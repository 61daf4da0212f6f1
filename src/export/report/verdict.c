/* The sentences that a comparison leads with. */
#include "export/report/figures.h"
#include "export/report/overview.h"

#include <inttypes.h>

static const char *describe_verdict(spc_arena *arena, const spc_diff *diff)
{
    static const char *const words[] = {
        [SPC_VERDICT_SAME] = "The same",
        [SPC_VERDICT_SLOWER] = "Slower",
        [SPC_VERDICT_FASTER] = "Faster",
        [SPC_VERDICT_INCONCLUSIVE] = "Inconclusive",
    };
    const char *word = words[diff->verdict];
    if (spc_empty_side(diff))
        return spc_arena_printf(arena, "%s: nothing is selected %s", word, spc_empty_side(diff));
    spc_figure change =
        spc_change_figure(diff->sides[SPC_BASE].weight, diff->sides[SPC_NEW].weight);
    if (!diff->has_interval)
        return spc_arena_printf(arena, "%s: %s, with no interval", word, change.text);
    return spc_arena_printf(arena, "%s: %s (95%% interval: %s to %s)", word, change.text,
                            spc_ratio_figure(diff->low).text, spc_ratio_figure(diff->high).text);
}

/* With as many decimals as it was given, from one to six. */
static const char *describe_limit(spc_arena *arena, double percent)
{
    uint64_t millionths = (uint64_t)(SPC_MIN(percent, 1e12) * 1e6 + 0.5);
    uint64_t fraction = millionths % 1000000;
    int places = 6;
    for (; places > 1 && fraction % 10 == 0; places--)
        fraction /= 10;
    return spc_arena_printf(arena, "+%" PRIu64 ".%0*" PRIu64 "%%", millionths / 1000000, places,
                            fraction);
}

/* What follows the gate's sentence, if there is one. */
static const char *describe_doubt(spc_arena *arena, const spc_diff *diff)
{
    const char *space = diff->gate == SPC_GATE_NONE ? "" : " ";
    if (diff->is_unsound)
        return spc_arena_printf(
            arena, "%sNo change counts as proven, however large; the warning says why.", space);
    if (diff->verdict != SPC_VERDICT_INCONCLUSIVE || !diff->runs_needed)
        return "";
    return spc_arena_printf(arena, "%s%s %s runs a side would decide.", space,
                            diff->runs_needed == SPC_MOST_RUNS_ADVISED ? "Only over" : "About",
                            spc_count_figure(diff->runs_needed).text);
}

static bool has_equal_totals(const spc_diff *diff)
{
    const spc_options *options = diff->view->options;
    return diff->is_normalized && !options->focus.count && !options->ignore.count &&
           !options->root.count;
}

static const char *describe_gate(spc_arena *arena, const spc_diff *diff)
{
    const char *advice = describe_doubt(arena, diff);
    if (!advice || diff->gate == SPC_GATE_NONE)
        return advice;
    if (SPC_MIN(diff->sides[SPC_BASE].run_count, diff->sides[SPC_NEW].run_count) <
        SPC_GATE_LEAST_RUNS)
        return spc_arena_printf(arena, "The gate cannot be applied: it needs %d runs a side.%s",
                                SPC_GATE_LEAST_RUNS, advice);
    if (has_equal_totals(diff))
        return spc_arena_printf(arena,
                                "The gate tests nothing: under --normalize every run has the same "
                                "total. Add --focus to gate one function's share.%s",
                                advice);
    const char *limit = describe_limit(arena, diff->view->options->fail_if_slower);
    if (!limit)
        return NULL;
    static const char *const outcomes[] = {
        [SPC_GATE_PASSED] = "passed: any growth is within",
        [SPC_GATE_FAILED] = "failed: beyond the noise, the growth exceeds",
        [SPC_GATE_UNDECIDED] = "did not fail, but the growth may exceed",
    };
    return spc_arena_printf(arena, "The gate %s its limit of %s.%s", outcomes[diff->gate], limit,
                            advice);
}

spc_error *spc_overview_judge(spc_overview *overview, const spc_diff *diff)
{
    uint32_t base = diff->sides[SPC_BASE].run_count, new = diff->sides[SPC_NEW].run_count;
    overview->subtitle =
        spc_arena_printf(&overview->arena, "%s base run%s against %s new%s",
                         spc_count_figure(base).text, spc_plural(base), spc_count_figure(new).text,
                         diff->is_normalized ? ", each scaled to the base's mean total" : "");
    overview->verdict = describe_verdict(&overview->arena, diff);
    overview->gate = describe_gate(&overview->arena, diff);
    return overview->subtitle && overview->verdict && overview->gate ? NULL : spc_no_memory();
}
