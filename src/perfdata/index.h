/* The part of reading that any thread can do: finding each record's event, thread and time. */
#ifndef SPC_PERFDATA_INDEX_H
#define SPC_PERFDATA_INDEX_H

#include "perfdata/session.h"

/*
 * Adds entries and stretches for the block's records from `*offset` on that start before `stop`,
 * and moves `*offset` past them. It ends early at one that is cut off, damaged or compressed.
 */
spc_error *spc_index_records(spc_session *session, spc_block *block, size_t *offset, size_t stop);

/* Indexes a block that holds whole records alone. */
spc_error *spc_index_block(spc_session *session, spc_block *block);

/* Whether a record waits for its turn. Without sample_id_all, file order is all there is. */
static inline bool spc_record_is_ordered(const spc_attrs *attrs, const spc_record *record)
{
    return record->time != 0 && record->time != UINT64_MAX &&
           attrs->list.items[record->attr].sample_id_all;
}

static inline spc_queued spc_queued_of(const spc_record *record, size_t offset)
{
    return (spc_queued){.time = record->time,
                        .pid = record->pid,
                        .tid = record->tid,
                        .cpu = record->cpu,
                        .offset = (uint32_t)offset,
                        .type = (uint8_t)record->header.type,
                        .misc = record->header.misc,
                        .size = record->header.size,
                        .attr = (uint16_t)record->attr};
}

#endif
