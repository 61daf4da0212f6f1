#include "perfdata/read_ahead.h"

#include "base/parallel.h"
#include "perfdata/index.h"

enum {
    DEPTH = 3 * SPC_WAKING_BLOCKS,
    /* What the framer may take for one block, so that refilling never makes the pool grow. */
    FRAMER_BLOCKS = 2
};

spc_error *spc_next_indexed(spc_session *session, spc_framer *framer, spc_block **out)
{
    spc_block *block;
    SPC_TRY(spc_framer_next(framer, &block));
    spc_error *error = block ? spc_index_block(session, block) : NULL;
    if (error)
        spc_block_release(block);
    else
        *out = block;
    return error;
}

/* Returns false if the reading is to stop. */
static bool wait_for_room(spc_read_ahead *ahead, spc_block_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (ahead->count >= DEPTH && pool->free_count < FRAMER_BLOCKS && !ahead->must_stop)
        pthread_cond_wait(&pool->changed, &pool->lock);
    bool goes_on = !ahead->must_stop;
    pthread_mutex_unlock(&pool->lock);
    return goes_on;
}

static void push(spc_read_ahead *ahead, spc_block *block)
{
    block->next = NULL;
    *(ahead->count++ ? &ahead->last->next : &ahead->first) = block;
    ahead->last = block;
}

static spc_block *pop(spc_read_ahead *ahead)
{
    spc_block *block = ahead->first;
    if (block) {
        ahead->first = block->next;
        ahead->count--;
    }
    return block;
}

static void *produce(void *argument)
{
    spc_read_ahead *ahead = argument;
    spc_block_pool *pool = ahead->framer->pool;
    for (bool goes_on = true; goes_on;) {
        spc_block *block = NULL;
        spc_error *error = spc_next_indexed(ahead->session, ahead->framer, &block);
        pthread_mutex_lock(&pool->lock);
        if (block)
            push(ahead, block);
        ahead->error = error;
        ahead->is_done = !block;
        bool has_enough = ahead->is_done || ahead->count >= SPC_WAKING_BLOCKS;
        pthread_mutex_unlock(&pool->lock);
        if (has_enough)
            pthread_cond_broadcast(&pool->changed);
        goes_on = block && wait_for_room(ahead, pool);
    }
    return NULL;
}

void spc_read_ahead_start(spc_read_ahead *ahead, spc_session *session, spc_framer *framer,
                          bool use_thread)
{
    *ahead = (spc_read_ahead){.session = session, .framer = framer};
    ahead->has_thread = use_thread && spc_thread_start(&ahead->thread, produce, ahead);
}

spc_error *spc_read_ahead_next(spc_read_ahead *ahead, spc_block **out)
{
    if (!ahead->has_thread)
        return spc_next_indexed(ahead->session, ahead->framer, out);
    spc_block_pool *pool = ahead->framer->pool;
    spc_error *error = NULL;
    pthread_mutex_lock(&pool->lock);
    while (ahead->count == 0 && !ahead->is_done)
        pthread_cond_wait(&pool->changed, &pool->lock);
    *out = pop(ahead);
    if (!*out) {
        error = ahead->error;
        ahead->error = NULL;
    }
    bool has_room = ahead->count <= DEPTH - SPC_WAKING_BLOCKS;
    pthread_mutex_unlock(&pool->lock);
    if (has_room)
        pthread_cond_broadcast(&pool->changed);
    return error;
}

void spc_read_ahead_stop(spc_read_ahead *ahead)
{
    if (!ahead->has_thread)
        return;
    spc_block_pool *pool = ahead->framer->pool;
    pthread_mutex_lock(&pool->lock);
    ahead->must_stop = true;
    if (!ahead->is_done)
        spc_stream_interrupt(ahead->framer->stream);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    pthread_join(ahead->thread, NULL);
    while (ahead->count)
        spc_block_release(pop(ahead));
    spc_error_destroy(ahead->error);
    ahead->has_thread = false;
}
