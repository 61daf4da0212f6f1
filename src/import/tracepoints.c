#include "import/tracepoints.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_ARRAY_TEXT = 1024,
    MAX_TEXT = 4096
};

spc_field_type spc_tracepoint_field_type(const spc_tracepoint_field *field)
{
    if (field->is_array)
        return SPC_FIELD_STRING;
    if (field->is_pointer)
        return SPC_FIELD_POINTER;
    return field->is_signed ? SPC_FIELD_SIGNED : SPC_FIELD_UNSIGNED;
}

const spc_tracepoint_field *spc_tracepoint_find_integer(const spc_tracepoint *tracepoint,
                                                        const char *name)
{
    for (uint32_t i = 0; tracepoint && i < tracepoint->field_count; i++)
        if (!tracepoint->fields[i].is_array && strcmp(tracepoint->fields[i].name, name) == 0)
            return &tracepoint->fields[i];
    return NULL;
}

static inline uint64_t read_integer(spc_cursor *cursor, unsigned size, bool is_signed)
{
    uint64_t value = spc_cursor_uint(cursor, size);
    if (!is_signed || cursor->overrun)
        return value;
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    return (value ^ sign) - sign;
}

static inline bool read_field(const spc_tracepoint_field *field, spc_cursor raw, uint64_t *value)
{
    spc_cursor_bytes(&raw, field->offset);
    *value = read_integer(&raw, field->size, field->is_signed && !field->is_pointer);
    return !raw.overrun;
}

bool spc_tracepoint_integer(const spc_tracepoint_field *field, spc_cursor raw, uint64_t *value)
{
    return field && read_field(field, raw, value);
}

static spc_cursor array_bytes(const spc_tracepoint_field *field, spc_cursor raw)
{
    spc_cursor at = raw;
    spc_cursor_bytes(&at, field->offset);
    /* An array of no size takes the rest. */
    if (field->place == SPC_FIELD_IN_PLACE)
        return field->size ? spc_cursor_take(&at, field->size) : at;
    uint32_t location = spc_cursor_u32(&at);
    if (at.overrun)
        return at;
    spc_cursor *base = field->place == SPC_FIELD_AFTER_ITSELF ? &at : &raw;
    spc_cursor_bytes(base, location & 0xffff);
    return spc_cursor_take(base, location >> 16);
}

/* Bytes show in hexadecimal, and wider elements as a list. */
static void encode_array(const spc_tracepoint_field *field, spc_cursor bytes, spc_buffer *out)
{
    char text[MAX_ARRAY_TEXT + 32];
    size_t length = 0;
    const bool is_list = field->element_size > 1;
    while (spc_cursor_left(&bytes) >= field->element_size && length < MAX_ARRAY_TEXT) {
        uint64_t value = read_integer(&bytes, field->element_size, is_list && field->is_signed);
        char *at = text + length;
        const char *separator = length ? "," : "";
        size_t room = sizeof text - length;
        if (!is_list)
            length += (size_t)snprintf(at, room, "%02" PRIx64, value);
        else if (field->is_signed)
            length += (size_t)snprintf(at, room, "%s%" PRId64, separator, (int64_t)value);
        else
            length += (size_t)snprintf(at, room, "%s%" PRIu64, separator, value);
    }
    if (spc_cursor_left(&bytes) >= field->element_size)
        length += (size_t)snprintf(text + length, sizeof text - length, "...");
    spc_buffer_sized(out, text, length);
}

void spc_tracepoint_encode(const spc_tracepoint *tracepoint, spc_cursor raw, spc_buffer *out)
{
    for (uint32_t i = 0; i < tracepoint->field_count; i++) {
        const spc_tracepoint_field *field = &tracepoint->fields[i];
        if (!field->is_array) {
            uint64_t value;
            if (!read_field(field, raw, &value))
                return;
            bool is_signed = spc_tracepoint_field_type(field) == SPC_FIELD_SIGNED;
            spc_buffer_varint(out, is_signed ? spc_zigzag((int64_t)value) : value);
            continue;
        }
        spc_cursor bytes = array_bytes(field, raw);
        if (bytes.overrun)
            return;
        if (field->is_text) {
            /* Clamping the length afterwards makes gcc copy with `rep movs`, slow for names. */
            size_t limit = SPC_MIN(spc_cursor_left(&bytes), MAX_TEXT);
            spc_buffer_sized(out, bytes.at, strnlen((const char *)bytes.at, limit));
        } else {
            encode_array(field, bytes, out);
        }
    }
}
