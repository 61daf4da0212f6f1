#include "base/text.h"

/* Returns the length of the printable multi-byte character at `bytes`, or 0. */
static size_t printable_sequence(const uint8_t *bytes, size_t available)
{
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t spc_text_clean(const char *text, size_t length, char *out)
{
    static const char replacement[] = {'\xef', '\xbf', '\xbd'};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t written = 0;
    for (size_t i = 0; i < length;) {
        if (bytes[i] >= ' ' && bytes[i] < 0x7f) {
            out[written++] = text[i++];
            continue;
        }
        size_t sequence = printable_sequence(bytes + i, length - i);
        if (sequence) {
            memcpy(out + written, bytes + i, sequence);
            written += sequence;
        } else if (bytes[i] == '\t' || bytes[i] == '\n' || bytes[i] == '\r') {
            out[written++] = ' ';
        } else {
            memcpy(out + written, replacement, sizeof replacement);
            written += sizeof replacement;
        }
        i += sequence ? sequence : 1;
    }
    out[written] = '\0';
    return written;
}

bool spc_text_is_utf8(const char *text, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t i = 0, size; i < length; i += size) {
        bool is_control = bytes[i] == 0xc2 && i + 1 < length && (bytes[i + 1] & 0xe0) == 0x80;
        size = bytes[i] < 0x80 ? 1 : is_control ? 2 : printable_sequence(bytes + i, length - i);
        if (!size)
            return false;
    }
    return true;
}

void spc_text_hex(const uint8_t *bytes, size_t size, char *out)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    *out = '\0';
}
