/* Walks a spool's chunks, steps over damage, and loads the tables. */
#include "spool/reader.h"

#include "spool/format.h"
#include "spool/read_tables.h"

#include <inttypes.h>

struct damage {
    bool is_found;
    uint64_t first_offset;
    uint64_t bytes;
};

static spc_error *take_chunk(spc_reader *reader, spc_chunk *chunk)
{
    uint8_t kind = chunk->header.kind;
    if (kind == SPC_CHUNK_TABLES) {
        reader->table_bytes += chunk->header.raw_size;
        if (reader->table_bytes > spc_max_table_bytes(spc_store_size(&reader->store)))
            return spc_fail(SPC_ERROR_LIMIT,
                            "the spool's tables exceed the expansion limit of %d times its size",
                            SPC_TABLE_BYTES_PER_BYTE);
        spc_cursor records;
        SPC_TRY(spc_chunk_records(chunk, &records));
        SPC_TRY(spc_tables_read(reader, records));
    } else if (kind != SPC_CHUNK_TIMELINE && spc_kind_is_required(kind)) {
        return spc_spool_too_new("chunk kind", kind);
    }
    SPC_TRY(SPC_VEC_PUSH(&reader->chunks, (spc_chunk_ref){reader->loaded, kind}));
    reader->loaded += SPC_CHUNK_HEADER_SIZE + chunk->header.stored_size;
    return NULL;
}

static spc_error *load_written(spc_reader *reader, spc_chunk *chunk, const spc_options *options)
{
    if (reader->model.strings.count == 0)
        SPC_TRY(spc_tables_begin(&reader->model));
    while (reader->loaded < spc_store_size(&reader->store)) {
        SPC_TRY(spc_check_cancel(options));
        uint8_t bytes[SPC_CHUNK_HEADER_SIZE];
        SPC_TRY(spc_store_read(&reader->store, reader->loaded, bytes, sizeof bytes));
        if (!spc_chunk_header_decode(bytes, &chunk->header) ||
            chunk->header.kind == SPC_CHUNK_TABLES)
            SPC_TRY(spc_chunk_reread(chunk, &reader->store, reader->loaded));
        SPC_TRY(take_chunk(reader, chunk));
    }
    return NULL;
}

spc_error *spc_reader_load_written(spc_reader *reader, const spc_options *options)
{
    spc_chunk chunk = {0};
    spc_error *error = load_written(reader, &chunk, options);
    spc_chunk_free(&chunk);
    return error;
}

static spc_error *read_header(spc_reader *reader)
{
    uint8_t bytes[SPC_SPOOL_HEADER_SIZE];
    if (spc_store_size(&reader->store) < sizeof bytes)
        return spc_fail(SPC_ERROR_CORRUPT, "the spool ends inside its header; copy it again");
    SPC_TRY(spc_store_read(&reader->store, 0, bytes, sizeof bytes));
    spc_cursor cursor = spc_cursor_make(bytes, sizeof bytes, false);
    if (memcmp(spc_cursor_bytes(&cursor, SPC_SPOOL_MAGIC_SIZE), SPC_SPOOL_MAGIC,
               SPC_SPOOL_MAGIC_SIZE) != 0)
        return spc_fail(SPC_ERROR_UNRECOGNIZED, "it is not a spool");
    uint32_t version = spc_cursor_u32(&cursor);
    reader->loaded = sizeof bytes;
    return version >= 1 && version <= SPC_SPOOL_VERSION
               ? NULL
               : spc_spool_too_new("format version", version);
}

/* Gives the offset of the first sound chunk header from `offset` on, or the store's size. */
static spc_error *find_header(const spc_store *store, uint64_t offset, spc_chunk_header *header,
                              uint64_t *found)
{
    uint8_t window[4096];
    const uint64_t end = spc_store_size(store);
    while (offset + SPC_CHUNK_HEADER_SIZE <= end) {
        size_t size = (size_t)SPC_MIN(sizeof window, end - offset);
        SPC_TRY(spc_store_read(store, offset, window, size));
        for (size_t at = 0; at + SPC_CHUNK_HEADER_SIZE <= size; at++, offset++) {
            if (spc_chunk_header_decode(window + at, header)) {
                *found = offset;
                return NULL;
            }
        }
    }
    *found = end;
    return NULL;
}

/*
 * Steps over an unsound chunk. Its size is not trusted, since bytes may have been dropped from
 * it; `retries` bounds the checksums that a crafted run of headers could cost.
 */
