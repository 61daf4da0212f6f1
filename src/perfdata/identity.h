/* Reads a record's event, thread, time and CPU. It is inline, since every record goes through it.
 */
#ifndef SPC_PERFDATA_IDENTITY_H
#define SPC_PERFDATA_IDENTITY_H

#include "perfdata/record.h"

static inline int32_t spc_read_task_id(spc_cursor *cursor)
{
    int32_t id = (int32_t)spc_cursor_u32(cursor);
    return id < 0 ? -1 : id;
}

/* The caller has checked that the whole layout lies within the area. */
static inline spc_cursor spc_identity_field(spc_cursor area, uint8_t offset)
{
    return (spc_cursor){area.at + offset, area.at + offset + 8, area.swap, false};
}

static inline void spc_record_clear_identity(spc_record *record)
{
    record->pid = record->tid = -1;
    record->time = 0;
    record->cpu = SPC_NONE;
}

static inline void spc_read_identity(spc_identity_layout layout, uint64_t fields, spc_cursor area,
                                     spc_record *record)
{
    spc_record_clear_identity(record);
    if (fields & SPC_SAMPLE_TID) {
        spc_cursor ids = spc_identity_field(area, layout.ids);
        record->pid = spc_read_task_id(&ids);
        record->tid = spc_read_task_id(&ids);
    }
    if (fields & SPC_SAMPLE_TIME) {
        spc_cursor time = spc_identity_field(area, layout.time);
        record->time = spc_cursor_u64(&time);
    }
    if (fields & SPC_SAMPLE_CPU) {
        spc_cursor cpu = spc_identity_field(area, layout.cpu);
        record->cpu = spc_cursor_u32(&cpu);
    }
}

/* This and the next take what follows the header, and return false if it is too short. */
static inline bool spc_read_sample_start(const spc_attr *attr, spc_cursor body, spc_record *record)
{
    if (attr->sample_start.size > spc_cursor_left(&body))
        return false;
    spc_read_identity(attr->sample_start, attr->sample_type, body, record);
    return true;
}

/* Also takes the trailer off the body. */
static inline bool spc_take_trailer(const spc_attr *attr, spc_cursor *body, spc_record *record)
{
    if (attr->trailer.size > spc_cursor_left(body))
        return false;
    spc_cursor trailer = *body;
    *body = spc_cursor_take(&trailer, spc_cursor_left(body) - attr->trailer.size);
    spc_read_identity(attr->trailer, attr->trailer.size ? attr->sample_type : 0, trailer, record);
    return true;
}

/* Like spc_record_identify(), when the header has been read. A KSYMBOL must have its true size. */
static inline bool spc_record_identify_body(const spc_attrs *attrs, spc_cursor body,
                                            spc_record *record)
{
    const bool has_one_event = attrs->list.count == 1;
    if (record->header.type == SPC_PERF_SAMPLE) {
        record->attr = has_one_event ? 0 : spc_attrs_of_sample(attrs, body);
        return record->attr != SPC_NONE &&
               spc_read_sample_start(&attrs->list.items[record->attr], body, record);
    }
    record->attr = has_one_event ? 0 : spc_attrs_of_trailer(attrs, body);
    if (record->attr == SPC_NONE)
        record->attr = 0;
    return attrs->list.count && spc_take_trailer(&attrs->list.items[record->attr], &body, record);
}

#endif
