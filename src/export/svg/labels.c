#include "export/svg/labels.h"

#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)"
#define ELLIPSIS "…"
#define ELLIPSIS_WIDTH 1.0

static void put_part(spc_buffer *out, const char *text, size_t length)
{
    for (const char *at = text; at < text + length; at++) {
        /* XML has no way to hold U+FFFE and U+FFFF. */
        if (strncmp(at, "\xef\xbf\xbe", 3) == 0 || strncmp(at, "\xef\xbf\xbf", 3) == 0) {
            spc_buffer_text(out, "\xef\xbf\xbd");
            at += 2;
        } else if (*at == '&' || *at == '<' || *at == '>') {
            spc_buffer_text(out, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
        } else {
            spc_buffer_byte(out, (uint8_t)*at);
        }
    }
}

void spc_svg_text(spc_buffer *out, const char *text)
{
    put_part(out, text, strlen(text));
}

/* A character's whole width goes to its first byte. */
static double byte_width(char character)
{
    uint8_t byte = (uint8_t)character;
    if (byte >= 0x80)
        return byte >= 0xe0 ? 1 : byte >= 0xc0 ? 0.7 : 0;
    if (strchr("fijlrtI !'(),-./:;[\\]`{|}", byte))
        return 0.31;
    if (strchr("mwMW%@", byte))
        return 0.9;
    return byte >= 'A' && byte <= 'Z' ? 0.72 : 0.57;
}

double spc_svg_width(const char *text)
{
    double width = 0;
    for (; *text; text++)
        width += byte_width(*text);
    return width;
}

void spc_svg_fitted(spc_buffer *out, const char *text, double room)
{
    if (spc_svg_width(text) <= room) {
        spc_svg_text(out, text);
        return;
    }
    size_t length = 0;
    for (room -= ELLIPSIS_WIDTH; text[length] && byte_width(text[length]) <= room; length++)
        room -= byte_width(text[length]);
    if (length >= 3) {
        put_part(out, text, length);
        spc_buffer_text(out, ELLIPSIS);
    }
}

void spc_svg_name(spc_buffer *out, const char *name, double room)
{
    const char *last = name;
    for (const char *at = name; *at; at++) {
        if (spc_starts_with(at, ANONYMOUS))
            at += strlen(ANONYMOUS) - 1;
        else if (strchr("(< ", *at))
            break;
        else if (at[0] == ':' && at[1] == ':' && at[2])
            last = at + 2;
    }
    if (last != name && spc_svg_width(name) > room && room > 4 * ELLIPSIS_WIDTH) {
        spc_buffer_text(out, ELLIPSIS);
        spc_svg_fitted(out, last, room - ELLIPSIS_WIDTH);
    } else {
        spc_svg_fitted(out, name, room);
    }
}
