/*
 * Runs and gaps as Perfetto's thread states, from which it also makes the CPU tracks.
 *
 * A state lasts until the next, and none means "unknown". The one way into that state is for
 * another thread to take the CPU from a running one, so a run that leads into the unknown is ended
 * by the idle task. A wait cannot be ended so. It is therefore held back, and becomes a state only
 * if something known follows; otherwise it is drawn as a slice on the thread's track. Without CPU
 * numbers no run can be shown, and every wait is such a slice.
 */
#include "export/perfetto/perfetto.h"

enum {
    /* A thread cannot take two states at one time, so shorter spans are left out. */
    SHORTEST_SPAN = 2,
    LARGEST_SEAM = 2 * SHORTEST_SPAN,
    /* Priorities are not recorded with switches, and Perfetto's default would mean real-time. */
    ORDINARY_PRIORITY = 120
};

struct wait {
    uint64_t start, end;
    uint64_t woken; /* Or 0. */
    uint32_t event, stack;
    uint8_t state; /* 0 when no wait is held. */
};

struct spc_schedule {
    uint64_t covered; /* The end of the last span. */
    uint64_t limit;   /* From after this, the thread's id is another's. */
    bool is_running;
    uint32_t cpu;
    uint64_t run_end;
    struct wait wait;
};

static void write_state(spc_perfetto *trace, uint64_t time, uint32_t tid, unsigned state,
                        uint32_t cpu)
{
    spc_buffer *out = trace->out;
    size_t packet = spc_packet_begin(trace, &trace->general, time);
    size_t event = spc_proto_begin(out, PACKET_TASK_STATE);
    spc_proto_int(out, TASK_STATE_CPU, cpu);
    spc_proto_int(out, TASK_STATE_TID, tid);
    spc_proto_int(out, TASK_STATE_STATE, state);
    if (state == STATE_RUNNING)
        spc_proto_int(out, TASK_STATE_PRIORITY, ORDINARY_PRIORITY);
    spc_proto_end(out, event);
    spc_proto_end(out, packet);
}

static bool meet(uint64_t end, uint64_t start)
{
    return end + LARGEST_SEAM >= start;
}

/* Ends a nanosecond early, so as to come before the CPU's next thread whatever the file order. */
static void run_into_unknown(spc_perfetto *trace, struct spc_schedule *schedule)
{
    if (!schedule->is_running)
        return;
    write_state(trace, schedule->run_end - 1, 0, STATE_RUNNING, schedule->cpu);
    write_state(trace, schedule->run_end - 1, 0, STATE_RUNNABLE, schedule->cpu);
    schedule->is_running = false;
}

static void draw_wait(spc_perfetto *trace, uint32_t thread, const struct wait *wait)
{
    spc_sequence *sequence = &trace->sequences[wait->event];
    uint64_t track = spc_perfetto_thread_track(trace, thread);
    spc_track_event begin = spc_track_event_begin(trace, sequence, wait->start, TYPE_BEGIN, track);
    spc_proto_int(trace->out, EVENT_NAME_ID,
                  wait->state == STATE_RUNNABLE ? SPC_SLICE_PREEMPTED : SPC_SLICE_BLOCKED);
    spc_proto_int(trace->out, EVENT_CALLSTACK, wait->stack + 1);
    spc_track_event_end(trace, begin);
    spc_track_event_end(trace, spc_track_event_begin(trace, sequence, wait->end, TYPE_END, track));
}

static void draw_unknown(spc_perfetto *trace, uint32_t thread, uint64_t start, uint64_t end)
{
    uint64_t track = spc_perfetto_thread_track(trace, thread);
    spc_track_event begin = spc_track_event_begin(trace, &trace->general, start, TYPE_BEGIN, track);
    spc_proto_text(trace->out, EVENT_NAME, "[unknown]");
    spc_track_event_end(trace, begin);
    spc_track_event_end(trace, spc_track_event_begin(trace, &trace->general, end, TYPE_END, track));
}

static void lose_track(spc_perfetto *trace, uint32_t thread)
{
    struct spc_schedule *schedule = &trace->schedules[thread];
    run_into_unknown(trace, schedule);
    if (schedule->wait.state)
        draw_wait(trace, thread, &schedule->wait);
    schedule->wait.state = 0;
}

/* Turns the held wait into states, and returns the last. The caller must end that one. */
static unsigned show_wait(spc_perfetto *trace, uint32_t thread)
{
    struct spc_schedule *schedule = &trace->schedules[thread];
    struct wait wait = schedule->wait;
    uint32_t tid = spc_perfetto_tid(trace, thread);
    if (!meet(schedule->run_end, wait.start))
        run_into_unknown(trace, schedule);
    write_state(trace, wait.start, tid, wait.state, schedule->cpu);
    schedule->is_running = false;
    schedule->wait.state = 0;
    if (wait.state == STATE_RUNNABLE || wait.woken <= wait.start || wait.woken >= wait.end)
        return wait.state;
    write_state(trace, wait.woken, tid, STATE_RUNNABLE, schedule->cpu);
    return STATE_RUNNABLE;
}

