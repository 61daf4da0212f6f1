/* Encoding protocol buffers. */
#ifndef SPC_EXPORT_ENCODE_PROTOBUF_H
#define SPC_EXPORT_ENCODE_PROTOBUF_H

#include "base/buffer.h"

enum {
    SPC_PROTO_VARINT = 0,
    SPC_PROTO_SIZED = 2,
    SPC_PROTO_PADDED = 4,                    /* The width of a padded length. */
    SPC_PROTO_FIELD_MAX = 3 + SPC_VARINT_MAX /* The room for an integer field. */
};

static inline uint8_t *spc_proto_put(uint8_t *at, unsigned field, uint64_t value)
{
    return spc_varint_put(spc_varint_put(at, field << 3 | SPC_PROTO_VARINT), value);
}

/* These two go around a message of under 128 bytes. The second takes what the first returned. */
static inline uint8_t *spc_proto_open(uint8_t *at, unsigned field)
{
    return spc_varint_put(at, field << 3 | SPC_PROTO_SIZED) + 1;
}

static inline uint8_t *spc_proto_close(uint8_t *start, uint8_t *end)
{
    start[-1] = (uint8_t)(end - start);
    return end;
}

/* Any integer type but the zigzag ones; a negative value is passed sign-extended. */
static inline void spc_proto_int(spc_buffer *out, unsigned field, uint64_t value)
{
    uint8_t *at = spc_buffer_room(out, SPC_PROTO_FIELD_MAX);
    if (at)
        spc_buffer_commit(out, spc_proto_put(at, field, value));
}

static inline void spc_proto_nonzero(spc_buffer *out, unsigned field, uint64_t value)
{
    if (value)
        spc_proto_int(out, field, value);
}

static inline void spc_proto_bytes(spc_buffer *out, unsigned field, const void *data, size_t size)
{
    spc_buffer_varint(out, field << 3 | SPC_PROTO_SIZED);
    spc_buffer_sized(out, data, size);
}

static inline void spc_proto_text(spc_buffer *out, unsigned field, const char *text)
{
    spc_proto_bytes(out, field, text, strlen(text));
}

/* Starts a message or a packed list, and returns what spc_proto_end() needs. */
static inline size_t spc_proto_begin(spc_buffer *out, unsigned field)
{
    uint8_t *at = spc_buffer_room(out, SPC_PROTO_FIELD_MAX);
    if (at)
        spc_buffer_commit(out, spc_proto_open(at, field));
    return out->size;
}

void spc_proto_end_long(spc_buffer *out, size_t start);

/* One byte was kept for the length; a longer one moves the contents. */
static inline void spc_proto_end(spc_buffer *out, size_t start)
{
    if (SPC_UNLIKELY(out->size - start >= 0x80 || out->failed))
        spc_proto_end_long(out, start);
    else
        out->data[start - 1] = (uint8_t)(out->size - start);
}

/* Writes a length as a varint of a fixed width, which decoders accept. */
static inline void spc_proto_put_padded(uint8_t *at, size_t length, size_t width)
{
    for (size_t i = 0; i < width; i++, length >>= 7)
        at[i] = (uint8_t)((length & 0x7f) | (i + 1 < width ? 0x80 : 0));
}

/* Like spc_proto_begin() and spc_proto_end(), but the contents, under 256 MiB, never move. */
size_t spc_proto_begin_padded(spc_buffer *out, unsigned field);
void spc_proto_end_padded(spc_buffer *out, size_t start);

/* A field of bytes from a file, through spc_text_clean(). */
void spc_proto_clean_text(spc_buffer *out, unsigned field, const char *text, size_t length);

#endif
