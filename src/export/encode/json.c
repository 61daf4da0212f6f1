#include "export/encode/json.h"

void spc_json_text(spc_buffer *out, const char *text, size_t length)
{
    size_t start = out->size, escapes = 0;
    spc_buffer_clean_text(out, text, length);
    /* Clean text has no control characters, which leaves two that need a backslash. */
    for (size_t i = start; i < out->size; i++)
        escapes += out->data[i] == '"' || out->data[i] == '\\';
    if (escapes && spc_buffer_room(out, escapes)) {
        uint8_t *from = out->data + out->size, *to = from + escapes;
        out->size += escapes;
        while (to != from) {
            *--to = *--from;
            if (*from == '"' || *from == '\\')
                *--to = '\\';
        }
    }
}

void spc_json_bytes(spc_buffer *out, const char *text, size_t length)
{
    spc_buffer_byte(out, '"');
    spc_json_text(out, text, length);
    spc_buffer_byte(out, '"');
}

void spc_json_string(spc_buffer *out, const char *lead, const char *text)
{
    spc_buffer_text(out, lead);
    spc_json_bytes(out, text, strlen(text));
}

void spc_json_integer(spc_buffer *out, const char *lead, int64_t value)
{
    spc_buffer_text(out, lead);
    spc_buffer_signed(out, value);
}

void spc_json_milliseconds(spc_buffer *out, const char *lead, uint64_t nanoseconds)
{
    spc_buffer_text(out, lead);
    uint8_t *at = spc_buffer_room(out, SPC_FRACTION_MAX);
    if (at)
        spc_buffer_commit(
            out, spc_fraction_put(at, nanoseconds / 1000000, (uint32_t)(nanoseconds % 1000000), 6));
}

spc_error *spc_json_repeat(spc_sink *sink, const char *value, uint64_t count)
{
    char pattern[1024];
    size_t step = strlen(value) + 1, fit = (size_t)SPC_MIN(sizeof pattern / step, count);
    for (size_t i = 0; i < fit; i++) {
        pattern[i * step] = ',';
        memcpy(pattern + i * step + 1, value, step - 1);
    }
    for (uint64_t done = 0; done < count; done += fit) {
        size_t size = (size_t)SPC_MIN(fit, count - done) * step, skip = done == 0;
        SPC_TRY(spc_sink_write(sink, pattern + skip, size - skip));
    }
    return NULL;
}
