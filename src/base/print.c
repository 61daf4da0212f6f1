#include "base/print.h"

#include "base/text.h"

uint8_t *spc_long_decimal_put(uint8_t *at, uint64_t value)
{
    const uint32_t eight_digits = 100000000;
    at = spc_decimal_put(at, value / eight_digits);
    return spc_digits_put(at, spc_eight_digits((uint32_t)(value % eight_digits)), 0);
}

void spc_buffer_signed(spc_buffer *buffer, int64_t value)
{
    if (value < 0)
        spc_buffer_byte(buffer, '-');
    spc_buffer_decimal(buffer, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

void spc_buffer_hex(spc_buffer *buffer, uint64_t value)
{
    char digits[16];
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    spc_buffer_append(buffer, digits + first, sizeof digits - first);
}

void spc_buffer_clean_text(spc_buffer *buffer, const char *text, size_t length)
{
    uint8_t *room = spc_buffer_room(buffer, SPC_CLEAN_SIZE(length));
    if (room)
        buffer->size += spc_text_clean(text, length, (char *)room);
}
