/*
 * Runs and gaps as Perfetto's thread states, from which it also makes the CPU tracks.
 *
 * A state lasts until the next, and none means "unknown". The one way into that state is for
 * another thread to take the CPU from a running one, so a run that leads into the unknown is ended
 * by the idle task. A wait cannot be ended so. It is therefore held back, and becomes a state only
 * if something known follows; otherwise it is drawn as a slice on the thread's track. Without CPU
 * numbers no run can be shown, and every wait is such a slice. So it is for older viewers.
 *
 * After a run, a thread's state follows from that run alone. So a chunk is drawn on its own from
 * each thread's first run in it, and only the spans up to there wait for the chunks before.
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
    uint32_t thread;
    uint64_t covered; /* The end of the last span. */
    bool is_running;
    uint32_t cpu;
    uint64_t run_end;
    struct wait wait;
};

static inline void write_state(spc_packets to, uint64_t time, uint32_t tid, unsigned state,
                               uint32_t cpu)
{
    uint8_t *start = spc_buffer_room(to.out, SPC_SMALL_PACKET);
    if (!start)
        return;
    uint8_t *event = spc_proto_open(spc_packet_put(to.trace, start, SPC_GENERAL_SEQUENCE, time),
                                    PACKET_TASK_STATE);
    uint8_t *at = spc_proto_put(event, TASK_STATE_CPU, cpu);
    at = spc_proto_put(at, TASK_STATE_TID, tid);
    at = spc_proto_put(at, TASK_STATE_STATE, state);
    if (state == STATE_RUNNING)
        at = spc_proto_put(at, TASK_STATE_PRIORITY, ORDINARY_PRIORITY);
    spc_buffer_commit(to.out, spc_proto_close(start + 2, spc_proto_close(event, at)));
}

static bool meet(uint64_t end, uint64_t start)
{
    return end + LARGEST_SEAM >= start;
}

/* Ends a nanosecond early, so as to come before the CPU's next thread whatever the file order. */
static void run_into_unknown(spc_packets to, struct spc_schedule *schedule)
{
    if (!schedule->is_running)
        return;
    write_state(to, schedule->run_end - 1, 0, STATE_RUNNING, schedule->cpu);
    write_state(to, schedule->run_end - 1, 0, STATE_RUNNABLE, schedule->cpu);
    schedule->is_running = false;
}

static void draw_wait(spc_packets to, uint32_t thread, const struct wait *wait)
{
    uint32_t sequence = SPC_FIRST_EVENT_SEQUENCE + wait->event;
    uint64_t track = spc_perfetto_thread_track(to.trace, thread);
    spc_track_event begin = spc_track_event_begin(to, sequence, wait->start, TYPE_BEGIN, track);
    spc_proto_int(to.out, EVENT_NAME_ID,
                  wait->state == STATE_RUNNABLE ? SPC_NAME_PREEMPTED : SPC_NAME_BLOCKED);
    spc_perfetto_attach_stack(to, wait->event, wait->stack);
    spc_track_event_end(to, begin);
    spc_slice_end(to, sequence, wait->end, track);
}

static void draw_unknown(spc_packets to, uint32_t thread, uint64_t start, uint64_t end)
{
    uint64_t track = spc_perfetto_thread_track(to.trace, thread);
    spc_track_event begin =
        spc_track_event_begin(to, SPC_GENERAL_SEQUENCE, start, TYPE_BEGIN, track);
    spc_proto_text(to.out, EVENT_NAME, "[unknown]");
    spc_track_event_end(to, begin);
    spc_slice_end(to, SPC_GENERAL_SEQUENCE, end, track);
}

static void lose_track(spc_packets to, struct spc_schedule *schedule)
{
    run_into_unknown(to, schedule);
    if (schedule->wait.state)
        draw_wait(to, schedule->thread, &schedule->wait);
    schedule->wait.state = 0;
}

/* Turns the held wait into states, and returns the last. The caller must end that one. */
static unsigned show_wait(spc_packets to, struct spc_schedule *schedule)
{
    struct wait wait = schedule->wait;
    uint32_t tid = spc_perfetto_tid(to.trace, schedule->thread);
    if (!meet(schedule->run_end, wait.start))
        run_into_unknown(to, schedule);
    write_state(to, wait.start, tid, wait.state, schedule->cpu);
    schedule->is_running = false;
    schedule->wait.state = 0;
    if (wait.state == STATE_RUNNABLE || wait.woken <= wait.start || wait.woken >= wait.end)
        return wait.state;
    write_state(to, wait.woken, tid, STATE_RUNNABLE, schedule->cpu);
    return STATE_RUNNABLE;
}

