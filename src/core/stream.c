#include "core/stream.h"

#include "base/file.h"
#include "base/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 128 * 1024,
    POLL_MILLISECONDS = 100,
    PIPE_SIZE = 1024 * 1024
};

/* Bytes that were read from a source in advance, and are given again before its next ones. */
struct head {
    uint8_t bytes[SPC_STREAM_PEEK_SIZE];
    size_t size;
};

/* The descriptor's own bytes. */
struct source {
    int fd;
    bool is_file;
    bool owns_fd;
    uint64_t start; /* Of a file, as is the size that it had when it was opened. */
    uint64_t size;
    uint64_t position;
    struct head head;
};

struct spc_stream {
    const spc_options *options;
    struct source source;
    atomic_bool is_interrupted;
    atomic_uint_least64_t progress;

    spc_packing packing;
    spc_unpacker *unpacker;
    uint8_t *buffer; /* Of BUFFER_SIZE, for compressed bytes. */
    spc_cursor packed;
    bool is_broken;
    bool is_starting;
    spc_buffer replay; /* What unpacking the head took from a pipe. */

    struct head head;
    uint64_t position;
};

static size_t take_from_head(const struct head *head, uint64_t position, void *data, size_t size)
{
    if (position >= head->size)
        return 0;
    size = SPC_MIN(size, head->size - (size_t)position);
    memcpy(data, head->bytes + position, size);
    return size;
}

static spc_error *read_pipe(spc_stream *stream, uint8_t *data, size_t size, size_t *got)
{
    while (*got < size) {
        if (atomic_load(&stream->is_interrupted))
            return spc_fail(SPC_ERROR_CANCELLED, "cancelled");
        SPC_TRY(spc_check_cancel(stream->options));
        struct pollfd wait = {stream->source.fd, POLLIN, 0};
        int ready = poll(&wait, 1, POLL_MILLISECONDS);
        if (ready == 0 || (ready < 0 && errno == EINTR))
            continue;
        ssize_t count = read(stream->source.fd, data + *got, size - *got);
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR && errno != EAGAIN)
            return spc_fail_errno(errno, "cannot read");
    }
    return NULL;
}

static spc_error *read_source(spc_stream *stream, void *data, size_t size, size_t *got)
{
    struct source *source = &stream->source;
    if (source->is_file) {
        *got = (size_t)SPC_MIN(size, source->size - source->position);
        SPC_TRY(spc_file_read_at(source->fd, source->start + source->position, data, *got));
    } else {
        *got = take_from_head(&source->head, source->position, data, size);
        SPC_TRY(read_pipe(stream, data, size, got));
    }
    source->position += *got;
    atomic_store_explicit(&stream->progress, source->position, memory_order_relaxed);
    return NULL;
}

static spc_error *read_packed(spc_stream *stream, uint8_t *data, size_t size, size_t *got)
{
    for (*got = 0; !stream->is_broken;) {
        size_t made, fetched;
        SPC_TRY(spc_unpack(stream->unpacker, &stream->packed, data + *got, size - *got, &made));
        *got += made;
        stream->is_broken = spc_unpacker_damage(stream->unpacker) != NULL;
        if (*got == size || stream->is_broken)
            break;
        SPC_TRY(read_source(stream, stream->buffer, BUFFER_SIZE, &fetched));
        stream->packed = spc_cursor_make(stream->buffer, fetched, false);
        if (stream->is_starting && !stream->source.is_file) {
            spc_buffer_append(&stream->replay, stream->buffer, fetched);
            SPC_TRY(spc_buffer_check(&stream->replay));
        }
        if (fetched == 0) {
            stream->is_broken = !spc_unpacker_at_end(stream->unpacker);
            break;
        }
    }
    return spc_check_expansion(spc_stream_packed_position(stream), stream->position + *got);
}

/* Starts again from the first byte of the source. */
static spc_error *restart(spc_stream *stream)
{
    stream->position = stream->source.position = 0;
    if (stream->packing == SPC_PACKING_NONE)
        return NULL;
    spc_unpacker_destroy(stream->unpacker);
    stream->unpacker = NULL;
    stream->packed = spc_cursor_make(NULL, 0, false);
    stream->is_broken = false;
    SPC_TRY(spc_unpacker_create(stream->packing, &stream->unpacker));
    return read_packed(stream, stream->head.bytes, sizeof stream->head.bytes, &stream->head.size);
}

static spc_error *start(spc_stream *stream)
{
    struct source *source = &stream->source;
    struct stat status;
    if (fstat(source->fd, &status) != 0)
        return spc_fail_errno(errno, "cannot read");
    off_t position = S_ISREG(status.st_mode) ? lseek(source->fd, 0, SEEK_CUR) : -1;
    if (position >= 0 && position < status.st_size) {
        source->is_file = true;
        source->start = (uint64_t)position;
        source->size = (uint64_t)(status.st_size - position);
    } else if (S_ISFIFO(status.st_mode)) {
        /* Fewer wake-ups for both ends. It is only a wish. */
        fcntl(source->fd, F_SETPIPE_SZ, PIPE_SIZE);
    }
    SPC_TRY(read_source(stream, stream->head.bytes, sizeof stream->head.bytes, &stream->head.size));
    source->head = stream->head;
    stream->packing = spc_packing_of(source->head.bytes, source->head.size);
    if (stream->packing != SPC_PACKING_NONE && !(stream->buffer = malloc(BUFFER_SIZE)))
        return spc_no_memory();
    stream->is_starting = true;
    SPC_TRY(restart(stream));
    stream->is_starting = false;
    return NULL;
}

