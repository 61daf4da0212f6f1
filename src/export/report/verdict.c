/* The sentences that a comparison leads with. */
#include "export/report/figures.h"
#include "export/report/overview.h"

static const char *describe_verdict(spc_arena *arena, const spc_diff *diff)
{
    static const char *const words[] = {
        [SPC_VERDICT_SAME] = "The same",
        [SPC_VERDICT_SLOWER] = "Slower",
        [SPC_VERDICT_FASTER] = "Faster",
        [SPC_VERDICT_INCONCLUSIVE] = "Inconclusive",
    };
    const char *word = words[diff->verdict];
    spc_figure change =
        spc_change_figure(diff->sides[SPC_BASE].weight, diff->sides[SPC_NEW].weight);
    if (!diff->has_interval)
        return spc_arena_printf(arena, "%s: %s, with no interval", word, change.text);
    return spc_arena_printf(arena, "%s: %s (95%% interval: %s to %s)", word, change.text,
                            spc_ratio_figure(diff->low).text, spc_ratio_figure(diff->high).text);
}

static const char *describe_gate(spc_arena *arena, const spc_diff *diff)
{
    const char *advice =
        diff->verdict == SPC_VERDICT_INCONCLUSIVE && diff->runs_needed
            ? spc_arena_printf(arena, "%sAbout %s runs a side would decide.", diff->gate ? " " : "",
                               spc_count_figure(diff->runs_needed).text)
            : "";
    if (!advice || diff->gate == SPC_GATE_NONE)
        return advice;
    static const char *const outcomes[] = {
        [SPC_GATE_PASSED] = "passed: any growth is within",
        [SPC_GATE_FAILED] = "failed: beyond the noise, the growth exceeds",
        [SPC_GATE_UNDECIDED] = "did not fail, but the growth may exceed",
    };
    return spc_arena_printf(arena, "The gate %s its limit of %s.%s", outcomes[diff->gate],
                            spc_ratio_figure(diff->tolerance).text, advice);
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
