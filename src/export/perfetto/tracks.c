/* Perfetto's tracks: processes, threads, and the marks of losses and throttling. */
#include "export/perfetto/perfetto.h"

/* A track's uuid is its index times TRACK_KINDS, plus one of these. */
enum {
    THREAD_TRACK = 1,
    PROCESS_TRACK = 2,
    INCIDENT_TRACK = 3,
    TRACK_KINDS = 4,
    /* Perfetto has one idle thread and process, for all CPUs. */
    IDLE_THREAD_UUID = TRACK_KINDS,
    IDLE_PROCESS_UUID = 2 * TRACK_KINDS
};

static uint64_t uuid_of(uint32_t index, unsigned kind)
{
    return (uint64_t)index * TRACK_KINDS + kind;
}

static uint32_t known_id(int32_t id)
{
    return id < 0 ? SPC_PERFETTO_UNKNOWN_ID : (uint32_t)id;
}

uint32_t spc_perfetto_pid(const spc_perfetto *trace, uint32_t thread)
{
    const spc_model *model = trace->view->model;
    return known_id(model->processes.items[model->threads.items[thread].process].pid);
}

uint32_t spc_perfetto_tid(const spc_perfetto *trace, uint32_t thread)
{
    return known_id(trace->view->model->threads.items[thread].tid);
}

static bool is_idle(const spc_perfetto *trace, uint32_t thread)
{
    return spc_perfetto_tid(trace, thread) == 0 && spc_perfetto_pid(trace, thread) == 0;
}

uint64_t spc_perfetto_thread_track(const spc_perfetto *trace, uint32_t thread)
{
    return is_idle(trace, thread) ? IDLE_THREAD_UUID : uuid_of(thread, THREAD_TRACK);
}

spc_track_event spc_track_event_begin(spc_perfetto *trace, spc_sequence *sequence, uint64_t time,
                                      unsigned type, uint64_t track)
{
    size_t packet = spc_packet_begin(trace, sequence, time);
    size_t event = spc_proto_begin(trace->out, PACKET_TRACK_EVENT);
    spc_proto_int(trace->out, EVENT_TYPE, type);
    spc_proto_int(trace->out, EVENT_TRACK, track);
    return (spc_track_event){packet, event};
}

void spc_track_event_end(spc_perfetto *trace, spc_track_event event)
{
    spc_proto_end(trace->out, event.event);
    spc_proto_end(trace->out, event.packet);
}

/* A descriptor is framed like a track event, and ended like one. */
static spc_track_event begin_descriptor(spc_perfetto *trace, uint64_t time, uint64_t uuid)
{
    size_t packet = spc_packet_begin(trace, &trace->general, time);
    size_t descriptor = spc_proto_begin(trace->out, PACKET_TRACK_DESCRIPTOR);
    spc_proto_int(trace->out, TRACK_UUID, uuid);
    return (spc_track_event){packet, descriptor};
}

static void describe_process(spc_perfetto *trace, uint32_t index, uint64_t time)
{
    const spc_process_def *process = &trace->view->model->processes.items[index];
    spc_track_event descriptor = begin_descriptor(
        trace, time, process->pid ? uuid_of(index, PROCESS_TRACK) : IDLE_PROCESS_UUID);
    size_t details = spc_proto_begin(trace->out, TRACK_PROCESS);
    spc_proto_int(trace->out, PROCESS_PID, known_id(process->pid));
    spc_proto_text(trace->out, PROCESS_NAME, process->name);
    spc_proto_end(trace->out, details);
    spc_track_event_end(trace, descriptor);
}

static void describe_thread(spc_perfetto *trace, uint32_t thread, uint64_t time)
{
    spc_track_event descriptor =
        begin_descriptor(trace, time, spc_perfetto_thread_track(trace, thread));
    size_t details = spc_proto_begin(trace->out, TRACK_THREAD);
    spc_proto_int(trace->out, THREAD_PID, spc_perfetto_pid(trace, thread));
    spc_proto_int(trace->out, THREAD_TID, spc_perfetto_tid(trace, thread));
    spc_proto_text(trace->out, THREAD_NAME, trace->view->model->threads.items[thread].name);
    spc_proto_end(trace->out, details);
    spc_track_event_end(trace, descriptor);
}

