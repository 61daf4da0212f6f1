#include "perfdata/framer.h"

#define MAX_TRACING_DATA ((uint64_t)256 << 20)
#define FULL_COMPRESSED_RECORD (SPC_PERF_MAX_RECORD - 15) /* Less what alignment takes. */

void spc_framer_init(spc_framer *framer, spc_stream *stream, spc_block_pool *pool, bool big_endian,
                     uint64_t size)
{
    *framer = (spc_framer){.stream = stream, .pool = pool, .big_endian = big_endian, .left = size};
    framer->outer_records = framer->packed = spc_cursor_make(NULL, 0, big_endian);
}

void spc_framer_free(spc_framer *framer)
{
    spc_buffer_free(&framer->carry);
    spc_buffer_free(&framer->inner_carry);
    spc_unpacker_destroy(framer->unpacker);
    spc_block_release(framer->outer);
    *framer = (spc_framer){0};
}

static void end(spc_framer *framer, spc_ending ending, uint64_t offset, const char *damage)
{
    framer->is_done = true;
    framer->ending = ending;
    framer->end_offset = offset;
    framer->damage = damage;
}

/* A walk over the whole records at the start of some bytes. */
struct walk {
    size_t whole_size;
    bool has_compressed;
    bool is_damaged;
    /* The record that the walk stopped at, if its header is there. */
    spc_record_header header;
    uint64_t extent;
};

static struct walk walk_records(const spc_framer *framer, const uint8_t *bytes, size_t size)
{
    struct walk walk = {0};
    spc_cursor cursor = spc_cursor_make(bytes, size, framer->big_endian);
    while (spc_cursor_left(&cursor) >= SPC_PERF_HEADER_SIZE) {
        spc_record_header header;
        uint64_t extent = spc_record_extent(cursor, &header);
        if (SPC_UNLIKELY(header.size < SPC_PERF_HEADER_SIZE || extent > spc_cursor_left(&cursor))) {
            walk.is_damaged = header.size < SPC_PERF_HEADER_SIZE;
            walk.header = header;
            walk.extent = extent;
            break;
        }
        walk.has_compressed |= spc_record_is_compressed(header.type);
        spc_cursor_bytes(&cursor, extent);
    }
    walk.whole_size = size - spc_cursor_left(&cursor);
    return walk;
}

/* Appends up to `size` bytes of the data section. */
static spc_error *fetch(spc_framer *framer, spc_buffer *bytes, size_t size, bool *got_all)
{
    size_t wanted = (size_t)SPC_MIN(size, framer->left), got;
    uint8_t *room = spc_buffer_room(bytes, wanted);
    if (!room)
        return spc_no_memory();
    SPC_TRY(spc_stream_read(framer->stream, room, wanted, &got));
    bytes->size += got;
    if (framer->left != SPC_TO_THE_END)
        framer->left -= got;
    *got_all = got == size;
    return NULL;
}

/* Takes in, or steps over, the rest of a payload that runs past the block. */
static spc_error *finish_payload(spc_framer *framer, spc_buffer *bytes, struct walk *walk,
                                 bool *got_all)
{
    uint64_t missing = walk->extent - (bytes->size - walk->whole_size);
    if (walk->header.type == SPC_PERF_AUXTRACE) {
        uint64_t target = spc_stream_position(framer->stream) + missing;
        framer->skipped_aux_data = true;
        *got_all = missing <= framer->left;
        if (*got_all)
            SPC_TRY(spc_stream_seek(framer->stream, target));
        *got_all = *got_all && spc_stream_position(framer->stream) == target;
        if (*got_all && framer->left != SPC_TO_THE_END)
            framer->left -= missing;
        if (*got_all)
            bytes->size = walk->whole_size;
        return NULL;
    }
    if (walk->extent > MAX_TRACING_DATA)
        return spc_fail(SPC_ERROR_LIMIT, "its tracing data exceeds the size limit of 256 MiB");
    while (missing && *got_all) {
        size_t step = (size_t)SPC_MIN(missing, SPC_BLOCK_SIZE);
        SPC_TRY(fetch(framer, bytes, step, got_all));
        missing -= step;
    }
    if (*got_all)
        walk->whole_size = bytes->size;
    return NULL;
}

/* Whether a stream that has ended should have gone on. */
static bool lacks_more(const spc_framer *framer)
{
    return framer->left == SPC_TO_THE_END ? spc_stream_is_broken(framer->stream) : framer->left > 0;
}

static spc_error *fill_outer(spc_framer *framer, spc_buffer *bytes, bool *has_compressed)
{
    framer->outer_offset = spc_stream_position(framer->stream) - framer->carry.size;
    spc_buffer_append(bytes, framer->carry.data, framer->carry.size);
    framer->carry.size = 0;
    bool got_all;
    SPC_TRY(fetch(framer, bytes, SPC_BLOCK_SIZE - bytes->size, &got_all));
    struct walk walk = walk_records(framer, bytes->data, bytes->size);
    if (got_all && !walk.is_damaged && walk.extent > walk.header.size)
        SPC_TRY(finish_payload(framer, bytes, &walk, &got_all));

    size_t rest = bytes->size - walk.whole_size;
    uint64_t offset = framer->outer_offset + walk.whole_size;
    if (walk.is_damaged)
        end(framer, SPC_ENDING_DAMAGED, offset, "a record is smaller than its header");
    else if (got_all)
        spc_buffer_append(&framer->carry, bytes->data + walk.whole_size, rest);
    else if (framer->left == 0 && rest)
        end(framer, SPC_ENDING_DAMAGED, offset, "a record runs past the end of the data");
    else
        end(framer, rest || lacks_more(framer) ? SPC_ENDING_CUT : SPC_ENDING_CLEAN, offset, NULL);
    bytes->size = walk.whole_size;
    *has_compressed = walk.has_compressed;
    return spc_buffer_check(&framer->carry);
}

