/* Perfetto's tracks: processes, threads, and the lanes of losses, throttling and CPUs. */
#include "export/perfetto/perfetto.h"

#include <inttypes.h>
#include <stdio.h>

/* A track's uuid is its index times TRACK_KINDS, plus one of these. */
enum {
    THREAD_TRACK = 1,
    PROCESS_TRACK = 2,
    GLOBAL_TRACK = 3,
    TRACK_KINDS = 4,
    /* Perfetto has one idle thread and process, for all CPUs. */
    IDLE_THREAD_UUID = TRACK_KINDS,
    IDLE_PROCESS_UUID = 2 * TRACK_KINDS
};

/* Above any id of Linux, and round, so that the recorded id can still be read. */
#define RUN_ID_STEP 10000000U

static uint64_t uuid_of(uint32_t index, unsigned kind)
{
    return (uint64_t)index * TRACK_KINDS + kind;
}

uint32_t spc_perfetto_pid(const spc_perfetto *trace, uint32_t thread)
{
    const spc_model *model = trace->view->model;
    uint32_t process = model->threads.items[thread].process;
    return spc_perfetto_id(trace, process, model->processes.items[process].pid);
}

static spc_error *shift_if_taken(spc_perfetto *trace, spc_map *runs_of_ids, uint32_t process,
                                 int32_t id)
{
    const spc_model *model = trace->view->model;
    uint32_t run = model->processes.items[process].run;
    uint32_t holder = spc_map_get(runs_of_ids, (uint32_t)id);
    if (holder == SPC_NONE)
        return spc_map_add(runs_of_ids, (uint32_t)id, run);
    if (holder != run && id > 0)
        trace->id_shifts[process] =
            run * SPC_MIN(RUN_ID_STEP, (uint32_t)(INT32_MAX / model->runs.count));
    return NULL;
}

spc_error *spc_perfetto_separate_runs(spc_perfetto *trace)
{
    const spc_model *model = trace->view->model;
    if (!model->runs.count)
        return NULL;
    if (!(trace->id_shifts = calloc(model->processes.count, sizeof *trace->id_shifts)))
        return spc_no_memory();
    spc_map runs_of_ids = {0};
    spc_error *error = NULL;
    for (size_t i = 0; !error && i < model->threads.count; i++) {
        uint32_t process = model->threads.items[i].process;
        error = shift_if_taken(trace, &runs_of_ids, process, model->processes.items[process].pid);
        if (!error)
            error = shift_if_taken(trace, &runs_of_ids, process, model->threads.items[i].tid);
    }
    spc_map_free(&runs_of_ids);
    return error;
}

static bool is_idle(const spc_perfetto *trace, uint32_t thread)
{
    return spc_perfetto_tid(trace, thread) == 0 && spc_perfetto_pid(trace, thread) == 0;
}

uint64_t spc_perfetto_thread_track(const spc_perfetto *trace, uint32_t thread)
{
    return is_idle(trace, thread) ? IDLE_THREAD_UUID : uuid_of(thread, THREAD_TRACK);
}

static spc_track_event begin_packet(spc_packets to, uint32_t sequence, uint64_t time,
                                    unsigned payload)
{
    size_t packet = spc_proto_begin(to.out, TRACE_PACKET);
    spc_proto_int(to.out, PACKET_SEQUENCE_ID, sequence);
    spc_proto_int(to.out, PACKET_TIMESTAMP, time - to.trace->view->start_time);
    return (spc_track_event){packet, spc_proto_begin(to.out, payload)};
}

spc_track_event spc_track_event_begin(spc_packets to, uint32_t sequence, uint64_t time,
                                      unsigned type, uint64_t track)
{
    spc_track_event event = begin_packet(to, sequence, time, PACKET_TRACK_EVENT);
    spc_proto_int(to.out, EVENT_TYPE, type);
    spc_proto_int(to.out, EVENT_TRACK, track);
    return event;
}

void spc_track_event_end(spc_packets to, spc_track_event event)
{
    spc_proto_end(to.out, event.event);
    spc_proto_end(to.out, event.packet);
}

void spc_slice_end(spc_packets to, uint32_t sequence, uint64_t time, uint64_t track)
{
    spc_track_event_end(to, spc_track_event_begin(to, sequence, time, TYPE_END, track));
}

/* A descriptor is framed like a track event, and ended like one. */
static spc_track_event begin_descriptor(spc_packets to, uint64_t time, uint64_t uuid)
{
    spc_track_event descriptor =
        begin_packet(to, SPC_GENERAL_SEQUENCE, time, PACKET_TRACK_DESCRIPTOR);
    spc_proto_int(to.out, TRACK_UUID, uuid);
    return descriptor;
}

static void describe_process(const spc_perfetto *trace, uint32_t index, uint64_t time)
{
    const spc_packets to = spc_direct_packets(trace);
    const spc_process_def *process = &trace->view->model->processes.items[index];
    spc_track_event descriptor = begin_descriptor(
        to, time, process->pid ? uuid_of(index, PROCESS_TRACK) : IDLE_PROCESS_UUID);
    size_t details = spc_proto_begin(to.out, TRACK_PROCESS);
    spc_proto_int(to.out, PROCESS_PID, spc_perfetto_id(trace, index, process->pid));
    size_t name = spc_proto_begin(to.out, PROCESS_NAME);
    spc_buffer_text(to.out, process->name);
    if (trace->view->model->runs.count && process->pid) {
        spc_buffer_text(to.out, " in ");
        spc_buffer_text(to.out, trace->view->model->runs.items[process->run].name);
    }
    spc_proto_end(to.out, name);
    spc_proto_end(to.out, details);
    spc_track_event_end(to, descriptor);
}

