#include "workers.h"

#include "util.h"

#include <pthread.h>
#include <stdlib.h>

/* A worker runs the library as the main thread does, so it gets as much stack. */
#define STACK_SIZE ((size_t)8 << 20)

void run_workers(unsigned count, void *(*work)(void *data), void *data)
{
    pthread_t *threads = allocate(count, sizeof *threads);
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        die_of_no_memory();
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    unsigned started = 0;
    while (started + 1 < count && pthread_create(&threads[started], &attributes, work, data) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    work(data);
    while (started)
        pthread_join(threads[--started], NULL);
    free(threads);
}
