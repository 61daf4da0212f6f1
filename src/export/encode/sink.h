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

/* Writes a buffer's bytes without copying them if they are many, and leaves it empty. */
spc_error *spc_sink_take(spc_sink *sink, spc_buffer *bytes);

/* A part of an output that can be encoded without the parts before it. */
typedef struct spc_part {
    size_t index;
    size_t slot; /* Indexes the encoder's scratch state: no two parts under way share it. */
    spc_buffer bytes;
} spc_part;

#define SPC_MAX_PARTS 64

typedef spc_error *spc_part_fn(void *context, spc_part *part);

/* Encodes `count` parts in parallel, and writes them in order. */
spc_error *spc_sink_write_parts(spc_sink *sink, size_t count, spc_part_fn *encode, void *context);

spc_error *spc_sink_finish(spc_sink *sink);

void spc_sink_free(spc_sink *sink);

#endif
