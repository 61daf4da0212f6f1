/* Chunks and the timeline. Chunks are stored as they are; saving compresses and checksums them. */
#include "spool/writer_state.h"

enum {
    ENTRY_VARINTS = 9
};

static void append_record(spc_buffer *chunk, unsigned kind, spc_buffer *fields)
{
    spc_buffer_varint(chunk, kind);
    spc_buffer_sized(chunk, fields->data, fields->size);
    chunk->failed |= fields->failed;
    fields->size = 0;
}

/* Moves the records into a chunk at the end of `chunks`. */
static spc_error *append_chunk(spc_buffer *chunks, uint8_t kind, spc_buffer *records)
{
    SPC_TRY(spc_buffer_check(records));
    if (records->size > SPC_MAX_CHUNK_SIZE)
        return spc_fail(SPC_ERROR_LIMIT, "a definition exceeds the chunk size limit of 16 MiB");
    spc_chunk_header header = {
        .kind = kind, .stored_size = (uint32_t)records->size, .raw_size = (uint32_t)records->size};
    uint8_t bytes[SPC_CHUNK_HEADER_SIZE];
    spc_chunk_header_encode(&header, bytes);
    spc_buffer_append(chunks, bytes, sizeof bytes);
    spc_buffer_append(chunks, records->data, records->size);
    records->size = 0;
    return spc_buffer_check(chunks);
}

static spc_error *store_chunks(spc_writer *writer)
{
    size_t size = writer->chunks.size;
    writer->chunks.size = 0;
    return size ? spc_store_append(writer->store, writer->chunks.data, size) : NULL;
}

static spc_error *open_tables(spc_writer *writer)
{
    for (size_t table = 0; table < SPC_TABLE_COUNT; table++)
        spc_buffer_varint(&writer->record, writer->counts[table]);
    append_record(&writer->tables, SPC_RECORD_COUNTS, &writer->record);
    writer->empty_tables_size = writer->tables.size;
    return spc_buffer_check(&writer->tables);
}

static spc_error *flush_tables(spc_writer *writer)
{
    if (writer->nodes.size)
        append_record(&writer->tables, SPC_RECORD_NODES, &writer->nodes);
    SPC_TRY(spc_buffer_check(&writer->tables));
    if (writer->tables.size == writer->empty_tables_size)
        return NULL;
    SPC_TRY(append_chunk(writer->diversion ? writer->diversion : &writer->chunks, SPC_CHUNK_TABLES,
                         &writer->tables));
    SPC_TRY(store_chunks(writer));
    return open_tables(writer);
}

spc_error *spc_writer_flush_full_tables(spc_writer *writer)
{
    return writer->tables.size + writer->nodes.size >= SPC_CHUNK_TARGET ? flush_tables(writer)
                                                                        : NULL;
}

static spc_error *flush_timeline(spc_writer *writer)
{
    SPC_TRY(flush_tables(writer));
    SPC_TRY(spc_entry_encoder_end_chunk(&writer->timeline, &writer->chunks));
    return store_chunks(writer);
}

void spc_writer_divert(spc_writer *writer, spc_buffer *chunks)
{
    writer->diversion = chunks;
}

spc_error *spc_writer_end_diversion(spc_writer *writer)
{
    spc_error *error = flush_tables(writer);
    writer->diversion = NULL;
    return error;
}

spc_error *spc_writer_flush(spc_writer *writer)
{
    SPC_TRY(flush_timeline(writer));
    SPC_TRY(spc_buffer_check(&writer->vital));
    spc_buffer_append(&writer->tables, writer->vital.data, writer->vital.size);
    writer->vital.size = 0;
    return flush_tables(writer);
}

spc_error *spc_writer_end_record(spc_writer *writer, unsigned kind)
{
    size_t start = writer->tables.size;
    append_record(&writer->tables, kind, &writer->record);
    SPC_TRY(spc_buffer_check(&writer->tables));
    if (kind == SPC_RECORD_EVENT || kind == SPC_RECORD_SOURCE)
        spc_buffer_append(&writer->vital, writer->tables.data + start, writer->tables.size - start);
    return spc_writer_flush_full_tables(writer);
}

spc_error *spc_writer_next_id(spc_writer *writer, unsigned table, uint32_t *id)
{
    if (SPC_UNLIKELY(writer->counts[table] >= INT32_MAX))
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of 2^31 distinct stacks, frames or "
                                         "threads; record for less time");
    *id = writer->counts[table]++;
    return NULL;
}

