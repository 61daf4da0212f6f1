/* Cuts a stream of records into blocks of whole ones, and unpacks those that `perf -z` packed. */
#ifndef SPC_PERFDATA_FRAMER_H
#define SPC_PERFDATA_FRAMER_H

#include "base/unpack.h"
#include "core/stream.h"
#include "perfdata/block.h"
#include "perfdata/record.h"

/* For records that go on to the end of the stream. */
#define SPC_TO_THE_END UINT64_MAX

typedef enum spc_ending {
    SPC_ENDING_CLEAN,
    SPC_ENDING_CUT,
    SPC_ENDING_UNFLUSHED, /* perf kept what its last compressed record had no room for. */
    SPC_ENDING_DAMAGED
} spc_ending;

typedef struct spc_framer {
    spc_stream *stream;
    spc_block_pool *pool;
    bool big_endian;
    uint64_t left; /* Of the data section. */

    spc_buffer carry; /* The start of a record that the last block could not hold. */
    bool is_done;
    bool skipped_aux_data;
    /* Once it is done: how the records ended, at which offset, and why if by damage. */
    spc_ending ending;
    uint64_t end_offset;
    const char *damage;

    /* Inner records run on from one compressed record to the next. */
    spc_unpacker *unpacker;
    spc_block *outer;
    uint64_t outer_offset;
    spc_cursor outer_records;
    spc_cursor packed;
    uint64_t packed_offset;
    bool packed_is_full;
    bool may_have_more; /* The unpacker filled the last block. */
    spc_buffer inner_carry;
    uint64_t unpacked_size;
} spc_framer;

/* Reads `size` bytes from where the stream stands. */
void spc_framer_init(spc_framer *framer, spc_stream *stream, spc_block_pool *pool, bool big_endian,
                     uint64_t size);

void spc_framer_free(spc_framer *framer);

/* Gives a block that the caller must release, or NULL at the end. Damage ends the records. */
spc_error *spc_framer_next(spc_framer *framer, spc_block **out);

#endif