spc_error *spc_stream_open(int fd, const spc_options *options, spc_stream **out)
{
    spc_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return spc_no_memory();
    stream->options = options;
    stream->source.fd = fd;
    stream->packed = spc_cursor_make(NULL, 0, false);
    spc_error *error = start(stream);
    if (error)
        spc_stream_close(stream);
    else
        *out = stream;
    return error;
}

void spc_stream_close(spc_stream *stream)
{
    if (!stream)
        return;
    if (stream->source.owns_fd)
        close(stream->source.fd);
    spc_unpacker_destroy(stream->unpacker);
    spc_buffer_free(&stream->replay);
    free(stream->buffer);
    free(stream);
}

const uint8_t *spc_stream_head(const spc_stream *stream, size_t *size)
{
    *size = stream->head.size;
    return stream->head.bytes;
}

spc_error *spc_stream_read(spc_stream *stream, void *data, size_t size, size_t *got)
{
    if (stream->packing == SPC_PACKING_NONE) {
        SPC_TRY(read_source(stream, data, size, got));
    } else {
        size_t early = take_from_head(&stream->head, stream->position, data, size);
        SPC_TRY(read_packed(stream, (uint8_t *)data + early, size - early, got));
        *got += early;
    }
    stream->position += *got;
    return NULL;
}

spc_error *spc_stream_read_at(const spc_stream *stream, uint64_t offset, void *data, size_t size)
{
    return spc_file_read_at(stream->source.fd, stream->source.start + offset, data, size);
}

void spc_stream_set_descriptor(spc_stream *stream, int fd)
{
    stream->source.fd = fd;
}

uint64_t spc_stream_position(const spc_stream *stream)
{
    return stream->position;
}

uint64_t spc_stream_packed_position(const spc_stream *stream)
{
    return stream->source.position - spc_cursor_left(&stream->packed);
}

bool spc_stream_size(const spc_stream *stream, uint64_t *size)
{
    *size = stream->source.size;
    return stream->source.is_file && stream->packing == SPC_PACKING_NONE;
}

spc_error *spc_stream_progress(const spc_stream *stream)
{
    return spc_progress(stream->options, "reading",
                        atomic_load_explicit(&stream->progress, memory_order_relaxed),
                        stream->source.size);
}

bool spc_stream_is_broken(const spc_stream *stream)
{
    return stream->is_broken;
}

static spc_error *copy_pipe(spc_stream *stream, int fd, uint8_t *buffer, uint64_t *size)
{
    SPC_TRY(spc_file_write_temporary(fd, stream->replay.data, stream->replay.size));
    *size = stream->replay.size;
    for (size_t got = 1; got; *size += got) {
        SPC_TRY(spc_stream_progress(stream));
        SPC_TRY(read_source(stream, buffer, BUFFER_SIZE, &got));
        SPC_TRY(spc_file_write_temporary(fd, buffer, got));
    }
    return NULL;
}

spc_error *spc_stream_make_seekable(spc_stream *stream)
{
    if (stream->source.is_file)
        return NULL;
    int fd;
    SPC_TRY(spc_file_temporary(&fd));
    uint64_t size = 0;
    uint8_t *buffer = malloc(BUFFER_SIZE);
    spc_error *error = buffer ? copy_pipe(stream, fd, buffer, &size) : spc_no_memory();
    free(buffer);
    if (error) {
        close(fd);
        return error;
    }
    stream->source = (struct source){.fd = fd, .is_file = true, .owns_fd = true, .size = size};
    return restart(stream);
}

spc_error *spc_stream_seek(spc_stream *stream, uint64_t offset)
{
    uint64_t size;
    if (spc_stream_size(stream, &size)) {
        stream->position = stream->source.position = SPC_MIN(offset, size);
        atomic_store_explicit(&stream->progress, stream->position, memory_order_relaxed);
        return NULL;
    }
    if (offset < stream->position) {
        if (!stream->source.is_file)
            return spc_fail_errno(ESPIPE, "cannot read backwards");
        SPC_TRY(restart(stream));
    }
    uint8_t discarded[32 * 1024];
    for (size_t got = 1; got && stream->position < offset;) {
        SPC_TRY(spc_check_cancel(stream->options));
        SPC_TRY(spc_stream_read(
            stream, discarded, (size_t)SPC_MIN(sizeof discarded, offset - stream->position), &got));
    }
    return NULL;
}

spc_error *spc_stream_to_store(spc_stream *stream, spc_store *store)
{
    uint64_t size;
    if (spc_stream_size(stream, &size))
        return spc_store_attach(store, stream->source.fd, stream->source.start, size);
    uint8_t buffer[32 * 1024];
    for (size_t got = 1; got;) {
        SPC_TRY(spc_stream_progress(stream));
        SPC_TRY(spc_stream_read(stream, buffer, sizeof buffer, &got));
        SPC_TRY(spc_store_append(store, buffer, got));
    }
    return NULL;
}

void spc_stream_interrupt(spc_stream *stream)
{
    atomic_store(&stream->is_interrupted, true);
}
