#include "perfdata/index.h"

/* Whether queueing the record is all that the session has to do when it is added. */
static inline bool is_routine(const spc_attrs *attrs, uint32_t type, spc_cursor bytes,
                              spc_record *record)
{
    return (type == SPC_PERF_SAMPLE || (spc_record_is_wanted(type) && type != SPC_PERF_LOST)) &&
           spc_record_identify(attrs, bytes, record) && spc_record_is_ordered(attrs, record) &&
           spc_time_is_real(record->time) &&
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
        if (is_routine(&session->attrs, header.type, bytes, &record))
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