/* Ends the records at the compressed one being unpacked. */
static void end_inner(spc_framer *framer, const char *damage)
{
    end(framer, SPC_ENDING_DAMAGED, framer->packed_offset, damage);
    spc_cursor_fail(&framer->outer_records);
    spc_cursor_fail(&framer->packed);
    framer->may_have_more = false;
    framer->inner_carry.size = 0;
}

static spc_error *unpack_some(spc_framer *framer, spc_buffer *bytes)
{
    size_t start = bytes->size, made;
    spc_buffer_append(bytes, framer->inner_carry.data, framer->inner_carry.size);
    framer->inner_carry.size = 0;
    size_t room = SPC_BLOCK_SIZE - bytes->size;
    SPC_TRY(spc_unpack(framer->unpacker, &framer->packed, bytes->data + bytes->size, room, &made));
    bytes->size += made;
    framer->may_have_more = made == room;
    framer->unpacked_size += made;
    SPC_TRY(spc_check_expansion(spc_stream_packed_position(framer->stream), framer->unpacked_size));

    struct walk walk = walk_records(framer, bytes->data + start, bytes->size - start);
    size_t whole_end = start + walk.whole_size;
    if (spc_unpacker_damage(framer->unpacker))
        end_inner(framer, spc_unpacker_damage(framer->unpacker));
    else if (walk.is_damaged || walk.extent > walk.header.size)
        end_inner(framer, "a record inside the compressed data has a wrong size");
    else
        spc_buffer_append(&framer->inner_carry, bytes->data + whole_end, bytes->size - whole_end);
    bytes->size = whole_end;
    return spc_buffer_check(&framer->inner_carry);
}

/* Copies the next outer record, or starts on it if it is compressed. */
static spc_error *take_outer_record(spc_framer *framer, spc_buffer *bytes)
{
    spc_record_header header;
    uint64_t extent = spc_record_extent(framer->outer_records, &header);
    spc_cursor record = spc_cursor_take(&framer->outer_records, extent);
    if (!spc_record_is_compressed(header.type)) {
        spc_buffer_append(bytes, record.at, spc_cursor_left(&record));
        return spc_buffer_check(bytes);
    }
    framer->packed_offset = framer->outer_offset + (size_t)(record.at - framer->outer->bytes.data);
    framer->packed_is_full = header.size >= FULL_COMPRESSED_RECORD;
    spc_cursor_bytes(&record, SPC_PERF_HEADER_SIZE);
    framer->packed = header.type == SPC_PERF_COMPRESSED
                         ? record
                         : spc_cursor_take(&record, spc_cursor_u64(&record));
    if (record.overrun)
        end_inner(framer, "a compressed record is shorter than its contents");
    return framer->unpacker ? NULL : spc_unpacker_create(SPC_PACKING_ZSTD, &framer->unpacker);
}

static spc_error *fill_inner(spc_framer *framer, spc_buffer *bytes)
{
    while (bytes->size + 2 * SPC_PERF_MAX_RECORD < SPC_BLOCK_SIZE) {
        if (spc_cursor_left(&framer->packed) || framer->may_have_more) {
            SPC_TRY(unpack_some(framer, bytes));
        } else if (spc_cursor_left(&framer->outer_records)) {
            SPC_TRY(take_outer_record(framer, bytes));
        } else {
            spc_block_release(framer->outer);
            framer->outer = NULL;
            break;
        }
    }
    return NULL;
}

/* Fills a block, or keeps it and leaves NULL if it holds compressed records. */
static spc_error *fill(spc_framer *framer, spc_block **block)
{
    if (framer->outer)
        return fill_inner(framer, &(*block)->bytes);
    bool has_compressed;
    SPC_TRY(fill_outer(framer, &(*block)->bytes, &has_compressed));
    if (!has_compressed)
        return NULL;
    spc_block *outer = framer->outer = *block;
    framer->outer_records =
        spc_cursor_make(outer->bytes.data, outer->bytes.size, framer->big_endian);
    *block = NULL;
    return NULL;
}

spc_error *spc_framer_next(spc_framer *framer, spc_block **out)
{
    while (framer->outer || !framer->is_done) {
        spc_block *block;
        SPC_TRY(spc_block_take(framer->pool, &block));
        spc_error *error = fill(framer, &block);
        if (!error && block && block->bytes.size) {
            *out = block;
            return NULL;
        }
        spc_block_release(block);
        SPC_TRY(error);
    }
    if (framer->packed_is_full && framer->ending == SPC_ENDING_CLEAN)
        framer->ending = SPC_ENDING_UNFLUSHED;
    if (framer->inner_carry.size && framer->ending == SPC_ENDING_CLEAN)
        end_inner(framer, "the compressed data ends inside a record");
    *out = NULL;
    return NULL;
}
