/* Processes and threads over time: forks, execs, names, cgroups, exits and the reuse of ids. */
#ifndef SPC_IMPORT_MACHINE_THREADS_H
#define SPC_IMPORT_MACHINE_THREADS_H

#include "import/machine/mappings.h"
#include "import/sched/schedule.h"
#include "import/timeline/lane.h"

typedef struct spc_process {
    int32_t pid, parent_pid;
    const char *name;
    uint32_t id; /* In the spool, or SPC_NONE. */
    spc_image *image;
    struct spc_thread_state *threads;
} spc_process;

typedef struct spc_thread_state {
    int32_t tid;
    uint32_t index; /* Among all threads. */
    spc_process *process;
    struct spc_thread_state *sibling;
    const char *name;
    const char *cgroup; /* That of its last sample, or NULL. */
    uint64_t cgroup_id;
    uint32_t id;   /* In the spool, or SPC_NONE. */
    uint32_t task; /* Likewise; it holds while the process has the name that follows. */
    const char *task_process_name;
    uint32_t flags;
    bool was_listed; /* perf found it running when it began. */
    bool is_observed, is_finished;
    uint64_t first_time, last_time;
    spc_schedule schedule;
    spc_lane lane;
} spc_thread_state;

enum {
    SPC_RECENT_THREADS = 256
};

typedef struct spc_threads {
    spc_replay *replay;
    spc_mappings *mappings;
    spc_scheduler *scheduler;
    spc_timeline *timeline;
    SPC_VEC(spc_thread_state *) list;
    SPC_VEC(spc_process *) processes;
    spc_map thread_index, process_index;
    spc_thread_state *recent[SPC_RECENT_THREADS]; /* By the low bits of the tid. */
    spc_strings names;
    spc_map cgroups; /* From the kernel's id to one of `names`. */
} spc_threads;

spc_error *spc_threads_look_up(spc_threads *threads, int32_t pid, int32_t tid,
                               spc_thread_state **out);

/* Gives the thread that has these ids now, making one if need be. Either id may be -1. */
static inline spc_error *spc_threads_get(spc_threads *threads, int32_t pid, int32_t tid,
                                         spc_thread_state **out)
{
    spc_thread_state **recent = &threads->recent[(uint32_t)tid % SPC_RECENT_THREADS];
    if (SPC_UNLIKELY(!*recent || (*recent)->tid != tid || (*recent)->process->pid != pid))
        SPC_TRY(spc_threads_look_up(threads, pid, tid, recent));
    *out = *recent;
    return NULL;
}

/* Gives a CPU's idle task. */
spc_error *spc_threads_get_idle(spc_threads *threads, uint32_t cpu, spc_thread_state **out);

/* Returns the thread that has this id now, or NULL. */
spc_thread_state *spc_threads_find(const spc_threads *threads, int32_t tid);

spc_error *spc_threads_get_process(spc_threads *threads, int32_t pid, spc_process **out);

spc_error *spc_threads_on_fork(spc_threads *threads, const spc_record *record);
spc_error *spc_threads_on_comm(spc_threads *threads, const spc_record *record);
spc_error *spc_threads_on_exit(spc_threads *threads, const spc_record *record);
spc_error *spc_threads_on_cgroup(spc_threads *threads, const spc_record *record);

/* Moves a thread to the cgroup that its sample names. */
spc_error *spc_thread_set_cgroup(spc_threads *threads, spc_thread_state *thread, uint64_t id);

/* Widens a thread's life to hold the present. */
static inline void spc_thread_observe(spc_thread_state *thread, uint64_t now)
{
    if (SPC_UNLIKELY(!thread->is_observed)) {
        thread->is_observed = true;
        thread->first_time = thread->schedule.since = now;
    }
    thread->last_time = now;
}

spc_error *spc_thread_define_task(spc_threads *threads, spc_thread_state *thread);

/* Gives the spool's index for a thread under its present names. */
static inline spc_error *spc_thread_task(spc_threads *threads, spc_thread_state *thread,
                                         uint32_t *task)
{
    if (SPC_UNLIKELY(thread->task == SPC_NONE ||
                     thread->task_process_name != thread->process->name))
        SPC_TRY(spc_thread_define_task(threads, thread));
    *task = thread->task;
    return NULL;
}

/* Ends all threads, and defines their last names and lifetimes. */
spc_error *spc_threads_finish(spc_threads *threads);

void spc_threads_free(spc_threads *threads);

#endif
