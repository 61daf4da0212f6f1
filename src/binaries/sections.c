/* Reads sections, and unpacks those that are compressed. */
#include "binaries/elf_file.h"

#include "base/text.h"

#define ZLIB_CONST
#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Well above what deflate can reach, and what zstd does on debug information. */
#define MAX_RATIO 4096

#define INPUT_SIZE ((size_t)256 << 10)

/* Memory for a compressed section grows in steps, as its header may claim any size. */
#define TRUSTED_SIZE ((size_t)32 << 20)

enum packing {
    PACKING_NONE,
    PACKING_ZLIB, /* These two are the values of ch_type. */
    PACKING_ZSTD
};

struct layout {
    uint32_t packing;
    uint64_t offset;
    uint64_t packed_size;
    uint64_t size;
};

static spc_error *damaged(const spc_section *section)
{
    return spc_fail(SPC_ERROR_CORRUPT, "its section %s is damaged or cut short", section->name);
}

static spc_error *read_compression_header(const spc_binary *binary, const spc_section *section,
                                          struct layout *layout)
{
    uint8_t bytes[sizeof(Elf64_Chdr)];
    size_t size = (size_t)SPC_MIN(sizeof bytes, section->size);
    SPC_TRY(spc_cached_file_read(binary->file, section->offset, bytes, size));
    bool is_gnu_style = !(section->flags & SHF_COMPRESSED);
    spc_cursor header = spc_cursor_make(bytes, size, is_gnu_style || binary->is_big_endian);
    if (is_gnu_style) {
        spc_cursor_bytes(&header, strlen("ZLIB"));
        layout->packing = PACKING_ZLIB;
        layout->size = spc_cursor_u64(&header);
    } else {
        size_t word = spc_binary_word_size(binary);
        layout->packing = spc_cursor_u32(&header);
        spc_cursor_bytes(&header, word - 4);
        layout->size = spc_cursor_uint(&header, word);
        spc_cursor_bytes(&header, word);
    }
    layout->offset += (size_t)(header.at - bytes);
    layout->packed_size -= (size_t)(header.at - bytes);
    if (header.overrun || layout->size / MAX_RATIO > layout->packed_size)
        return damaged(section);
    if (layout->packing != PACKING_ZLIB && layout->packing != PACKING_ZSTD)
        return spc_fail(SPC_ERROR_UNSUPPORTED,
                        "its section %s has the unknown compression %" PRIu32, section->name,
                        layout->packing);
    return NULL;
}

bool spc_section_is_packed(const spc_section *section)
{
    return (section->flags & SHF_COMPRESSED) || spc_starts_with(section->name, ".zdebug_");
}

static spc_error *read_layout(const spc_binary *binary, const spc_section *section,
                              struct layout *layout)
{
    uint64_t file_size = (uint64_t)binary->file->status.st_size;
    *layout = (struct layout){PACKING_NONE, section->offset, section->size, section->size};
    if (section->type == SHT_NOBITS || section->offset > file_size ||
        section->size > file_size - section->offset)
        return damaged(section);
    if (spc_section_is_packed(section))
        SPC_TRY(read_compression_header(binary, section, layout));
    if (SPC_MAX(layout->size, layout->packed_size) > SIZE_MAX / 2)
        return spc_fail(SPC_ERROR_LIMIT, "its section %s is too large", section->name);
    return NULL;
}

spc_error *spc_section_size(const spc_binary *binary, const spc_section *section, size_t *size)
{
    struct layout layout;
    SPC_TRY(read_layout(binary, section, &layout));
    *size = (size_t)layout.size;
    return NULL;
}

struct spc_section_stream {
    const spc_binary *binary;
    const spc_section *section;
    struct layout rest; /* What has not been read from the file, and not been given out. */
    bool has_ended;
    ZSTD_DCtx *zstd;
    z_stream zlib;
    spc_cursor input;
    uint8_t input_bytes[];
};

