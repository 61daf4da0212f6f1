/* Hands the inputs of --merge or --vs to a merger in their order, though they open in parallel. */
#ifndef CLI_GATHER_H
#define CLI_GATHER_H

#include "arguments.h"

#include <pthread.h>

typedef struct gathering {
    const arguments *args;
    spc_merger *merger;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t turn;     /* The input that is added next. */
    bool has_failed; /* Then the later inputs are only checked. */
} gathering;

void gathering_init(gathering *inputs, const arguments *args, spc_merger *merger);
void gathering_free(gathering *inputs);

/* Waits for the inputs before this one, then adds it. `spool` is NULL if it could not be opened. */
spc_error *gather(gathering *inputs, size_t index, const spc_spool *spool);

#endif
