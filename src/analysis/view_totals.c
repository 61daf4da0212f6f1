/* A view's totals. Each chunk of the timeline is summed on some thread, and the sums are added up.
 */
#include "analysis/view_parts.h"

#include <inttypes.h>

#define SECOND UINT64_C(1000000000)

enum {
    MOST_KEPT_CUTS = 256 * 1024
};

struct range {
    uint64_t start, end;
};

#define NO_RANGE ((struct range){UINT64_MAX, 0})

/* What the timeline holds before any filter. */
struct unfiltered {
    bool has_cpus;
    struct range samples;
    uint64_t losses;
};

struct thread_sums {
    uint32_t thread;
    uint32_t best_event; /* The main event is known only at the end. `main_weight` is this one's. */
    spc_view_thread sums;
};

typedef SPC_VEC(uint32_t) stack_list;

struct chunk_sums {
    struct {
        struct unfiltered all;
        struct range time;
        uint64_t unwind_counts[SPC_UNWIND_COUNT];
        uint64_t copies_that_had_room, stitched_stacks, throttled_time;
        bool has_cpus;
    } whole;
    SPC_VEC(spc_view_event) events;
    SPC_VEC(struct thread_sums) threads;
    stack_list sample_stacks, other_stacks;
    spc_cut_samples cuts;
};

struct counter {
    spc_view *view;
    struct unfiltered all;
    uint32_t *best_events; /* For each thread. */
    /* For each worker and thread, where its sums were last put. It may be from an earlier chunk. */
    uint32_t **places;
};

static void widen(uint64_t *start, uint64_t *end, uint64_t from, uint64_t to)
{
    *start = SPC_MIN(*start, from);
    *end = SPC_MAX(*end, to);
}

/* Of the events that have samples, the one of the lowest rank is the main event. */
static uint64_t event_rank(const spc_view *view, uint32_t event)
{
    return event == SPC_NONE ? UINT64_MAX : spc_pair(view->model->events.items[event].kind, event);
}

/* Adds to a thread's main weight, unless an event of a lower rank has been seen. */
static inline void add_weight(const spc_view *view, spc_view_thread *thread, uint32_t *best_event,
                              uint32_t event, uint64_t weight)
{
    if (*best_event != event) {
        if (event_rank(view, *best_event) < event_rank(view, event))
            return;
        *best_event = event;
        thread->main_weight = 0;
    }
    spc_total_add(&thread->main_weight, weight);
}

static inline spc_error *find_thread(struct chunk_sums *chunk, uint32_t *places, uint32_t thread)
{
    if (places[thread] < chunk->threads.count &&
        chunk->threads.items[places[thread]].thread == thread)
        return NULL;
    places[thread] = (uint32_t)chunk->threads.count;
    return SPC_VEC_PUSH(&chunk->threads,
                        (struct thread_sums){thread, SPC_NONE, {.start_time = UINT64_MAX}});
}

static inline void sum_time(spc_view_thread *thread, const spc_entry *entry)
{
    widen(&thread->start_time, &thread->end_time, entry->time, spc_entry_end(entry));
    if (entry->kind == SPC_ENTRY_GAP)
        spc_total_add(&thread->off_cpu_time, entry->weight);
    else if (entry->kind == SPC_ENTRY_RUN)
        spc_total_add(&thread->on_cpu_time, entry->weight);
    else if (entry->kind != SPC_ENTRY_SAMPLE)
        spc_total_add(&thread->unknown_time, entry->weight);
}

static inline spc_error *sum_stack(const spc_view *view, struct chunk_sums *chunk,
                                   struct thread_sums *thread, const spc_entry *entry)
{
    chunk->events.items[entry->event].samples++;
    spc_total_add(&chunk->events.items[entry->event].weight, entry->weight);
    add_weight(view, &thread->sums, &thread->best_event, entry->event, entry->weight);
    if (entry->kind == SPC_ENTRY_GAP && view->has_samples)
        return SPC_VEC_PUSH(&chunk->other_stacks, entry->stack);
    thread->sums.samples++;
    chunk->whole.unwind_counts[entry->unwind]++;
    chunk->whole.copies_that_had_room += !!(entry->flags & SPC_ENTRY_COPY_HAD_ROOM);
    chunk->whole.stitched_stacks += !!(entry->flags & SPC_ENTRY_STITCHED);
    if (entry->unwind > SPC_UNWIND_UNVERIFIED)
        SPC_TRY(SPC_VEC_PUSH(&chunk->cuts, spc_cut_sample_of(entry)));
    return SPC_VEC_PUSH(&chunk->sample_stacks, entry->stack);
}

