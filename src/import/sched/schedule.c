#include "import/sched/schedule.h"

#include "import/machine/threads.h"

/* A counter can fire between a switch's record and the switch itself, but not this much later. */
#define SWITCH_SLACK 1000000

static bool is_tracked(const spc_scheduler *scheduler, const spc_thread_state *thread)
{
    return scheduler->source != SPC_SWITCHES_NONE && thread->tid > 0;
}

static spc_error *emit_gap(spc_scheduler *scheduler, spc_thread_state *thread, spc_entry *entry)
{
    const spc_schedule *schedule = &thread->schedule;
    entry->kind = SPC_ENTRY_GAP;
    entry->cpu = schedule->cpu;
    entry->wait = (uint8_t)schedule->wait;
    if (schedule->woken_at)
        entry->duration = SPC_MIN(schedule->woken_at - schedule->since, entry->weight);
    entry->waker = schedule->waker;
    entry->flags = schedule->began_earlier ? SPC_ENTRY_BEGAN_EARLIER : 0;
    SPC_TRY(spc_events_off_cpu_source(scheduler->events, &entry->source));
    return spc_lane_add_span(&thread->lane, scheduler->threads->timeline, entry,
                             schedule->has_stack);
}

/* Ends the open span. `expected` is what the thread must have been doing for `end` to follow. */
static spc_error *close_span(spc_scheduler *scheduler, spc_thread_state *thread, uint64_t end,
                             spc_activity expected)
{
    spc_schedule *schedule = &thread->schedule;
    if (end <= schedule->since)
        return NULL;
    spc_entry entry = spc_entry_at(SPC_ENTRY_UNKNOWN, schedule->since);
    entry.weight = end - schedule->since;
    SPC_TRY(spc_thread_task(scheduler->threads, thread, &entry.task));
    bool is_known = schedule->activity == expected && schedule->since >= scheduler->uncertain_until;
    if (is_known && expected == SPC_ACTIVITY_OFF_CPU) {
        bool ran_meanwhile = schedule->sampled_at && schedule->sampled_at + SWITCH_SLACK < end;
        if (!ran_meanwhile && !scheduler->why_gaps_are_unknown &&
            !(thread->flags & SPC_THREAD_EXITED))
            return emit_gap(scheduler, thread, &entry);
    } else if (is_known && expected == SPC_ACTIVITY_RUNNING) {
        entry.kind = SPC_ENTRY_RUN;
        entry.cpu = schedule->cpu;
    }
    return spc_lane_add_span(&thread->lane, scheduler->threads->timeline, &entry, false);
}

static void open_span(const spc_scheduler *scheduler, spc_schedule *schedule, spc_activity activity,
                      uint32_t cpu)
{
    schedule->activity = activity;
    schedule->since = scheduler->replay->now;
    schedule->cpu = cpu;
    schedule->woken_at = schedule->sampled_at = 0;
    schedule->waker = 0;
    schedule->began_earlier = false;
}

static spc_error *start_running(spc_scheduler *scheduler, spc_thread_state *thread, uint32_t cpu,
                                spc_activity expected)
{
    spc_schedule *schedule = &thread->schedule;
    SPC_TRY(close_span(scheduler, thread, scheduler->replay->now, expected));
    open_span(scheduler, schedule, SPC_ACTIVITY_RUNNING, cpu);
    schedule->has_stack = schedule->is_leaving = schedule->has_wait = false;
    return NULL;
}

void spc_schedule_was_waiting(spc_scheduler *scheduler, spc_thread_state *thread)
{
    if (thread->is_observed || !thread->was_listed || !is_tracked(scheduler, thread))
        return;
    spc_thread_observe(thread, spc_replay_recording(scheduler->replay)->start_time);
    thread->schedule.activity = SPC_ACTIVITY_OFF_CPU;
    thread->schedule.cpu = SPC_NONE;
    thread->schedule.wait = SPC_WAIT_SLEEPING;
    thread->schedule.began_earlier = true;
}

