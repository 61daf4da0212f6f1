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

#endif
