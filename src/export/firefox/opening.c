/* The tracks that the Firefox Profiler shows and selects on opening. */
#include "export/firefox/firefox.h"

enum {
    FEW_THREADS = 15, /* So many are all shown. */
    MAX_SHOWN_THREADS = 256,
    QUIET_RATIO = 100,  /* A thread that is this many times quieter than the busiest is not busy. */
    MISCOUNT_RATIO = 10 /* Tracks are selected together if at most one row in so many is off. */
};

struct ranked {
    uint64_t weight;
    uint32_t thread;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->thread < b->thread ? -1 : 1;
}

spc_error *spc_firefox_rank_threads(spc_firefox *profile)
{
    const spc_view *view = profile->view;
    size_t total = view->model->threads.count, count = 0;
    struct ranked *ranks = calloc(total, sizeof *ranks);
    if (!ranks || !(profile->roles = calloc(total, sizeof *profile->roles))) {
        free(ranks);
        return spc_no_memory();
    }
    uint64_t quiet = view->threads[profile->busiest_thread].main_weight / QUIET_RATIO;
    for (uint32_t i = 0; i < total; i++)
        if (view->threads[i].main_weight > quiet)
            ranks[count++] = (struct ranked){view->threads[i].main_weight, i};
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    size_t busy = 0, idle = 0;
    for (size_t i = 0; i < count && busy < MAX_SHOWN_THREADS; i++) {
        if (view->model->threads.items[ranks[i].thread].tid != 0) {
            profile->roles[ranks[i].thread] = SPC_ROLE_BUSY;
            busy++;
        } else if (idle++ < FEW_THREADS) {
            profile->roles[ranks[i].thread] = SPC_ROLE_SHOWN;
        }
    }
    profile->roles[profile->busiest_thread] = SPC_ROLE_BUSY;
    free(ranks);
    return NULL;
}

static bool is_busy(const spc_firefox *profile, const spc_track *track)
{
    return track->is_main_event && profile->roles[track->thread] == SPC_ROLE_BUSY;
}

/* By how many rows a count of the track's rows misstates its weights. */
static uint64_t miscount(const spc_firefox *profile, const spc_track *track)
{
    if (!profile->is_wall_clock || profile->timeline->is_thinned)
        return track->samples - track->rows_of_one;
    uint64_t gap_rows = track->samples - track->sample_rows;
    uint64_t intervals = track->wall.waited / profile->interval;
    return gap_rows > intervals ? gap_rows - intervals : intervals - gap_rows;
}

bool spc_firefox_can_merge(const spc_firefox *profile)
{
    uint64_t rows = 0, wrong = 0;
    SPC_VEC_EACH (track, &profile->tracks) {
        if (!is_busy(profile, track))
            continue;
        rows += track->samples;
        spc_total_add(&wrong, miscount(profile, track));
    }
    return wrong <= rows / MISCOUNT_RATIO;
}

void spc_firefox_write_opening(const spc_firefox *profile)
{
    spc_buffer *out = &profile->sink->buffer;
    const spc_track *tracks = profile->tracks.items;
    size_t count = profile->tracks.count, threads = 0, first = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && tracks[i - 1].thread == tracks[i].thread)
            continue;
        threads++;
        if (spc_view_is_busier(profile->view, tracks[i].thread, tracks[first].thread))
            first = i;
    }
    const char *lead = ",\"initialVisibleThreads\":[";
    for (size_t i = 0; i < count; i++) {
        if (threads > FEW_THREADS && !profile->roles[tracks[i].thread] && i != first)
            continue;
        spc_json_integer(out, lead, (int64_t)i);
        lead = ",";
    }
    spc_json_integer(out, "],\"initialSelectedThreads\":[", (int64_t)first);
    bool is_merged = spc_firefox_can_merge(profile);
    for (size_t i = 0; is_merged && i < count; i++)
        if (i != first && is_busy(profile, &tracks[i]))
            spc_json_integer(out, ",", (int64_t)i);
    spc_buffer_byte(out, ']');
}
