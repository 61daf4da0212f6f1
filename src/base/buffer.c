#include "base/buffer.h"

#include "base/vec.h"

void spc_buffer_free(spc_buffer *buffer)
{
    free(buffer->data);
    *buffer = (spc_buffer){0};
}

uint8_t *spc_buffer_grow(spc_buffer *buffer, size_t extra)
{
    if (buffer->failed || extra >= SIZE_MAX - buffer->size ||
        spc_vec_grow(&buffer->data, &buffer->capacity, buffer->size + extra + 1, 1)) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->data + buffer->size;
}
