/*
 * Off-CPU time as rows of the Firefox Profiler's tracks.
 *
 * The viewer counts a row in a selected range wholly or not at all, so a gap is cut into pieces
 * that are short beside the recording. Its graph gives a row's colour to half the time to each
 * neighbour, and takes no more CPU time for a row than has passed since the one before. Rows that
 * weigh nothing therefore mark where running and waiting meet.
 */
#include "export/firefox/firefox.h"

enum {
    PIECES = 1000,         /* In the whole recording, so a range of 1% is right to a tenth. */
    RUN_RESOLUTION = 4000, /* Runs on a track of gaps are drawn in steps of this fraction of it. */
    SHORT_RUN = 3,         /* With fewer samples, a run's end is worth a row. */
    ROWS_PER_SAMPLE = 4 /* What the busy threads' gaps may take to have a row for each interval. */
};

void spc_firefox_plan_gaps(spc_firefox *profile)
{
    const spc_view *view = profile->view;
    uint64_t length = view->end_time - view->start_time, interval = profile->interval;
    uint64_t off_cpu = 0, busy_off_cpu = 0, on_cpu = 0, busy_threads = 0;
    for (size_t i = 0; i < view->model->threads.count; i++) {
        bool is_busy = profile->roles[i] == SPC_ROLE_BUSY;
        spc_total_add(&off_cpu, view->threads[i].off_cpu_time);
        spc_total_add(&on_cpu, view->threads[i].on_cpu_time);
        spc_total_add(&busy_off_cpu, is_busy ? view->threads[i].off_cpu_time : 0);
        busy_threads += is_busy;
    }
    profile->run_step = SPC_MAX(length / RUN_RESOLUTION, 1);
    /* A row may come this much later than its piece. */
    uint64_t delay = profile->is_wall_clock ? interval : profile->run_step;
    uint64_t piece = length / PIECES - SPC_MIN(delay, length / PIECES);
    uint64_t limit = view->options->max_samples;
    if (limit) {
        piece = SPC_MAX(piece, off_cpu / SPC_MAX(limit / 4, 1));
        profile->run_step = SPC_MAX(profile->run_step, on_cpu / SPC_MAX(limit / 16, 1));
    }
    profile->piece = SPC_MAX(piece - piece % interval, interval);
    uint64_t affordable = ROWS_PER_SAMPLE * view->events[view->main_event].samples;
    bool is_fine = profile->is_wall_clock && busy_threads > 1 &&
                   busy_off_cpu / interval <= (limit ? SPC_MIN(affordable, limit / 4) : affordable);
    profile->busy_piece = is_fine ? interval : profile->piece;
}

/* A sample's CPU time goes into the time after it, as far as the row before took none of it. */
static spc_error *release_sample(spc_firefox *profile, spc_track *track)
{
    spc_wall_clock *wall = &track->wall;
    spc_row row = wall->held[0];
    memmove(wall->held, wall->held + 1, --wall->held_count * sizeof *wall->held);
    uint64_t passed = row.time - SPC_MIN(row.time, track->time);
    wall->owed = SPC_MIN(wall->owed, row.cpu_time) + row.cpu_time;
    row.cpu_time = wall->run_samples++ ? SPC_MIN(wall->owed, passed) : 0;
    wall->owed -= row.cpu_time;
    wall->last_stack = row.stack;
    return spc_firefox_add_row(profile, track, &row);
}

spc_error *spc_firefox_hold_sample(spc_firefox *profile, spc_track *track, const spc_row *row)
{
    spc_wall_clock *wall = &track->wall;
    if (wall->held_count == SPC_COUNT(wall->held))
        SPC_TRY(release_sample(profile, track));
    wall->held[wall->held_count++] = *row;
    spc_total_add(&wall->sampled, row->cpu_time);
    return NULL;
}

spc_error *spc_firefox_release_samples(spc_firefox *profile, spc_track *track, uint64_t until)
{
    while (track->wall.held_count && track->wall.held[0].time <= until)
        SPC_TRY(release_sample(profile, track));
    return NULL;
}

/* The first row of a gap moves back until the CPU time of the samples before it has passed. */
static spc_error *end_run(spc_firefox *profile, spc_track *track, spc_row *gap_row)
{
    spc_wall_clock *wall = &track->wall;
    uint64_t samples = wall->run_samples;
    spc_row end = {SPC_MIN(track->time + wall->owed, profile->view->end_time), wall->last_stack,
                   .cpu_time = wall->owed};
    wall->run_samples = wall->owed = 0;
    if (samples >= SHORT_RUN && gap_row->time <= end.time + profile->interval) {
        gap_row->time = SPC_MAX(gap_row->time, end.time);
        gap_row->cpu_time = end.cpu_time;
        return NULL;
    }
    return end.cpu_time ? spc_firefox_add_row(profile, track, &end) : NULL;
}