static void add_run(spc_packets to, struct spc_schedule *schedule, uint64_t start, uint64_t end,
                    uint32_t cpu)
{
    if (schedule->wait.state && meet(schedule->wait.end, start))
        show_wait(to, schedule);
    else if (schedule->wait.state || schedule->cpu != cpu || !meet(schedule->run_end, start))
        lose_track(to, schedule);
    if (!schedule->is_running)
        write_state(to, start, spc_perfetto_tid(to.trace, schedule->thread), STATE_RUNNING, cpu);
    schedule->is_running = true;
    schedule->cpu = cpu;
    schedule->run_end = end;
}

static struct wait wait_of(const spc_entry *gap, uint64_t start, uint64_t end)
{
    static const uint8_t states[] = {[SPC_WAIT_SLEEPING] = STATE_SLEEPING,
                                     [SPC_WAIT_UNINTERRUPTIBLE] = STATE_UNINTERRUPTIBLE,
                                     [SPC_WAIT_STOPPED] = STATE_STOPPED,
                                     [SPC_WAIT_PREEMPTED] = STATE_RUNNABLE};
    uint64_t woken = gap->duration ? gap->time + gap->duration : 0;
    return (struct wait){start, end, woken, gap->event, gap->stack, states[gap->wait]};
}

/* A state names its thread and CPU by their numbers alone, and merged runs share the CPUs'. */
static bool has_states(const spc_perfetto *trace, uint32_t thread)
{
    return trace->view->has_cpus && !trace->is_legacy && !trace->view->model->runs.count &&
           spc_perfetto_tid(trace, thread) != SPC_PERFETTO_UNKNOWN_ID;
}

static bool is_shown_run(const spc_entry *entry)
{
    return entry->kind == SPC_ENTRY_RUN && entry->cpu < PERFETTO_MAX_CPUS;
}

static uint64_t end_of(const spc_perfetto *trace, const spc_entry *entry, uint32_t thread)
{
    return SPC_MIN(spc_entry_end(entry), trace->id_limits[thread]);
}

static void add_span(spc_packets to, struct spc_schedule *schedule, const spc_entry *entry)
{
    uint64_t start = SPC_MAX(entry->time, schedule->covered);
    uint64_t end = end_of(to.trace, entry, schedule->thread);
    if (end < start + SHORTEST_SPAN)
        return;
    schedule->covered = end;
    if (is_shown_run(entry)) {
        add_run(to, schedule, start, end, entry->cpu);
        return;
    }
    if (entry->kind != SPC_ENTRY_GAP || schedule->wait.state)
        lose_track(to, schedule);
    if (entry->kind == SPC_ENTRY_GAP)
        schedule->wait = wait_of(entry, start, end);
}

static void draw_slice(spc_packets to, uint32_t thread, const spc_entry *entry, uint64_t end)
{
    if (entry->kind == SPC_ENTRY_GAP) {
        struct wait wait = wait_of(entry, entry->time, end);
        draw_wait(to, thread, &wait);
    } else if (entry->kind == SPC_ENTRY_UNKNOWN) {
        draw_unknown(to, thread, entry->time, end);
    }
}

spc_error *spc_perfetto_span_in_chunk(spc_packets to, spc_chunk_schedules *chunk,
                                      const spc_entry *entry, bool *must_wait)
{
    const spc_model *model = to.trace->view->model;
    uint32_t thread = model->tasks.items[entry->task].thread;
    uint64_t end = end_of(to.trace, entry, thread);
    if (end < entry->time + SHORTEST_SPAN || spc_perfetto_tid(to.trace, thread) == 0)
        return NULL;
    if (!has_states(to.trace, thread)) {
        draw_slice(to, thread, entry, end);
        return NULL;
    }
    if (!chunk->index && !(chunk->index = calloc(model->threads.count, sizeof *chunk->index)))
        return spc_no_memory();
    if (chunk->index[thread]) {
        add_span(to, &chunk->known.items[chunk->index[thread] - 1], entry);
        return NULL;
    }
    *must_wait = true;
    if (!is_shown_run(entry))
        return NULL;
    SPC_TRY(SPC_VEC_PUSH(&chunk->known, (struct spc_schedule){thread, end, true, entry->cpu, end}));
    chunk->index[thread] = (uint32_t)chunk->known.count;
    return NULL;
}

void spc_perfetto_span(spc_perfetto *trace, const spc_entry *entry)
{
    uint32_t thread = trace->view->model->tasks.items[entry->task].thread;
    add_span(spc_direct_packets(trace), &trace->schedules[thread], entry);
}

