#include "analysis/view_parts.h"

#include <inttypes.h>

#define SECOND UINT64_C(1000000000)

/* What the timeline holds before any filter, to explain an empty selection. */
struct unfiltered {
    bool has_samples;
    bool has_cpus;
    uint64_t first_time, last_time;
};

static void widen(uint64_t *start, uint64_t *end, uint64_t from, uint64_t to)
{
    *start = SPC_MIN(*start, from);
    *end = SPC_MAX(*end, to);
}

static void count_for_thread(spc_view_thread *thread, const spc_entry *entry)
{
    thread->is_selected = true;
    widen(&thread->start_time, &thread->end_time, entry->time, spc_entry_end(entry));
    if (entry->kind == SPC_ENTRY_GAP)
        spc_total_add(&thread->off_cpu_time, entry->weight);
    else if (entry->kind == SPC_ENTRY_RUN)
        spc_total_add(&thread->on_cpu_time, entry->weight);
    else if (entry->kind != SPC_ENTRY_SAMPLE)
        spc_total_add(&thread->unknown_time, entry->weight);
}

/* Of the events that have samples, the one of the lowest rank is the main event. */
static uint64_t event_rank(const spc_view *view, uint32_t event)
{
    return spc_pair(view->model->events.items[event].kind, event);
}

/*
 * The main event is known only at the end. So each thread keeps the weight of its best event so
 * far, whose index is in `best_event`.
 */
static void count_weight(spc_view *view, const spc_entry *entry, spc_view_thread *thread,
                         uint32_t *best_event)
{
    if (*best_event != entry->event) {
        if (*best_event != SPC_NONE &&
            event_rank(view, *best_event) < event_rank(view, entry->event))
            return;
        *best_event = entry->event;
        thread->main_weight = 0;
    }
    spc_total_add(&thread->main_weight, entry->weight);
}

/* Gaps stand for the samples until there is one. */
static void begin_samples(spc_view *view)
{
    view->has_samples = true;
    if (view->off_cpu_event == SPC_NONE)
        return;
    memset(view->node_samples, 0, view->node_count * sizeof *view->node_samples);
    memset(view->unwind_counts, 0, sizeof view->unwind_counts);
    view->copies_that_had_room = 0;
    for (size_t i = 0; i < view->model->threads.count; i++)
        view->threads[i].samples = 0;
}

static void count_entry(spc_view *view, const spc_entry *entry, uint32_t *best_events)
{
    widen(&view->start_time, &view->end_time, entry->time, spc_entry_end(entry));
    if (entry->kind == SPC_ENTRY_THROTTLE)
        spc_total_add(&view->throttled_time, entry->duration);
    if (entry->kind >= SPC_ENTRY_LOSS)
        return;
    uint32_t thread = view->model->tasks.items[entry->task].thread;
    count_for_thread(&view->threads[thread], entry);
    if (!spc_entry_has_stack(entry)) {
        view->has_cpus |= entry->kind == SPC_ENTRY_RUN && entry->cpu != SPC_NONE;
        return;
    }
    view->events[entry->event].samples++;
    spc_total_add(&view->events[entry->event].weight, entry->weight);
    count_weight(view, entry, &view->threads[thread], &best_events[thread]);
    if (entry->kind == SPC_ENTRY_GAP) {
        view->off_cpu_event = entry->event;
        view->node_is_used[entry->stack] = true;
        if (view->has_samples)
            return;
    } else if (!view->has_samples) {
        begin_samples(view);
    }
    view->threads[thread].samples++;
    view->node_samples[entry->stack]++;
    view->unwind_counts[entry->unwind]++;
    view->copies_that_had_room += !!(entry->flags & SPC_ENTRY_COPY_HAD_ROOM);
}