static void describe_thread(const spc_perfetto *trace, uint32_t thread, uint64_t time)
{
    const spc_packets to = spc_direct_packets(trace);
    spc_track_event descriptor =
        begin_descriptor(to, time, spc_perfetto_thread_track(trace, thread));
    size_t details = spc_proto_begin(to.out, TRACK_THREAD);
    spc_proto_int(to.out, THREAD_PID, spc_perfetto_pid(trace, thread));
    spc_proto_int(to.out, THREAD_TID, spc_perfetto_tid(trace, thread));
    spc_proto_text(to.out, THREAD_NAME, trace->view->model->threads.items[thread].name);
    spc_proto_end(to.out, details);
    spc_track_event_end(to, descriptor);
}

/* A new uuid for a known id starts another process or thread, at the descriptor's time. */
static spc_error *describe_all(const spc_perfetto *trace, uint64_t *process_starts)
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

spc_error *spc_perfetto_describe_threads(const spc_perfetto *trace)
{
    uint64_t *process_starts = calloc(trace->view->model->processes.count, sizeof(uint64_t));
    spc_error *error = process_starts ? describe_all(trace, process_starts) : spc_no_memory();
    free(process_starts);
    return error;
}

uint64_t spc_perfetto_global_track(const spc_perfetto *trace, uint32_t index, const char *name)
{
    const spc_packets to = spc_direct_packets(trace);
    uint64_t uuid = uuid_of(index, GLOBAL_TRACK);
    spc_track_event descriptor = begin_descriptor(to, trace->view->start_time, uuid);
    spc_proto_text(to.out, TRACK_NAME, name);
    spc_track_event_end(to, descriptor);
    return uuid;
}

/* Slices on one track must nest, so each event and CPU has its own. Viewers merge them by name. */
static spc_error *find_lane(spc_perfetto *trace, const spc_entry *entry, uint32_t *index)
{
    bool is_throttle = entry->kind == SPC_ENTRY_THROTTLE;
    uint64_t key =
        spc_pair(is_throttle ? entry->event : (uint32_t)SPC_MAX_EVENTS + entry->kind, entry->cpu);
    *index = spc_map_get(&trace->lanes, key);
    if (*index != SPC_NONE)
        return NULL;
    *index = (uint32_t)trace->lane_ends.count;
    SPC_TRY(SPC_VEC_PUSH(&trace->lane_ends, 0));
    char cpu_name[sizeof "CPU 4294967295"];
    snprintf(cpu_name, sizeof cpu_name, "CPU %" PRIu32, entry->cpu);
    const char *name = is_throttle ? "Throttling" : "Lost records";
    spc_perfetto_global_track(trace, SPC_TRACK_FIRST_LANE + *index,
                              entry->kind == SPC_ENTRY_RUN ? cpu_name : name);
    return spc_map_add(&trace->lanes, key, *index);
}

void spc_annotate_number(spc_buffer *out, const char *name, uint64_t value)
{
    size_t annotation = spc_proto_begin(out, EVENT_ANNOTATION);
    spc_proto_text(out, ANNOTATION_NAME, name);
    spc_proto_int(out, ANNOTATION_UNSIGNED, value);
    spc_proto_end(out, annotation);
}

static void describe_incident(spc_buffer *out, const spc_view *view, const spc_entry *entry)
{
    if (entry->kind == SPC_ENTRY_LOSS) {
        spc_proto_text(out, EVENT_NAME, "Lost records");
        spc_annotate_number(out, "records", entry->weight);
    } else {
        spc_proto_text(out, EVENT_NAME, "Throttled");
        size_t annotation = spc_proto_begin(out, EVENT_ANNOTATION);
        spc_proto_text(out, ANNOTATION_NAME, "event");
        spc_proto_text(out, ANNOTATION_STRING, spc_view_event_name(view, entry->event));
        spc_proto_end(out, annotation);
    }
    if (entry->cpu != SPC_NONE)
        spc_annotate_number(out, "cpu", entry->cpu);
}

spc_error *spc_perfetto_draw_in_lane(spc_perfetto *trace, const spc_entry *entry)
{
    const spc_packets to = spc_direct_packets(trace);
    const spc_task_def *task =
        entry->kind == SPC_ENTRY_RUN ? &trace->view->model->tasks.items[entry->task] : NULL;
    if (task && spc_perfetto_tid(trace, task->thread) == 0)
        return NULL;
    uint32_t index;
    SPC_TRY(find_lane(trace, entry, &index));
    uint64_t *last_end = &trace->lane_ends.items[index];
    uint64_t track = uuid_of(SPC_TRACK_FIRST_LANE + index, GLOBAL_TRACK);
    uint64_t end = spc_entry_end(entry), start = SPC_MIN(SPC_MAX(entry->time, *last_end), end);
    spc_track_event event = spc_track_event_begin(to, SPC_GENERAL_SEQUENCE, start,
                                                  start < end ? TYPE_BEGIN : TYPE_INSTANT, track);
    if (task) {
        spc_proto_text(to.out, EVENT_NAME, task->thread_name);
        spc_annotate_number(to.out, "tid", spc_perfetto_tid(trace, task->thread));
    } else {
        describe_incident(to.out, trace->view, entry);
    }
    spc_track_event_end(to, event);
    if (start < end) {
        spc_slice_end(to, SPC_GENERAL_SEQUENCE, end, track);
        *last_end = end;
    }
    return NULL;
}
