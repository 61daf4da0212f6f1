#include "export/encode/gzip.h"

#include "base/crc.h"
#include "base/parallel.h"
#include "export/encode/deflate_digits.h"
#include "export/encode/deflate_repeats.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    MAX_THREADS = 16,
    BLOCKS_PER_THREAD = 4,
    RAW_DEFLATE = -15,
    MEMORY_LEVEL = 8,
    FLUSH_ROOM = 64 /* What an ending may add to zlib's bound. */
};

struct block {
    spc_buffer input, output;
    spc_texture texture;
    uint32_t checksum;
    bool is_last;
    bool is_done;
};

struct worker {
    spc_gzip *gzip;
    pthread_t thread;
    z_stream stream; /* Made when first needed. */
};

struct spc_gzip {
    spc_write_fn *write;
    void *context;
    uint32_t checksum, size;

    struct worker workers[MAX_THREADS]; /* The first is the caller. */
    unsigned worker_count, worker_limit;

    /* A ring, in which written <= claimed <= added. */
    struct block blocks[MAX_THREADS * BLOCKS_PER_THREAD];
    size_t ring_size;
    size_t written;

    pthread_mutex_t lock; /* Guards what follows, and `is_done`. */
    pthread_cond_t block_added, block_done;
    size_t claimed, added;
    bool is_stopping;
};

static bool start_stream(z_stream *stream)
{
    if (stream->state)
        return deflateReset(stream) == Z_OK;
    return deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK;
}

static bool deflate_with_zlib(z_stream *stream, struct block *block)
{
    if (!start_stream(stream))
        return false;
    size_t room = deflateBound(stream, block->input.size) + FLUSH_ROOM;
    stream->next_out = spc_buffer_room(&block->output, room);
    stream->avail_out = (uInt)room;
    stream->next_in = block->input.data;
    stream->avail_in = (uInt)block->input.size;
    if (!stream->next_out || deflate(stream, block->is_last ? Z_FINISH : Z_SYNC_FLUSH) < Z_OK ||
        !stream->avail_out)
        return false;
    spc_buffer_commit(&block->output, stream->next_out);
    return true;
}

/* A block ends on a byte and refers to no other, so blocks can be joined. */
static void compress_block(struct worker *worker, struct block *block)
{
    const spc_buffer *input = &block->input;
    block->output.size = 0;
    if (block->texture == SPC_TEXTURE_DIGITS)
        spc_deflate_digits(input->data, input->size, block->is_last, &block->output);
    else if (block->texture == SPC_TEXTURE_RISING)
        spc_deflate_rising(input->data, input->size, block->is_last, &block->output);
    else if (input->size > INT32_MAX ||
             !(spc_deflate_repeats(input->data, input->size, block->is_last, &block->output) ||
               deflate_with_zlib(&worker->stream, block)))
        block->output.failed = true;
    block->checksum = spc_crc32(0, input->data, input->size);
}

/* Is called with the lock held, and lets go of it meanwhile. */
static void compress_next(struct worker *worker)
{
    spc_gzip *gzip = worker->gzip;
    struct block *block = &gzip->blocks[gzip->claimed++ % gzip->ring_size];
    pthread_mutex_unlock(&gzip->lock);
    compress_block(worker, block);
    pthread_mutex_lock(&gzip->lock);
    block->is_done = true;
    pthread_cond_signal(&gzip->block_done);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    spc_gzip *gzip = worker->gzip;
    pthread_mutex_lock(&gzip->lock);
    while (!gzip->is_stopping) {
        if (gzip->claimed < gzip->added)
            compress_next(worker);
        else
            pthread_cond_wait(&gzip->block_added, &gzip->lock);
    }
    pthread_mutex_unlock(&gzip->lock);
    return NULL;
}