static spc_error *count_entries(spc_view *view, spc_scan *scan, uint32_t *best_events,
                                struct unfiltered *all)
{
    for (;;) {
        spc_entry *entry;
        SPC_TRY(spc_scan_next(scan, &entry));
        if (!entry)
            return NULL;
        if (!view->selection.is_everything) {
            if (spc_entry_has_stack(entry)) {
                all->has_samples = true;
                all->has_cpus |= entry->cpu != SPC_NONE;
                widen(&all->first_time, &all->last_time, entry->time, spc_entry_end(entry));
            }
            if (!spc_selection_apply(&view->selection, entry))
                continue;
        }
        count_entry(view, entry, best_events);
    }
}

static spc_error *nothing_selected(const spc_view *view, const struct unfiltered *all)
{
    const spc_selection *selection = &view->selection;
    if (!all->has_samples)
        return spc_fail(SPC_ERROR_EMPTY, "there are no samples; record for longer, or at a higher "
                                         "frequency with -F");
    if (view->options->cpus.count && !all->has_cpus)
        return spc_fail(SPC_ERROR_EMPTY, "the recording has no CPU numbers for --cpu to select by; "
                                         "record with --sample-cpu");
    if (selection->from > all->last_time || selection->to < all->first_time)
        return spc_fail(SPC_ERROR_EMPTY,
                        "--time selects no samples; they lie between %" PRIu64 ".%06" PRIu64
                        " and %" PRIu64 ".%06" PRIu64 ", and times with + count from the start",
                        all->first_time / SECOND, all->first_time % SECOND / 1000,
                        all->last_time / SECOND, all->last_time % SECOND / 1000);
    return spc_fail(SPC_ERROR_EMPTY, "the filters select no samples; --info without them lists "
                                     "the events and threads");
}

/* Adds a defined time range to the one that entries cover. A lost definition has zeros. */
static void add_defined_range(uint64_t *start, uint64_t *end, uint64_t from, uint64_t to)
{
    if (from && from <= to)
        widen(start, end, from, to);
    if (*start > *end)
        *start = *end = from;
}

static void finish_totals(spc_view *view, const uint32_t *best_events)
{
    const spc_model *model = view->model;
    if (model->recording.start_time)
        add_defined_range(&view->start_time, &view->end_time,
                          SPC_MAX(model->recording.start_time, view->selection.from),
                          SPC_MIN(model->recording.end_time, view->selection.to));
    for (size_t i = 0; i < model->threads.count; i++) {
        spc_view_thread *thread = &view->threads[i];
        if (best_events[i] != view->main_event)
            thread->main_weight = 0;
        add_defined_range(&thread->start_time, &thread->end_time,
                          model->threads.items[i].start_time, model->threads.items[i].end_time);
    }
}

static spc_error *count_totals(spc_view *view, spc_scan *scan, uint32_t *best_events)
{
    for (size_t i = 0; i < view->model->threads.count; i++) {
        view->threads[i].start_time = UINT64_MAX;
        best_events[i] = SPC_NONE;
    }
    struct unfiltered all = {.first_time = UINT64_MAX};
    SPC_TRY(count_entries(view, scan, best_events, &all));
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (view->events[i].samples && (view->main_event == SPC_NONE ||
                                        event_rank(view, i) < event_rank(view, view->main_event)))
            view->main_event = i;
    if (view->main_event == SPC_NONE)
        return nothing_selected(view, &all);
    finish_totals(view, best_events);
    return NULL;
}

static spc_error *scan_timeline(spc_view *view)
{
    spc_scan *scan;
    SPC_TRY(spc_scan_create(view->reader, view->options, "selecting", &scan));
    uint32_t *best_events = calloc(view->model->threads.count + 1, sizeof *best_events);
    spc_error *error = best_events ? count_totals(view, scan, best_events) : spc_no_memory();
    free(best_events);
    spc_scan_destroy(scan);
    return error;
}

