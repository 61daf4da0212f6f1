/* Perfetto's samples and tracepoints, encoded a chunk of the timeline at a time. */
#include "export/fields.h"
#include "export/perfetto/perfetto.h"

struct chunk {
    spc_buffer bytes;
    spc_chunk_schedules schedules;
    SPC_VEC(spc_entry) waiting; /* Entries that are drawn when the chunk is collected. */
};

struct writer {
    spc_perfetto *trace;
    uint32_t switch_event; /* sched:sched_switch, if the switches are drawn anyway. */
};

static uint8_t *put_context(const spc_perfetto *trace, uint8_t *at, const spc_entry *entry)
{
    uint32_t cpu = entry->cpu < PERFETTO_MAX_CPUS ? entry->cpu : SPC_NONE;
    if (cpu < trace->defined_cpus || cpu == SPC_NONE)
        return spc_proto_put(at, STACK_SAMPLE_EXECUTION_CONTEXT_ID,
                             spc_context_id(cpu, entry->mode));
    uint8_t *context = spc_proto_open(at, STACK_SAMPLE_EXECUTION_CONTEXT);
    at = spc_proto_put(context, EXECUTION_CONTEXT_CPU, cpu);
    return spc_proto_close(context, spc_proto_put(at, EXECUTION_CONTEXT_MODE, entry->mode));
}

static uint8_t *put_stack_sample(const spc_perfetto *trace, uint8_t *at, const spc_entry *entry,
                                 uint32_t thread)
{
    uint8_t *sample = at = spc_proto_open(at, PACKET_STACK_SAMPLE);
    at = spc_proto_put(at, STACK_SAMPLE_TASK_CONTEXT, thread + 1);
    if (entry->kind == SPC_ENTRY_SAMPLE)
        at = put_context(trace, at, entry);
    at = spc_proto_put(at, STACK_SAMPLE_CALLSTACK, entry->stack + 1);
    at = spc_proto_put(at, STACK_SAMPLE_WEIGHT, entry->weight);
    if (SPC_UNLIKELY(entry->flags & SPC_ENTRY_STITCHED)) {
        uint8_t *weights = spc_proto_open(at, STACK_SAMPLE_FOLLOWER_WEIGHTS);
        at = spc_proto_close(weights, spc_varint_put(weights, entry->weight));
    }
    return spc_proto_close(sample, at);
}

static uint8_t *put_perf_sample(const spc_perfetto *trace, uint8_t *at, const spc_entry *entry,
                                uint32_t thread)
{
    static const uint8_t modes[PERFETTO_MODES] = {
        [SPC_MODE_USER] = PERF_MODE_USER,
        [SPC_MODE_KERNEL] = PERF_MODE_KERNEL,
        [SPC_MODE_HYPERVISOR] = PERF_MODE_HYPERVISOR,
        [SPC_MODE_GUEST_USER] = PERF_MODE_GUEST_USER,
        [SPC_MODE_GUEST_KERNEL] = PERF_MODE_GUEST_KERNEL,
    };
    uint8_t *sample = at = spc_proto_open(at, PACKET_PERF_SAMPLE);
    if (entry->cpu < PERFETTO_MAX_CPUS)
        at = spc_proto_put(at, PERF_SAMPLE_CPU, entry->cpu);
    at = spc_proto_put(at, PERF_SAMPLE_PID, spc_perfetto_pid(trace, thread));
    at = spc_proto_put(at, PERF_SAMPLE_TID, spc_perfetto_tid(trace, thread));
    at = spc_proto_put(at, PERF_SAMPLE_CALLSTACK, entry->stack + 1);
    if (modes[entry->mode])
        at = spc_proto_put(at, PERF_SAMPLE_MODE, modes[entry->mode]);
    /* Specified as a running total, but flame graphs add it up as it stands. */
    return spc_proto_close(sample, spc_proto_put(at, PERF_SAMPLE_COUNT, entry->weight));
}

static void write_sample(spc_packets to, const spc_entry *entry, uint32_t thread)
{
    uint8_t *start = spc_buffer_room(to.out, SPC_SMALL_PACKET);
    if (!start)
        return;
    uint8_t *at =
        spc_packet_put(to.trace, start, SPC_FIRST_EVENT_SEQUENCE + entry->event, entry->time);
    at = to.trace->is_legacy ? put_perf_sample(to.trace, at, entry, thread)
                             : put_stack_sample(to.trace, at, entry, thread);
    spc_buffer_commit(to.out, spc_proto_close(start + 2, at));
}

