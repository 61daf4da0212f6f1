/* The two sides of a comparison: their runs, the event they share, and how they were recorded. */
#include "analysis/comparison_state.h"
#include "spool/labels.h"

#include <math.h>

/* A difference in the share of frames that have names, beyond which functions may not match. */
#define NAMED_SHARE_TOLERANCE 0.1

static bool has_event(const spc_model *model, const spc_run_def *run, uint32_t event)
{
    for (uint32_t i = 0; i < run->event_count; i++)
        if (run->events[i] == event)
            return true;
    return model->events.items[event].kind == SPC_EVENT_OFF_CPU &&
           run->recording.flags & SPC_RECORDING_SWITCHES;
}

/* A run that did not record the event would pass for one that had none of it. */
static const spc_run_def *run_without(const spc_model *model, uint32_t event)
{
    SPC_VEC_EACH (run, &model->runs)
        if (!has_event(model, run, event))
            return run;
    return NULL;
}

static spc_error *refuse_events(const spc_view *view)
{
    const spc_model *model = view->model;
    const spc_run_def *lacking = run_without(model, view->main_event), *having = model->runs.items;
    while (having + 1 < model->runs.items + model->runs.count &&
           !has_event(model, having, view->main_event))
        having++;
    return spc_fail(SPC_ERROR_EMPTY,
                    "the runs have no event in common: %s has %s, and %s has %s; record them all "
                    "with the same -e",
                    having->name, spc_view_event_name(view, view->main_event), lacking->name,
                    lacking->event_count ? spc_view_event_name(view, lacking->events[0]) : "none");
}

static spc_error *choose_event(spc_diff *diff)
{
    const spc_view *view = diff->view;
    const spc_model *model = view->model;
    diff->event = view->main_event;
    if (!run_without(model, diff->event))
        return NULL;
    for (spc_event_kind kind = SPC_EVENT_SAMPLED; kind <= SPC_EVENT_OFF_CPU; kind++) {
        /* Time off the CPU must not stand in unasked for time on it. */
        if (kind == SPC_EVENT_OFF_CPU && !view->options->events.count)
            break;
        for (diff->event = 0; diff->event < model->events.count; diff->event++)
            if (model->events.items[diff->event].kind == kind &&
                view->events[diff->event].samples && !run_without(model, diff->event))
                return NULL;
    }
    return refuse_events(view);
}

static spc_error *sum_unshaped(const spc_diff *diff, spc_scan *scan, double *totals)
{
    for (;;) {
        spc_entry *entry;
        SPC_TRY(spc_scan_next(scan, &entry));
        if (!entry)
            return NULL;
        if (spc_entry_has_stack(entry) && entry->event == diff->event &&
            spc_selection_apply(&diff->view->selection, entry))
            totals[spc_task_run(diff->view->model, entry->task)] += (double)entry->weight;
    }
}

/* Scales each run so that its total before shaping is the base's mean. */
static spc_error *normalize(spc_comparer *comparer)
{
    const spc_view *view = comparer->view;
    const spc_diff_side *base = &comparer->diff->sides[SPC_BASE];
    double *totals = spc_arena_alloc(&comparer->scratch, view->model->runs.count, sizeof *totals);
    if (!totals)
        return spc_no_memory();
    spc_scan *scan;
    SPC_TRY(spc_scan_create(view->reader, view->options, "comparing", &scan));
    spc_error *error = sum_unshaped(comparer->diff, scan, totals);
    spc_scan_destroy(scan);
    SPC_TRY(error);
    double sum = 0;
    for (uint32_t i = 0; i < base->run_count; i++)
        sum += totals[i];
    for (size_t i = 0; i < view->model->runs.count; i++) {
        if (totals[i] <= 0)
            return spc_fail(SPC_ERROR_EMPTY,
                            "%s has no selected sample, so --normalize has no total to divide by; "
                            "select more, or leave that run out",
                            view->model->runs.items[i].name);
        comparer->run_scales[i] *= sum / base->run_count / totals[i];
    }
    return NULL;
}

static spc_error *describe_side(spc_comparer *comparer, spc_diff_side *side, uint32_t first,
                                uint32_t count)
{
    *side = (spc_diff_side){.runs = comparer->view->model->runs.items + first,
                            .run_weights = comparer->run_weights + first,
                            .run_scales = comparer->run_scales + first,
                            .first_run = first,
                            .run_count = count};
    for (uint32_t i = 0; i < count; i++)
        comparer->run_scales[first + i] = 1;
    return spc_shared_labels(side->runs, count, &comparer->diff->arena, &side->labels,
                             &side->label_count);
}

spc_error *spc_compare_sides(spc_comparer *comparer, uint32_t base_runs)
{
    spc_diff *diff = comparer->diff;
    uint32_t runs = (uint32_t)comparer->view->model->runs.count;
    if (base_runs == 0 || base_runs >= runs)
        return spc_fail(SPC_ERROR_ARGUMENT, "a comparison needs a run on each side");
    comparer->run_weights = spc_arena_alloc(&diff->arena, runs, sizeof(double));
    comparer->run_scales = spc_arena_alloc(&diff->arena, runs, sizeof(double));
    if (!comparer->run_weights || !comparer->run_scales)
        return spc_no_memory();
    SPC_TRY(describe_side(comparer, &diff->sides[SPC_BASE], 0, base_runs));
    SPC_TRY(describe_side(comparer, &diff->sides[SPC_NEW], base_runs, runs - base_runs));
    SPC_TRY(choose_event(diff));
    return diff->is_normalized ? normalize(comparer) : NULL;
}

