#include "perfdata/chunks.h"

#include "base/pipeline.h"
#include "perfdata/framer.h"
#include "perfdata/hollow.h"
#include "perfdata/index.h"

enum {
    /* A block has room for a chunk and the rest of its last record. */
    CHUNK_SIZE = SPC_BLOCK_SIZE - (SPC_PERF_MAX_RECORD + 1),
    /* This much more is read at once, which mostly saves a second read for that record. */
    USUAL_OVERHANG = 2048,
    LIKELY_HEADERS = 4,
    MOST_AHEAD = 512,
    /* Reading a stack copy twice takes longer than keeping it, so this much is kept whole. */
    WHOLE_BYTES = 20 << 20
};

struct chunk {
    uint64_t offset; /* In the file. */
    spc_block *block;
    size_t start, end; /* Of its records, in the block. */
    bool is_guessed;
};

struct chunks {
    spc_session *session;
    spc_stream *stream;
    uint64_t file_size, end;
    uint64_t next_record, next_chunk;
    spc_pipeline *pipeline;
    size_t submitted, taken;
    struct chunk ring[MOST_AHEAD + 1];
};

static spc_cursor bytes_from(const struct chunks *chunks, const spc_block *block, size_t offset)
{
    spc_cursor bytes =
        spc_cursor_make(block->bytes.data, block->bytes.size, chunks->session->big_endian);
    spc_cursor_bytes(&bytes, offset);
    return bytes;
}

static bool looks_like_records(spc_cursor bytes)
{
    for (int i = 0; i < LIKELY_HEADERS && spc_cursor_left(&bytes) >= SPC_PERF_HEADER_SIZE; i++) {
        spc_record_header header = spc_record_header_decode(&bytes);
        if (header.type == 0 || header.type > UINT16_MAX || header.size == 0 || header.size % 8)
            return false;
        spc_cursor_bytes(&bytes, header.size - SPC_PERF_HEADER_SIZE);
    }
    return true;
}

/* The kernel's records keep the 8-byte alignment that `chunk->start` has. */
static void guess_start(const struct chunks *chunks, struct chunk *chunk)
{
    while (!looks_like_records(bytes_from(chunks, chunk->block, chunk->start)))
        chunk->start += 8;
}

/* Fills the block up to a size, or to the end of the records. */
static spc_error *fill(const struct chunks *chunks, const struct chunk *chunk, size_t size)
{
    spc_buffer *bytes = &chunk->block->bytes;
    size = (size_t)SPC_MIN(size, chunks->end - chunk->offset);
    if (size <= bytes->size)
        return NULL;
    SPC_TRY(spc_stream_read_at(chunks->stream, chunk->offset + bytes->size,
                               bytes->data + bytes->size, size - bytes->size));
    bytes->size = size;
    return NULL;
}

static spc_error *index_chunk(const struct chunks *chunks, struct chunk *chunk)
{
    spc_block *block = chunk->block;
    block->entries.count = block->stretches.count = 0;
    chunk->end = chunk->start;
    SPC_TRY(spc_index_records(chunks->session, block, &chunk->end, CHUNK_SIZE));
    spc_record_header header;
    uint64_t extent = spc_record_extent(bytes_from(chunks, block, chunk->end), &header);
    if (chunk->end >= CHUNK_SIZE || extent > SPC_BLOCK_SIZE - chunk->end)
        return NULL;
    SPC_TRY(fill(chunks, chunk, chunk->end + (size_t)extent));
    return spc_index_records(chunks->session, block, &chunk->end, CHUNK_SIZE);
}

static spc_error *read_chunk(void *context, void *item, unsigned worker)
{
    (void)worker;
    const struct chunks *chunks = context;
    struct chunk *chunk = item;
    SPC_TRY(fill(chunks, chunk, CHUNK_SIZE + USUAL_OVERHANG));
    if (chunk->is_guessed)
        guess_start(chunks, chunk);
    return index_chunk(chunks, chunk);
}

static bool can_submit(const struct chunks *chunks, size_t ahead)
{
    return chunks->next_chunk < chunks->end &&
           chunks->submitted - chunks->taken < SPC_MIN(ahead, MOST_AHEAD);
}

