/* The numbers of the spool format, and its chunks. doc/spool-format.md is the specification. */
#ifndef SPC_SPOOL_FORMAT_H
#define SPC_SPOOL_FORMAT_H

#include "base/cursor.h"
#include "base/store.h"
#include "spool/model.h"

#include <zstd.h>

#define SPC_SPOOL_MAGIC "SPCSPOOL"
#define SPC_CHUNK_MAGIC "\x89SPC"

enum {
    SPC_SPOOL_VERSION = 2, /* It only adds to version 1, so one reader serves both. */
    SPC_SPOOL_MAGIC_SIZE = 8,
    SPC_SPOOL_HEADER_SIZE = 12,
    SPC_CHUNK_MAGIC_SIZE = 4,
    SPC_CHUNK_HEADER_SIZE = 24,
    SPC_MAX_CHUNK_SIZE = 16 * 1024 * 1024
};

/* Tables are held in memory, so what they unpack to is tied to the spool's size. */
#define SPC_FREE_TABLE_BYTES ((uint64_t)32 << 20)
#define SPC_TABLE_BYTES_PER_BYTE 64

static inline uint64_t spc_max_table_bytes(uint64_t spool_size)
{
    return SPC_FREE_TABLE_BYTES + SPC_TABLE_BYTES_PER_BYTE * spool_size;
}

/* So is the number of lost definitions, which cost memory but no bytes. */
#define SPC_FREE_PLACEHOLDERS ((uint64_t)128 << 10)
#define SPC_PLACEHOLDERS_PER_BYTE 2
#define SPC_MAX_PLACEHOLDERS ((uint64_t)4 << 20)

static inline uint64_t spc_max_placeholders(uint64_t spool_size)
{
    return SPC_MIN(SPC_FREE_PLACEHOLDERS + SPC_PLACEHOLDERS_PER_BYTE * spool_size,
                   SPC_MAX_PLACEHOLDERS);
}

/* For chunks and records alike: a reader must refuse an odd kind that it does not know. */
static inline bool spc_kind_is_required(uint64_t kind)
{
    return kind & 1;
}

enum {
    SPC_CHUNK_TABLES = 1,
    SPC_CHUNK_TIMELINE = 3,
    SPC_CHUNK_END = 5
};

enum {
    SPC_CODEC_NONE = 0,
    SPC_CODEC_ZSTD = 1
};

enum {
    SPC_RECORD_COUNTS = 1,
    SPC_RECORD_MODULE_STATUS = 2,
    SPC_RECORD_RECORDING = 3,
    SPC_RECORD_WARNING = 4,
    SPC_RECORD_EVENT = 5,
    SPC_RECORD_SYMBOL_LEVEL = 6,
    SPC_RECORD_SOURCE = 7,
    SPC_RECORD_LABEL = 8,
    SPC_RECORD_MODULE = 9,
    SPC_RECORD_FRAME = 11,
    SPC_RECORD_NODES = 13,
    SPC_RECORD_PROCESS = 15,
    SPC_RECORD_THREAD = 17,
    SPC_RECORD_TASK = 19,
    SPC_RECORD_STRING = 21,
    SPC_RECORD_SYMBOL = 23,
    SPC_RECORD_RUN = 25,
    /* An entry's record kind is this plus twice its spc_entry_kind. */
    SPC_RECORD_FIRST_ENTRY = 65
};

/* In the order of a COUNTS record. */
enum {
    SPC_TABLE_EVENTS,
    SPC_TABLE_SOURCES,
    SPC_TABLE_MODULES,
    SPC_TABLE_FRAMES,
    SPC_TABLE_STRINGS,
    SPC_TABLE_NODES,
    SPC_TABLE_PROCESSES,
    SPC_TABLE_THREADS,
    SPC_TABLE_TASKS,
    SPC_TABLE_COUNT
};

size_t spc_table_size(const spc_model *model, unsigned table);

/* Fields that are packed into one varint. */
enum {
    SPC_MODE_MASK = 7,
    SPC_FRAME_BIT_RETURN = 1 << 3,
    SPC_FRAME_BIT_MARKER = 1 << 4,
    SPC_SYMBOL_BIT_RANGE = 1 << 0,
    SPC_SYMBOL_BIT_ADDRESS = 1 << 1,
    SPC_ENTRY_UNWIND_SHIFT = 3,
    SPC_ENTRY_UNWIND_MASK = 15,
    SPC_ENTRY_WAIT_SHIFT = 7,
    SPC_ENTRY_WAIT_MASK = 3,
    SPC_ENTRY_FLAGS_SHIFT = 9
};

typedef struct spc_chunk_header {
    uint8_t kind;
    uint8_t codec;
    uint16_t sequence;
    uint32_t stored_size;
    uint32_t raw_size;
    uint32_t checksum; /* Of the stored bytes. */
} spc_chunk_header;

void spc_spool_header_encode(uint8_t out[SPC_SPOOL_HEADER_SIZE]);

void spc_chunk_header_encode(const spc_chunk_header *header, uint8_t out[SPC_CHUNK_HEADER_SIZE]);

/* Returns false unless the bytes are a sound header. */
bool spc_chunk_header_decode(const uint8_t bytes[SPC_CHUNK_HEADER_SIZE], spc_chunk_header *header);

/* Reusable memory for reading chunks. All zeros is ready for use. */
typedef struct spc_chunk {
    spc_chunk_header header;
    spc_buffer stored;
    spc_buffer raw;
    ZSTD_DCtx *decompressor;
} spc_chunk;

uint32_t spc_chunk_checksum(const uint8_t *bytes, size_t size);

/* Reads the chunk at `offset`. *is_sound is false when a checksum fails or the store ends in it. */
spc_error *spc_chunk_read(spc_chunk *chunk, const spc_store *store, uint64_t offset,
                          bool *is_sound);

/*
 * Reads a chunk that was sound when the spool was loaded. Only an input file can have changed
 * since, so nothing else is checked, and a writer's chunks get their checksums when they are saved.
 */
spc_error *spc_chunk_reread(spc_chunk *chunk, const spc_store *store, uint64_t offset);

/* Gives the records of the chunk that was read last. */
spc_error *spc_chunk_records(spc_chunk *chunk, spc_cursor *records);

void spc_chunk_free(spc_chunk *chunk);

/* For content that is wrong although its checksum is right. */
SPC_RETURNS_ERROR spc_error *spc_spool_malformed(const char *what);

/* For a kind, codec or version that this reader does not know. */
SPC_RETURNS_ERROR spc_error *spc_spool_too_new(const char *what, uint64_t number);

#endif
