/* Turning the timeline into the columns of the Firefox Profiler's tracks. */
#include "export/firefox/firefox.h"

enum {
    THOUSAND = 1000
};

static spc_error *add_track(spc_firefox *profile, uint32_t thread, uint32_t event, uint32_t *index)
{
    const spc_view *view = profile->view;
    spc_track track = {.process = view->model->threads.items[thread].process,
                       .thread = thread,
                       .event = event,
                       .is_main_event = event == view->main_event,
                       .time = profile->start_time};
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

spc_row_weight spc_firefox_weigh(uint64_t amount, uint64_t unit, uint64_t *carry)
{
    if (amount == unit)
        return (spc_row_weight){1, 0};
    uint64_t rest = amount % unit * THOUSAND + *carry, thousandths = rest / unit;
    *carry = rest % unit;
    return (spc_row_weight){amount / unit + thousandths / THOUSAND,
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

spc_error *spc_firefox_add_row(spc_firefox *profile, spc_track *track, const spc_row *row)
{
    spc_column *columns = &profile->columns.list.items[track->sample_columns];
    bool is_first = track->samples == 0,
         is_one = row->weight.whole == 1 && !row->weight.thousandths;
    uint64_t delta = (row->time - SPC_MIN(row->time, track->time)) / THOUSAND;
    track->time += delta * THOUSAND;
    size_t size = append(&columns[SPC_SAMPLE_TIME], is_first, delta / THOUSAND, delta % THOUSAND);
    if (row->stack == SPC_NONE)
        spc_buffer_text(&columns[SPC_SAMPLE_STACK].tail, is_first ? "null" : ",null");
    else
        size += append(&columns[SPC_SAMPLE_STACK], is_first, row->stack, 0);
    if (track->leading_ones == track->samples && is_one)
        track->leading_ones++;
    else
        size += append(&columns[SPC_SAMPLE_WEIGHT], is_first, row->weight.whole,
                       row->weight.thousandths);
    if (track->event == profile->cpu_event)
        size += append(&columns[SPC_SAMPLE_CPU], is_first,
                       (row->cpu_time + THOUSAND / 2) / THOUSAND, 0);
    track->samples++;
    track->rows_of_one += is_one;
    return spc_columns_grew(&profile->columns, size);
}

static spc_error *stack_row(spc_firefox *profile, const spc_entry *entry, uint32_t *row)
{
    *row = profile->stack_rows[entry->stack];
    return SPC_UNLIKELY(entry->flags & SPC_ENTRY_STITCHED) && profile->view->stitched_stacks
               ? spc_firefox_stitched_row(profile, entry->stack, row)
               : NULL;
}

static bool has_wall_clock(const spc_firefox *profile, uint32_t thread)
{
    return profile->is_wall_clock && profile->view->threads[thread].off_cpu_time;
}

static spc_error *add_sample(spc_firefox *profile, uint32_t thread, const spc_entry *entry)
{
    spc_track *track;
    SPC_TRY(find_track(profile, thread, entry->event, &track));
    spc_row row = {entry->time, .cpu_time = entry->weight};
    SPC_TRY(stack_row(profile, entry, &row.stack));
    row.weight = spc_firefox_weigh(entry->weight, profile->units[entry->event], &track->carries[0]);
    /* A sample of cycles takes an interval whatever its period, unless it stands for several. */
    if (!(profile->view->model->events.items[entry->event].flags & SPC_EVENT_CPU_CLOCK))
        row.cpu_time =
            profile->interval * (profile->timeline->is_thinned ? SPC_MAX(row.weight.whole, 1) : 1);
    track->sample_rows++;
    if (track->is_main_event && has_wall_clock(profile, thread))
        return spc_firefox_hold_sample(profile, track, &row);
    return spc_firefox_add_row(profile, track, &row);
}

static spc_error *add_gap(spc_firefox *profile, uint32_t thread, const spc_entry *gap)
{
    spc_track *track;
    uint32_t event = profile->is_wall_clock ? profile->view->main_event : gap->event, stack;
    SPC_TRY(find_track(profile, thread, event, &track));
    SPC_TRY(stack_row(profile, gap, &stack));
    return spc_firefox_add_gap(profile, track, gap, stack);
}

/* Time that is unknown may have been a run too. */
static spc_error *add_run(spc_firefox *profile, uint32_t thread, const spc_entry *run)
{
    spc_track *track;
    SPC_TRY(find_track(profile, thread, profile->view->main_event, &track));
    spc_total_add(&track->wall.ran, run->weight);
    return NULL;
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
    uint32_t thread = model->tasks.items[entry->task].thread;
    if (!spc_entry_has_stack(entry))
        return has_wall_clock(profile, thread) ? add_run(profile, thread, entry) : NULL;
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
    const spc_view *view = profile->view;
    spc_entry losses = {view->start_time, view->untimed_losses,   view->end_time - view->start_time,
                        .cpu = SPC_NONE,  .kind = SPC_ENTRY_LOSS, .flags = SPC_ENTRY_UNTIMED};
    if (view->untimed_losses)
        SPC_TRY(add_entry(profile, &losses));
    SPC_TRY(spc_timeline_each(profile->timeline, prefetch_rows, add_entry, profile));
    SPC_VEC_EACH (track, &profile->tracks)
        SPC_TRY(spc_firefox_release_samples(profile, track, UINT64_MAX));
    SPC_VEC_SORT(&profile->tracks, compare_tracks);
    return NULL;
}