static void add_run(spc_perfetto *trace, uint32_t thread, uint64_t start, uint64_t end,
                    uint32_t cpu)
{
    struct spc_schedule *schedule = &trace->schedules[thread];
    if (schedule->wait.state && meet(schedule->wait.end, start))
        show_wait(trace, thread);
    else if (schedule->wait.state || schedule->cpu != cpu || !meet(schedule->run_end, start))
        lose_track(trace, thread);
    if (!schedule->is_running)
        write_state(trace, start, spc_perfetto_tid(trace, thread), STATE_RUNNING, cpu);
    schedule->is_running = true;
    schedule->cpu = cpu;
    schedule->run_end = end;
}

static void add_wait(spc_perfetto *trace, uint32_t thread, uint64_t start, uint64_t end,
                     const spc_entry *gap)
{
    static const uint8_t states[] = {[SPC_WAIT_SLEEPING] = STATE_SLEEPING,
                                     [SPC_WAIT_UNINTERRUPTIBLE] = STATE_UNINTERRUPTIBLE,
                                     [SPC_WAIT_STOPPED] = STATE_STOPPED,
                                     [SPC_WAIT_PREEMPTED] = STATE_RUNNABLE};
    struct spc_schedule *schedule = &trace->schedules[thread];
    if (schedule->wait.state)
        lose_track(trace, thread);
    uint64_t woken = gap->duration ? gap->time + gap->duration : 0;
    schedule->wait = (struct wait){start, end, woken, gap->event, gap->stack, states[gap->wait]};
}

/* A state names its thread by the id alone. */
static bool has_states(const spc_perfetto *trace, uint32_t thread)
{
    return trace->view->has_cpus && spc_perfetto_tid(trace, thread) != SPC_PERFETTO_UNKNOWN_ID;
}

void spc_perfetto_span(spc_perfetto *trace, const spc_entry *entry, uint32_t thread)
{
    struct spc_schedule *schedule = &trace->schedules[thread];
    uint64_t start = SPC_MAX(entry->time, schedule->covered);
    uint64_t end = SPC_MIN(spc_entry_end(entry), schedule->limit);
    if (end < start + SHORTEST_SPAN || spc_perfetto_tid(trace, thread) == 0)
        return;
    schedule->covered = end;
    if (entry->kind == SPC_ENTRY_GAP) {
        add_wait(trace, thread, start, end, entry);
    } else if (entry->kind == SPC_ENTRY_RUN && entry->cpu < PERFETTO_MAX_CPUS &&
               has_states(trace, thread)) {
        add_run(trace, thread, start, end, entry->cpu);
    } else {
        lose_track(trace, thread);
        if (entry->kind == SPC_ENTRY_UNKNOWN && !has_states(trace, thread))
            draw_unknown(trace, thread, start, end);
    }
}

static void end_schedule(spc_perfetto *trace, uint32_t thread)
{
    struct spc_schedule *schedule = &trace->schedules[thread];
    const spc_thread_def *definition = &trace->view->model->threads.items[thread];
    uint32_t tid = spc_perfetto_tid(trace, thread);
    bool is_shown = has_states(trace, thread) && (schedule->is_running || schedule->wait.state);
    if (is_shown && definition->flags & SPC_THREAD_EXITED &&
        meet(schedule->covered, definition->end_time)) {
        if (schedule->wait.state)
            show_wait(trace, thread);
        write_state(trace, schedule->covered, tid, STATE_DEAD, schedule->cpu);
    } else if (is_shown && schedule->wait.state && meet(schedule->covered, trace->view->end_time)) {
        /* Stating it again gives the wait a duration. */
        unsigned state = show_wait(trace, thread);
        write_state(trace, schedule->covered, tid, state, schedule->cpu);
    } else {
        lose_track(trace, thread);
    }
}

spc_error *spc_perfetto_end_schedules(spc_perfetto *trace)
{
    for (uint32_t thread = 0; thread < trace->view->model->threads.count; thread++) {
        end_schedule(trace, thread);
        SPC_TRY(spc_sink_poll(trace->sink));
    }
    return NULL;
}

/* Threads are defined in the order that they begin. */
static spc_error *find_limits(spc_perfetto *trace, spc_map *last_holders)
{
    for (uint32_t thread = 0; thread < trace->view->model->threads.count; thread++) {
        trace->schedules[thread].limit = UINT64_MAX;
        uint32_t tid = spc_perfetto_tid(trace, thread);
        if (!trace->view->threads[thread].is_selected || tid == SPC_PERFETTO_UNKNOWN_ID)
            continue;
        uint32_t previous = spc_map_get(last_holders, tid);
        uint64_t start, end;
        spc_view_life(trace->view, thread, &start, &end);
        if (previous != SPC_NONE)
            trace->schedules[previous].limit = start - (start > 0);
        SPC_TRY(spc_map_set(last_holders, tid, thread));
    }
    return NULL;
}

spc_error *spc_perfetto_start_schedules(spc_perfetto *trace)
{
    trace->schedules = calloc(trace->view->model->threads.count, sizeof *trace->schedules);
    spc_map last_holders = {0};
    spc_error *error = trace->schedules ? find_limits(trace, &last_holders) : spc_no_memory();
    spc_map_free(&last_holders);
    return error;
}
