/* The Firefox Profiler's processed format, version 60: the first with shared tables. */
#include "export/firefox/firefox.h"

#include "base/parallel.h"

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
    spc_json_string(out, ",\"product\":", view->title);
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

struct section {
    spc_buffer *out;
    const char *lead; /* Of the next entry. The first one's also starts the section. */
    bool has_entries;
};

static void write_fact(void *context, const char *name, const char *text)
{
    struct section *section = context;
    spc_buffer_text(section->out, section->has_entries ? "," : section->lead);
    spc_json_string(section->out, "{\"label\":", name);
    spc_json_string(section->out, ",\"format\":\"string\",\"value\":", text);
    spc_buffer_byte(section->out, '}');
    section->has_entries = true;
}

/* These are the sections of the panel "Profile Info". The first is never empty. */
static void write_facts(const spc_firefox *profile)
{
    static const char *const leads[] = {
        [SPC_FACT_RECORDING] = ",\"extra\":[{\"label\":\"perf\",\"entries\":[",
        [SPC_FACT_LABEL] = ",{\"label\":\"Labels\",\"entries\":[",
        [SPC_FACT_WARNING] = ",{\"label\":\"Warnings\",\"entries\":[",
    };
    spc_buffer *out = &profile->sink->buffer;
    for (unsigned kind = 0; kind < SPC_FACT_KINDS; kind++) {
        struct section section = {out, leads[kind]};
        if (!spc_each_fact(profile->timeline, kind, write_fact, &section))
            out->failed = true;
        if (kind == SPC_FACT_RECORDING && !spc_firefox_can_merge(profile))
            write_fact(&section, "Tracks",
                       "Select one at a time. For several, the viewer ignores the weights");
        spc_buffer_text(out, section.has_entries ? "]}" : "");
    }
    spc_buffer_byte(out, ']');
}

/* A subcategory tells stitched samples apart without splitting the call tree. */
static void write_categories(const spc_firefox *profile)
{
    static const char *const categories[][2] = {
        [SPC_CATEGORY_OTHER] = {"Other", "grey"},
        [SPC_CATEGORY_USER] = {"User", "yellow"},
        [SPC_CATEGORY_KERNEL] = {"Kernel", "orange"},
        [SPC_CATEGORY_JIT] = {"JIT", "green"},
        [SPC_CATEGORY_PYTHON] = {"Python", "blue"},
        [SPC_CATEGORY_OFF_CPU] = {"Off-CPU", "lightblue"},
        [SPC_CATEGORY_FIRST_TIER] = {"JavaScript (interpreted)", "magenta"},
        {"JavaScript (baseline)", "purple"},
        {"JavaScript (Maglev)", "brown"},
        {"JavaScript (optimized)", "blue"},
    };
    spc_buffer *out = &profile->sink->buffer;
    size_t count = profile->has_javascript ? SPC_COUNT(categories) : SPC_CATEGORY_FIRST_TIER;
    for (size_t i = 0; i < count; i++) {
        spc_json_string(out, i ? ",{\"name\":" : ",\"categories\":[{\"name\":", categories[i][0]);
        spc_json_string(out, ",\"color\":", categories[i][1]);
        spc_buffer_text(out, profile->stitched.count
                                 ? ",\"subcategories\":[\"Other\",\"Stitched\"]}"
                                 : ",\"subcategories\":[\"Other\"]}");
    }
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
    write_facts(profile);
    write_categories(profile);
    if (profile->cpu_event != SPC_NONE)
        spc_buffer_text(out, ",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
                             "\"threadCPUDelta\":\"\\u00b5s\"}");
    spc_firefox_write_opening(profile);
    SPC_TRY(spc_firefox_write_marker_schemas(profile));
    spc_buffer_byte(out, '}');
    return NULL;
}

/* Only the first of these two changes the profile, and only the second uses the sink. */
static spc_error *collect_or_write_tables(void *profile, size_t index, unsigned worker)
{
    (void)worker;
    return index == 0 ? spc_firefox_collect(profile) : spc_firefox_write_tables(profile);
}

static spc_error *write_profile(spc_firefox *profile)
{
    const spc_view *view = profile->view;
    spc_buffer *out = &profile->sink->buffer;
    SPC_VEC_EACH (function, &view->functions)
        profile->has_javascript |= function->tier != SPC_TIER_NONE;
    choose_units(profile);
    SPC_TRY(spc_firefox_rank_threads(profile));
    spc_firefox_plan_gaps(profile);
    SPC_TRY(spc_firefox_number_stacks(profile));
    spc_buffer_byte(out, '{');
    /* Stitched samples add to the tables, which must then come second. */
    SPC_TRY(spc_parallel_for(view->stitched_stacks ? 1 : view->options->jobs, 2,
                             collect_or_write_tables, profile));
    spc_buffer_byte(out, ',');
    SPC_TRY(write_meta(profile));
    spc_buffer_byte(out, ',');
    SPC_TRY(spc_firefox_write_threads(profile));
    spc_buffer_text(out, "}\n");
    return NULL;
}

static spc_error *write_timeline(const spc_timeline *timeline, spc_sink *sink)
{
    const spc_view *view = &timeline->view;
    /* Times count from the recording's start even under --time, as those with a + do. */
    uint64_t recording_start = view->model->recording.start_time;
    spc_firefox profile = {
        .timeline = timeline,
        .view = view,
        .sink = sink,
        .start_time =
            recording_start ? SPC_MIN(recording_start, view->start_time) : view->start_time,
        .cpu_event = SPC_NONE,
        .interval = SPC_MILLISECOND,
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
    SPC_VEC_FREE(&profile.stitched);
    spc_map_free(&profile.stitched_index);
    free(profile.roles);
    SPC_VEC_FREE(&profile.tracks);
    free(profile.main_tracks);
    spc_map_free(&profile.other_tracks);
    spc_columns_free(&profile.columns);
    return error;
}

spc_error *spc_export_firefox(const spc_view *view, spc_sink *sink)
{
    spc_timeline timeline;
    spc_error *error = spc_timeline_init(&timeline, view);
    if (!error)
        error = write_timeline(&timeline, sink);
    spc_timeline_free(&timeline);
    return error;
}
