/*
 * Bytes being encoded. All zeros is an empty buffer. When memory runs out, appends do nothing and
 * `failed` stays set, so an encoder appends freely and calls spc_buffer_check() before use.
 */
#ifndef SPC_BASE_BUFFER_H
#define SPC_BASE_BUFFER_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SPC_VARINT_MAX 10

typedef struct spc_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
} spc_buffer;

void spc_buffer_free(spc_buffer *buffer);
uint8_t *spc_buffer_grow(spc_buffer *buffer, size_t extra);

static inline spc_error *spc_buffer_check(const spc_buffer *buffer)
{
    return SPC_UNLIKELY(buffer->failed) ? spc_no_memory() : NULL;
}

/* Returns room for `extra` bytes at the end, or NULL. Follow with spc_buffer_commit(). */
static inline uint8_t *spc_buffer_room(spc_buffer *buffer, size_t extra)
{
    if (SPC_UNLIKELY(extra >= buffer->capacity - buffer->size))
        return spc_buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void spc_buffer_commit(spc_buffer *buffer, const uint8_t *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

/* Writes unsigned LEB128 and returns its end. */
static inline uint8_t *spc_varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint64_t spc_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline void spc_buffer_append(spc_buffer *buffer, const void *data, size_t size)
{
    uint8_t *at = size ? spc_buffer_room(buffer, size) : NULL;
    if (at) {
        memcpy(at, data, size);
        buffer->size += size;
    }
}

static inline void spc_buffer_byte(spc_buffer *buffer, uint8_t byte)
{
    spc_buffer_append(buffer, &byte, 1);
}

/* Appends text without its terminator. */
static inline void spc_buffer_text(spc_buffer *buffer, const char *text)
{
    spc_buffer_append(buffer, text, strlen(text));
}

static inline void spc_buffer_varint(spc_buffer *buffer, uint64_t value)
{
    uint8_t *at = spc_buffer_room(buffer, SPC_VARINT_MAX);
    if (at)
        spc_buffer_commit(buffer, spc_varint_put(at, value));
}

/* Appends a varint length and that many bytes. */
static inline void spc_buffer_sized(spc_buffer *buffer, const void *data, size_t size)
{
    spc_buffer_varint(buffer, size);
    spc_buffer_append(buffer, data, size);
}

#endif
