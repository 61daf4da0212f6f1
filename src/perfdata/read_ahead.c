#include "perfdata/read_ahead.h"

#include "base/parallel.h"

/* Each side wakes the other only at half a queue, since waking costs more than a block. */
enum {
    WAKING_COUNT = SPC_READ_AHEAD_DEPTH / 2
};

/* Returns false if the reading is to stop. */
static bool wait_for_room(spc_read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->lock);
    while (ahead->count == SPC_READ_AHEAD_DEPTH && !ahead->must_stop)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    bool goes_on = !ahead->must_stop;
    pthread_mutex_unlock(&ahead->lock);
    return goes_on;
}

static void *produce(void *argument)
{
    spc_read_ahead *ahead = argument;
    for (bool goes_on = true; goes_on;) {
        spc_block *block = NULL;
        spc_error *error = spc_framer_next(ahead->framer, &block);
        pthread_mutex_lock(&ahead->lock);
        if (block)
            ahead->queue[(ahead->first + ahead->count++) % SPC_READ_AHEAD_DEPTH] = block;
        ahead->error = error;
        ahead->is_done = !block;
        bool has_enough = ahead->is_done || ahead->count >= WAKING_COUNT;
        pthread_mutex_unlock(&ahead->lock);
        if (has_enough)
            pthread_cond_signal(&ahead->changed);
        goes_on = block && wait_for_room(ahead);
    }
    return NULL;
}

void spc_read_ahead_start(spc_read_ahead *ahead, spc_framer *framer, bool use_thread)
{
    *ahead = (spc_read_ahead){
        .framer = framer, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    ahead->has_thread = use_thread && spc_thread_start(&ahead->thread, produce, ahead);
}

static spc_block *pop(spc_read_ahead *ahead)
{
    if (ahead->count == 0)
        return NULL;
    spc_block *block = ahead->queue[ahead->first];
    ahead->first = (ahead->first + 1) % SPC_READ_AHEAD_DEPTH;
    ahead->count--;
    return block;
}

spc_error *spc_read_ahead_next(spc_read_ahead *ahead, spc_block **out)
{
    if (!ahead->has_thread)
        return spc_framer_next(ahead->framer, out);
    spc_error *error = NULL;
    pthread_mutex_lock(&ahead->lock);
    while (ahead->count == 0 && !ahead->is_done)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    *out = pop(ahead);
    if (!*out) {
        error = ahead->error;
        ahead->error = NULL;
    }
    bool has_room = ahead->count <= WAKING_COUNT;
    pthread_mutex_unlock(&ahead->lock);
    if (has_room)
        pthread_cond_signal(&ahead->changed);
    return error;
}

void spc_read_ahead_stop(spc_read_ahead *ahead)
{
    if (!ahead->has_thread)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->must_stop = true;
    if (!ahead->is_done)
        spc_stream_interrupt(ahead->framer->stream);
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    pthread_join(ahead->thread, NULL);
    while (ahead->count)
        spc_block_release(pop(ahead));
    spc_error_destroy(ahead->error);
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    ahead->has_thread = false;
}
