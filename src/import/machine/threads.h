/* Processes and threads over time: forks, execs, names, exits and the reuse of ids. */
#ifndef SPC_IMPORT_MACHINE_THREADS_H
#define SPC_IMPORT_MACHINE_THREADS_H

#include "import/state.h"

/* Gives the thread that has these ids now, making one if need be. Either id may be -1. */
spc_error *spc_threads_get(spc_import *import, int32_t pid, int32_t tid, spc_thread_state **out);

/* Gives a CPU's idle task. */
spc_error *spc_threads_get_idle(spc_import *import, uint32_t cpu, spc_thread_state **out);

/* Returns the thread that has this id now, or NULL. */
spc_thread_state *spc_threads_find(const spc_import *import, int32_t tid);

spc_error *spc_threads_get_process(spc_import *import, int32_t pid, spc_process **out);

spc_error *spc_threads_on_fork(spc_import *import, const spc_record *record);
spc_error *spc_threads_on_comm(spc_import *import, const spc_record *record);
spc_error *spc_threads_on_exit(spc_import *import, const spc_record *record);

/* Widens a thread's life to hold the present. */
static inline void spc_thread_observe(const spc_import *import, spc_thread_state *thread)
{
    if (SPC_UNLIKELY(!thread->is_observed)) {
        thread->is_observed = true;
        thread->first_time = thread->schedule.since = import->now;
    }
    thread->last_time = import->now;
}

spc_error *spc_thread_define_task(spc_import *import, spc_thread_state *thread);

/* Gives the spool's index for a thread under its present names. */
static inline spc_error *spc_thread_task(spc_import *import, spc_thread_state *thread,
                                         uint32_t *task)
{
    if (SPC_UNLIKELY(thread->task == SPC_NONE ||
                     thread->task_process_name != thread->process->name))
        SPC_TRY(spc_thread_define_task(import, thread));
    *task = thread->task;
    return NULL;
}

/* Ends all threads, and writes their last names and lifetimes. */
spc_error *spc_threads_finish(spc_import *import);

void spc_threads_free(spc_import *import);

#endif
