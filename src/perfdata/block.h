/* Reused buffers of whole records. A record stays where it was read until it has been imported. */
#ifndef SPC_PERFDATA_BLOCK_H
#define SPC_PERFDATA_BLOCK_H

#include "base/buffer.h"

#include <pthread.h>

enum {
    SPC_BLOCK_SIZE = 512 * 1024,
    /* A waiting thread is woken for this many, since waking costs more than one block does. */
    SPC_WAKING_BLOCKS = 4
};

typedef struct spc_block {
    spc_buffer bytes;
    unsigned references; /* Only the thread that holds the block may change them. */
    size_t queued;       /* How many of its records the sorter holds. */
    struct spc_block_pool *pool;
    struct spc_block *next; /* In the pool, or in a queue. */
} spc_block;

/* Any thread may take blocks from a pool and release them to it. */
typedef struct spc_block_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* Is signalled when some blocks are free. */
    spc_block *free_blocks;
    size_t free_count;
    bool ran_dry; /* A block had to be made. Whoever heeds this clears it. */
} spc_block_pool;

void spc_block_pool_init(spc_block_pool *pool);

/* All blocks must have been released. */
void spc_block_pool_free(spc_block_pool *pool);

/* Gives an empty block with room for SPC_BLOCK_SIZE bytes, and one reference. */
spc_error *spc_block_take(spc_block_pool *pool, spc_block **out);

/*
 * Adds a block whose memory has been touched. Page faults are most of what it costs to read into a
 * new block, so a thread that waits for records can take them off the one that reads.
 */
spc_error *spc_block_pool_grow(spc_block_pool *pool);

/* Takes a reference, on the thread that the block's records are delivered to. */
static inline void spc_block_retain(spc_block *block)
{
    block->references++;
}

/* Drops a reference. Accepts NULL. */
void spc_block_release(spc_block *block);

#endif
