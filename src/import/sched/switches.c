#include "import/sched/switches.h"

#include "base/text.h"
#include "import/machine/threads.h"
#include "import/tracepoints.h"

/* Bits of sched_switch's prev_state. Without any of the low ones, the task is still runnable. */
enum {
    STATE_UNINTERRUPTIBLE = 0x02,
    STATE_STOPPED = 0x0c,
    STATE_DEAD = 0x30,
    STATE_NOT_RUNNABLE = 0xff
};

/* A tracepoint's record has a byte of flags after its 16-bit type. These mark an interrupt. */
enum {
    COMMON_FLAGS_OFFSET = 2,
    IN_INTERRUPT = 0x08 | 0x10 | 0x40
};

static const spc_attr *find_role(const spc_scheduler *scheduler, spc_role role)
{
    const spc_source *source = spc_events_find_role(scheduler->events, role);
    return source ? &source->attr : NULL;
}

static bool takes_every_hit(const spc_scheduler *scheduler, const spc_attr *attr)
{
    return !attr->by_frequency && attr->rate <= 1 &&
           !scheduler->replay->session.features.filters_switch;
}

static bool is_cpu_wide(const spc_scheduler *scheduler, const spc_attr *attr)
{
    spc_target target = scheduler->replay->session.features.target;
    return target == SPC_TARGET_CPUS || (target == SPC_TARGET_UNKNOWN && !attr->enable_on_exec);
}

/* A thread that ran on a CPU whose switches are missing would seem to be waiting. */
static void doubt_gaps(spc_scheduler *scheduler, const spc_attr *source, size_t watched_cpus)
{
    const uint32_t cpus = spc_replay_recording(scheduler->replay)->cpu_count;
    if (source->write_backward)
        scheduler->uncertain_until = SPC_MAX(
            scheduler->uncertain_until, spc_session_overwritten_until(&scheduler->replay->session));
    if (scheduler->replay->session.features.names_some_cpus && watched_cpus && watched_cpus < cpus)
        scheduler->why_gaps_are_unknown =
            "switches were recorded on only some CPUs, so a thread that waited cannot be told from "
            "one that ran elsewhere, and off-CPU time is not shown; record with -a instead of -C";
    else if (source->write_backward && !(source->sample_type & SPC_SAMPLE_CPU) && cpus != 1)
        scheduler->why_gaps_are_unknown =
            "it does not show how far back each CPU's switches were overwritten, so off-CPU time "
            "is not shown; add --sample-cpu to perf record";
}

void spc_switches_choose_source(spc_scheduler *scheduler)
{
    const spc_attr *tracepoint = find_role(scheduler, SPC_ROLE_SCHED_SWITCH), *source = NULL;
    size_t watched_cpus = 0;
    if (!scheduler->replay->is_timed)
        return;
    SPC_VEC_EACH (attr, &scheduler->replay->session.attrs.list) {
        if (attr->context_switch && attr->sample_id_all) {
            scheduler->source = SPC_SWITCHES_RECORDS;
            source = attr;
            watched_cpus += attr->id_count;
        }
    }
    if (scheduler->source == SPC_SWITCHES_NONE && tracepoint &&
        takes_every_hit(scheduler, tracepoint) && is_cpu_wide(scheduler, tracepoint)) {
        scheduler->source = SPC_SWITCHES_TRACEPOINT;
        source = tracepoint;
        watched_cpus = tracepoint->id_count;
    }
    if (source)
        doubt_gaps(scheduler, source, watched_cpus);
}

spc_error *spc_switches_on_record(spc_scheduler *scheduler, const spc_record *record)
{
    if (record->tid <= 0 || !spc_time_is_real(record->time))
        return NULL;
    if (scheduler->source == SPC_SWITCHES_NONE && !find_role(scheduler, SPC_ROLE_BPF_OFF_CPU))
        scheduler->source = SPC_SWITCHES_RECORDS;
    if (scheduler->source != SPC_SWITCHES_RECORDS)
        return NULL;
    /* A CPU-wide switch has a record for each side, so only the record's own thread matters. */
    spc_thread_state *thread;
    SPC_TRY(spc_threads_get(scheduler->threads, record->pid, record->tid, &thread));
    uint16_t misc = record->header.misc;
    if (!(misc & SPC_MISC_SWITCH_OUT))
        return spc_schedule_switch_in(scheduler, thread, record->cpu);
    return spc_schedule_switch_out(scheduler, thread, record->cpu,
                                   misc & SPC_MISC_SWITCH_PREEMPT ? SPC_WAIT_PREEMPTED
                                                                  : SPC_WAIT_SLEEPING);
}

