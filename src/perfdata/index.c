#include "perfdata/index.h"

#include "perfdata/identity.h"

enum {
    /* A block of small records gets room for this many at once. Unused pages cost nothing. */
    MANY_ENTRIES = 8192,
    SMALL_RECORD = 1024
};

static inline bool is_routine_type(uint32_t type)
{
    return type == SPC_PERF_SAMPLE || type == SPC_PERF_SWITCH || type == SPC_PERF_SWITCH_CPU_WIDE ||
           (spc_record_is_wanted(type) && type != SPC_PERF_LOST && type != SPC_PERF_KSYMBOL);
}

/* Whether queueing the record is all that the session has to do when it is added. */
static inline bool is_routine(const spc_attrs *attrs, spc_cursor bytes, spc_record *record)
{
    spc_cursor_bytes(&bytes, SPC_PERF_HEADER_SIZE);
    return is_routine_type(record->header.type) && spc_record_identify_body(attrs, bytes, record) &&
           spc_record_is_ordered(attrs, record) && spc_time_is_real(record->time) &&
           (record->cpu < SPC_MAX_CPUS || record->cpu == SPC_NONE) &&
           !attrs->list.items[record->attr].write_backward;
}

static spc_error *end_stretch(spc_block *block, spc_stretch *stretch, size_t offset)
{
    stretch->end = (uint32_t)offset;
    if (stretch->end > stretch->start)
        SPC_TRY(SPC_VEC_PUSH(&block->stretches, *stretch));
    *stretch = (spc_stretch){.start = (uint32_t)offset, .first = (uint32_t)block->entries.count};
    return NULL;
}

static inline spc_error *add_to_run(spc_block *block, spc_stretch *run, const spc_record *record,
                                    size_t offset)
{
    const spc_queued *last = run->count ? &block->entries.items[block->entries.count - 1] : NULL;
    if (last && last->time <= record->time)
        run->has_many_cpus |= last->cpu != record->cpu;
    else
        SPC_TRY(end_stretch(block, run, offset));
    run->count++;
    if (SPC_UNLIKELY(block->entries.count == SPC_BLOCK_SIZE / SMALL_RECORD))
        SPC_TRY(SPC_VEC_RESERVE(&block->entries, MANY_ENTRIES));
    return SPC_VEC_PUSH(&block->entries, spc_queued_of(record, offset));
}

static spc_error *index_records(const spc_session *session, spc_block *block, size_t *offset,
                                size_t stop)
{
    spc_cursor rest = spc_cursor_make(block->bytes.data, block->bytes.size, session->big_endian);
    size_t at = *offset;
    spc_cursor_bytes(&rest, at);
    spc_stretch stretch = {.start = (uint32_t)at};
    while (at < stop && spc_cursor_left(&rest) >= SPC_PERF_HEADER_SIZE) {
        spc_record_header header;
        spc_cursor bytes = spc_cursor_take(&rest, spc_record_extent(rest, &header));
        if (bytes.overrun || header.size < SPC_PERF_HEADER_SIZE ||
            spc_record_is_compressed(header.type))
            break;
        spc_record record;
        record.header = header;
        spc_record_clear_identity(&record);
        if (is_routine(&session->attrs, bytes, &record))
            SPC_TRY(add_to_run(block, &stretch, &record, at));
        else if (stretch.count)
            SPC_TRY(end_stretch(block, &stretch, at));
        at += spc_cursor_left(&bytes);
    }
    *offset = at;
    return end_stretch(block, &stretch, at);
}

spc_error *spc_index_records(spc_session *session, spc_block *block, size_t *offset, size_t stop)
{
    pthread_rwlock_rdlock(&session->attrs_lock);
    if (block->stretches.count == 0)
        block->attrs_version = session->attrs.version;
    spc_error *error = index_records(session, block, offset, stop);
    pthread_rwlock_unlock(&session->attrs_lock);
    return error;
}

spc_error *spc_index_block(spc_session *session, spc_block *block)
{
    size_t offset = 0;
    SPC_TRY(spc_index_records(session, block, &offset, block->bytes.size));
    /* A compressed record inside another one is left for the session to count as malformed. */
    spc_stretch rest = {.start = (uint32_t)offset};
    return end_stretch(block, &rest, block->bytes.size);
}
