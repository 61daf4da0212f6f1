/* Turning the timeline into the columns of the Firefox Profiler's tracks. */
#include "export/firefox/firefox.h"

enum {
    MILLISECOND = 1000000,
    THOUSAND = 1000
};

/* A weight, to three places. */
struct weight {
    uint64_t whole;
    uint32_t thousandths;
};

static spc_error *add_track(spc_firefox *profile, uint32_t thread, uint32_t event, uint32_t *index)
{
    const spc_view *view = profile->view;
    spc_track track = {.process = view->model->threads.items[thread].process,
                       .thread = thread,
                       .event = event,
                       .is_main_event = event == view->main_event};
    SPC_TRY(spc_columns_add(&profile->columns, SPC_SAMPLE_COLUMNS, &track.sample_columns));
    *index = (uint32_t)profile->tracks.count;
    SPC_TRY(SPC_VEC_PUSH(&profile->tracks, track));
    if (!track.is_main_event)
        return spc_map_add(&profile->other_tracks, spc_pair(thread, event), *index);
    profile->main_tracks[thread] = *index + 1;
    return NULL;
}

static spc_error *find_track(spc_firefox *profile, uint32_t thread, uint32_t event, spc_track **out)
{
    uint32_t index = event == profile->view->main_event
                         ? profile->main_tracks[thread] - 1
                         : spc_map_get(&profile->other_tracks, spc_pair(thread, event));
    if (SPC_UNLIKELY(index == SPC_NONE))
        SPC_TRY(add_track(profile, thread, event, &index));
    *out = &profile->tracks.items[index];
    return NULL;
}

/* What rounding leaves out is carried into the next weight, so that small ones add up. */
static struct weight divide(uint64_t amount, uint64_t unit, uint64_t *carry)
{
    if (amount == unit)
        return (struct weight){1, 0};
    uint64_t rest = amount % unit * THOUSAND + *carry, thousandths = rest / unit;
    *carry = rest % unit;
    return (struct weight){amount / unit + thousandths / THOUSAND,
                           (uint32_t)(thousandths % THOUSAND)};
}

/* Is called for nearly every sample, and does less than spc_fraction_put()'s eight digits. */
static inline uint8_t *put_thousandths(uint8_t *at, uint32_t value)
{
    uint32_t tens = value / 10, hundreds = value / 100;
    at[0] = '.';
    at[1] = (uint8_t)('0' + hundreds);
    at[2] = (uint8_t)('0' + tens - 10 * hundreds);
    at[3] = (uint8_t)('0' + value - 10 * tens);
    return at + 2 + (value != 100 * hundreds) + (value != 10 * tens);
}

/* Appends a number to a column, and returns the size of its text. */
static inline size_t append(spc_column *column, bool is_first, uint64_t whole, uint32_t thousandths)
{
    uint8_t *start = spc_buffer_room(&column->tail, SPC_FRACTION_MAX + 1);
    if (!start)
        return 0;
    *start = ',';
    uint8_t *end = start + !is_first;
    if (whole < 10) /* As nearly all times and weights are, and few stacks. */
        *end++ = (uint8_t)('0' + whole);
    else
        end = spc_decimal_put(end, whole);
    if (thousandths)
        end = put_thousandths(end, thousandths);
    spc_buffer_commit(&column->tail, end);
    return (size_t)(end - start);
}

/* The viewer needs a track in time order, so a straggler takes the time of the sample before. */
static spc_error *add_row(spc_firefox *profile, spc_track *track, uint64_t time, uint32_t stack,
                          struct weight weight, uint64_t cpu_time)
{
    spc_column *columns = &profile->columns.list.items[track->sample_columns];
    bool is_first = track->samples == 0;
    uint64_t now = (time - profile->start_time) / THOUSAND;
    uint64_t delta = now > track->time ? now - track->time : 0;
    track->time += delta;
    size_t size = append(&columns[SPC_SAMPLE_STACK], is_first, profile->stack_rows[stack], 0);
    size += append(&columns[SPC_SAMPLE_TIME], is_first, delta / THOUSAND, delta % THOUSAND);
    if (track->leading_ones == track->samples && weight.whole == 1 && !weight.thousandths)
        track->leading_ones++;
    else
        size += append(&columns[SPC_SAMPLE_WEIGHT], is_first, weight.whole, weight.thousandths);
    if (track->event == profile->cpu_event)
        size += append(&columns[SPC_SAMPLE_CPU], is_first, (cpu_time + THOUSAND / 2) / THOUSAND, 0);
    track->samples++;
    return spc_columns_grew(&profile->columns, size);
}