static spc_wait wait_of(uint64_t state)
{
    if (!(state & STATE_NOT_RUNNABLE))
        return SPC_WAIT_PREEMPTED;
    if (state & STATE_UNINTERRUPTIBLE)
        return SPC_WAIT_UNINTERRUPTIBLE;
    return state & STATE_STOPPED ? SPC_WAIT_STOPPED : SPC_WAIT_SLEEPING;
}

/* Tracepoints give ids of the root pid namespace; samples give those of perf's. */
static spc_error *learn_kernel_id(spc_scheduler *scheduler, spc_thread_state *thread, uint64_t id)
{
    if (thread->tid <= 0 || id == 0 || (id == (uint64_t)thread->tid && !scheduler->ids_differ))
        return NULL;
    scheduler->ids_differ = true;
    return spc_map_set(&scheduler->threads_by_kernel_id, id, thread->index);
}

static spc_thread_state *find_by_kernel_id(const spc_scheduler *scheduler, uint64_t id)
{
    if (!scheduler->ids_differ)
        return id <= INT32_MAX ? spc_threads_find(scheduler->threads, (int32_t)id) : NULL;
    uint32_t index = spc_map_get(&scheduler->threads_by_kernel_id, id);
    return index == SPC_NONE || scheduler->threads->list.items[index]->is_finished
               ? NULL
               : scheduler->threads->list.items[index];
}

static spc_error *on_sched_switch(spc_scheduler *scheduler, const spc_record *record,
                                  const spc_source *source, spc_thread_state *thread)
{
    uint64_t id, state, next_id;
    spc_cursor raw = record->sample.raw;
    if (!spc_tracepoint_integer(source->subject, raw, &id) ||
        !spc_tracepoint_integer(source->state, raw, &state) ||
        !spc_tracepoint_integer(source->next, raw, &next_id))
        return NULL;
    SPC_TRY(learn_kernel_id(scheduler, thread, id));
    thread->schedule.wait = wait_of(state);
    thread->schedule.has_wait = true;
    if (scheduler->source != SPC_SWITCHES_TRACEPOINT)
        return NULL;
    /* A task that has been reaped has no id left in the sample. */
    spc_thread_state *previous = thread->tid == -1 ? find_by_kernel_id(scheduler, id) : thread;
    if (previous)
        SPC_TRY(spc_schedule_switch_out(scheduler, previous, record->cpu, wait_of(state)));
    if (previous && (state & STATE_DEAD))
        previous->flags |= SPC_THREAD_EXITED;
    spc_thread_state *next = find_by_kernel_id(scheduler, next_id);
    return next ? spc_schedule_switch_in(scheduler, next, record->cpu) : NULL;
}

static spc_error *on_sched_waking(spc_scheduler *scheduler, spc_cursor raw,
                                  const spc_source *source, spc_thread_state *thread)
{
    uint64_t id;
    spc_thread_state *woken =
        spc_tracepoint_integer(source->subject, raw, &id) ? find_by_kernel_id(scheduler, id) : NULL;
    if (!woken)
        return NULL;
    spc_cursor_bytes(&raw, COMMON_FLAGS_OFFSET);
    bool is_by_thread = thread->tid > 0 && !(spc_cursor_uint(&raw, 1) & IN_INTERRUPT);
    return spc_schedule_wake(scheduler, woken, is_by_thread ? thread : NULL);
}

