/*
 * The bounded cursor that all input is read through.
 *
 * A read past the end gives zeros and sets `overrun`, which stays set. So a parser reads a whole
 * structure and checks once, but checks before it trusts a count.
 */
#ifndef SPC_BASE_CURSOR_H
#define SPC_BASE_CURSOR_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SPC_HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct spc_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool swap; /* The data's byte order is not the host's. */
    bool overrun;
} spc_cursor;

static inline spc_cursor spc_cursor_make(const void *data, size_t size, bool big_endian)
{
    const uint8_t *at = data ? data : (const void *)"";
    return (spc_cursor){at, at + size, big_endian != SPC_HOST_BIG_ENDIAN, false};
}

static inline size_t spc_cursor_left(const spc_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void spc_cursor_fail(spc_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->overrun = true;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *spc_cursor_bytes(spc_cursor *cursor, uint64_t size)
{
    if (SPC_UNLIKELY(size > spc_cursor_left(cursor))) {
        spc_cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    cursor->at += size;
    return bytes;
}

/* Steps over `size` bytes and returns a cursor on them alone. An overrun marks both. */
static inline spc_cursor spc_cursor_take(spc_cursor *cursor, uint64_t size)
{
    bool fits = size <= spc_cursor_left(cursor);
    const uint8_t *start = fits ? cursor->at : cursor->end;
    spc_cursor_bytes(cursor, size);
    return (spc_cursor){start, cursor->at, cursor->swap, !fits};
}

/* Likewise for `count` items, without overflow. */
static inline spc_cursor spc_cursor_take_array(spc_cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    return spc_cursor_take(cursor,
                           __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline uint8_t spc_cursor_u8(spc_cursor *cursor)
{
    const uint8_t *bytes = spc_cursor_bytes(cursor, 1);
    return bytes ? *bytes : 0;
}

#define SPC_CURSOR_READER(bits)                                                                    \
    static inline uint##bits##_t spc_cursor_u##bits(spc_cursor *cursor)                            \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        if (SPC_UNLIKELY(spc_cursor_left(cursor) < sizeof value)) {                                \
            spc_cursor_fail(cursor);                                                               \
            return 0;                                                                              \
        }                                                                                          \
        memcpy(&value, cursor->at, sizeof value);                                                  \
        cursor->at += sizeof value;                                                                \
        return SPC_UNLIKELY(cursor->swap) ? __builtin_bswap##bits(value) : value;                  \
    }

/* spc_cursor_u16(), spc_cursor_u32() and spc_cursor_u64(). */
SPC_CURSOR_READER(16)
SPC_CURSOR_READER(32)
SPC_CURSOR_READER(64)

/* Reads an unsigned integer of 1, 2, 4 or 8 bytes; any other size is an overrun. */
static inline uint64_t spc_cursor_uint(spc_cursor *cursor, size_t size)
{
    switch (size) {
    case 8:
        return spc_cursor_u64(cursor);
    case 4:
        return spc_cursor_u32(cursor);
    case 2:
        return spc_cursor_u16(cursor);
    case 1:
        return spc_cursor_u8(cursor);
    default:
        spc_cursor_fail(cursor);
        return 0;
    }
}

/* Unsigned LEB128. One that exceeds 64 bits counts as an overrun. */
static inline uint64_t spc_cursor_varint(spc_cursor *cursor)
{
    if (cursor->at < cursor->end && *cursor->at < 0x80)
        return *cursor->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    spc_cursor_fail(cursor);
    return 0;
}

static inline int64_t spc_cursor_zigzag(spc_cursor *cursor)
{
    uint64_t value = spc_cursor_varint(cursor);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Steps over a terminated string and returns it; "" and an overrun when it has no end. */
static inline const char *spc_cursor_string(spc_cursor *cursor)
{
    const uint8_t *nul = memchr(cursor->at, 0, spc_cursor_left(cursor));
    if (!nul) {
        spc_cursor_fail(cursor);
        return "";
    }
    const char *text = (const char *)cursor->at;
    cursor->at = nul + 1;
    return text;
}

/* The length of the text that fills a cursor up to a terminator or its end. */
static inline size_t spc_cursor_text_length(const spc_cursor *cursor)
{
    return strnlen((const char *)cursor->at, spc_cursor_left(cursor));
}

#endif
