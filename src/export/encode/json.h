/* Encoding JSON. Punctuation and keys are written as plain text by the callers. */
#ifndef SPC_EXPORT_ENCODE_JSON_H
#define SPC_EXPORT_ENCODE_JSON_H

#include "base/print.h"
#include "export/encode/sink.h"

/* Appends any bytes as part of a string, through spc_text_clean(). */
void spc_json_text(spc_buffer *out, const char *text, size_t length);

/* Likewise as a whole string, in quotes. */
void spc_json_bytes(spc_buffer *out, const char *text, size_t length);

/* Each of these appends `lead`, such as `,"key":`, and then a value. */
void spc_json_string(spc_buffer *out, const char *lead, const char *text);
void spc_json_integer(spc_buffer *out, const char *lead, int64_t value);
void spc_json_milliseconds(spc_buffer *out, const char *lead, uint64_t nanoseconds);

/* Appends `count` times the same value, with commas between. */
spc_error *spc_json_repeat(spc_sink *sink, const char *value, uint64_t count);

/* Below this, zlib takes no time to speak of. */
#define SPC_JSON_MANY_NUMBERS 16384

/* These two go around a list of numbers that seldom repeat, which has a faster compression. */
static inline spc_error *spc_json_begin_numbers(spc_sink *sink, uint64_t count, spc_texture texture)
{
    return count < SPC_JSON_MANY_NUMBERS ? NULL : spc_sink_set_texture(sink, texture);
}

static inline spc_error *spc_json_end_numbers(spc_sink *sink)
{
    return spc_sink_set_texture(sink, SPC_TEXTURE_ANY);
}

#endif
