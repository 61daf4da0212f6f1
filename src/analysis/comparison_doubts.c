/* What the runs may lack, and how far that could move their weights. */
#include "analysis/comparison_state.h"

#include <inttypes.h>
#include <math.h>

/* Stands for a weight that has no bound. */
#define UNBOUNDED 1e6
/* Below this share of a side's weight, a difference in cut stacks is no cause for doubt. */
#define NEGLIGIBLE_SHARE 0.01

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

/* The means of a side's runs, before shaping. */
struct cut_weight {
    double cut, all;
};

static struct cut_weight mean_cut_weight(const spc_comparer *comparer, unsigned index,
                                         bool is_selected)
{
    const spc_diff_side *side = &comparer->diff->sides[index];
    struct cut_weight mean = {0};
    for (uint32_t run = side->first_run; run < side->first_run + side->run_count; run++) {
        const double scale = comparer->run_scales[run] / side->run_count;
        mean.cut += comparer->whole_runs[run].cut_weights[is_selected] * scale;
        mean.all += comparer->whole_runs[run].weight * scale;
    }
    return mean;
}

/*
 * A cut stack may have lost the caller that --focus or --root asks for, or that --ignore drops.
 * What both sides have cut alike, in weight or in share, is taken to hide the same. So only a
 * side's excess counts.
 */
static double cut_excess(const spc_comparer *comparer, unsigned side, bool wants_most)
{
    const spc_options *options = comparer->view->options;
    if (wants_most ? !options->focus.count && !options->root.count : !options->ignore.count)
        return 0;
    const struct cut_weight own = mean_cut_weight(comparer, side, !wants_most);
    const struct cut_weight other = mean_cut_weight(comparer, !side, !wants_most);
    const double excess = own.cut - other.cut * fmax(own.all / other.all, 1);
    return excess > NEGLIGIBLE_SHARE * comparer->diff->sides[side].weight ? excess : 0;
}

static const spc_run_def *first_incomplete(const spc_diff_side *side)
{
    for (uint32_t i = 0; i < side->run_count; i++)
        if (side->runs[i].recording.flags & SPC_RECORDING_INCOMPLETE)
            return &side->runs[i];
    return NULL;
}

void spc_bound_weights(const spc_comparer *comparer, spc_doubt last, unsigned index,
                       bool wants_most, double *weights)
{
    const spc_diff_side *side = &comparer->diff->sides[index];
    const double excess =
        last >= SPC_DOUBT_CUT_STACKS ? cut_excess(comparer, index, wants_most) : 0;
    double factor = 1;
    if (!wants_most)
        factor = fmax(1 - excess / side->weight, 1 / UNBOUNDED);
    if (first_incomplete(side) && (wants_most || comparer->diff->is_normalized))
        factor = wants_most ? UNBOUNDED : 1 / UNBOUNDED;
    for (uint32_t i = 0; i < side->run_count; i++) {
        const uint32_t run = side->first_run + i;
        weights[i] = last >= SPC_DOUBT_LOST_RECORDS ? weight_without_loss(comparer, run, wants_most)
                                                    : comparer->run_weights[run];
        weights[i] = (weights[i] + (wants_most ? excess : 0)) * factor;
    }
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

spc_error *spc_warn_of_doubt(const spc_comparer *comparer, spc_doubt doubt, spc_warnings *warnings)
{
    if (doubt == SPC_DOUBT_LOST_RECORDS)
        return warn_of_losses(comparer, warnings);
    if (doubt == SPC_DOUBT_CUT_STACKS)
        return spc_warn(warnings, SPC_WARN_INCONCLUSIVE_COMPARISON,
                        "%.1f%% of the base's stacks are cut and %.1f%% of the new side's, and the "
                        "callers that they lack could change the selection and the verdict; --info "
                        "on a run says how to get whole stacks, or else compare without --focus, "
                        "--root and --ignore",
                        100 * spc_cut_share(comparer, SPC_BASE),
                        100 * spc_cut_share(comparer, SPC_NEW));
    const spc_run_def *run = first_incomplete(&comparer->diff->sides[SPC_NEW]);
    run = run ? run : first_incomplete(&comparer->diff->sides[SPC_BASE]);
    return spc_warn(warnings, SPC_WARN_INCONCLUSIVE_COMPARISON,
                    "%s is unfinished, cut short or damaged, and what it lacks could change the "
                    "verdict; record or copy it again, or leave it out",
                    run->name);
}

double spc_cut_share(const spc_comparer *comparer, unsigned index)
{
    const spc_diff_side *side = &comparer->diff->sides[index];
    double cut = 0, all = 0;
    for (uint32_t run = side->first_run; run < side->first_run + side->run_count; run++) {
        const spc_whole_run *whole = &comparer->whole_runs[run];
        cut += whole->cut_weights[false] + whole->cut_weights[true];
        all += whole->weight;
    }
    return all > 0 ? cut / all : NAN;
}
