/* Perfetto traces: clocks, sequences, samples and tracepoints. */
#include "export/perfetto/perfetto.h"

#include "export/fields.h"

#include <time.h>

enum {
    GENERAL_SEQUENCE = 1,
    FIRST_EVENT_SEQUENCE = 2,
    TRACEPOINT_NAME_ID = 1
};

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

static void write_clock(spc_buffer *out, uint32_t id, uint64_t time, bool is_incremental)
{
    size_t clock = spc_proto_begin(out, SNAPSHOT_CLOCK);
    spc_proto_int(out, SNAPSHOT_CLOCK_ID, id);
    spc_proto_int(out, SNAPSHOT_CLOCK_TIME, time);
    spc_proto_nonzero(out, SNAPSHOT_CLOCK_IS_INCREMENTAL, is_incremental);
    spc_proto_end(out, clock);
}

/* The trace processor reports an error unless it can relate the trace's clock to BOOTTIME. */
static void write_trace_clock(spc_perfetto *trace)
{
    spc_buffer *out = trace->out;
    uint64_t start = trace->view->start_time, wall_time = spc_view_wall_time(trace->view, start);
    size_t packet = spc_proto_begin(out, TRACE_PACKET);
    spc_proto_int(out, PACKET_SEQUENCE_ID, GENERAL_SEQUENCE);
    size_t snapshot = spc_proto_begin(out, PACKET_CLOCK_SNAPSHOT);
    write_clock(out, trace->clock, start, false);
    if (trace->clock != BUILTIN_BOOTTIME)
        write_clock(out, BUILTIN_BOOTTIME, start, false);
    if (trace->clock != BUILTIN_REALTIME && wall_time)
        write_clock(out, BUILTIN_REALTIME, wall_time, false);
    spc_proto_int(out, SNAPSHOT_PRIMARY_CLOCK, trace->clock);
    spc_proto_end(out, snapshot);
    spc_proto_end(out, packet);
}

static void write_sample_defaults(spc_buffer *out, const spc_event_def *event, bool is_main)
{
    size_t defaults = spc_proto_begin(out, DEFAULTS_STACK_SAMPLE);
    spc_proto_text(out, STACK_DEFAULTS_SOURCE,
                   is_main        ? "linux.perf"
                   : *event->name ? event->name
                                  : "unnamed");
    size_t counter = spc_proto_begin(out, STACK_DEFAULTS_COUNTER);
    spc_proto_text(out, COUNTER_NAME, event->name);
    spc_proto_int(out, COUNTER_UNIT,
                  event->flags & SPC_EVENT_IN_NANOSECONDS ? UNIT_NANOSECONDS : UNIT_COUNT);
    spc_proto_end(out, counter);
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
    if (event->kind == SPC_EVENT_TRACEPOINT) {
        spc_perfetto_intern_text(out, INTERNED_EVENT_NAME, TRACEPOINT_NAME_ID, event->name);
    } else {
        spc_perfetto_intern_text(out, INTERNED_EVENT_NAME, SPC_SLICE_BLOCKED, "[blocked]");
        spc_perfetto_intern_text(out, INTERNED_EVENT_NAME, SPC_SLICE_PREEMPTED, "[preempted]");
    }
    for (uint32_t i = 0; i < event->field_count; i++)
        spc_perfetto_intern_text(out, INTERNED_ANNOTATION_NAME, i + 1, event->fields[i].name);
    spc_proto_end(out, interned);
}

