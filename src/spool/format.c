#include "spool/format.h"

#include <inttypes.h>
#include <zlib.h>
#include <zstd_errors.h>

uint32_t spc_chunk_checksum(const uint8_t *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

size_t spc_table_size(const spc_model *model, unsigned table)
{
    const size_t sizes[SPC_TABLE_COUNT] = {
        [SPC_TABLE_EVENTS] = model->events.count,       [SPC_TABLE_SOURCES] = model->sources.count,
        [SPC_TABLE_MODULES] = model->modules.count,     [SPC_TABLE_FRAMES] = model->frames.count,
        [SPC_TABLE_STRINGS] = model->strings.count,     [SPC_TABLE_NODES] = model->nodes.count,
        [SPC_TABLE_PROCESSES] = model->processes.count, [SPC_TABLE_THREADS] = model->threads.count,
        [SPC_TABLE_TASKS] = model->tasks.count,
    };
    return sizes[table];
}

static uint8_t *put_little_endian(uint8_t *at, uint32_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *at++ = (uint8_t)(value >> 8 * i);
    return at;
}

void spc_spool_header_encode(uint8_t out[SPC_SPOOL_HEADER_SIZE])
{
    static const uint8_t magic[] = SPC_SPOOL_MAGIC;
    memcpy(out, magic, SPC_SPOOL_MAGIC_SIZE);
    put_little_endian(out + SPC_SPOOL_MAGIC_SIZE, SPC_SPOOL_VERSION, 4);
}

void spc_chunk_header_encode(const spc_chunk_header *header, uint8_t out[SPC_CHUNK_HEADER_SIZE])
{
    static const uint8_t magic[] = SPC_CHUNK_MAGIC;
    memcpy(out, magic, SPC_CHUNK_MAGIC_SIZE);
    uint8_t *at = out + SPC_CHUNK_MAGIC_SIZE;
    *at++ = header->kind;
    *at++ = header->codec;
    at = put_little_endian(at, header->sequence, 2);
    at = put_little_endian(at, header->stored_size, 4);
    at = put_little_endian(at, header->raw_size, 4);
    at = put_little_endian(at, header->checksum, 4);
    put_little_endian(at, spc_chunk_checksum(out, (size_t)(at - out)), 4);
}

bool spc_chunk_header_decode(const uint8_t bytes[SPC_CHUNK_HEADER_SIZE], spc_chunk_header *header)
{
    if (memcmp(bytes, SPC_CHUNK_MAGIC, SPC_CHUNK_MAGIC_SIZE) != 0)
        return false;
    spc_cursor cursor = spc_cursor_make(bytes, SPC_CHUNK_HEADER_SIZE, false);
    spc_cursor_bytes(&cursor, SPC_CHUNK_MAGIC_SIZE);
    header->kind = spc_cursor_u8(&cursor);
    header->codec = spc_cursor_u8(&cursor);
    header->sequence = spc_cursor_u16(&cursor);
    header->stored_size = spc_cursor_u32(&cursor);
    header->raw_size = spc_cursor_u32(&cursor);
    header->checksum = spc_cursor_u32(&cursor);
    return spc_cursor_u32(&cursor) == spc_chunk_checksum(bytes, SPC_CHUNK_HEADER_SIZE - 4);
}

static spc_error *read_chunk(spc_chunk *chunk, const spc_store *store, uint64_t offset,
                             bool is_trusted, bool *is_sound)
{
    *is_sound = false;
    uint8_t bytes[SPC_CHUNK_HEADER_SIZE];
    uint64_t left = spc_store_size(store) - offset;
    if (left < sizeof bytes)
        return NULL;
    SPC_TRY(spc_store_read(store, offset, bytes, sizeof bytes));
    spc_chunk_header *header = &chunk->header;
    if (!spc_chunk_header_decode(bytes, header))
        return NULL;
    if (header->stored_size > SPC_MAX_CHUNK_SIZE || header->raw_size > SPC_MAX_CHUNK_SIZE)
        return spc_fail(SPC_ERROR_LIMIT,
                        "the chunk at offset %" PRIu64 " exceeds the chunk size limit of 16 MiB",
                        offset);
    if (header->stored_size > left - sizeof bytes)
        return NULL;
    uint8_t *stored = spc_buffer_room(&chunk->stored, header->stored_size);
    if (!stored)
        return spc_no_memory();
    SPC_TRY(spc_store_read(store, offset + sizeof bytes, stored, header->stored_size));
    *is_sound = is_trusted || spc_chunk_checksum(stored, header->stored_size) == header->checksum;
    return NULL;
}

spc_error *spc_chunk_read(spc_chunk *chunk, const spc_store *store, uint64_t offset, bool *is_sound)
{
    return read_chunk(chunk, store, offset, false, is_sound);
}

spc_error *spc_chunk_reread(spc_chunk *chunk, const spc_store *store, uint64_t offset)
{
    bool is_sound;
    const bool is_in_input = store->file_is_input && offset < store->file_size;
    SPC_TRY(read_chunk(chunk, store, offset, !is_in_input, &is_sound));
    if (!is_sound)
        return spc_fail(SPC_ERROR_IO, "the spool changed while it was being read; convert it again "
                                      "once nothing is writing to it");
    return NULL;
}

spc_error *spc_chunk_records(spc_chunk *chunk, spc_cursor *records)
{
    const spc_chunk_header *header = &chunk->header;
    if (header->codec == SPC_CODEC_NONE) {
        *records = spc_cursor_make(chunk->stored.data, header->stored_size, false);
        return header->raw_size == header->stored_size ? NULL : spc_spool_malformed("chunk size");
    }
    if (header->codec != SPC_CODEC_ZSTD)
        return spc_spool_too_new("compression method", header->codec);
    if (!chunk->decompressor)
        chunk->decompressor = ZSTD_createDCtx();
    uint8_t *raw = spc_buffer_room(&chunk->raw, header->raw_size);
    if (!raw || !chunk->decompressor)
        return spc_no_memory();
    size_t size = ZSTD_decompressDCtx(chunk->decompressor, raw, header->raw_size,
                                      chunk->stored.data, header->stored_size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return spc_no_memory();
    if (size != header->raw_size)
        return spc_spool_malformed("compressed chunk");
    *records = spc_cursor_make(raw, size, false);
    return NULL;
}

void spc_chunk_free(spc_chunk *chunk)
{
    spc_buffer_free(&chunk->stored);
    spc_buffer_free(&chunk->raw);
    ZSTD_freeDCtx(chunk->decompressor);
    chunk->decompressor = NULL;
}

spc_error *spc_spool_malformed(const char *what)
{
    return spc_fail(SPC_ERROR_CORRUPT,
                    "the spool holds a malformed %s; make it again from the recording", what);
}

spc_error *spc_spool_too_new(const char *what, uint64_t number)
{
    return spc_fail(SPC_ERROR_UNSUPPORTED,
                    "the spool uses %s %" PRIu64 ", which this version does not know; convert it "
                    "with a newer spconvert",
                    what, number);
}