/* By how much samples hold more time than runs, beyond the one interval that rounding explains. */
static uint64_t excess(const spc_firefox *profile, uint64_t sampled, uint64_t ran)
{
    sampled -= SPC_MIN(sampled, profile->interval);
    return sampled - SPC_MIN(sampled, ran);
}

/*
 * A CPU clock runs on for a moment after a switch is recorded, so with many switches the samples
 * hold more time than the runs. That time would count twice, and is taken from the gaps.
 */
static uint64_t overlap(const spc_firefox *profile, spc_track *track, uint64_t length)
{
    const spc_model *model = profile->view->model;
    spc_wall_clock *wall = &track->wall;
    if (!(model->events.items[profile->cpu_event].flags & SPC_EVENT_CPU_CLOCK) ||
        !(model->recording.flags & SPC_RECORDING_SWITCHES))
        return 0;
    if (profile->timeline->is_thinned) {
        /* Runs are missing and samples come in lumps, so each gap gives its share of the total. */
        const spc_view_thread *thread = &profile->view->threads[track->thread];
        const double share = (double)excess(profile, thread->main_weight, thread->on_cpu_time) /
                             (double)SPC_MAX(thread->off_cpu_time, 1);
        return share < 1 ? (uint64_t)(share * (double)length) : length;
    }
    uint64_t taken = SPC_MIN(excess(profile, wall->sampled, wall->ran), length);
    wall->ran += taken;
    return taken;
}

/* On a track of gaps alone, rows without a stack keep the time between gaps from their colour. */
static spc_error *draw_run(spc_firefox *profile, spc_track *track, const spc_entry *gap)
{
    spc_wall_clock *wall = &track->wall;
    if (wall->gap_end)
        wall->owed += gap->time - SPC_MIN(gap->time, wall->gap_end);
    wall->gap_end = spc_entry_end(gap);
    if (wall->owed < profile->run_step)
        return NULL;
    spc_row row = {SPC_MAX(gap->time - SPC_MIN(gap->time, wall->owed), track->time),
                   wall->last_stack};
    SPC_TRY(spc_firefox_add_row(profile, track, &row));
    row.stack = SPC_NONE;
    SPC_TRY(spc_firefox_add_row(profile, track, &row));
    row.time = SPC_MIN(row.time + wall->owed, wall->gap_end);
    wall->owed = 0;
    return spc_firefox_add_row(profile, track, &row);
}

static spc_error *add_piece(spc_firefox *profile, spc_track *track, spc_row row, uint64_t length)
{
    SPC_TRY(spc_firefox_release_samples(profile, track, row.time));
    if (track->wall.run_samples)
        SPC_TRY(end_run(profile, track, &row));
    uint64_t unit = profile->is_wall_clock ? profile->interval : SPC_MILLISECOND;
    row.weight = spc_firefox_weigh(length, unit, &track->carries[1]);
    spc_total_add(&track->wall.waited, length);
    return spc_firefox_add_row(profile, track, &row);
}

spc_error *spc_firefox_add_gap(spc_firefox *profile, spc_track *track, const spc_entry *gap,
                               uint32_t stack)
{
    spc_row row = {gap->time, stack};
    uint64_t left = gap->weight;
    if (!spc_entry_is_span(gap))
        return add_piece(profile, track, row, left);
    if (profile->is_wall_clock) {
        uint64_t taken = overlap(profile, track, left);
        if (taken && taken == left)
            return NULL;
        left -= taken;
        row.time += taken;
    } else {
        SPC_TRY(draw_run(profile, track, gap));
        track->wall.last_stack = stack;
    }
    uint64_t piece =
        profile->roles[track->thread] == SPC_ROLE_BUSY ? profile->busy_piece : profile->piece;
    for (; left > piece && left - piece >= piece / 2; left -= piece, row.time += piece)
        SPC_TRY(add_piece(profile, track, row, piece));
    /* A small rest has joined the last piece, which keeps the count of rows near their weight. */
    if (left > piece && left < gap->weight)
        row.time += left - piece;
    return add_piece(profile, track, row, left);
}
