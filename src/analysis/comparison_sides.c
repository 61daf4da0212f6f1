/* The two sides of a comparison: their runs, the event they share, and their totals. */
#include "analysis/comparison_state.h"
#include "spool/labels.h"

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

static spc_error *sum_unshaped(const spc_comparer *comparer, spc_scan *scan)
{
    const spc_view *view = comparer->view;
    for (uint32_t run = 0;;) {
        spc_entry *entry;
        SPC_TRY(spc_scan_next(scan, &entry));
        if (!entry)
            return NULL;
        if (entry->task != SPC_NONE)
            run = spc_task_run(view->model, entry->task);
        spc_whole_run *whole = &comparer->whole_runs[run];
        bool is_selected = spc_selection_apply(&view->selection, entry);
        if (entry->kind == SPC_ENTRY_LOSS && !is_selected)
            whole->lost_records -= SPC_MIN(whole->lost_records, entry->weight);
        if (!is_selected || !spc_entry_has_stack(entry) || entry->event != comparer->diff->event)
            continue;
        whole->weight += (double)entry->weight;
        whole->samples++;
        whole->source = entry->source;
        if (entry->unwind > SPC_UNWIND_UNVERIFIED) {
            bool is_kept = !view->shown_stacks || view->shown_stacks[entry->stack] != SPC_NONE;
            whole->cut_weights[is_kept] += (double)entry->weight;
        }
        comparer->whole_weights[spc_side_of(comparer->diff, run)][entry->stack] +=
            (double)entry->weight;
    }
}

static spc_error *weigh_whole_runs(spc_comparer *comparer)
{
    const spc_model *model = &comparer->view->reader->model;
    spc_arena *scratch = &comparer->scratch;
    comparer->whole_runs = spc_arena_alloc(scratch, model->runs.count, sizeof(spc_whole_run));
    for (unsigned side = 0; side < SPC_SIDES; side++)
        comparer->whole_weights[side] =
            spc_arena_alloc(scratch, model->nodes.count, sizeof(double));
    if (!comparer->whole_runs || !comparer->whole_weights[SPC_BASE] ||
        !comparer->whole_weights[SPC_NEW])
        return spc_no_memory();
    for (size_t i = 0; i < model->runs.count; i++)
        comparer->whole_runs[i].lost_records = model->runs.items[i].recording.lost_records;
    spc_scan *scan;
    SPC_TRY(spc_scan_create(comparer->view->reader, comparer->view->options, "comparing", &scan));
    spc_error *error = sum_unshaped(comparer, scan);
    spc_scan_destroy(scan);
    return error;
}

/* Scales each run so that its total before shaping is the base's mean. */
static spc_error *normalize(spc_comparer *comparer)
{
    const spc_view *view = comparer->view;
    const spc_diff_side *base = &comparer->diff->sides[SPC_BASE];
    const spc_whole_run *runs = comparer->whole_runs;
    double sum = 0;
    for (uint32_t i = 0; i < base->run_count; i++)
        sum += runs[i].weight;
    for (size_t i = 0; i < view->model->runs.count; i++) {
        if (runs[i].weight <= 0)
            return spc_fail(SPC_ERROR_EMPTY,
                            "%s has no selected sample, so --normalize has no total to divide by; "
                            "select more, or leave that run out",
                            view->model->runs.items[i].name);
        comparer->run_scales[i] *= sum / base->run_count / runs[i].weight;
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
    SPC_TRY(weigh_whole_runs(comparer));
    return diff->is_normalized ? normalize(comparer) : NULL;
}
