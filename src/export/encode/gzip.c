#include "export/encode/gzip.h"

#include "base/pipeline.h"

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
    uint32_t checksum;
    bool is_last;
};

struct spc_gzip {
    spc_write_fn *write;
    void *context;
    bool has_header;
    uint32_t checksum, size;
    spc_pipeline *pipeline;
    z_stream streams[MAX_THREADS]; /* One for each worker, made when first needed. */
    struct block blocks[MAX_THREADS * BLOCKS_PER_THREAD + 1];
    size_t ring_size, added;
};

static bool start_stream(z_stream *stream)
{
    if (stream->state)
        return deflateReset(stream) == Z_OK;
    return deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK;
}

/* A block ends on a byte and refers to no other, so blocks can be joined. */
static spc_error *compress_block(void *context, void *item, unsigned worker)
{
    z_stream *stream = &((spc_gzip *)context)->streams[worker];
    struct block *block = item;
    if (block->input.size > INT32_MAX || !start_stream(stream))
        return spc_no_memory();
    size_t room = deflateBound(stream, block->input.size) + FLUSH_ROOM;
    block->output.size = 0;
    stream->next_out = spc_buffer_room(&block->output, room);
    stream->avail_out = (uInt)room;
    stream->next_in = block->input.data;
    stream->avail_in = (uInt)block->input.size;
    if (!stream->next_out || deflate(stream, block->is_last ? Z_FINISH : Z_SYNC_FLUSH) < Z_OK ||
        !stream->avail_out)
        return spc_no_memory();
    spc_buffer_commit(&block->output, stream->next_out);
    block->checksum = (uint32_t)crc32_z(0, block->input.data, block->input.size);
    return NULL;
}

static spc_error *write_block(void *context, void *item)
{
    /* Deflate, with no flags and no time, from Unix. */
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    spc_gzip *gzip = context;
    const struct block *block = item;
    if (!gzip->has_header)
        SPC_TRY(gzip->write(gzip->context, header, sizeof header));
    gzip->has_header = true;
    gzip->checksum =
        (uint32_t)crc32_combine(gzip->checksum, block->checksum, (z_off_t)block->input.size);
    gzip->size += (uint32_t)block->input.size;
    return gzip->write(gzip->context, block->output.data, block->output.size);
}

static spc_error *add_block(spc_gzip *gzip, spc_buffer *bytes, bool is_last)
{
    struct block *block = &gzip->blocks[gzip->added++ % gzip->ring_size];
    spc_buffer spare = block->input;
    block->input = *bytes;
    block->is_last = is_last;
    *bytes = spare;
    bytes->size = 0;
    return spc_pipeline_submit(gzip->pipeline, block);
}

spc_error *spc_gzip_create(unsigned jobs, spc_write_fn *write, void *context, spc_gzip **out)
{
    spc_gzip *gzip = malloc(sizeof *gzip);
    if (!gzip)
        return spc_no_memory();
    unsigned threads = SPC_MIN(jobs, MAX_THREADS);
    size_t depth = threads > 1 ? threads * BLOCKS_PER_THREAD : 1;
    *gzip = (spc_gzip){.write = write, .context = context, .ring_size = depth + 1};
    spc_error *error = spc_pipeline_create(
        threads, depth, (spc_pipeline_steps){compress_block, write_block, gzip}, &gzip->pipeline);
    if (error)
        free(gzip);
    else
        *out = gzip;
    return error;
}

spc_error *spc_gzip_add(spc_gzip *gzip, spc_buffer *block)
{
    return add_block(gzip, block, false);
}

spc_error *spc_gzip_finish(spc_gzip *gzip, spc_buffer *block)
{
    SPC_TRY(add_block(gzip, block, true));
    SPC_TRY(spc_pipeline_drain(gzip->pipeline));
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
    spc_pipeline_destroy(gzip->pipeline);
    for (size_t i = 0; i < MAX_THREADS; i++)
        deflateEnd(&gzip->streams[i]);
    for (size_t i = 0; i < gzip->ring_size; i++) {
        spc_buffer_free(&gzip->blocks[i].input);
        spc_buffer_free(&gzip->blocks[i].output);
    }
    free(gzip);
}