static void write_fields(spc_buffer *out, const spc_event_def *event, const spc_entry *entry)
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

static void write_instant(spc_packets to, const spc_entry *entry, uint32_t thread)
{
    spc_track_event instant =
        spc_track_event_begin(to, SPC_FIRST_EVENT_SEQUENCE + entry->event, entry->time,
                              TYPE_INSTANT, spc_perfetto_thread_track(to.trace, thread));
    spc_proto_int(to.out, EVENT_NAME_ID, SPC_NAME_EVENT);
    spc_perfetto_attach_stack(to, entry->event, entry->stack);
    write_fields(to.out, &to.trace->view->model->events.items[entry->event], entry);
    if (!spc_has_sample_packets(to.trace, entry->event))
        spc_annotate_number(to.out, "weight", entry->weight);
    spc_track_event_end(to, instant);
}

/* A gap that is a span of time. Merged ones are not, since the thread also ran in between. */
static bool is_drawn_as_span(const spc_entry *entry)
{
    return spc_entry_is_span(entry) && !(entry->flags & SPC_ENTRY_MERGED);
}

static void write_stack_entry(const struct writer *writer, spc_packets to, const spc_entry *entry)
{
    const spc_model *model = to.trace->view->model;
    uint32_t thread = model->tasks.items[entry->task].thread;
    bool has_instant = !is_drawn_as_span(entry);
    if (spc_has_sample_packets(to.trace, entry->event)) {
        write_sample(to, entry, thread);
        has_instant = entry->event != writer->switch_event &&
                      model->events.items[entry->event].kind == SPC_EVENT_TRACEPOINT;
    }
    if (has_instant)
        write_instant(to, entry, thread);
}

static bool belongs_in_lane(const spc_perfetto *trace, const spc_entry *entry)
{
    return entry->kind >= SPC_ENTRY_LOSS ||
           (trace->is_legacy && entry->kind == SPC_ENTRY_RUN && entry->cpu != SPC_NONE &&
            !trace->view->model->runs.count);
}

static spc_error *encode_chunk(void *context, void *state, spc_entries *entries)
{
    const struct writer *writer = context;
    struct chunk *chunk = state;
    const spc_packets to = {writer->trace, &chunk->bytes};
    for (;;) {
        const spc_entry *entry;
        SPC_TRY(spc_entries_next(entries, &entry));
        if (!entry)
            return NULL;
        if (spc_entry_has_stack(entry))
            write_stack_entry(writer, to, entry);
        bool must_wait = belongs_in_lane(to.trace, entry);
        if (!must_wait && is_drawn_as_span(entry))
            SPC_TRY(spc_perfetto_span_in_chunk(to, &chunk->schedules, entry, &must_wait));
        if (must_wait)
            SPC_TRY(SPC_VEC_PUSH(&chunk->waiting, *entry));
    }
}

static spc_error *write_chunk(void *context, void *state)
{
    spc_perfetto *trace = ((struct writer *)context)->trace;
    struct chunk *chunk = state;
    SPC_VEC_EACH (entry, &chunk->waiting) {
        if (belongs_in_lane(trace, entry))
            SPC_TRY(spc_perfetto_draw_in_lane(trace, entry));
        else
            spc_perfetto_span(trace, entry);
        SPC_TRY(spc_sink_poll(trace->sink));
    }
    chunk->waiting.count = 0;
    spc_perfetto_adopt_schedules(trace, &chunk->schedules);
    return spc_sink_take(trace->sink, &chunk->bytes);
}

static void free_chunk(void *state)
{
    struct chunk *chunk = state;
    spc_buffer_free(&chunk->bytes);
    free(chunk->schedules.index);
    SPC_VEC_FREE(&chunk->schedules.known);
    SPC_VEC_FREE(&chunk->waiting);
}

/* An instant for each switch would repeat what the thread's states and the CPU's track show. */
static uint32_t find_switch_event(const spc_view *view)
{
    if (view->off_cpu_event == SPC_NONE || !(view->model->recording.flags & SPC_RECORDING_SWITCHES))
        return SPC_NONE;
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (strcmp(view->model->events.items[i].name, "sched:sched_switch") == 0)
            return i;
    return SPC_NONE;
}

spc_error *spc_perfetto_write_timeline(spc_perfetto *trace)
{
    struct writer writer = {trace, find_switch_event(trace->view)};
    return spc_timeline_walk_chunks(trace->timeline,
                                    &(spc_timeline_walk){"writing", &writer, sizeof(struct chunk),
                                                         free_chunk, encode_chunk, write_chunk});
}