static inline spc_error *sum_entry(const spc_view *view, struct chunk_sums *chunk, uint32_t *places,
                                   const spc_entry *entry)
{
    if (entry->kind >= SPC_ENTRY_LOSS) {
        widen(&chunk->whole.time.start, &chunk->whole.time.end, entry->time, spc_entry_end(entry));
        if (entry->kind == SPC_ENTRY_THROTTLE)
            spc_total_add(&chunk->whole.throttled_time, entry->duration);
        return NULL;
    }
    uint32_t index = view->model->tasks.items[entry->task].thread;
    SPC_TRY(find_thread(chunk, places, index));
    struct thread_sums *thread = &chunk->threads.items[places[index]];
    sum_time(&thread->sums, entry);
    chunk->whole.has_cpus |= entry->kind == SPC_ENTRY_RUN && entry->cpu != SPC_NONE;
    return spc_entry_has_stack(entry) ? sum_stack(view, chunk, thread, entry) : NULL;
}

static inline void note_unfiltered(struct unfiltered *all, const spc_entry *entry)
{
    if (entry->kind == SPC_ENTRY_LOSS)
        spc_total_add(&all->losses, entry->weight);
    if (spc_entry_has_stack(entry)) {
        all->has_cpus |= entry->cpu != SPC_NONE;
        widen(&all->samples.start, &all->samples.end, entry->time, spc_entry_end(entry));
    }
}

static spc_error *sum_chunk(void *context, void *state, spc_scan *scan, size_t index,
                            unsigned worker)
{
    (void)index;
    const struct counter *counter = context;
    const spc_view *view = counter->view;
    struct chunk_sums *chunk = state;
    memset(&chunk->whole, 0, sizeof chunk->whole);
    chunk->whole.time = chunk->whole.all.samples = NO_RANGE;
    chunk->events.count = chunk->threads.count = 0;
    chunk->sample_stacks.count = chunk->other_stacks.count = chunk->cuts.count = 0;
    SPC_TRY(SPC_VEC_RESIZE(&chunk->events, view->model->events.count));
    uint32_t **places = &counter->places[worker];
    if (!*places && !(*places = calloc(view->model->threads.count + 1, sizeof **places)))
        return spc_no_memory();
    for (;;) {
        spc_entry *entry;
        SPC_TRY(spc_scan_next(scan, &entry));
        if (!entry)
            return NULL;
        note_unfiltered(&chunk->whole.all, entry);
        if (spc_view_admit(view, entry))
            SPC_TRY(sum_entry(view, chunk, *places, entry));
    }
}

static void add_thread(const struct counter *counter, const struct thread_sums *part)
{
    spc_view *view = counter->view;
    spc_view_thread *thread = &view->threads[part->thread];
    thread->is_selected = true;
    thread->samples += part->sums.samples;
    widen(&thread->start_time, &thread->end_time, part->sums.start_time, part->sums.end_time);
    widen(&view->start_time, &view->end_time, part->sums.start_time, part->sums.end_time);
    spc_total_add(&thread->on_cpu_time, part->sums.on_cpu_time);
    spc_total_add(&thread->off_cpu_time, part->sums.off_cpu_time);
    spc_total_add(&thread->unknown_time, part->sums.unknown_time);
    thread->has_stacks |= part->best_event != SPC_NONE;
    add_weight(view, thread, &counter->best_events[part->thread], part->best_event,
               part->sums.main_weight);
}

