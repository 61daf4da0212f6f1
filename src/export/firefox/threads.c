/* Writing the Firefox Profiler's tracks, which are sorted by process and thread. */
#include "export/firefox/firefox.h"

#define SEVERAL (SPC_NONE - 1)

struct process {
    uint32_t index;
    uint32_t earlier_holders; /* Of its pid. */
    uint64_t start_time, end_time;
    bool has_exited;
    bool has_main_track;
};

static const spc_track *end_of_tracks(const spc_firefox *profile)
{
    return profile->tracks.items + profile->tracks.count;
}

static spc_error *start_process(const spc_firefox *profile, const spc_track *first,
                                spc_map *pid_holders, struct process *process)
{
    const spc_model *model = profile->view->model;
    uint32_t pid = (uint32_t)model->processes.items[first->process].pid;
    *process = (struct process){.index = first->process,
                                .earlier_holders = spc_map_get(pid_holders, pid) + 1,
                                .start_time = UINT64_MAX,
                                .has_exited = true};
    for (const spc_track *track = first;
         track != end_of_tracks(profile) && track->process == first->process; track++) {
        uint64_t start, end;
        spc_view_life(profile->view, track->thread, &start, &end);
        process->start_time = SPC_MIN(process->start_time, start);
        process->end_time = SPC_MAX(process->end_time, end);
        process->has_exited &= !!(model->threads.items[track->thread].flags & SPC_THREAD_EXITED);
    }
    return spc_map_set(pid_holders, pid, process->earlier_holders);
}

static void write_end_time(const spc_firefox *profile, const char *lead, bool has_ended,
                           uint64_t time)
{
    spc_buffer *out = &profile->sink->buffer;
    spc_buffer_text(out, lead);
    if (has_ended)
        spc_json_milliseconds(out, "", time - profile->start_time);
    else
        spc_buffer_text(out, "null");
}

/* Ends a name with the input that a process of a merge came from. */
static void write_run(const spc_firefox *profile, uint32_t process)
{
    const spc_model *model = profile->view->model;
    if (!model->runs.count)
        return;
    const char *run = model->runs.items[model->processes.items[process].run].name;
    spc_buffer_text(&profile->sink->buffer, " in ");
    spc_json_text(&profile->sink->buffer, run, strlen(run));
}

/* Tracks group by this string, so a reused pid needs another. */
static void write_process(const spc_firefox *profile, const struct process *process)
{
    const spc_process_def *definition = &profile->view->model->processes.items[process->index];
    spc_buffer *out = &profile->sink->buffer;
    spc_json_integer(out, ",\"pid\":\"", definition->pid);
    if (process->earlier_holders)
        spc_json_integer(out, ".", process->earlier_holders);
    spc_buffer_text(out, "\",\"processType\":\"default\",\"processName\":\"");
    spc_json_text(out, definition->name, strlen(definition->name));
    write_run(profile, process->index);
    spc_buffer_byte(out, '"');
    spc_json_milliseconds(out,
                          ",\"processStartupTime\":", process->start_time - profile->start_time);
    write_end_time(profile, ",\"processShutdownTime\":", process->has_exited, process->end_time);
}

static uint64_t name_key(const spc_firefox *profile, const spc_track *track)
{
    const char *name = profile->view->model->threads.items[track->thread].name;
    return spc_hash_bytes(name, strlen(name));
}

/* Finds the thread that has each name. Where there are several, their tracks also get their ids. */
static spc_error *find_name_holders(const spc_firefox *profile, spc_map *holders)
{
    SPC_VEC_EACH (track, &profile->tracks) {
        uint64_t key = name_key(profile, track);
        uint32_t holder = spc_map_get(holders, key);
        SPC_TRY(spc_map_set(
            holders, key, holder == SPC_NONE || holder == track->thread ? track->thread : SEVERAL));
    }
    return NULL;
}

static void write_identity(const spc_firefox *profile, const spc_track *track,
                           const spc_map *name_holders, struct process *process)
{
    const spc_view *view = profile->view;
    const spc_thread_def *thread = &view->model->threads.items[track->thread];
    spc_buffer *out = &profile->sink->buffer;
    spc_buffer_text(out, "{\"name\":\"");
    spc_json_text(out, thread->name, strlen(thread->name));
    if (spc_map_get(name_holders, name_key(profile, track)) == SEVERAL)
        spc_json_integer(out, " ", thread->tid);
    write_run(profile, track->process);
    if (!track->is_main_event) {
        const char *event = spc_view_event_name(view, track->event);
        spc_buffer_text(out, " (");
        spc_json_text(out, event, strlen(event));
        spc_buffer_byte(out, ')');
    }
    spc_buffer_byte(out, '"');
    bool is_main = track->is_main_event && !process->has_main_track &&
                   thread->tid == view->model->processes.items[track->process].pid;
    process->has_main_track |= is_main;
    spc_buffer_text(out, is_main ? ",\"isMainThread\":true" : ",\"isMainThread\":false");
    spc_json_integer(out, ",\"tid\":", thread->tid);
    write_process(profile, process);
    uint64_t start, end;
    spc_view_life(view, track->thread, &start, &end);
    spc_json_milliseconds(out, ",\"registerTime\":", start - profile->start_time);
    write_end_time(profile, ",\"unregisterTime\":", thread->flags & SPC_THREAD_EXITED, end);
    spc_buffer_text(out, ",\"pausedRanges\":[]");
    if (track->has_incidents)
        spc_buffer_text(out, ",\"showMarkersInTimeline\":true");
}

