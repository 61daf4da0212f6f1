#include "perfdata/block.h"

#include <stdlib.h>

enum {
    KEPT_BLOCKS = SPC_WAKING_BLOCKS
};

void spc_block_pool_init(spc_block_pool *pool)
{
    *pool = (spc_block_pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL};
}

static void destroy(spc_block *block)
{
    spc_buffer_free(&block->bytes);
    SPC_VEC_FREE(&block->entries);
    SPC_VEC_FREE(&block->stretches);
    free(block);
}

void spc_block_pool_free(spc_block_pool *pool)
{
    while (pool->free_blocks) {
        spc_block *next = pool->free_blocks->next;
        destroy(pool->free_blocks);
        pool->free_blocks = next;
    }
    pool->free_count = 0;
}

bool spc_block_pool_has_spare(spc_block_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    bool has_spare = pool->free_count > KEPT_BLOCKS;
    pthread_mutex_unlock(&pool->lock);
    return has_spare;
}

spc_error *spc_block_take(spc_block_pool *pool, spc_block **out)
{
    pthread_mutex_lock(&pool->lock);
    spc_block *block = pool->free_blocks;
    if (block) {
        pool->free_blocks = block->next;
        pool->free_count--;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!block && !(block = calloc(1, sizeof *block)))
        return spc_no_memory();
    block->bytes.size = block->entries.count = block->stretches.count = 0;
    if (!spc_buffer_room(&block->bytes, SPC_BLOCK_SIZE)) {
        destroy(block);
        return spc_no_memory();
    }
    block->references = 1;
    block->pool = pool;
    *out = block;
    return NULL;
}

spc_error *spc_block_create_hollow(spc_block **out)
{
    spc_block *block = calloc(1, sizeof *block);
    if (!block)
        return spc_no_memory();
    block->references = 1;
    *out = block;
    return NULL;
}

void spc_block_release(spc_block *block)
{
    if (!block || --block->references)
        return;
    if (!block->pool || block->bytes.capacity > SPC_BLOCK_SIZE + 1) {
        destroy(block);
        return;
    }
    spc_block_pool *pool = block->pool;
    pthread_mutex_lock(&pool->lock);
    block->next = pool->free_blocks;
    pool->free_blocks = block;
    bool has_enough = ++pool->free_count >= SPC_WAKING_BLOCKS;
    pthread_mutex_unlock(&pool->lock);
    if (has_enough)
        pthread_cond_broadcast(&pool->changed);
}
