#include "import/sched/schedule.h"

#include "import/events.h"
#include "import/machine/threads.h"
#include "import/stacks/deferred.h"

/* A counter can fire between a switch's record and the switch itself, but not this much later. */
#define SWITCH_SLACK 1000000

static bool is_tracked(const spc_import *import, const spc_thread_state *thread)
{
    return import->switch_source != SPC_SWITCHES_NONE && thread->tid > 0;
}

static spc_error *emit_gap(spc_import *import, spc_thread_state *thread, spc_entry *entry)
{
    const spc_schedule *schedule = &thread->schedule;
    entry->kind = SPC_ENTRY_GAP;
    entry->cpu = schedule->cpu;
    entry->wait = (uint8_t)schedule->wait;
    if (schedule->woken_at)
        entry->duration = SPC_MIN(schedule->woken_at - schedule->since, entry->weight);
    SPC_TRY(spc_events_off_cpu_source(import, &entry->source));
    return spc_thread_emit(import, thread, entry, &schedule->stack);
}

/* Ends the open span. `expected` is what the thread must have been doing for `end` to follow. */
static spc_error *close_span(spc_import *import, spc_thread_state *thread, uint64_t end,
                             spc_activity expected)
{
    spc_schedule *schedule = &thread->schedule;
    if (end <= schedule->since)
        return NULL;
    spc_entry entry = spc_entry_at(SPC_ENTRY_UNKNOWN, schedule->since);
    entry.weight = end - schedule->since;
    bool is_known = schedule->activity == expected && schedule->since >= import->uncertain_until;
    if (is_known && expected == SPC_ACTIVITY_OFF_CPU) {
        bool is_belied = schedule->sampled_at && schedule->sampled_at + SWITCH_SLACK < end;
        if (!is_belied && !import->why_gaps_are_unknown && !(thread->flags & SPC_THREAD_EXITED))
            return emit_gap(import, thread, &entry);
    } else if (is_known && expected == SPC_ACTIVITY_RUNNING) {
        entry.kind = SPC_ENTRY_RUN;
        entry.cpu = schedule->cpu;
    }
    return spc_thread_emit(import, thread, &entry, NULL);
}

static void open_span(const spc_import *import, spc_schedule *schedule, spc_activity activity,
                      uint32_t cpu)
{
    schedule->activity = activity;
    schedule->since = import->now;
    schedule->cpu = cpu;
    schedule->woken_at = schedule->sampled_at = 0;
}

static spc_error *start_running(spc_import *import, spc_thread_state *thread, uint32_t cpu,
                                spc_activity expected)
{
    spc_schedule *schedule = &thread->schedule;
    SPC_TRY(close_span(import, thread, import->now, expected));
    open_span(import, schedule, SPC_ACTIVITY_RUNNING, cpu);
    schedule->stack = (spc_stack_ref){.node = SPC_NONE, .unwind = SPC_UNWIND_UNVERIFIED};
    schedule->is_leaving = schedule->has_wait = false;
    return NULL;
}

spc_error *spc_schedule_switch_in(spc_import *import, spc_thread_state *thread, uint32_t cpu)
{
    if (!is_tracked(import, thread))
        return NULL;
    spc_thread_observe(import, thread);
    return start_running(import, thread, cpu, SPC_ACTIVITY_OFF_CPU);
}

static bool has_moved(const spc_schedule *schedule, uint32_t cpu)
{
    return cpu != schedule->cpu && cpu != SPC_NONE && schedule->cpu != SPC_NONE;
}

spc_error *spc_schedule_switch_out(spc_import *import, spc_thread_state *thread, uint32_t cpu,
                                   spc_wait wait)
{
    if (!is_tracked(import, thread))
        return NULL;
    spc_schedule *schedule = &thread->schedule;
    spc_thread_observe(import, thread);
    SPC_TRY(close_span(import, thread, import->now,
                       has_moved(schedule, cpu) ? SPC_ACTIVITY_UNKNOWN : SPC_ACTIVITY_RUNNING));
    /* After a missed switch-in, the stack may be that of the gap before. */
    if (!schedule->is_leaving)
        schedule->stack = (spc_stack_ref){.node = SPC_NONE, .unwind = SPC_UNWIND_UNVERIFIED};
    if (!schedule->has_wait)
        schedule->wait = wait;
    schedule->is_leaving = schedule->has_wait = false;
    open_span(import, schedule, SPC_ACTIVITY_OFF_CPU, cpu);
    return NULL;
}

void spc_schedule_wake(const spc_import *import, spc_thread_state *thread)
{
    spc_schedule *schedule = &thread->schedule;
    if (schedule->activity == SPC_ACTIVITY_OFF_CPU && schedule->wait != SPC_WAIT_PREEMPTED &&
        !schedule->woken_at)
        schedule->woken_at = import->now;
}

spc_error *spc_schedule_on_activity(spc_import *import, spc_thread_state *thread, uint32_t cpu)
{
    spc_schedule *schedule = &thread->schedule;
    if (!is_tracked(import, thread) || schedule->activity == SPC_ACTIVITY_RUNNING)
        return NULL;
    if (schedule->activity == SPC_ACTIVITY_UNKNOWN)
        return start_running(import, thread, cpu, SPC_ACTIVITY_UNKNOWN);
    if (!schedule->sampled_at && import->now - schedule->since > SWITCH_SLACK)
        schedule->sampled_at = import->now;
    return NULL;
}

spc_error *spc_schedule_on_proof_of_running(spc_import *import, spc_thread_state *thread,
                                            uint32_t cpu)
{
    if (!is_tracked(import, thread) || thread->schedule.activity == SPC_ACTIVITY_RUNNING)
        return NULL;
    return start_running(import, thread, cpu, SPC_ACTIVITY_UNKNOWN);
}

spc_error *spc_schedule_finish(spc_import *import, spc_thread_state *thread, uint64_t end)
{
    if (!is_tracked(import, thread) || !thread->is_observed)
        return NULL;
    spc_activity activity = thread->schedule.activity;
    if (activity != SPC_ACTIVITY_UNKNOWN && !(thread->flags & SPC_THREAD_EXITED))
        thread->last_time = SPC_MAX(thread->last_time, end);
    return close_span(import, thread, thread->last_time, activity);
}