spc_error *spc_switches_on_sample(spc_scheduler *scheduler, const spc_record *record,
                                  spc_thread_state *thread)
{
    const spc_source *source = scheduler->events->sources.items[record->attr];
    if (source->role == SPC_ROLE_SCHED_WAKING)
        return on_sched_waking(scheduler, record->sample.raw, source, thread);
    if (source->role == SPC_ROLE_SCHED_SWITCH) {
        scheduler->switch_hits++;
        scheduler->unseen_returns += thread->schedule.activity == SPC_ACTIVITY_OFF_CPU;
    }
    /* It is about to leave, so whatever gap it seemed to be in has ended unseen. */
    if (thread->schedule.activity == SPC_ACTIVITY_OFF_CPU)
        SPC_TRY(spc_schedule_on_proof_of_running(scheduler, thread, record->cpu));
    thread->schedule.is_leaving |= source->stack_method != SPC_STACKS_NONE;
    return source->role == SPC_ROLE_SCHED_SWITCH
               ? on_sched_switch(scheduler, record, source, thread)
               : NULL;
}

/* Without samples by time, a thread that never left its CPU has no records either. */
static bool samples_running_threads(const spc_events *events)
{
    SPC_VEC_EACH (source, &events->sources)
        if (spc_attr_follows_cpu_time(&(*source)->attr))
            return true;
    return false;
}

void spc_switches_find_sleepers(spc_scheduler *scheduler)
{
    if (!samples_running_threads(scheduler->events))
        return;
    SPC_VEC_EACH (tid, &scheduler->replay->session.features.watched_tids) {
        spc_thread_state *thread = spc_threads_find(scheduler->threads, *tid);
        if (thread)
            spc_schedule_was_waiting(scheduler, thread);
    }
}

/* The gaps are kept, since most such recordings have all their switches. */
static const char *why_gaps_may_hold_runs(const spc_features *features)
{
    if (features->may_pause)
        return "it does not show when perf was paused through --control, so a wait that spans a "
               "pause may hold running time; select the time between pauses with --time";
    if (features->target == SPC_TARGET_CPUS && !features->recording.cpu_count)
        return "it does not show whether all CPUs were recorded; if it was made with -C, waits "
               "hold the time that a thread ran on other CPUs, so add --no-off-cpu";
    return NULL;
}

/* Without perf's options, only the switches that are missing show a filter or a cgroup. */
static bool seems_filtered(const spc_scheduler *scheduler)
{
    const spc_features *features = &scheduler->replay->session.features;
    return scheduler->source == SPC_SWITCHES_TRACEPOINT && !features->has_record_options &&
           !features->recording.lost_records &&
           scheduler->unseen_returns > scheduler->switch_hits / 50;
}

static const char *how_to_record_switches(const spc_scheduler *scheduler)
{
    const char *version = scheduler->replay->session.features.recording.perf_version;
    return spc_starts_with(version, "simpleperf") ? "add --trace-offcpu to simpleperf record"
                                                  : "add --switch-events to perf record";
}

spc_error *spc_switches_finish(spc_scheduler *scheduler)
{
    spc_warnings *warnings = &scheduler->replay->session.warnings;
    const spc_attr *tracepoint = find_role(scheduler, SPC_ROLE_SCHED_SWITCH);
    if (scheduler->source != SPC_SWITCHES_NONE)
        spc_replay_recording(scheduler->replay)->flags |= SPC_RECORDING_SWITCHES;
    const char *doubt = scheduler->why_gaps_are_unknown;
    if (!doubt && scheduler->source != SPC_SWITCHES_NONE)
        doubt = why_gaps_may_hold_runs(&scheduler->replay->session.features);
    if (!doubt && seems_filtered(scheduler))
        return spc_warn(warnings, SPC_WARN_NO_OFF_CPU,
                        "sched:sched_switch lacks some switches, as under --filter or -G, so "
                        "off-CPU time is incomplete; %s",
                        how_to_record_switches(scheduler));
    if (doubt)
        return spc_warn(warnings, SPC_WARN_NO_OFF_CPU, "%s", doubt);
    if (scheduler->source != SPC_SWITCHES_NONE || !tracepoint ||
        find_role(scheduler, SPC_ROLE_BPF_OFF_CPU))
        return NULL;
    return spc_warn(warnings, SPC_WARN_NO_OFF_CPU, "%s, so off-CPU time is not shown; %s",
                    is_cpu_wide(scheduler, tracepoint)
                        ? "sched:sched_switch was not recorded at every switch"
                        : "sched:sched_switch of single processes shows when a thread left its "
                          "CPU, but not when it came back",
                    how_to_record_switches(scheduler));
}
