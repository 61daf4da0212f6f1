#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* libiberty's callback demanglers and libdw's recursion need more than some C libraries give. */
#define STACK_SIZE ((size_t)8 << 20)

unsigned spc_available_cpus(void)
{
    cpu_set_t set;
    long count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}

bool spc_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t blocked, previous;
    sigfillset(&blocked);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < SPC_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

struct loop {
    spc_task_fn *task;
    void *context;
    size_t count;
    atomic_size_t next;
};

struct worker {
    struct loop *loop;
    unsigned number;
    pthread_t thread;
    spc_error *error;
    size_t last_index;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct loop *loop = worker->loop;
    while ((worker->last_index = atomic_fetch_add(&loop->next, 1)) < loop->count) {
        worker->error = loop->task(loop->context, worker->last_index, worker->number);
        if (worker->error) {
            atomic_store(&loop->next, loop->count);
            break;
        }
    }
    return NULL;
}

spc_error *spc_parallel_for(unsigned jobs, size_t count, spc_task_fn *task, void *context)
{
    struct loop loop = {task, context, count, 0};
    size_t wanted = SPC_MIN(jobs, count), started = 0;
    struct worker *helpers = wanted > 1 ? calloc(wanted - 1, sizeof *helpers) : NULL;
    for (; helpers && started < wanted - 1; started++) {
        helpers[started] = (struct worker){.loop = &loop, .number = (unsigned)started + 1};
        if (!spc_thread_start(&helpers[started].thread, work, &helpers[started]))
            break;
    }
    struct worker first = {.loop = &loop};
    work(&first);
    for (size_t i = 0; i < started; i++) {
        struct worker *helper = &helpers[i];
        pthread_join(helper->thread, NULL);
        if (helper->error && (!first.error || helper->last_index < first.last_index)) {
            spc_error_destroy(first.error);
            first = *helper;
        } else {
            spc_error_destroy(helper->error);
        }
    }
    free(helpers);
    return first.error;
}
