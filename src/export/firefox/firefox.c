/* The Firefox Profiler's processed format, version 60: the first with shared tables. */
#include "export/firefox/firefox.h"

#include "base/parallel.h"

enum {
    MILLISECOND = 1000000,
    MAX_VISIBLE_THREADS = 15,
    /* Where not all threads fit, one that is this many times quieter than the busiest is hidden. */
    QUIET_RATIO = 100
};

/* Keeps the arithmetic on weights within 64 bits. */
#define LARGEST_UNIT (UINT64_C(1) << 50)

static uint64_t clamp_unit(uint64_t unit)
{
    return SPC_MIN(SPC_MAX(unit, 1), LARGEST_UNIT);
}

/* The time between the samples of an event that is sampled by time, or 0. */
static uint64_t interval_of(const spc_view *view, uint32_t index)
{
    const spc_event_def *event = &view->model->events.items[index];
    const spc_view_event *totals = &view->events[index];
    if (event->kind != SPC_EVENT_SAMPLED || !(event->flags & SPC_EVENT_BY_TIME) || !totals->samples)
        return 0;
    uint64_t interval = spc_event_interval(event);
    if (!interval && event->flags & SPC_EVENT_CPU_CLOCK)
        interval = totals->weight / totals->samples;
    return SPC_MIN(interval, LARGEST_UNIT);
}

/* An event that is sampled by time weighs in intervals, and any other in its own counts. */
static void choose_units(spc_firefox *profile)
{
    const spc_view *view = profile->view;
    for (uint32_t i = 0; i < view->model->events.count; i++) {
        uint64_t interval = interval_of(view, i);
        profile->units[i] = 1;
        if (!interval)
            continue;
        profile->units[i] = view->model->events.items[i].flags & SPC_EVENT_CPU_CLOCK
                                ? interval
                                : clamp_unit(view->events[i].weight / view->events[i].samples);
        if (profile->cpu_event == SPC_NONE) {
            profile->cpu_event = i;
            profile->interval = interval;
        }
    }
    profile->is_wall_clock = profile->cpu_event == view->main_event;
}

static const char *title_of(const spc_firefox *profile)
{
    const spc_model *model = profile->view->model;
    if (*model->recording.workload)
        return model->recording.workload;
    if (*model->recording.command)
        return model->recording.command;
    return model->processes.items[model->threads.items[profile->busiest_thread].process].name;
}

static void write_if_known(spc_buffer *out, const char *lead, const char *text)
{
    if (*text)
        spc_json_string(out, lead, text);
}

static void write_recording(const spc_firefox *profile)
{
    const spc_view *view = profile->view;
    const spc_recording_def *recording = &view->model->recording;
    spc_buffer *out = &profile->sink->buffer;
    spc_json_string(out, ",\"product\":", title_of(profile));
    write_if_known(out, ",\"arguments\":", recording->command);
    write_if_known(out, ",\"CPUName\":", recording->cpu_name);
    write_if_known(out, ",\"abi\":", recording->architecture);
    if (*recording->os_release) {
        spc_buffer_text(out, ",\"oscpu\":\"Linux ");
        spc_json_text(out, recording->os_release, strlen(recording->os_release));
        spc_buffer_byte(out, '"');
    }
    if (recording->cpu_count)
        spc_json_integer(out, ",\"logicalCPUs\":", recording->cpu_count);
    spc_json_milliseconds(out, ",\"interval\":", profile->interval);
    spc_json_milliseconds(out, ",\"startTime\":", spc_view_wall_time(view, profile->start_time));
    /* Samples are cut to whole microseconds, and one at the range's very end would be outside. */
    spc_json_milliseconds(out, ",\"profilingStartTime\":",
                          SPC_MAX((view->start_time - profile->start_time) / 1000, 1) * 1000 -
                              1000);
    spc_json_milliseconds(
        out, ",\"profilingEndTime\":", view->end_time - profile->start_time + profile->interval);
}

/* The main event's tracks have only their threads' names, so the profile's panel names it. */
static void write_main_event(const spc_view *view, spc_buffer *out)
{
    spc_json_string(out,
                    ",\"extra\":[{\"label\":\"perf\",\"entries\":[{\"label\":\"Main event\","
                    "\"format\":\"string\",\"value\":",
                    spc_view_event_name(view, view->main_event));
    spc_buffer_text(out, "}]}]");
}

static void write_categories(spc_buffer *out)
{
    static const char *const categories[][2] = {
        [SPC_CATEGORY_OTHER] = {"Other", "grey"},
        [SPC_CATEGORY_USER] = {"User", "yellow"},
        [SPC_CATEGORY_KERNEL] = {"Kernel", "orange"},
        [SPC_CATEGORY_JIT] = {"JIT", "green"},
        [SPC_CATEGORY_PYTHON] = {"Python", "blue"},
        [SPC_CATEGORY_OFF_CPU] = {"Off-CPU", "lightblue"},
    };
    for (size_t i = 0; i < SPC_COUNT(categories); i++) {
        spc_json_string(out, i ? ",{\"name\":" : ",\"categories\":[{\"name\":", categories[i][0]);
        spc_json_string(out, ",\"color\":", categories[i][1]);
        spc_buffer_text(out, ",\"subcategories\":[\"Other\"]}");
    }
    spc_buffer_byte(out, ']');
}