/* Before the column's text comes a value, `count` times. */
static spc_error *write_column(spc_firefox *profile, const char *name, uint32_t column,
                               const char *value, uint64_t count)
{
    spc_json_string(&profile->sink->buffer, ",", name);
    spc_buffer_text(&profile->sink->buffer, ":[");
    SPC_TRY(spc_json_repeat(profile->sink, value, count));
    if (column != SPC_NONE)
        SPC_TRY(spc_columns_drain(&profile->columns, column, profile->sink));
    spc_buffer_byte(&profile->sink->buffer, ']');
    return NULL;
}

static spc_error *write_samples(spc_firefox *profile, const spc_track *track)
{
    spc_buffer *out = &profile->sink->buffer;
    uint32_t first = track->sample_columns;
    bool is_off_cpu = profile->view->model->events.items[track->event].kind == SPC_EVENT_OFF_CPU;
    spc_json_integer(out, ",\"samples\":{\"length\":", (int64_t)track->samples);
    spc_json_string(out, ",\"weightType\":", is_off_cpu ? "tracing-ms" : "samples");
    SPC_TRY(write_column(profile, "stack", first + SPC_SAMPLE_STACK, "", 0));
    SPC_TRY(write_column(profile, "timeDeltas", first + SPC_SAMPLE_TIME, "", 0));
    if (track->leading_ones == track->samples && !is_off_cpu)
        spc_buffer_text(out, ",\"weight\":null");
    else
        SPC_TRY(
            write_column(profile, "weight", first + SPC_SAMPLE_WEIGHT, "1", track->leading_ones));
    if (track->event == profile->cpu_event)
        SPC_TRY(write_column(profile, "threadCPUDelta", first + SPC_SAMPLE_CPU, "", 0));
    spc_buffer_byte(out, '}');
    return NULL;
}

static spc_error *write_markers(spc_firefox *profile, const spc_track *track)
{
    char name[SPC_DECIMAL_MAX];
    *spc_decimal_put((uint8_t *)name, track->first_name) = '\0';
    const char *const columns[SPC_MARKER_COLUMNS][2] = {
        [SPC_MARKER_DATA] = {"data", ""},       [SPC_MARKER_NAME] = {"name", name},
        [SPC_MARKER_START] = {"startTime", ""}, [SPC_MARKER_END] = {"endTime", "null"},
        [SPC_MARKER_PHASE] = {"phase", "0"},
    };
    spc_json_integer(&profile->sink->buffer, ",\"markers\":{\"length\":", (int64_t)track->markers);
    for (uint32_t i = 0; i < SPC_MARKER_COLUMNS; i++) {
        const char *leading = columns[i][1];
        SPC_TRY(write_column(profile, columns[i][0],
                             track->markers ? track->marker_columns + i : SPC_NONE, leading,
                             *leading ? track->leading_hits : 0));
    }
    SPC_TRY(write_column(profile, "category", SPC_NONE, "0", track->markers));
    spc_buffer_byte(&profile->sink->buffer, '}');
    return NULL;
}

static spc_error *write_tracks(spc_firefox *profile, spc_map *pid_holders, spc_map *name_holders)
{
    SPC_TRY(find_name_holders(profile, name_holders));
    spc_buffer *out = &profile->sink->buffer;
    struct process process = {.index = SPC_NONE};
    spc_buffer_text(out, "\"threads\":[");
    SPC_VEC_EACH (track, &profile->tracks) {
        if (track->process != process.index)
            SPC_TRY(start_process(profile, track, pid_holders, &process));
        spc_buffer_text(out, track == profile->tracks.items ? "" : ",");
        write_identity(profile, track, name_holders, &process);
        SPC_TRY(write_samples(profile, track));
        SPC_TRY(write_markers(profile, track));
        spc_buffer_byte(out, '}');
    }
    spc_buffer_byte(out, ']');
    return NULL;
}

spc_error *spc_firefox_write_threads(spc_firefox *profile)
{
    spc_map pid_holders = {0}, name_holders = {0};
    spc_error *error = write_tracks(profile, &pid_holders, &name_holders);
    spc_map_free(&name_holders);
    spc_map_free(&pid_holders);
    return error;
}