static spc_error *step_zlib(spc_section_stream *stream, uint8_t *data, size_t size, size_t *made)
{
    stream->zlib.next_in = stream->input.at;
    stream->zlib.avail_in = (uint32_t)spc_cursor_left(&stream->input);
    stream->zlib.next_out = data;
    stream->zlib.avail_out = (uint32_t)SPC_MIN(size, TRUSTED_SIZE);
    int result = inflate(&stream->zlib, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        return spc_no_memory();
    stream->input.at = stream->zlib.next_in;
    *made = (size_t)(stream->zlib.next_out - data);
    stream->has_ended = result == Z_STREAM_END;
    return result == Z_OK || result == Z_BUF_ERROR || stream->has_ended ? NULL
                                                                        : damaged(stream->section);
}

static spc_error *step_zstd(spc_section_stream *stream, void *data, size_t size, size_t *made)
{
    ZSTD_inBuffer in = {stream->input.at, spc_cursor_left(&stream->input), 0};
    ZSTD_outBuffer out = {data, size, 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return spc_no_memory();
    spc_cursor_bytes(&stream->input, in.pos);
    *made = out.pos;
    /* Linkers that compress in parallel write many frames. */
    stream->has_ended = !result && !spc_cursor_left(&stream->input) && !stream->rest.packed_size;
    return ZSTD_isError(result) ? damaged(stream->section) : NULL;
}

static spc_error *read_stored(spc_section_stream *stream, void *data, size_t size)
{
    SPC_TRY(spc_cached_file_read(stream->binary->file, stream->rest.offset, data, size));
    stream->rest.offset += size;
    stream->rest.packed_size -= size;
    return NULL;
}

/* Makes up to `size` bytes. Fails if the data allow no progress. */
static spc_error *step(spc_section_stream *stream, uint8_t *data, size_t size, size_t *made)
{
    if (stream->has_ended)
        return damaged(stream->section);
    if (!spc_cursor_left(&stream->input)) {
        size_t count = (size_t)SPC_MIN(stream->rest.packed_size, INPUT_SIZE);
        SPC_TRY(read_stored(stream, stream->input_bytes, count));
        stream->input = spc_cursor_make(stream->input_bytes, count, false);
    }
    const uint8_t *before = stream->input.at;
    SPC_TRY(stream->zstd ? step_zstd(stream, data, size, made)
                         : step_zlib(stream, data, size, made));
    bool has_moved = *made || stream->input.at != before || stream->has_ended;
    return has_moved ? NULL : damaged(stream->section);
}

/* The compressed data must end where the header says, and match their checksum. */
static spc_error *check_end(spc_section_stream *stream)
{
    uint8_t extra;
    size_t made = 0;
    while (!stream->has_ended && !made)
        SPC_TRY(step(stream, &extra, 1, &made));
    return made ? damaged(stream->section) : NULL;
}

spc_error *spc_section_stream_read(spc_section_stream *stream, void *data, size_t size)
{
    if (size > stream->rest.size)
        return damaged(stream->section);
    stream->rest.size -= size;
    if (stream->rest.packing == PACKING_NONE)
        return read_stored(stream, data, size);
    for (size_t done = 0, made = 0; done < size; done += made)
        SPC_TRY(step(stream, (uint8_t *)data + done, size - done, &made));
    return stream->rest.size ? NULL : check_end(stream);
}

spc_error *spc_section_stream_create(const spc_binary *binary, const spc_section *section,
                                     spc_section_stream **out)
{
    struct layout layout;
    SPC_TRY(read_layout(binary, section, &layout));
    size_t room = layout.packing ? (size_t)SPC_MIN(layout.packed_size, INPUT_SIZE) : 0;
    spc_section_stream *stream = calloc(1, sizeof *stream + room);
    if (!stream)
        return spc_no_memory();
    stream->binary = binary;
    stream->section = section;
    stream->rest = layout;
    if ((layout.packing == PACKING_ZSTD && !(stream->zstd = ZSTD_createDCtx())) ||
        (layout.packing == PACKING_ZLIB && inflateInit(&stream->zlib) != Z_OK)) {
        free(stream);
        return spc_no_memory();
    }
    *out = stream;
    return NULL;
}

void spc_section_stream_destroy(spc_section_stream *stream)
{
    if (!stream)
        return;
    if (stream->rest.packing == PACKING_ZLIB)
        inflateEnd(&stream->zlib);
    ZSTD_freeDCtx(stream->zstd);
    free(stream);
}

spc_error *spc_section_unpack(const spc_binary *binary, const spc_section *section, void *data,
                              size_t size)
{
    spc_section_stream *stream;
    SPC_TRY(spc_section_stream_create(binary, section, &stream));
    spc_error *error = spc_section_stream_read(stream, data, size);
    spc_section_stream_destroy(stream);
    return error;
}

static spc_error *append_all(spc_section_stream *stream, spc_buffer *out)
{
    do {
        size_t size = (size_t)stream->rest.size;
        if (stream->rest.packing != PACKING_NONE)
            size = SPC_MIN(size, TRUSTED_SIZE);
        uint8_t *room = spc_buffer_room(out, size + 1);
        if (!room)
            return spc_no_memory();
        SPC_TRY(spc_section_stream_read(stream, room, size));
        room[size] = '\0';
        out->size += size;
    } while (stream->rest.size);
    return NULL;
}

spc_error *spc_section_read(const spc_binary *binary, const spc_section *section, spc_buffer *out)
{
    spc_section_stream *stream;
    SPC_TRY(spc_section_stream_create(binary, section, &stream));
    spc_error *error = append_all(stream, out);
    spc_section_stream_destroy(stream);
    return error;
}
