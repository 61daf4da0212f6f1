#include "base/text.h"

/* Returns the length of the multi-byte character at `bytes` and gives its code; or returns 0. */
static size_t decode(const uint8_t *bytes, size_t available, uint32_t *out)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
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
    *out = code;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* The joiners U+200C and U+200D are not among these: ordinary words and emoji need them. */
static bool can_disguise_text(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        {0x061c, 0x061c},   /* The Arabic letter mark. */
        {0x200b, 0x200b},   /* A space without width. */
        {0x200e, 0x200f},   /* Marks of direction. */
        {0x2028, 0x202e},   /* Line and paragraph ends; embeddings and overrides of direction. */
        {0x2060, 0x206f},   /* Invisible operators; isolates of direction. */
        {0xfeff, 0xfeff},   /* The byte order mark. */
        {0xfff9, 0xfffb},   /* Annotations. */
        {0xe0000, 0xe007f}, /* Tags, which are invisible ASCII. */
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges && code >= ranges[i].first; i++)
        if (code <= ranges[i].last)
            return true;
    return false;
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
        uint32_t code = 0;
        size_t sequence = decode(bytes + i, length - i, &code);
        if (code < 0xa0) /* The controls from U+0080 are replaced byte by byte. */
            sequence = 0;
        if (sequence && !can_disguise_text(code)) {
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
        uint32_t code;
        size = bytes[i] < 0x80 ? 1 : decode(bytes + i, length - i, &code);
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