/* Gives the sequence a clock of its own, on which timestamps are short. */
static void start_sequence(spc_perfetto *trace, spc_sequence *sequence, uint32_t event)
{
    const spc_view *view = trace->view;
    const spc_event_def *definition = event == SPC_NONE ? NULL : &view->model->events.items[event];
    spc_buffer *out = trace->out;
    sequence->id = definition ? FIRST_EVENT_SEQUENCE + event : GENERAL_SEQUENCE;
    sequence->is_incremental = definition && definition->kind != SPC_EVENT_OFF_CPU;
    sequence->time = view->start_time;

    size_t packet = spc_proto_begin(out, TRACE_PACKET);
    spc_proto_int(out, PACKET_SEQUENCE_ID, sequence->id);
    spc_proto_int(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    size_t snapshot = spc_proto_begin(out, PACKET_CLOCK_SNAPSHOT);
    write_clock(out, trace->clock, view->start_time, false);
    write_clock(out, SEQUENCE_CLOCK, 0, sequence->is_incremental);
    spc_proto_end(out, snapshot);
    size_t defaults = spc_proto_begin(out, PACKET_DEFAULTS);
    spc_proto_int(out, DEFAULTS_CLOCK_ID, SEQUENCE_CLOCK);
    if (definition && view->options->perfetto_legacy)
        write_legacy_defaults(out, definition);
    else if (definition)
        write_sample_defaults(out, definition, event == view->main_event);
    spc_proto_end(out, defaults);
    if (definition && definition->kind != SPC_EVENT_SAMPLED)
        write_slice_names(out, definition);
    spc_proto_end(out, packet);
}

static void write_stack_sample(spc_buffer *out, const spc_entry *entry, uint32_t thread)
{
    size_t sample = spc_proto_begin(out, PACKET_STACK_SAMPLE);
    uint8_t *at = spc_buffer_room(out, 4 * SPC_PROTO_FIELD_MAX);
    if (!at)
        return;
    at = spc_proto_put(at, STACK_SAMPLE_TASK_CONTEXT, thread + 1);
    if (entry->kind == SPC_ENTRY_SAMPLE)
        at = spc_proto_put(at, STACK_SAMPLE_EXECUTION_CONTEXT, spc_context_id(entry));
    at = spc_proto_put(at, STACK_SAMPLE_CALLSTACK, entry->stack + 1);
    spc_buffer_commit(out, spc_proto_put(at, STACK_SAMPLE_WEIGHT, entry->weight));
    spc_proto_end(out, sample);
}

static void write_perf_sample(spc_perfetto *trace, const spc_entry *entry, uint32_t thread)
{
    static const uint8_t modes[PERFETTO_MODES] = {
        [SPC_MODE_USER] = PERF_MODE_USER,
        [SPC_MODE_KERNEL] = PERF_MODE_KERNEL,
        [SPC_MODE_HYPERVISOR] = PERF_MODE_HYPERVISOR,
        [SPC_MODE_GUEST_USER] = PERF_MODE_GUEST_USER,
        [SPC_MODE_GUEST_KERNEL] = PERF_MODE_GUEST_KERNEL,
    };
    spc_buffer *out = trace->out;
    size_t sample = spc_proto_begin(out, PACKET_PERF_SAMPLE);
    if (entry->cpu < PERFETTO_MAX_CPUS)
        spc_proto_int(out, PERF_SAMPLE_CPU, entry->cpu);
    spc_proto_int(out, PERF_SAMPLE_PID, spc_perfetto_pid(trace, thread));
    spc_proto_int(out, PERF_SAMPLE_TID, spc_perfetto_tid(trace, thread));
    spc_proto_int(out, PERF_SAMPLE_CALLSTACK, entry->stack + 1);
    spc_proto_nonzero(out, PERF_SAMPLE_MODE, modes[entry->mode]);
    /* Specified as a running total, but flame graphs add it up as it stands. */
    spc_proto_int(out, PERF_SAMPLE_COUNT, entry->weight);
    spc_proto_end(out, sample);
}

static void write_annotations(spc_buffer *out, const spc_event_def *event, const spc_entry *entry)
{
    static const uint8_t number_fields[] = {[SPC_FIELD_SIGNED] = ANNOTATION_SIGNED,
                                            [SPC_FIELD_UNSIGNED] = ANNOTATION_UNSIGNED,
                                            [SPC_FIELD_POINTER] = ANNOTATION_POINTER};
    spc_cursor fields = spc_entry_fields(entry);
    for (uint32_t i = 0; i < event->field_count; i++) {
        spc_field_type type = event->fields[i].type;
        spc_field_value value;
        if (!spc_field_read(&fields, type, &value))
            return;
        size_t annotation = spc_proto_begin(out, EVENT_ANNOTATION);
        spc_proto_int(out, ANNOTATION_NAME_ID, i + 1);
        if (type == SPC_FIELD_STRING)
            spc_proto_clean_text(out, ANNOTATION_STRING, value.text, (size_t)value.number);
        else
            spc_proto_int(out, number_fields[type], value.number);
        spc_proto_end(out, annotation);
    }
}

static spc_error *write_sample(spc_perfetto *trace, const spc_entry *entry, uint32_t thread)
{
    spc_sequence *sequence = &trace->sequences[entry->event];
    if (SPC_UNLIKELY(!sequence->interned)) {
        sequence->interned = calloc(trace->first_bits[SPC_INTERNED_KINDS] / 8 + 1, 1);
        if (!sequence->interned)
            return spc_no_memory();
        start_sequence(trace, sequence, entry->event);
    }
    size_t packet = spc_packet_begin(trace, sequence, entry->time);
    spc_perfetto_intern(trace, sequence, entry, thread);
    if (trace->view->options->perfetto_legacy)
        write_perf_sample(trace, entry, thread);
    else
        write_stack_sample(trace->out, entry, thread);
    spc_proto_end(trace->out, packet);

    const spc_event_def *event = &trace->view->model->events.items[entry->event];
    if (event->kind == SPC_EVENT_TRACEPOINT) {
        spc_track_event instant = spc_track_event_begin(trace, sequence, entry->time, TYPE_INSTANT,
                                                        spc_perfetto_thread_track(trace, thread));
        spc_proto_int(trace->out, EVENT_NAME_ID, TRACEPOINT_NAME_ID);
        spc_proto_int(trace->out, EVENT_CALLSTACK, entry->stack + 1);
        write_annotations(trace->out, event, entry);
        spc_track_event_end(trace, instant);
    }
    return NULL;
}

static spc_error *write_entry(void *context, const spc_entry *entry)
{
    spc_perfetto *trace = context;
    SPC_TRY(spc_sink_poll(trace->sink));
    if (entry->kind >= SPC_ENTRY_LOSS)
        return spc_perfetto_incident(trace, entry);
    uint32_t thread = trace->view->model->tasks.items[entry->task].thread;
    if (spc_entry_has_stack(entry))
        SPC_TRY(write_sample(trace, entry, thread));
    if (spc_entry_is_span(entry))
        spc_perfetto_span(trace, entry, thread);
    return NULL;
}

static spc_error *write_trace(spc_perfetto *trace)
{
    SPC_TRY(spc_perfetto_number_frames(trace));
    SPC_TRY(spc_perfetto_start_schedules(trace));
    write_trace_clock(trace);
    start_sequence(trace, &trace->general, SPC_NONE);
    SPC_TRY(spc_perfetto_describe_threads(trace));
    SPC_TRY(spc_view_each_prefetched(trace->view, spc_perfetto_prefetch, write_entry, trace));
    return spc_perfetto_end_schedules(trace);
}

spc_error *spc_export_perfetto(const spc_view *view, spc_sink *sink)
{
    size_t event_count = view->model->events.count;
    spc_perfetto trace = {.view = view,
                          .sink = sink,
                          .out = &sink->buffer,
                          .clock = builtin_clock(view->model->recording.clock),
                          .sequences = calloc(event_count, sizeof *trace.sequences)};
    if (!trace.sequences)
        return spc_no_memory();
    spc_error *error = write_trace(&trace);
    for (size_t i = 0; i < event_count; i++)
        free(trace.sequences[i].interned);
    free(trace.sequences);
    free(trace.first_frame_ids);
    free(trace.path);
    free(trace.schedules);
    spc_map_free(&trace.incident_tracks);
    SPC_VEC_FREE(&trace.incident_ends);
    return error;
}
