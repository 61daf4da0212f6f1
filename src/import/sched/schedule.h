/*
 * Cuts each thread's observed life into spans: on a CPU, off it, or unknown. A span is known only
 * if both its ends were recorded and agree, and no loss could hide a switch within it.
 */
#ifndef SPC_IMPORT_SCHED_SCHEDULE_H
#define SPC_IMPORT_SCHED_SCHEDULE_H

#include "import/events.h"

typedef struct spc_thread_state spc_thread_state;

typedef enum spc_activity {
    SPC_ACTIVITY_UNKNOWN,
    SPC_ACTIVITY_RUNNING,
    SPC_ACTIVITY_OFF_CPU
} spc_activity;

/* What a thread has been doing since `since`. */
typedef struct spc_schedule {
    spc_activity activity;
    uint32_t cpu;
    uint64_t since;
    uint64_t woken_at; /* Or 0. */
    /* When it was first sampled well inside a gap, which shows a missed switch; or 0. */
    uint64_t sampled_at;
    uint32_t waker; /* As in spc_entry. */
    spc_wait wait;
    bool has_stack;     /* The stack that its lane keeps is where it left the CPU. */
    bool is_leaving;    /* A sample has just given that stack. */
    bool has_wait;      /* It has also said why. */
    bool began_earlier; /* The gap was under way when the recording began. */
} spc_schedule;

typedef enum spc_switch_source {
    SPC_SWITCHES_NONE,
    SPC_SWITCHES_RECORDS,
    SPC_SWITCHES_TRACEPOINT
} spc_switch_source;

/* What the recording tells of the kernel's scheduler as a whole. */
typedef struct spc_scheduler {
    spc_replay *replay;
    spc_events *events;
    struct spc_threads *threads;
    spc_switch_source source;
    const char *why_gaps_are_unknown; /* Or NULL. */
    /* Of sched_switch: its hits, and those whose thread was not seen to come back before. */
    uint64_t switch_hits, unseen_returns;
    uint64_t uncertain_until; /* Switches before this time may be missing. */
    bool ids_differ; /* The tracepoints' ids are of another pid namespace than the samples'. */
    spc_map threads_by_kernel_id;
} spc_scheduler;

spc_error *spc_schedule_switch_in(spc_scheduler *scheduler, spc_thread_state *thread, uint32_t cpu);

/* `wait` serves unless a sched_switch sample has just said why. */
spc_error *spc_schedule_switch_out(spc_scheduler *scheduler, spc_thread_state *thread, uint32_t cpu,
                                   spc_wait wait);

/* `waker` is NULL when an interrupt did it, whichever thread that stopped. */
spc_error *spc_schedule_wake(spc_scheduler *scheduler, spc_thread_state *thread,
                             spc_thread_state *waker);

/* The thread, which has been observed, did something now, so it is on that CPU. */
spc_error *spc_schedule_on_activity(spc_scheduler *scheduler, spc_thread_state *thread,
                                    uint32_t cpu);

/* Likewise, for what cannot happen near a switch-out, and so ends any gap. */
spc_error *spc_schedule_on_proof_of_running(spc_scheduler *scheduler, spc_thread_state *thread,
                                            uint32_t cpu);

/*
 * Says that a thread has been off its CPU since the recording began, unless it has been observed
 * or is younger than that.
 */
void spc_schedule_was_waiting(spc_scheduler *scheduler, spc_thread_state *thread);

/* Closes the last span. A thread that has not exited is taken to go on as it was until `end`. */
spc_error *spc_schedule_finish(spc_scheduler *scheduler, spc_thread_state *thread, uint64_t end);

#endif