spc_error *spc_schedule_switch_in(spc_scheduler *scheduler, spc_thread_state *thread, uint32_t cpu)
{
    if (!is_tracked(scheduler, thread))
        return NULL;
    if (SPC_UNLIKELY(!thread->is_observed))
        spc_schedule_was_waiting(scheduler, thread);
    spc_thread_observe(thread, scheduler->replay->now);
    return start_running(scheduler, thread, cpu, SPC_ACTIVITY_OFF_CPU);
}

static bool has_moved(const spc_schedule *schedule, uint32_t cpu)
{
    return cpu != schedule->cpu && cpu != SPC_NONE && schedule->cpu != SPC_NONE;
}

spc_error *spc_schedule_switch_out(spc_scheduler *scheduler, spc_thread_state *thread, uint32_t cpu,
                                   spc_wait wait)
{
    if (!is_tracked(scheduler, thread))
        return NULL;
    spc_schedule *schedule = &thread->schedule;
    spc_thread_observe(thread, scheduler->replay->now);
    SPC_TRY(close_span(scheduler, thread, scheduler->replay->now,
                       has_moved(schedule, cpu) ? SPC_ACTIVITY_UNKNOWN : SPC_ACTIVITY_RUNNING));
    /* After a missed switch-in, the stack may be that of the gap before. */
    schedule->has_stack = schedule->is_leaving;
    if (!schedule->has_wait)
        schedule->wait = wait;
    schedule->is_leaving = schedule->has_wait = false;
    open_span(scheduler, schedule, SPC_ACTIVITY_OFF_CPU, cpu);
    return NULL;
}

spc_error *spc_schedule_wake(spc_scheduler *scheduler, spc_thread_state *thread,
                             spc_thread_state *waker)
{
    spc_schedule *schedule = &thread->schedule;
    if (schedule->activity != SPC_ACTIVITY_OFF_CPU || schedule->wait == SPC_WAIT_PREEMPTED ||
        schedule->woken_at)
        return NULL;
    schedule->woken_at = scheduler->replay->now;
    if (!waker)
        return NULL;
    SPC_TRY(spc_thread_task(scheduler->threads, waker, &schedule->waker));
    schedule->waker++;
    return NULL;
}

spc_error *spc_schedule_on_activity(spc_scheduler *scheduler, spc_thread_state *thread,
                                    uint32_t cpu)
{
    spc_schedule *schedule = &thread->schedule;
    if (!is_tracked(scheduler, thread) || schedule->activity == SPC_ACTIVITY_RUNNING)
        return NULL;
    if (schedule->activity == SPC_ACTIVITY_UNKNOWN)
        return start_running(scheduler, thread, cpu, SPC_ACTIVITY_UNKNOWN);
    if (!schedule->sampled_at && scheduler->replay->now - schedule->since > SWITCH_SLACK)
        schedule->sampled_at = scheduler->replay->now;
    return NULL;
}

spc_error *spc_schedule_on_proof_of_running(spc_scheduler *scheduler, spc_thread_state *thread,
                                            uint32_t cpu)
{
    if (!is_tracked(scheduler, thread) || thread->schedule.activity == SPC_ACTIVITY_RUNNING)
        return NULL;
    return start_running(scheduler, thread, cpu, SPC_ACTIVITY_UNKNOWN);
}

spc_error *spc_schedule_finish(spc_scheduler *scheduler, spc_thread_state *thread, uint64_t end)
{
    if (!is_tracked(scheduler, thread) || !thread->is_observed)
        return NULL;
    spc_activity activity = thread->schedule.activity;
    if (activity != SPC_ACTIVITY_UNKNOWN && !(thread->flags & SPC_THREAD_EXITED))
        thread->last_time = SPC_MAX(thread->last_time, end);
    return close_span(scheduler, thread, thread->last_time, activity);
}