void spc_perfetto_adopt_schedules(spc_perfetto *trace, spc_chunk_schedules *chunk)
{
    SPC_VEC_EACH (schedule, &chunk->known) {
        trace->schedules[schedule->thread] = *schedule;
        chunk->index[schedule->thread] = 0;
    }
    chunk->known.count = 0;
}

/*
 * The viewer forgets a destroyed thread, and with a main thread its process, so that must come
 * after their last samples. Until then the thread is a zombie.
 */
static void write_exit(spc_packets to, struct spc_schedule *schedule, uint64_t process_end)
{
    uint32_t thread = schedule->thread, tid = spc_perfetto_tid(to.trace, thread);
    uint64_t start, end;
    spc_view_life(to.trace->view, thread, &start, &end);
    if (tid == spc_perfetto_pid(to.trace, thread))
        end = process_end;
    if (end - 1 == to.trace->id_limits[thread])
        end--;
    if (schedule->wait.state)
        show_wait(to, schedule);
    if (end > schedule->covered)
        write_state(to, schedule->covered, tid, STATE_DEAD, schedule->cpu);
    if (end <= to.trace->id_limits[thread] && end != UINT64_MAX)
        write_state(to, SPC_MAX(end, schedule->covered), tid, STATE_DESTROYED, schedule->cpu);
}

static void end_schedule(spc_packets to, struct spc_schedule *schedule,
                         const uint64_t *process_ends)
{
    const spc_view *view = to.trace->view;
    const spc_thread_def *definition = &view->model->threads.items[schedule->thread];
    if ((schedule->is_running || schedule->wait.state) && definition->flags & SPC_THREAD_EXITED &&
        meet(schedule->covered, definition->end_time)) {
        write_exit(to, schedule, process_ends[definition->process]);
    } else if (schedule->wait.state && meet(schedule->covered, view->end_time)) {
        /* Stating it again gives the wait a duration. */
        unsigned state = show_wait(to, schedule);
        write_state(to, schedule->covered, spc_perfetto_tid(to.trace, schedule->thread), state,
                    schedule->cpu);
    } else {
        lose_track(to, schedule);
    }
}

/* A process that outlives the recording ends at UINT64_MAX. */
static void find_process_ends(const spc_view *view, uint64_t *ends)
{
    for (uint32_t i = 0; i < view->model->threads.count; i++) {
        const spc_thread_def *thread = &view->model->threads.items[i];
        uint64_t start, end;
        spc_view_life(view, i, &start, &end);
        if (view->threads[i].is_selected)
            ends[thread->process] = thread->flags & SPC_THREAD_EXITED
                                        ? SPC_MAX(ends[thread->process], end)
                                        : UINT64_MAX;
    }
}

spc_error *spc_perfetto_end_schedules(spc_perfetto *trace)
{
    const spc_model *model = trace->view->model;
    uint64_t *process_ends = calloc(model->processes.count, sizeof *process_ends);
    if (!process_ends)
        return spc_no_memory();
    find_process_ends(trace->view, process_ends);
    spc_error *error = NULL;
    for (uint32_t thread = 0; !error && thread < model->threads.count; thread++) {
        end_schedule(spc_direct_packets(trace), &trace->schedules[thread], process_ends);
        error = spc_sink_poll(trace->sink);
    }
    free(process_ends);
    return error;
}

/* Threads are defined in the order that they begin. */
static spc_error *find_limits(spc_perfetto *trace, spc_map *last_holders)
{
    for (uint32_t thread = 0; thread < trace->view->model->threads.count; thread++) {
        trace->schedules[thread].thread = thread;
        trace->id_limits[thread] = UINT64_MAX;
        uint32_t tid = spc_perfetto_tid(trace, thread);
        if (!trace->view->threads[thread].is_selected || tid == SPC_PERFETTO_UNKNOWN_ID)
            continue;
        uint32_t previous = spc_map_get(last_holders, tid);
        uint64_t start, end;
        spc_view_life(trace->view, thread, &start, &end);
        if (previous != SPC_NONE)
            trace->id_limits[previous] = start - (start > 0);
        SPC_TRY(spc_map_set(last_holders, tid, thread));
    }
    return NULL;
}

spc_error *spc_perfetto_start_schedules(spc_perfetto *trace)
{
    trace->schedules = calloc(trace->view->model->threads.count, sizeof *trace->schedules);
    trace->id_limits = calloc(trace->view->model->threads.count, sizeof *trace->id_limits);
    spc_map last_holders = {0};
    spc_error *error =
        trace->schedules && trace->id_limits ? find_limits(trace, &last_holders) : spc_no_memory();
    spc_map_free(&last_holders);
    return error;
}
