/* Numbers and names as text, without printf, which is slow and heeds the locale. */
#ifndef SPC_BASE_PRINT_H
#define SPC_BASE_PRINT_H

#include "base/buffer.h"

#include <endian.h>

/* The room that spc_decimal_put() and spc_fraction_put() need; they may scribble on all of it. */
#define SPC_DECIMAL_MAX 24
#define SPC_FRACTION_MAX (2 * SPC_DECIMAL_MAX)

uint8_t *spc_long_decimal_put(uint8_t *at, uint64_t value);

/* The eight digits of a value below 10^8 as the bytes of a word, the first in the lowest. */
static inline uint64_t spc_eight_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fU;
    return tens | (twos - tens * 10) << 8;
}

/* Writes such a word's digits, all but the first `skip`, and returns their end. */
static inline uint8_t *spc_digits_put(uint8_t *at, uint64_t digits, unsigned skip)
{
    digits = htole64((digits | 0x3030303030303030U) >> skip * 8);
    memcpy(at, &digits, sizeof digits);
    return at + 8 - skip;
}

/* Writes a number and returns its end. No branch depends on a short number's length. */
static inline uint8_t *spc_decimal_put(uint8_t *at, uint64_t value)
{
    if (SPC_UNLIKELY(value >= 100000000))
        return spc_long_decimal_put(at, value);
    uint64_t digits = spc_eight_digits((uint32_t)value);
    return spc_digits_put(at, digits, (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

/* Writes whole + part / 10^places, without trailing zeros. There are 1 to 8 places. */
static inline uint8_t *spc_fraction_put(uint8_t *at, uint64_t whole, uint32_t part, unsigned places)
{
    at = spc_decimal_put(at, whole);
    if (!part)
        return at;
    *at++ = '.';
    uint64_t digits = spc_eight_digits(part);
    return spc_digits_put(at, digits, 8 - places) - (unsigned)__builtin_clzll(digits) / 8;
}

static inline void spc_buffer_decimal(spc_buffer *buffer, uint64_t value)
{
    uint8_t *at = spc_buffer_room(buffer, SPC_DECIMAL_MAX);
    if (at)
        spc_buffer_commit(buffer, spc_decimal_put(at, value));
}

void spc_buffer_signed(spc_buffer *buffer, int64_t value);

/* Lower case, with no prefix. */
void spc_buffer_hex(spc_buffer *buffer, uint64_t value);

/* Appends text through spc_text_clean(). A terminator follows, which `size` does not count. */
void spc_buffer_clean_text(spc_buffer *buffer, const char *text, size_t length);

/* Appends a word as clean text, after a separator unless it is the first or is empty. */
static inline void spc_buffer_word(spc_buffer *out, const char *separator, const char *word)
{
    spc_buffer_text(out, out->size && *word ? separator : "");
    spc_buffer_clean_text(out, word, strlen(word));
}

#endif