static bool differ(const char *a, const char *b)
{
    return *a && *b && strcmp(a, b) != 0;
}

static bool is_other_kind_of_machine(const spc_run_def *left, const spc_run_def *right)
{
    const spc_recording_def *a = &left->recording, *b = &right->recording;
    return differ(a->cpu_name, b->cpu_name) || differ(a->architecture, b->architecture) ||
           differ(a->os_release, b->os_release) ||
           (a->cpu_count && b->cpu_count && a->cpu_count != b->cpu_count);
}

static bool is_other_host(const spc_run_def *a, const spc_run_def *b)
{
    return differ(a->recording.hostname, b->recording.hostname);
}

static bool has_other_stacks(const spc_run_def *a, const spc_run_def *b)
{
    return a->stack_method != b->stack_method;
}

typedef bool run_test(const spc_run_def *a, const spc_run_def *b);

/* Looks for a run that is unlike all those of the other side. Gives it and one of those. */
static bool find_unlike(const spc_diff *diff, run_test *is_unlike,
                        const spc_run_def *pair[SPC_SIDES])
{
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        const spc_diff_side *own = &diff->sides[side], *other = &diff->sides[!side];
        for (uint32_t i = 0; i < own->run_count; i++) {
            uint32_t j = 0;
            while (j < other->run_count && is_unlike(&own->runs[i], &other->runs[j]))
                j++;
            pair[side] = &own->runs[i];
            pair[!side] = other->runs;
            if (j == other->run_count)
                return true;
        }
    }
    return false;
}

static const char *describe_machine(spc_arena *arena, const spc_recording_def *recording)
{
    return spc_arena_printf(arena, "%s (%s, %u CPUs, Linux %s)",
                            *recording->hostname ? recording->hostname : "an unnamed host",
                            *recording->cpu_name ? recording->cpu_name : recording->architecture,
                            recording->cpu_count, recording->os_release);
}

static spc_error *warn_of_machines(spc_comparer *comparer, spc_warnings *warnings)
{
    const spc_run_def *pair[SPC_SIDES];
    /* Shares cancel a host that is merely slower, but not one of another kind. */
    if (!find_unlike(comparer->diff, is_other_kind_of_machine, pair) &&
        (comparer->diff->is_normalized || !find_unlike(comparer->diff, is_other_host, pair)))
        return NULL;
    const char *base = describe_machine(&comparer->scratch, &pair[SPC_BASE]->recording);
    const char *new = describe_machine(&comparer->scratch, &pair[SPC_NEW]->recording);
    if (!base || !new)
        return spc_no_memory();
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "the sides ran on different machines: the base on %s, the new side on %s; "
                    "record both on one%s",
                    base, new,
                    comparer->diff->is_normalized ? "" : ", or compare shares with --normalize");
}

static spc_error *warn_of_stacks(const spc_diff *diff, spc_warnings *warnings)
{
    static const char *const methods[] = {[SPC_STACKS_NONE] = "no stacks",
                                          [SPC_STACKS_FRAME_POINTERS] = "frame pointers",
                                          [SPC_STACKS_DWARF] = "DWARF",
                                          [SPC_STACKS_LBR] = "LBR"};
    const spc_run_def *pair[SPC_SIDES];
    if (!find_unlike(diff, has_other_stacks, pair))
        return NULL;
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "the sides differ in stack method: the base was recorded with %s and the new "
                    "side with %s, so call paths and the cost of recording differ; give both the "
                    "same --call-graph",
                    methods[pair[SPC_BASE]->stack_method], methods[pair[SPC_NEW]->stack_method]);
}

/* NaN for a side without frames. Adds the weight of each stack to its parent's. */
static double named_share(const spc_view *view, double *weights)
{
    double named = 0, all = 0;
    for (size_t i = view->node_count; i--;) {
        if (weights[i] <= 0)
            continue;
        const spc_view_frame *frame = &view->frames[view->nodes[i].frame];
        if (view->nodes[i].parent != SPC_NONE)
            weights[view->nodes[i].parent] += weights[i];
        if (frame->kind != SPC_FRAME_MARKER) {
            all += weights[i];
            named += frame->origin != SPC_ORIGIN_NONE ? weights[i] : 0;
        }
    }
    return all > 0 ? named / all : NAN;
}

spc_error *spc_compare_conditions(spc_comparer *comparer, spc_warnings *warnings)
{
    SPC_TRY(warn_of_machines(comparer, warnings));
    SPC_TRY(warn_of_stacks(comparer->diff, warnings));
    double base = named_share(comparer->view, comparer->stack_weights[SPC_BASE]);
    double new = named_share(comparer->view, comparer->stack_weights[SPC_NEW]);
    if (!isgreater(fabs(base - new), NAMED_SHARE_TOLERANCE))
        return NULL;
    return spc_warn(warnings, SPC_WARN_UNLIKE_RUNS,
                    "%.0f%% of the base's frames are named and %.0f%% of the new side's, so "
                    "functions may seem to come and go; save each recording as a spool while its "
                    "binaries are there, and compare the spools",
                    100 * base, 100 * new);
}
