#include "json.h"

void put_string(text_buffer *out, const char *before, const char *text)
{
    put(out, "%s%s", before, text ? "\"" : "null");
    if (!text)
        return;
    while (*text) {
        size_t length = printable_length(text);
        unsigned char first = (unsigned char)text[0];
        if (first == '"' || first == '\\')
            put(out, "\\%c", first);
        else if (length)
            put_bytes(out, text, length);
        else if (first < 0x80)
            put(out, "\\u%04x", first);
        else
            put(out, REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    put_bytes(out, "\"", 1);
}
