/* Threads. Where one cannot be started, its work is done by the caller. */
#ifndef SPC_BASE_PARALLEL_H
#define SPC_BASE_PARALLEL_H

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

/* The CPUs that this process may run on. */
unsigned spc_available_cpus(void);

/* Starts a thread that takes no asynchronous signals, which are the application's business. */
bool spc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* `worker` is below `jobs`, and no two tasks that run at once share it. */
typedef spc_error *spc_task_fn(void *context, size_t index, unsigned worker);

/*
 * Runs a task for each index below `count`, starting them in order, on up to `jobs` threads, the
 * caller's included. After a failure no more start; the error of the lowest index is returned.
 */
spc_error *spc_parallel_for(unsigned jobs, size_t count, spc_task_fn *task, void *context);

#endif