static spc_error *skip_damage(spc_reader *reader, unsigned *retries, struct damage *damage)
{
    spc_chunk_header header;
    uint64_t next = spc_store_size(&reader->store);
    if (++*retries <= 256)
        SPC_TRY(find_header(&reader->store, reader->loaded + 1, &header, &next));
    if (!damage->is_found)
        damage->first_offset = reader->loaded;
    damage->is_found = true;
    damage->bytes += next - reader->loaded;
    reader->loaded = next;
    return NULL;
}

static spc_error *warn_of_damage(spc_reader *reader, const struct damage *damage, bool has_end)
{
    spc_warnings *warnings = &reader->model.warnings;
    const uint64_t size = spc_store_size(&reader->store);
    bool only_cut = !has_end && (!damage->is_found || damage->first_offset + damage->bytes == size);
    reader->has_unsaved_warnings = damage->is_found || !has_end;
    reader->is_damaged |= reader->has_unsaved_warnings;
    if (only_cut)
        return spc_warn(warnings, SPC_WARN_TRUNCATED_INPUT,
                        "the spool is cut short after offset %" PRIu64 ", so later samples and "
                        "names are missing; copy it again, or try --resymbolize for the names",
                        damage->is_found ? damage->first_offset : size);
    if (!damage->is_found)
        return NULL;
    return spc_warn(warnings, SPC_WARN_DAMAGED_INPUT,
                    "the spool is damaged at offset %" PRIu64 " (%" PRIu64 " bytes skipped), so "
                    "some samples, frames or names are missing; copy or make it again",
                    damage->first_offset, damage->bytes);
}

static spc_error *load_saved(spc_reader *reader, spc_chunk *chunk, const spc_options *options)
{
    SPC_TRY(read_header(reader));
    SPC_TRY(spc_tables_begin(&reader->model));
    const uint64_t size = spc_store_size(&reader->store);
    struct damage damage = {0};
    uint16_t sequence = 0;
    unsigned retries = 0;
    bool has_end = false;
    while (reader->loaded < size && !has_end) {
        SPC_TRY(spc_progress(options, "reading", reader->loaded, size));
        bool is_sound;
        SPC_TRY(spc_chunk_read(chunk, &reader->store, reader->loaded, &is_sound));
        /* A chunk that comes again would count its samples twice. */
        if (!is_sound || (uint16_t)(chunk->header.sequence - sequence) > INT16_MAX) {
            SPC_TRY(skip_damage(reader, &retries, &damage));
            continue;
        }
        if (chunk->header.sequence != sequence && !damage.is_found)
            damage = (struct damage){true, reader->loaded, 0};
        sequence = (uint16_t)(chunk->header.sequence + 1);
        has_end = chunk->header.kind == SPC_CHUNK_END;
        if (!has_end)
            SPC_TRY(take_chunk(reader, chunk));
    }
    if (has_end && reader->loaded + SPC_CHUNK_HEADER_SIZE + chunk->header.stored_size < size)
        SPC_TRY(spc_warn(&reader->model.warnings, SPC_WARN_DAMAGED_INPUT,
                         "what follows the spool's end marker at offset %" PRIu64 " was ignored; "
                         "spools cannot be joined end to end",
                         reader->loaded));
    reader->loaded = size;
    SPC_TRY(warn_of_damage(reader, &damage, has_end));
    return spc_tables_end(reader);
}

spc_error *spc_reader_load_saved(spc_reader *reader, const spc_options *options)
{
    spc_chunk chunk = {0};
    spc_error *error = load_saved(reader, &chunk, options);
    spc_chunk_free(&chunk);
    return error;
}

void spc_reader_free(spc_reader *reader)
{
    spc_model *model = &reader->model;
    SPC_VEC_FREE(&model->events);
    SPC_VEC_FREE(&model->sources);
    SPC_VEC_FREE(&model->modules);
    SPC_VEC_FREE(&model->module_statuses);
    SPC_VEC_FREE(&model->frames);
    SPC_VEC_FREE(&model->symbols);
    SPC_VEC_FREE(&model->levels);
    SPC_VEC_FREE(&model->strings);
    SPC_VEC_FREE(&model->nodes);
    SPC_VEC_FREE(&model->depths);
    SPC_VEC_FREE(&model->processes);
    SPC_VEC_FREE(&model->threads);
    SPC_VEC_FREE(&model->tasks);
    SPC_VEC_FREE(&model->runs);
    SPC_VEC_FREE(&model->labels);
    spc_warnings_free(&model->warnings);
    spc_arena_free(&model->arena);
    SPC_VEC_FREE(&reader->chunks);
    spc_store_free(&reader->store);
    *reader = (spc_reader){0};
}