/* The threads that are shown on opening, the busiest first. */
struct ranking {
    uint32_t threads[MAX_VISIBLE_THREADS + 1];
    size_t count;
};

static void rank_threads(const spc_firefox *profile, struct ranking *ranking)
{
    const spc_view *view = profile->view;
    bool is_crowded = false;
    SPC_VEC_EACH (track, &profile->tracks) {
        if (track != profile->tracks.items && track[-1].thread == track->thread)
            continue;
        size_t place = ranking->count;
        for (; place && spc_view_is_busier(view, track->thread, ranking->threads[place - 1]);
             place--)
            ranking->threads[place] = ranking->threads[place - 1];
        ranking->threads[place] = track->thread;
        is_crowded = ranking->count == MAX_VISIBLE_THREADS;
        ranking->count += !is_crowded;
    }
    uint64_t quiet = view->threads[ranking->threads[0]].main_weight / QUIET_RATIO;
    while (is_crowded && ranking->count > 1 &&
           view->threads[ranking->threads[ranking->count - 1]].main_weight <= quiet)
        ranking->count--;
}

static void write_initial_threads(const spc_firefox *profile)
{
    spc_buffer *out = &profile->sink->buffer;
    struct ranking ranking = {0};
    rank_threads(profile, &ranking);
    const char *lead = ",\"initialVisibleThreads\":[";
    size_t selected = SIZE_MAX;
    for (size_t i = 0; i < profile->tracks.count; i++) {
        for (size_t place = 0; place < ranking.count; place++) {
            if (ranking.threads[place] != profile->tracks.items[i].thread)
                continue;
            spc_json_integer(out, lead, (int64_t)i);
            lead = ",";
            if (place == 0)
                selected = SPC_MIN(selected, i);
        }
    }
    spc_json_integer(out, "],\"initialSelectedThreads\":[", (int64_t)selected);
    spc_buffer_byte(out, ']');
}

static bool has_scripts(const spc_view *view)
{
    SPC_VEC_EACH (function, &view->functions)
        if (function->kind == SPC_FRAME_JIT || function->kind == SPC_FRAME_PYTHON)
            return true;
    return false;
}

static spc_error *write_meta(const spc_firefox *profile)
{
    spc_buffer *out = &profile->sink->buffer;
    spc_buffer_text(out, "\"meta\":{\"preprocessedProfileVersion\":60,\"version\":24,"
                         "\"processType\":0,\"stackwalk\":1,\"importedFrom\":\"perf\","
                         "\"symbolicated\":true,\"symbolicationNotSupported\":true,"
                         "\"sourceCodeIsNotOnSearchfox\":true,\"usesOnlyOneStackType\":");
    spc_buffer_text(out, has_scripts(profile->view) ? "false" : "true");
    write_recording(profile);
    write_main_event(profile->view, out);
    write_categories(out);
    if (profile->cpu_event != SPC_NONE)
        spc_buffer_text(out, ",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
                             "\"threadCPUDelta\":\"\\u00b5s\"}");
    write_initial_threads(profile);
    SPC_TRY(spc_firefox_write_marker_schemas(profile));
    spc_buffer_byte(out, '}');
    return NULL;
}

/* Only the first of these two uses the sink, and only the second changes the profile. */
static spc_error *write_tables_or_collect(void *profile, size_t index, unsigned worker)
{
    (void)worker;
    return index == 0 ? spc_firefox_write_tables(profile) : spc_firefox_collect(profile);
}

static spc_error *write_profile(spc_firefox *profile)
{
    spc_buffer *out = &profile->sink->buffer;
    choose_units(profile);
    SPC_TRY(spc_firefox_number_stacks(profile));
    spc_buffer_byte(out, '{');
    SPC_TRY(spc_parallel_for(profile->view->options->jobs, 2, write_tables_or_collect, profile));
    spc_buffer_byte(out, ',');
    SPC_TRY(write_meta(profile));
    spc_buffer_byte(out, ',');
    SPC_TRY(spc_firefox_write_threads(profile));
    spc_buffer_text(out, "}\n");
    return NULL;
}

spc_error *spc_export_firefox(const spc_view *view, spc_sink *sink)
{
    /* Times count from the recording's start even under --time, as those with a + do. */
    uint64_t recording_start = view->model->recording.start_time;
    spc_firefox profile = {
        .view = view,
        .sink = sink,
        .start_time =
            recording_start ? SPC_MIN(recording_start, view->start_time) : view->start_time,
        .cpu_event = SPC_NONE,
        .interval = MILLISECOND,
        .units = calloc(view->model->events.count, sizeof *profile.units),
        .first_keys = calloc(view->model->events.count, sizeof *profile.first_keys),
        .busiest_thread = spc_view_busiest_thread(view),
    };
    spc_error *error =
        profile.units && profile.first_keys ? write_profile(&profile) : spc_no_memory();
    free(profile.units);
    free(profile.first_keys);
    spc_buffer_free(&profile.key_text);
    SPC_VEC_FREE(&profile.key_bounds);
    for (size_t i = 0; i < SPC_MARKER_MEMOS; i++)
        spc_buffer_free(&profile.memos[i].bytes);
    free(profile.stack_rows);
    SPC_VEC_FREE(&profile.tracks);
    free(profile.main_tracks);
    spc_map_free(&profile.other_tracks);
    spc_columns_free(&profile.columns);
    return error;
}