static spc_error *add_stacks(spc_view *view, const struct chunk_sums *chunk)
{
    uint64_t *samples = view->node_samples;
    uint32_t *leaf_bits = view->leaf_bits;
    SPC_VEC_EACH (stack, &chunk->sample_stacks) {
        samples[*stack]++;
        leaf_bits[*stack / 32] |= UINT32_C(1) << *stack % 32;
    }
    SPC_VEC_EACH (stack, &chunk->other_stacks)
        leaf_bits[*stack / 32] |= UINT32_C(1) << *stack % 32;
    for (size_t i = 0; i < chunk->cuts.count && view->cuts.count < MOST_KEPT_CUTS; i++)
        SPC_TRY(SPC_VEC_PUSH(&view->cuts, chunk->cuts.items[i]));
    return NULL;
}

static spc_error *add_chunk(void *context, void *state)
{
    struct counter *counter = context;
    spc_view *view = counter->view;
    const struct chunk_sums *chunk = state;
    const struct unfiltered *all = &chunk->whole.all;
    counter->all.has_cpus |= all->has_cpus;
    widen(&counter->all.samples.start, &counter->all.samples.end, all->samples.start,
          all->samples.end);
    spc_total_add(&counter->all.losses, all->losses);

    widen(&view->start_time, &view->end_time, chunk->whole.time.start, chunk->whole.time.end);
    for (size_t i = 0; i < SPC_UNWIND_COUNT; i++)
        view->unwind_counts[i] += chunk->whole.unwind_counts[i];
    view->copies_that_had_room += chunk->whole.copies_that_had_room;
    view->stitched_stacks += chunk->whole.stitched_stacks;
    spc_total_add(&view->throttled_time, chunk->whole.throttled_time);
    view->has_cpus |= chunk->whole.has_cpus;
    for (size_t i = 0; i < chunk->events.count; i++) {
        view->events[i].samples += chunk->events.items[i].samples;
        spc_total_add(&view->events[i].weight, chunk->events.items[i].weight);
    }
    SPC_VEC_EACH (thread, &chunk->threads)
        add_thread(counter, thread);
    return add_stacks(view, chunk);
}

static void free_chunk(void *state)
{
    struct chunk_sums *chunk = state;
    SPC_VEC_FREE(&chunk->events);
    SPC_VEC_FREE(&chunk->threads);
    SPC_VEC_FREE(&chunk->sample_stacks);
    SPC_VEC_FREE(&chunk->other_stacks);
    SPC_VEC_FREE(&chunk->cuts);
}

static spc_error *clear_totals(struct counter *counter)
{
    spc_view *view = counter->view;
    counter->all = (struct unfiltered){.samples = NO_RANGE};
    view->start_time = UINT64_MAX;
    view->end_time = view->copies_that_had_room = view->stitched_stacks = view->throttled_time = 0;
    view->main_event = view->off_cpu_event = SPC_NONE;
    view->has_cpus = false;
    memset(view->unwind_counts, 0, sizeof view->unwind_counts);
    memset(view->events, 0, view->model->events.count * sizeof *view->events);
    for (size_t i = 0; i < view->model->threads.count; i++) {
        view->threads[i] = (spc_view_thread){.start_time = UINT64_MAX};
        counter->best_events[i] = SPC_NONE;
    }
    spc_view_free_census_data(view);
    free(view->leaf_bits);
    free(view->node_is_used);
    view->node_samples = calloc(view->node_count + 1, sizeof *view->node_samples);
    view->node_is_used = calloc(view->node_count + 1, sizeof *view->node_is_used);
    view->leaf_bits = calloc(view->node_count / 32 + 1, sizeof *view->leaf_bits);
    return view->node_samples && view->leaf_bits && view->node_is_used ? NULL : spc_no_memory();
}

static bool is_off_cpu(const spc_view *view, uint32_t event)
{
    return view->model->events.items[event].kind == SPC_EVENT_OFF_CPU;
}

static spc_error *sum_timeline(struct counter *counter)
{
    spc_view *view = counter->view;
    SPC_TRY(clear_totals(counter));
    spc_chunk_walk walk = {"selecting", counter,   sizeof(struct chunk_sums),
                           free_chunk,  sum_chunk, add_chunk};
    SPC_TRY(spc_view_walk_chunks(view, &walk));
    for (uint32_t i = 0; i < view->model->events.count; i++) {
        if (view->events[i].samples && event_rank(view, i) < event_rank(view, view->main_event))
            view->main_event = i;
        if (view->events[i].samples && is_off_cpu(view, i))
            view->off_cpu_event = i;
    }
    return NULL;
}