/* A new uuid for a known id starts another process or thread, at the descriptor's time. */
static spc_error *describe_all(spc_perfetto *trace, uint64_t *process_starts)
{
    const spc_view *view = trace->view;
    const spc_model *model = view->model;
    uint64_t start, end;
    for (size_t i = 0; i < model->processes.count; i++)
        process_starts[i] = UINT64_MAX;
    for (uint32_t i = 0; i < model->threads.count; i++) {
        uint64_t *earliest = &process_starts[model->threads.items[i].process];
        spc_view_life(view, i, &start, &end);
        if (view->threads[i].is_selected && start < *earliest)
            *earliest = start;
    }
    for (uint32_t i = 0; i < model->processes.count; i++) {
        if (process_starts[i] != UINT64_MAX)
            describe_process(trace, i, process_starts[i]);
        SPC_TRY(spc_sink_poll(trace->sink));
    }
    for (uint32_t i = 0; i < model->threads.count; i++) {
        spc_view_life(view, i, &start, &end);
        if (view->threads[i].is_selected)
            describe_thread(trace, i, start);
        SPC_TRY(spc_sink_poll(trace->sink));
    }
    return NULL;
}

spc_error *spc_perfetto_describe_threads(spc_perfetto *trace)
{
    uint64_t *process_starts = calloc(trace->view->model->processes.count, sizeof(uint64_t));
    spc_error *error = process_starts ? describe_all(trace, process_starts) : spc_no_memory();
    free(process_starts);
    return error;
}

/* Slices on one track must nest, so each event and CPU has its own. Viewers merge them by name. */
static spc_error *find_incident_track(spc_perfetto *trace, const spc_entry *entry, uint32_t *index)
{
    bool is_loss = entry->kind == SPC_ENTRY_LOSS;
    uint64_t key = spc_pair(is_loss ? SPC_MAX_EVENTS : entry->event, entry->cpu);
    *index = spc_map_get(&trace->incident_tracks, key);
    if (*index != SPC_NONE)
        return NULL;
    *index = (uint32_t)trace->incident_ends.count;
    SPC_TRY(SPC_VEC_PUSH(&trace->incident_ends, 0));
    spc_track_event descriptor =
        begin_descriptor(trace, trace->view->start_time, uuid_of(*index, INCIDENT_TRACK));
    spc_proto_text(trace->out, TRACK_NAME, is_loss ? "Lost records" : "Throttling");
    spc_track_event_end(trace, descriptor);
    return spc_map_add(&trace->incident_tracks, key, *index);
}

static void annotate_number(spc_buffer *out, const char *name, uint64_t value)
{
    size_t annotation = spc_proto_begin(out, EVENT_ANNOTATION);
    spc_proto_text(out, ANNOTATION_NAME, name);
    spc_proto_int(out, ANNOTATION_UNSIGNED, value);
    spc_proto_end(out, annotation);
}

static void describe_incident(spc_perfetto *trace, const spc_entry *entry)
{
    spc_buffer *out = trace->out;
    if (entry->kind == SPC_ENTRY_LOSS) {
        spc_proto_text(out, EVENT_NAME, "Lost records");
        annotate_number(out, "records", entry->weight);
    } else {
        spc_proto_text(out, EVENT_NAME, "Throttled");
        size_t annotation = spc_proto_begin(out, EVENT_ANNOTATION);
        spc_proto_text(out, ANNOTATION_NAME, "event");
        spc_proto_text(out, ANNOTATION_STRING, spc_view_event_name(trace->view, entry->event));
        spc_proto_end(out, annotation);
    }
    if (entry->cpu != SPC_NONE)
        annotate_number(out, "cpu", entry->cpu);
}

spc_error *spc_perfetto_incident(spc_perfetto *trace, const spc_entry *entry)
{
    uint32_t index;
    SPC_TRY(find_incident_track(trace, entry, &index));
    uint64_t *last_end = &trace->incident_ends.items[index], track = uuid_of(index, INCIDENT_TRACK);
    uint64_t end = spc_entry_end(entry), start = SPC_MIN(SPC_MAX(entry->time, *last_end), end);
    spc_track_event event = spc_track_event_begin(trace, &trace->general, start,
                                                  start < end ? TYPE_BEGIN : TYPE_INSTANT, track);
    describe_incident(trace, entry);
    spc_track_event_end(trace, event);
    if (start < end) {
        spc_track_event_end(trace,
                            spc_track_event_begin(trace, &trace->general, end, TYPE_END, track));
        *last_end = end;
    }
    return NULL;
}