static spc_error *add_sample(spc_firefox *profile, uint32_t thread, const spc_entry *entry)
{
    spc_track *track;
    SPC_TRY(find_track(profile, thread, entry->event, &track));
    bool is_time = profile->view->model->events.items[entry->event].flags & SPC_EVENT_CPU_CLOCK;
    return add_row(profile, track, entry->time, entry->stack,
                   divide(entry->weight, profile->units[entry->event], &track->carries[0]),
                   is_time ? entry->weight : profile->interval);
}

/* A gap longer than the interval is two samples, so that the graph shows where it ends. */
static spc_error *add_gap(spc_firefox *profile, uint32_t thread, const spc_entry *gap)
{
    bool joins = profile->is_wall_clock;
    spc_track *track;
    SPC_TRY(find_track(profile, thread, joins ? profile->view->main_event : gap->event, &track));
    uint64_t unit = joins ? profile->interval : MILLISECOND, *carry = &track->carries[1];
    uint64_t head = spc_entry_is_span(gap) ? SPC_MIN(gap->weight, profile->interval) : gap->weight;
    SPC_TRY(add_row(profile, track, gap->time, gap->stack, divide(head, unit, carry), 0));
    if (head == gap->weight)
        return NULL;
    /* The profile's range leaves out its own end, at which a gap may be cut. */
    uint64_t last_moment = spc_entry_end(gap) - SPC_MIN(gap->weight, THOUSAND);
    return add_row(profile, track, last_moment, gap->stack, divide(gap->weight - head, unit, carry),
                   0);
}

static spc_error *add_marker(spc_firefox *profile, uint32_t thread, const spc_entry *entry)
{
    spc_track *track;
    SPC_TRY(find_track(profile, thread, profile->view->main_event, &track));
    return spc_firefox_add_marker(profile, track, entry);
}

static spc_error *add_entry(void *context, const spc_entry *entry)
{
    spc_firefox *profile = context;
    const spc_model *model = profile->view->model;
    if (entry->kind >= SPC_ENTRY_LOSS)
        return add_marker(profile, profile->busiest_thread, entry);
    if (!spc_entry_has_stack(entry))
        return NULL;
    uint32_t thread = model->tasks.items[entry->task].thread;
    if (entry->kind == SPC_ENTRY_GAP)
        return add_gap(profile, thread, entry);
    if (model->events.items[entry->event].kind == SPC_EVENT_TRACEPOINT) {
        SPC_TRY(add_marker(profile, thread, entry));
        if (entry->event != profile->view->main_event)
            return NULL;
    }
    return add_sample(profile, thread, entry);
}

static void prefetch_rows(void *context, const uint32_t *stacks, size_t count)
{
    const spc_firefox *profile = context;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&profile->stack_rows[stacks[i]]);
}

static int compare_tracks(const void *left, const void *right)
{
    const spc_track *a = left, *b = right;
    if (a->thread != b->thread)
        return spc_pair(a->process, a->thread) < spc_pair(b->process, b->thread) ? -1 : 1;
    return spc_pair(!a->is_main_event, a->event) < spc_pair(!b->is_main_event, b->event) ? -1 : 1;
}

spc_error *spc_firefox_collect(spc_firefox *profile)
{
    profile->main_tracks = calloc(profile->view->model->threads.count, sizeof(uint32_t));
    if (!profile->main_tracks)
        return spc_no_memory();
    SPC_TRY(spc_view_each_prefetched(profile->view, prefetch_rows, add_entry, profile));
    SPC_VEC_SORT(&profile->tracks, compare_tracks);
    return NULL;
}