/* Writes the oldest block, and compresses others rather than wait for it. */
static spc_error *write_oldest(spc_gzip *gzip)
{
    struct block *block = &gzip->blocks[gzip->written % gzip->ring_size];
    pthread_mutex_lock(&gzip->lock);
    while (!block->is_done) {
        if (gzip->claimed < gzip->added)
            compress_next(&gzip->workers[0]);
        else
            pthread_cond_wait(&gzip->block_done, &gzip->lock);
    }
    pthread_mutex_unlock(&gzip->lock);
    SPC_TRY(spc_buffer_check(&block->output));
    if (gzip->written++ == 0) {
        /* Deflate, with no flags and no time, from Unix. */
        static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
        SPC_TRY(gzip->write(gzip->context, header, sizeof header));
    }
    gzip->checksum =
        (uint32_t)crc32_combine(gzip->checksum, block->checksum, (z_off_t)block->input.size);
    gzip->size += (uint32_t)block->input.size;
    return gzip->write(gzip->context, block->output.data, block->output.size);
}

static void start_worker(spc_gzip *gzip)
{
    struct worker *worker = &gzip->workers[gzip->worker_count];
    worker->gzip = gzip;
    if (spc_thread_start(&worker->thread, work, worker))
        gzip->worker_count++;
    else
        gzip->worker_limit = gzip->worker_count;
}

static spc_error *add_block(spc_gzip *gzip, spc_buffer *bytes, spc_texture texture, bool is_last)
{
    if (gzip->added - gzip->written == gzip->ring_size)
        SPC_TRY(write_oldest(gzip));
    struct block *block = &gzip->blocks[gzip->added % gzip->ring_size];
    spc_buffer spare = block->input;
    *block = (struct block){*bytes, block->output, texture, .is_last = is_last};
    *bytes = spare;
    bytes->size = 0;

    pthread_mutex_lock(&gzip->lock);
    gzip->added++;
    pthread_cond_signal(&gzip->block_added);
    pthread_mutex_unlock(&gzip->lock);
    if (!is_last && gzip->worker_count < gzip->worker_limit)
        start_worker(gzip);
    return NULL;
}

spc_error *spc_gzip_create(unsigned jobs, spc_write_fn *write, void *context, spc_gzip **out)
{
    spc_gzip *gzip = malloc(sizeof *gzip);
    if (!gzip)
        return spc_no_memory();
    unsigned threads = SPC_MIN(jobs, MAX_THREADS);
    *gzip = (spc_gzip){.write = write,
                       .context = context,
                       .workers = {{.gzip = gzip}},
                       .worker_count = 1,
                       .worker_limit = threads,
                       .ring_size = threads > 1 ? threads * BLOCKS_PER_THREAD : 1,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .block_added = PTHREAD_COND_INITIALIZER,
                       .block_done = PTHREAD_COND_INITIALIZER};
    *out = gzip;
    return NULL;
}

spc_error *spc_gzip_add(spc_gzip *gzip, spc_buffer *block, spc_texture texture)
{
    return add_block(gzip, block, texture, false);
}

spc_error *spc_gzip_finish(spc_gzip *gzip, spc_buffer *block, spc_texture texture)
{
    SPC_TRY(add_block(gzip, block, texture, true));
    while (gzip->written < gzip->added)
        SPC_TRY(write_oldest(gzip));
    uint8_t trailer[8];
    for (unsigned i = 0; i < 4; i++) {
        trailer[i] = (uint8_t)(gzip->checksum >> 8 * i);
        trailer[4 + i] = (uint8_t)(gzip->size >> 8 * i);
    }
    return gzip->write(gzip->context, trailer, sizeof trailer);
}

void spc_gzip_destroy(spc_gzip *gzip)
{
    if (!gzip)
        return;
    pthread_mutex_lock(&gzip->lock);
    gzip->is_stopping = true;
    pthread_cond_broadcast(&gzip->block_added);
    pthread_mutex_unlock(&gzip->lock);
    for (unsigned i = 0; i < gzip->worker_count; i++) {
        struct worker *worker = &gzip->workers[i];
        if (i)
            pthread_join(worker->thread, NULL);
        deflateEnd(&worker->stream);
    }
    for (size_t i = 0; i < gzip->ring_size; i++) {
        spc_buffer_free(&gzip->blocks[i].input);
        spc_buffer_free(&gzip->blocks[i].output);
    }
    pthread_cond_destroy(&gzip->block_added);
    pthread_cond_destroy(&gzip->block_done);
    pthread_mutex_destroy(&gzip->lock);
    free(gzip);
}
