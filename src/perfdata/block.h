/* Reused buffers of whole records. A record stays where it was read until it has been imported. */
#ifndef SPC_PERFDATA_BLOCK_H
#define SPC_PERFDATA_BLOCK_H

#include "base/buffer.h"
#include "base/vec.h"

#include <pthread.h>

enum {
    SPC_BLOCK_SIZE = 320 * 1024,
    /* A waiting thread is woken for this many, since waking costs more than one block does. */
    SPC_WAKING_BLOCKS = 4
};

/* All that ordering a record and following its thread need, so that its bytes can stay cold. */
typedef struct spc_queued {
    uint64_t time;
    int32_t pid, tid;
    uint32_t cpu;
    uint32_t offset; /* In its block. */
    uint16_t misc, size;
    uint16_t attr;
    uint8_t type;
    bool is_hollow; /* Then `size` is less than its header says: see hollow.h. */
} spc_queued;

_Static_assert(sizeof(spc_queued) == 32,
               "entries are spilled as they are, so they have no padding");

/*
 * Consecutive records of a block. Either they are a run, which is in time order and can be queued
 * whole, or they have no entries and the session must look at each.
 */
typedef struct spc_stretch {
    uint32_t start, end;   /* Of their bytes. */
    uint32_t first, count; /* Of their entries. */
    bool has_many_cpus;
} spc_stretch;

typedef struct spc_block {
    spc_buffer bytes;
    SPC_VEC(spc_queued) entries;
    SPC_VEC(spc_stretch) stretches;
    uint64_t attrs_version; /* When the stretches were listed. */

    unsigned references; /* Only the thread that holds the block may change them. */
    unsigned queued_runs;
    size_t queued_size;          /* What the sorter counts against its budget. */
    struct spc_block_pool *pool; /* NULL in one with hollow samples. */
    struct spc_block *next;      /* In the pool, or in a queue. */
} spc_block;

/* Any thread may take blocks from a pool and release them to it. */
typedef struct spc_block_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* Is signalled when some blocks are free. */
    spc_block *free_blocks;
    size_t free_count;
} spc_block_pool;

void spc_block_pool_init(spc_block_pool *pool);

/* All blocks must have been released. */
void spc_block_pool_free(spc_block_pool *pool);

/* Whether a block is free, beyond the few that the sorter needs to read its runs back. */
bool spc_block_pool_has_spare(spc_block_pool *pool);

/* Gives an empty block with room for SPC_BLOCK_SIZE bytes, and one reference. */
spc_error *spc_block_take(spc_block_pool *pool, spc_block **out);

/* Likewise, but it has no room yet, and is freed rather than reused. */
spc_error *spc_block_create_hollow(spc_block **out);

/* Takes a reference, on the thread that the block's records are delivered to. */
static inline void spc_block_retain(spc_block *block)
{
    block->references++;
}

/* Drops a reference. Accepts NULL. */
void spc_block_release(spc_block *block);

#endif
