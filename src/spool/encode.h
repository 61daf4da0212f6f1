/*
 * The writer's parts, for a caller that keeps tables of its own and encodes the timeline on many
 * threads. It puts the chunks into the store itself, each batch's tables before its entries.
 */
#ifndef SPC_SPOOL_ENCODE_H
#define SPC_SPOOL_ENCODE_H

#include "spool/writer.h"

/* The size at which a chunk is ended. */
#define SPC_CHUNK_TARGET ((size_t)256 * 1024)

/* An open chunk of the timeline. All zeros is an empty one; free its `records`. */
typedef struct spc_entry_encoder {
    spc_buffer records;
    uint64_t last_time, last_weight;
} spc_entry_encoder;

spc_error *spc_encode_entry(spc_entry_encoder *encoder, const spc_entry *entry);

static inline bool spc_entry_encoder_is_full(const spc_entry_encoder *encoder)
{
    return encoder->records.size >= SPC_CHUNK_TARGET;
}

/* Appends the chunk, unless it is empty, and starts another. */
spc_error *spc_entry_encoder_end_chunk(spc_entry_encoder *encoder, spc_buffer *chunks);

/* Between these two, the writer's definitions go to `chunks` in place of the store. */
void spc_writer_divert(spc_writer *writer, spc_buffer *chunks);
spc_error *spc_writer_end_diversion(spc_writer *writer);

/* These define an item without interning it. */
spc_error *spc_write_new_frame(spc_writer *writer, const spc_frame_def *frame, uint32_t *id);
spc_error *spc_write_new_node(spc_writer *writer, uint32_t parent, uint32_t frame, uint32_t *id);

#endif
