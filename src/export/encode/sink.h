/*
 * Where a writer's bytes go. It appends to `buffer`, and calls spc_sink_poll() now and then, at a
 * point where it holds no offset into the buffer.
 */
#ifndef SPC_EXPORT_ENCODE_SINK_H
#define SPC_EXPORT_ENCODE_SINK_H

#include "export/encode/gzip.h"

#define SPC_SINK_BLOCK_SIZE ((size_t)256 << 10)

typedef struct spc_sink {
    spc_buffer buffer;
    uint64_t size; /* The bytes that have left the buffer, before compression. */
    const spc_options *options;
    int fd;
    spc_gzip *gzip; /* Or NULL. */
    spc_texture texture;
} spc_sink;

/* The descriptor stays the caller's. Whether this succeeds or not, free the sink. */
spc_error *spc_sink_init(spc_sink *sink, int fd, bool compress, const spc_options *options);

/* Empties the buffer, and checks for cancellation. */
spc_error *spc_sink_flush(spc_sink *sink);

static inline spc_error *spc_sink_poll(spc_sink *sink)
{
    return SPC_UNLIKELY(sink->buffer.size >= SPC_SINK_BLOCK_SIZE || sink->buffer.failed)
               ? spc_sink_flush(sink)
               : NULL;
}

/* Appends bytes of any size. This is an spc_write_fn for a sink. */
spc_error *spc_sink_write(void *context, const void *data, size_t size);

/* Says what the following bytes are like. A change ends a block, so it suits long stretches. */
spc_error *spc_sink_set_texture(spc_sink *sink, spc_texture texture);

spc_error *spc_sink_finish(spc_sink *sink);

void spc_sink_free(spc_sink *sink);

#endif