static spc_error *create(spc_store *store, const uint32_t counts[SPC_TABLE_COUNT], spc_writer **out)
{
    spc_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return spc_no_memory();
    writer->store = store;
    memcpy(writer->counts, counts, sizeof writer->counts);
    writer->first_string = counts[SPC_TABLE_STRINGS];
    spc_error *error = open_tables(writer);
    if (error)
        spc_writer_destroy(writer);
    else
        *out = writer;
    return error;
}

spc_error *spc_writer_create(spc_store *store, spc_writer **out)
{
    static const uint32_t counts[SPC_TABLE_COUNT] = {[SPC_TABLE_STRINGS] = 1};
    return create(store, counts, out);
}

spc_error *spc_writer_resume(spc_store *store, const spc_model *model, spc_writer **out)
{
    uint32_t counts[SPC_TABLE_COUNT];
    for (unsigned table = 0; table < SPC_TABLE_COUNT; table++)
        counts[table] = (uint32_t)spc_table_size(model, table);
    return create(store, counts, out);
}

void spc_writer_destroy(spc_writer *writer)
{
    if (!writer)
        return;
    spc_buffer_free(&writer->record);
    spc_buffer_free(&writer->tables);
    spc_buffer_free(&writer->nodes);
    spc_buffer_free(&writer->vital);
    spc_buffer_free(&writer->timeline.records);
    spc_buffer_free(&writer->chunks);
    SPC_VEC_FREE(&writer->large_frames);
    spc_map_free(&writer->frame_index);
    spc_map_free(&writer->large_frame_index);
    spc_node_table_free(&writer->node_table);
    spc_strings_free(&writer->strings);
    free(writer);
}

/* An index is stored plus one, so that SPC_NONE is 0. */
static uint8_t *put_index(uint8_t *at, uint32_t index)
{
    return spc_varint_put(at, (uint32_t)(index + 1));
}

spc_error *spc_encode_entry(spc_entry_encoder *encoder, const spc_entry *entry)
{
    uint8_t *start = spc_buffer_room(&encoder->records,
                                     (ENTRY_VARINTS + 3) * SPC_VARINT_MAX + entry->fields_size);
    if (!start)
        return spc_no_memory();
    start[0] = (uint8_t)(SPC_RECORD_FIRST_ENTRY + 2 * entry->kind);
    uint8_t *const body = start + 2, *at = body;
    at = spc_varint_put(at, spc_zigzag((int64_t)(entry->time - encoder->last_time)));
    encoder->last_time = entry->time;
    if (entry->kind == SPC_ENTRY_SAMPLE) {
        at = spc_varint_put(at, spc_zigzag((int64_t)(entry->weight - encoder->last_weight)));
        encoder->last_weight = entry->weight;
    } else {
        at = spc_varint_put(at, entry->weight);
    }
    at = put_index(at, entry->source);
    at = put_index(at, entry->task);
    at = put_index(at, entry->cpu);
    at = spc_varint_put(at, entry->mode | (unsigned)entry->unwind << SPC_ENTRY_UNWIND_SHIFT |
                                (unsigned)entry->wait << SPC_ENTRY_WAIT_SHIFT |
                                (unsigned)entry->flags << SPC_ENTRY_FLAGS_SHIFT);
    at = put_index(at, entry->stack);
    if (entry->duration || entry->fields_size || entry->waker)
        at = spc_varint_put(at, entry->duration);
    if (entry->fields_size || entry->waker)
        at = spc_varint_put(at, entry->fields_size);
    if (entry->fields_size) {
        memcpy(at, entry->fields, entry->fields_size);
        at += entry->fields_size;
    }
    if (entry->waker)
        at = spc_varint_put(at, entry->waker);

    /* One byte was left for the length, which nearly always suffices. */
    size_t size = (size_t)(at - body);
    start[1] = (uint8_t)size;
    if (SPC_UNLIKELY(size >= 0x80)) {
        uint8_t length[SPC_VARINT_MAX];
        size_t length_size = (size_t)(spc_varint_put(length, size) - length);
        memmove(start + 1 + length_size, body, size);
        memcpy(start + 1, length, length_size);
        at += length_size - 1;
    }
    spc_buffer_commit(&encoder->records, at);
    return NULL;
}

spc_error *spc_entry_encoder_end_chunk(spc_entry_encoder *encoder, spc_buffer *chunks)
{
    encoder->last_time = encoder->last_weight = 0;
    return encoder->records.size ? append_chunk(chunks, SPC_CHUNK_TIMELINE, &encoder->records)
                                 : NULL;
}

spc_error *spc_write_entry(spc_writer *writer, const spc_entry *entry)
{
    SPC_TRY(spc_encode_entry(&writer->timeline, entry));
    return spc_entry_encoder_is_full(&writer->timeline) ? flush_timeline(writer) : NULL;
}
