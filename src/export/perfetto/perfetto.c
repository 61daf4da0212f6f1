/* Perfetto traces: clocks and sequences. */
#include "export/perfetto/perfetto.h"

#include <time.h>

static uint32_t builtin_clock(int32_t clock)
{
    switch (clock) {
    case CLOCK_REALTIME:
        return BUILTIN_REALTIME;
    case CLOCK_MONOTONIC:
        return BUILTIN_MONOTONIC;
    case CLOCK_MONOTONIC_RAW:
        return BUILTIN_MONOTONIC_RAW;
    case CLOCK_BOOTTIME:
        return BUILTIN_BOOTTIME;
    default:
        return BUILTIN_PERF;
    }
}

static void write_clock(spc_buffer *out, uint32_t id, uint64_t time)
{
    size_t clock = spc_proto_begin(out, SNAPSHOT_CLOCK);
    spc_proto_int(out, SNAPSHOT_CLOCK_ID, id);
    spc_proto_int(out, SNAPSHOT_CLOCK_TIME, time);
    spc_proto_end(out, clock);
}

/* The trace processor reports an error unless it can relate the trace's clock to BOOTTIME. */
static void write_trace_clock(const spc_perfetto *trace)
{
    spc_buffer *out = &trace->sink->buffer;
    uint32_t clock = builtin_clock(trace->view->model->recording.clock);
    uint64_t start = trace->view->start_time, wall_time = spc_view_wall_time(trace->view, start);
    size_t packet = spc_proto_begin(out, TRACE_PACKET);
    spc_proto_int(out, PACKET_SEQUENCE_ID, SPC_GENERAL_SEQUENCE);
    size_t snapshot = spc_proto_begin(out, PACKET_CLOCK_SNAPSHOT);
    write_clock(out, clock, start);
    if (clock != BUILTIN_BOOTTIME)
        write_clock(out, BUILTIN_BOOTTIME, start);
    if (clock != BUILTIN_REALTIME && wall_time)
        write_clock(out, BUILTIN_REALTIME, wall_time);
    spc_proto_int(out, SNAPSHOT_PRIMARY_CLOCK, clock);
    spc_proto_end(out, snapshot);
    spc_proto_end(out, packet);
}

static void write_counter(spc_buffer *out, unsigned field, const spc_event_def *event,
                          const char *suffix)
{
    size_t counter = spc_proto_begin(out, field), name = spc_proto_begin(out, COUNTER_NAME);
    spc_buffer_text(out, event->name);
    spc_buffer_text(out, suffix);
    spc_proto_end(out, name);
    spc_proto_int(out, COUNTER_UNIT,
                  event->flags & SPC_EVENT_IN_NANOSECONDS ? UNIT_NANOSECONDS : UNIT_COUNT);
    spc_proto_end(out, counter);
}

/* Stitched samples also count towards a second counter, which has a flame graph of its own. */
static void write_sample_defaults(spc_buffer *out, const spc_view *view, uint32_t index)
{
    const spc_event_def *event = &view->model->events.items[index];
    const char *source = *event->name ? event->name : "unnamed";
    size_t defaults = spc_proto_begin(out, DEFAULTS_STACK_SAMPLE);
    spc_proto_text(out, STACK_DEFAULTS_SOURCE, index == view->main_event ? "linux.perf" : source);
    write_counter(out, STACK_DEFAULTS_COUNTER, event, "");
    if (view->stitched_stacks)
        write_counter(out, STACK_DEFAULTS_FOLLOWER, event, ", stitched only");
    spc_proto_end(out, defaults);
}

static void write_legacy_defaults(spc_buffer *out, const spc_event_def *event)
{
    size_t defaults = spc_proto_begin(out, DEFAULTS_PERF_SAMPLE);
    size_t timebase = spc_proto_begin(out, PERF_DEFAULTS_TIMEBASE);
    spc_proto_nonzero(out, TIMEBASE_PERIOD, event->period);
    spc_proto_nonzero(out, TIMEBASE_FREQUENCY, event->frequency);
    spc_proto_text(out, TIMEBASE_NAME, event->name);
    spc_proto_end(out, timebase);
    spc_proto_end(out, defaults);
}

