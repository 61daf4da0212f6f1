/* Reading the values of a tracepoint's fields from an entry. */
#ifndef SPC_EXPORT_FIELDS_H
#define SPC_EXPORT_FIELDS_H

#include "spool/model.h"

typedef struct spc_field_value {
    uint64_t number;  /* Sign-extended; or the length of `text`. */
    const char *text; /* Neither cleaned nor terminated. */
} spc_field_value;

static inline spc_cursor spc_entry_fields(const spc_entry *entry)
{
    return spc_cursor_make(entry->fields, entry->fields_size, false);
}

/* Returns false when the values are absent or cut. */
static inline bool spc_field_read(spc_cursor *fields, spc_field_type type, spc_field_value *value)
{
    value->number =
        type == SPC_FIELD_SIGNED ? (uint64_t)spc_cursor_zigzag(fields) : spc_cursor_varint(fields);
    value->text =
        type == SPC_FIELD_STRING ? (const char *)spc_cursor_bytes(fields, value->number) : NULL;
    return !fields->overrun;
}

#endif