static spc_error *allocate_node_arrays(spc_view *view, const spc_node *nodes, size_t count)
{
    view->nodes = nodes;
    view->node_count = count;
    view->node_samples = calloc(count + 1, sizeof *view->node_samples);
    view->node_is_used = calloc(count + 1, sizeof *view->node_is_used);
    return view->node_samples && view->node_is_used ? NULL : spc_no_memory();
}

static void mark_callers_used(spc_view *view)
{
    for (size_t i = view->node_count; i--;) {
        view->node_is_used[i] |= view->node_samples[i] != 0;
        if (view->node_is_used[i] && view->nodes[i].parent != SPC_NONE)
            view->node_is_used[view->nodes[i].parent] = true;
    }
}

/* Moves the counts from the model's nodes to the shown ones. */
static spc_error *adopt_own_nodes(spc_view *view, const bool *is_leaf)
{
    uint64_t *samples = view->node_samples;
    free(view->node_is_used);
    spc_error *error = allocate_node_arrays(view, view->own_nodes.items, view->own_nodes.count);
    for (size_t i = 0; !error && i < view->model->nodes.count; i++) {
        if (is_leaf[i] || samples[i]) {
            view->node_samples[view->shown_stacks[i]] += samples[i];
            view->node_is_used[view->shown_stacks[i]] = true;
        }
    }
    free(samples);
    if (!error)
        mark_callers_used(view);
    return error;
}

static spc_error *shape_stacks(spc_view *view)
{
    bool *is_gap_stack = malloc(view->node_count + 1);
    if (!is_gap_stack)
        return spc_no_memory();
    memcpy(is_gap_stack, view->node_is_used, view->node_count);
    mark_callers_used(view);
    spc_error *error = view->options->python_native ? NULL : spc_view_hide_interpreter(view);
    if (!error && view->shown_stacks)
        error = adopt_own_nodes(view, is_gap_stack);
    free(is_gap_stack);
    return error;
}

/* Newer versions of perf store only their own path as the command line, which says nothing. */
static const char *choose_title(const spc_view *view)
{
    const spc_model *model = view->model;
    if (*model->recording.workload)
        return model->recording.workload;
    if (strchr(model->recording.command, ' '))
        return model->recording.command;
    return model->processes.items[model->threads.items[spc_view_busiest_thread(view)].process].name;
}

static spc_error *fill(spc_view *view)
{
    const spc_model *model = view->model;
    SPC_TRY(spc_selection_init(&view->selection, model, view->options));
    view->events = calloc(model->events.count + 1, sizeof *view->events);
    view->threads = calloc(model->threads.count + 1, sizeof *view->threads);
    view->frames = calloc(model->frames.count + 1, sizeof *view->frames);
    if (!view->events || !view->threads || !view->frames)
        return spc_no_memory();
    SPC_TRY(allocate_node_arrays(view, model->nodes.items, model->nodes.count));
    SPC_TRY(scan_timeline(view));
    view->title = choose_title(view);
    SPC_TRY(shape_stacks(view));
    return spc_view_name_frames(view);
}

spc_error *spc_view_create(const spc_reader *reader, const spc_options *options, spc_view **out)
{
    spc_view *view = malloc(sizeof *view);
    if (!view)
        return spc_no_memory();
    *view = (spc_view){.reader = reader,
                       .model = &reader->model,
                       .options = options,
                       .start_time = UINT64_MAX,
                       .main_event = SPC_NONE,
                       .off_cpu_event = SPC_NONE};
    spc_error *error = fill(view);
    if (error)
        spc_view_destroy(view);
    else
        *out = view;
    return error;
}

void spc_view_destroy(spc_view *view)
{
    if (!view)
        return;
    spc_selection_free(&view->selection);
    free(view->events);
    free(view->threads);
    free(view->frames);
    free(view->node_samples);
    free(view->node_is_used);
    free(view->shown_stacks);
    SPC_VEC_FREE(&view->own_nodes);
    SPC_VEC_FREE(&view->lines);
    SPC_VEC_FREE(&view->functions);
    spc_strings_free(&view->strings);
    free(view);
}
