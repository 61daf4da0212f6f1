#include "perfdata/hollow.h"

enum {
    /* A smaller copy costs less to keep than to read again. */
    SMALLEST_COPY = 2048
};

static spc_cursor bytes_of(const spc_session *session, const spc_block *block, size_t start,
                           size_t end)
{
    return spc_cursor_make(block->bytes.data + start, end - start, session->big_endian);
}

/* A hollow block cannot be indexed again, as it must be if one of its records adds an event. */
static bool may_declare_events(spc_cursor records)
{
    while (spc_cursor_left(&records)) {
        spc_record_header header;
        spc_cursor_bytes(&records, spc_record_extent(records, &header));
        if (header.type >= SPC_PERF_ATTR && header.type != SPC_PERF_FINISHED_ROUND)
            return true;
    }
    return false;
}

static bool is_worth_hollowing(const spc_session *session, const spc_block *block)
{
    if (block->attrs_version != session->attrs.version)
        return false;
    size_t copies = 0;
    SPC_VEC_EACH (entry, &block->entries)
        if (entry->type == SPC_PERF_SAMPLE && entry->size > SMALLEST_COPY)
            copies += SPC_MIN(session->attrs.list.items[entry->attr].stack_copy_size, entry->size);
    if (copies <= block->bytes.size / 2)
        return false;
    SPC_VEC_EACH (stretch, &block->stretches)
        if (!stretch->count &&
            may_declare_events(bytes_of(session, block, stretch->start, stretch->end)))
            return false;
    return true;
}

static spc_error *copy_record(const spc_session *session, const spc_block *block, uint64_t offset,
                              spc_queued entry, spc_block *out)
{
    spc_record record = {.bytes =
                             bytes_of(session, block, entry.offset, entry.offset + entry.size)};
    const uint8_t *rest = record.bytes.at;
    entry.offset = (uint32_t)out->bytes.size;
    if (entry.type == SPC_PERF_SAMPLE &&
        spc_sample_decode(&session->attrs.list.items[entry.attr], &record) &&
        record.sample.copy_size >= SMALLEST_COPY) {
        const uint8_t *copy = record.sample.stack.at;
        const uint64_t place = offset + (size_t)(copy - block->bytes.data);
        spc_buffer_append(&out->bytes, rest, (size_t)(copy - rest));
        spc_buffer_append(&out->bytes, &place, sizeof place);
        rest = copy + record.sample.copy_size;
        entry.is_hollow = true;
        entry.size -= record.sample.copy_size - sizeof place;
    }
    spc_buffer_append(&out->bytes, rest, (size_t)(record.bytes.end - rest));
    return SPC_VEC_PUSH(&out->entries, entry);
}

static spc_error *copy_block(const spc_session *session, const spc_block *block, uint64_t offset,
                             spc_block *out)
{
    out->attrs_version = block->attrs_version;
    SPC_VEC_EACH (stretch, &block->stretches) {
        spc_stretch moved = *stretch;
        moved.start = (uint32_t)out->bytes.size;
        if (!stretch->count)
            spc_buffer_append(&out->bytes, block->bytes.data + stretch->start,
                              stretch->end - stretch->start);
        for (uint32_t i = 0; i < stretch->count; i++)
            SPC_TRY(
                copy_record(session, block, offset, block->entries.items[stretch->first + i], out));
        moved.end = (uint32_t)out->bytes.size;
        SPC_TRY(SPC_VEC_PUSH(&out->stretches, moved));
    }
    return spc_buffer_check(&out->bytes);
}

spc_error *spc_block_hollow(const spc_session *session, uint64_t offset, spc_block **block)
{
    if (!is_worth_hollowing(session, *block))
        return NULL;
    spc_block *whole = *block;
    SPC_TRY(spc_block_create_hollow(block));
    spc_error *error = copy_block(session, whole, offset, *block);
    spc_block_release(whole);
    return error;
}

spc_error *spc_sample_fetch_stack(const spc_session *session, spc_perf_sample *sample,
                                  uint8_t *room)
{
    uint64_t place;
    memcpy(&place, sample->stack.at, sizeof place);
    sample->stack = spc_cursor_make(room, sample->valid_size, session->big_endian);
    return spc_stream_read_at(session->file, place, room, sample->valid_size);
}
