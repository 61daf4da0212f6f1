/*
 * The bytes of an input: a file or a pipe, unpacked if it was gzipped or zstd-compressed whole.
 * Offsets count unpacked bytes from where the descriptor stood.
 */
#ifndef SPC_CORE_STREAM_H
#define SPC_CORE_STREAM_H

#include "base/store.h"
#include "core/options.h"

#define SPC_STREAM_PEEK_SIZE 512

typedef struct spc_stream spc_stream;

/* The descriptor stays the caller's. It and the options must outlive the stream. */
spc_error *spc_stream_open(int fd, const spc_options *options, spc_stream **out);

/* Accepts NULL. */
void spc_stream_close(spc_stream *stream);

/* Gives the first bytes, without consuming them; fewer than SPC_STREAM_PEEK_SIZE if it ends. */
const uint8_t *spc_stream_head(const spc_stream *stream, size_t *size);

/* Reads `size` bytes, or fewer at the end. */
spc_error *spc_stream_read(spc_stream *stream, void *data, size_t size, size_t *got);

/* Reads a range within the size that spc_stream_size() gave, without moving. Any thread may. */
spc_error *spc_stream_read_at(const spc_stream *stream, uint64_t offset, void *data, size_t size);

/* Goes on with another descriptor of the same regular file, so that none need stay open. */
void spc_stream_set_descriptor(spc_stream *stream, int fd);

uint64_t spc_stream_position(const spc_stream *stream);

/* How many of the descriptor's own bytes that took. */
uint64_t spc_stream_packed_position(const spc_stream *stream);

/* Gives the size, if it is known in advance. */
bool spc_stream_size(const spc_stream *stream, uint64_t *size);

/* Reports how much of the file has been read, and checks for cancellation. Any thread may. */
spc_error *spc_stream_progress(const spc_stream *stream);

/* Whether the end came early, because the compressed data is cut or damaged. */
bool spc_stream_is_broken(const spc_stream *stream);

/* Allows seeking backwards, before any read. A pipe is copied to a temporary file for it. */
spc_error *spc_stream_make_seekable(spc_stream *stream);

/* Moves to an offset, or to the end if that comes first. */
spc_error *spc_stream_seek(spc_stream *stream, uint64_t offset);

/* Puts the whole stream into an empty store, before any read; a plain file is not copied. */
spc_error *spc_stream_to_store(spc_stream *stream, spc_store *store);

/* From any thread: makes a read that waits on a pipe, and all later ones, fail as cancelled. */
void spc_stream_interrupt(spc_stream *stream);

#endif