static spc_error *nothing_selected(const spc_view *view, const struct unfiltered *all)
{
    const spc_selection *selection = &view->selection;
    uint64_t first = all->samples.start, last = all->samples.end;
    if (view->shown_stacks)
        return spc_fail(SPC_ERROR_EMPTY,
                        "%s no samples; --info without shaping lists the functions",
                        view->options->focus.count || view->options->root.count
                            ? "together, --focus, --root and --ignore select"
                            : "--ignore leaves");
    if (first > last)
        return spc_fail(SPC_ERROR_EMPTY, "there are no samples; record for longer, or at a higher "
                                         "frequency with -F");
    if (view->options->cpus.count && !all->has_cpus)
        return spc_fail(SPC_ERROR_EMPTY, "the recording has no CPU numbers for --cpu to select by; "
                                         "record with --sample-cpu");
    if (selection->from > last || selection->to < first)
        return spc_fail(SPC_ERROR_EMPTY,
                        "--time selects no samples; they lie between %" PRIu64 ".%06" PRIu64
                        " and %" PRIu64 ".%06" PRIu64 ", and times with + count from the start",
                        first / SECOND, first % SECOND / 1000, last / SECOND, last % SECOND / 1000);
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

static void finish_totals(const struct counter *counter)
{
    spc_view *view = counter->view;
    const spc_model *model = view->model;
    view->untimed_losses =
        model->recording.lost_records - SPC_MIN(model->recording.lost_records, counter->all.losses);
    if (model->recording.start_time)
        add_defined_range(&view->start_time, &view->end_time,
                          SPC_MAX(model->recording.start_time, view->selection.from),
                          SPC_MIN(model->recording.end_time, view->selection.to));
    for (size_t i = 0; i < model->threads.count; i++) {
        spc_view_thread *thread = &view->threads[i];
        if (counter->best_events[i] != view->main_event)
            thread->main_weight = 0;
        add_defined_range(&thread->start_time, &thread->end_time,
                          model->threads.items[i].start_time, model->threads.items[i].end_time);
    }
}

static void mark_callers_used(spc_view *view)
{
    const spc_node *nodes = view->nodes;
    bool *is_used = view->node_is_used;
    size_t count = 0;
    for (size_t i = view->node_count; i--;) {
        is_used[i] |= view->leaf_bits[i / 32] >> i % 32 & 1;
        count += is_used[i];
        if (is_used[i] && nodes[i].parent != SPC_NONE)
            is_used[nodes[i].parent] = true;
    }
    view->used_node_count = count;
}

/* Whether gaps count as samples is guessed from the events, and rarely takes a second pass. */
static spc_error *count(struct counter *counter)
{
    spc_view *view = counter->view;
    view->has_samples = false;
    for (uint32_t i = 0; i < view->model->events.count; i++)
        view->has_samples |= view->selection.events[i] && !is_off_cpu(view, i);
    SPC_TRY(sum_timeline(counter));
    if (view->main_event == SPC_NONE)
        return nothing_selected(view, &counter->all);
    if (view->has_samples && is_off_cpu(view, view->main_event)) {
        view->has_samples = false;
        SPC_TRY(sum_timeline(counter));
    }
    finish_totals(counter);
    mark_callers_used(view);
    return NULL;
}

spc_error *spc_view_count(spc_view *view)
{
    unsigned jobs = view->options->jobs;
    struct counter counter = {.view = view,
                              .best_events =
                                  calloc(view->model->threads.count + 1, sizeof(uint32_t)),
                              .places = (uint32_t **)calloc(jobs, sizeof(uint32_t *))};
    spc_error *error = counter.best_events && counter.places ? count(&counter) : spc_no_memory();
    for (unsigned i = 0; counter.places && i < jobs; i++)
        free(counter.places[i]);
    free((void *)counter.places);
    free(counter.best_events);
    return error;
}
