#include "export/encode/protobuf.h"

#include "base/print.h"

void spc_proto_end_long(spc_buffer *out, size_t start)
{
    if (out->failed || !spc_buffer_room(out, SPC_VARINT_MAX))
        return;
    uint8_t length[SPC_VARINT_MAX];
    size_t size = out->size - start;
    size_t length_size = (size_t)(spc_varint_put(length, size) - length);
    memmove(out->data + start - 1 + length_size, out->data + start, size);
    memcpy(out->data + start - 1, length, length_size);
    out->size += length_size - 1;
}

size_t spc_proto_begin_padded(spc_buffer *out, unsigned field)
{
    uint8_t *at = spc_buffer_room(out, SPC_PROTO_FIELD_MAX);
    if (at)
        spc_buffer_commit(out, spc_proto_open(at, field) - 1 + SPC_PROTO_PADDED);
    return out->size;
}

void spc_proto_end_padded(spc_buffer *out, size_t start)
{
    if (!out->failed)
        spc_proto_put_padded(out->data + start - SPC_PROTO_PADDED, out->size - start,
                             SPC_PROTO_PADDED);
}

void spc_proto_clean_text(spc_buffer *out, unsigned field, const char *text, size_t length)
{
    size_t start = spc_proto_begin(out, field);
    spc_buffer_clean_text(out, text, length);
    spc_proto_end(out, start);
}