static spc_error *submit(struct chunks *chunks)
{
    struct chunk *chunk = &chunks->ring[chunks->submitted % SPC_COUNT(chunks->ring)];
    const uint64_t distance = chunks->next_record - chunks->next_chunk;
    *chunk = (struct chunk){.offset = chunks->next_chunk,
                            .is_guessed = chunks->next_record < chunks->next_chunk};
    chunk->start = (size_t)(chunk->is_guessed ? distance % 8 : distance);
    SPC_TRY(spc_block_take(&chunks->session->pool, &chunk->block));
    chunks->next_chunk += CHUNK_SIZE;
    chunks->submitted++;
    return spc_pipeline_submit(chunks->pipeline, chunk);
}

/* While one round is delivered, the next is read into the blocks that become free. */
static spc_error *refill_spare_blocks(void *context)
{
    struct chunks *chunks = context;
    while (can_submit(chunks, MOST_AHEAD) && spc_block_pool_has_spare(&chunks->session->pool))
        SPC_TRY(submit(chunks));
    return NULL;
}

/* Adding records submits more chunks, so it is done outside the pipeline's call. */
static spc_error *take_chunk(struct chunks *chunks, bool *goes_on)
{
    SPC_TRY(spc_pipeline_collect(chunks->pipeline));
    struct chunk *chunk = &chunks->ring[chunks->taken++ % SPC_COUNT(chunks->ring)];
    if (chunk->offset + chunk->start != chunks->next_record) {
        chunk->start = (size_t)(chunks->next_record - chunk->offset);
        SPC_TRY(index_chunk(chunks, chunk));
    }
    chunks->next_record = chunk->offset + chunk->end;
    *goes_on = chunk->end >= CHUNK_SIZE && chunks->next_record < chunks->end;
    if (chunks->session->sorter.held_bytes > WHOLE_BYTES)
        SPC_TRY(spc_block_hollow(chunks->session, chunk->offset, &chunk->block));
    SPC_TRY(spc_session_add_indexed(chunks->session, chunk->block));
    spc_block_release(chunk->block);
    chunk->block = NULL;
    return NULL;
}

static spc_error *read_chunks(struct chunks *chunks)
{
    spc_session *session = chunks->session;
    const unsigned jobs = SPC_MAX(session->options->jobs, 1);
    SPC_TRY(spc_pipeline_create(jobs, MOST_AHEAD, (spc_pipeline_steps){read_chunk, NULL, chunks},
                                &chunks->pipeline));
    session->read_on = jobs > 1 ? refill_spare_blocks : NULL;
    session->reader = chunks;
    const size_t ahead = jobs > 1 ? 2 * (size_t)jobs + SPC_WAKING_BLOCKS : 1;
    for (bool goes_on = true; goes_on;) {
        SPC_TRY(spc_progress(session->options, "reading", chunks->next_record, chunks->file_size));
        /* It starts slowly, since the first chunk may show that the records are compressed. */
        while (can_submit(chunks, SPC_MIN(ahead, 2 * chunks->taken + 1)))
            SPC_TRY(submit(chunks));
        SPC_TRY(take_chunk(chunks, &goes_on));
    }
    return NULL;
}

spc_error *spc_chunks_read(spc_session *session, spc_stream *stream, uint64_t *left,
                           bool *is_at_end)
{
    const uint64_t start = spc_stream_position(stream);
    struct chunks chunks = {
        .session = session, .stream = stream, .next_record = start, .next_chunk = start};
    *is_at_end = false;
    if (!spc_stream_size(stream, &chunks.file_size))
        return NULL;
    session->file = stream;
    chunks.end = start + SPC_MIN(*left, chunks.file_size - start);
    spc_error *error = start < chunks.end ? read_chunks(&chunks) : NULL;
    session->read_on = NULL;
    session->reader = NULL;
    spc_pipeline_destroy(chunks.pipeline);
    for (size_t i = 0; i < SPC_COUNT(chunks.ring); i++)
        spc_block_release(chunks.ring[i].block);
    SPC_TRY(error);
    if (*left != SPC_TO_THE_END)
        *left -= chunks.next_record - start;
    *is_at_end = chunks.next_record == chunks.end;
    return spc_stream_seek(stream, chunks.next_record);
}