static void write_slice_names(spc_buffer *out, const spc_event_def *event)
{
    size_t interned = spc_proto_begin(out, PACKET_INTERNED_DATA);
    spc_perfetto_intern_text(out, INTERNED_EVENT_NAME, SPC_NAME_EVENT, event->name);
    if (event->kind == SPC_EVENT_OFF_CPU) {
        spc_perfetto_intern_text(out, INTERNED_EVENT_NAME, SPC_NAME_BLOCKED, "[blocked]");
        spc_perfetto_intern_text(out, INTERNED_EVENT_NAME, SPC_NAME_PREEMPTED, "[preempted]");
    }
    for (uint32_t i = 0; i < event->field_count; i++)
        spc_perfetto_intern_text(out, INTERNED_ANNOTATION_NAME, i + 1, event->fields[i].name);
    spc_proto_end(out, interned);
}

/* Gives the sequence a clock that counts from the view's start, so that timestamps are short. */
static void start_sequence(const spc_perfetto *trace, uint32_t event)
{
    const spc_view *view = trace->view;
    const spc_event_def *definition = event == SPC_NONE ? NULL : &view->model->events.items[event];
    spc_buffer *out = &trace->sink->buffer;
    size_t packet = spc_proto_begin(out, TRACE_PACKET);
    spc_proto_int(out, PACKET_SEQUENCE_ID,
                  definition ? SPC_FIRST_EVENT_SEQUENCE + event : SPC_GENERAL_SEQUENCE);
    spc_proto_int(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    size_t snapshot = spc_proto_begin(out, PACKET_CLOCK_SNAPSHOT);
    write_clock(out, builtin_clock(view->model->recording.clock), view->start_time);
    write_clock(out, SEQUENCE_CLOCK, 0);
    spc_proto_end(out, snapshot);
    size_t defaults = spc_proto_begin(out, PACKET_DEFAULTS);
    spc_proto_int(out, DEFAULTS_CLOCK_ID, SEQUENCE_CLOCK);
    if (definition && !trace->is_legacy)
        write_sample_defaults(out, view, event);
    else if (definition && event == view->main_event)
        write_legacy_defaults(out, definition);
    spc_proto_end(out, defaults);
    if (definition)
        write_slice_names(out, definition);
    spc_proto_end(out, packet);
}

static spc_error *write_trace(spc_perfetto *trace)
{
    SPC_TRY(spc_perfetto_mark_uses(trace));
    SPC_TRY(spc_perfetto_number_frames(trace));
    SPC_TRY(spc_perfetto_separate_runs(trace));
    SPC_TRY(spc_perfetto_start_schedules(trace));
    write_trace_clock(trace);
    start_sequence(trace, SPC_NONE);
    spc_perfetto_write_notes(trace);
    SPC_TRY(spc_perfetto_describe_threads(trace));
    for (uint32_t i = 0; i < trace->view->model->events.count; i++) {
        if (!trace->view->events[i].samples)
            continue;
        start_sequence(trace, i);
        SPC_TRY(spc_perfetto_define(trace, i));
    }
    SPC_TRY(spc_perfetto_write_timeline(trace));
    return spc_perfetto_end_schedules(trace);
}

spc_error *spc_export_perfetto(const spc_view *view, spc_sink *sink)
{
    spc_timeline timeline;
    spc_perfetto trace = {.timeline = &timeline,
                          .view = &timeline.view,
                          .sink = sink,
                          .is_legacy = view->options->perfetto_legacy};
    spc_error *error = spc_timeline_init(&timeline, view);
    if (!error)
        error = write_trace(&trace);
    for (size_t i = 0; trace.marks && i < view->model->events.count; i++)
        free(trace.marks[i]);
    free(trace.marks);
    free(trace.frame_ids);
    free(trace.schedules);
    free(trace.id_limits);
    free(trace.id_shifts);
    spc_map_free(&trace.lanes);
    SPC_VEC_FREE(&trace.lane_ends);
    spc_timeline_free(&timeline);
    return error;
}
