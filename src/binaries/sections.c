/* Reads sections, and unpacks those that are compressed. */
#include "binaries/elf_file.h"

#include "base/text.h"

#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#else
#include <zlib.h>
#endif

/* Well above what deflate can reach, and what zstd does on debug information. */
#define MAX_RATIO 4096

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

static spc_error *read_layout(const spc_binary *binary, const spc_section *section,
                              struct layout *layout)
{
    uint64_t file_size = (uint64_t)binary->file->status.st_size;
    *layout = (struct layout){PACKING_NONE, section->offset, section->size, section->size};
    if (section->type == SHT_NOBITS || section->offset > file_size ||
        section->size > file_size - section->offset)
        return damaged(section);
    if ((section->flags & SHF_COMPRESSED) || spc_starts_with(section->name, ".zdebug_"))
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

static spc_error *unpack_zlib(const spc_section *section, const void *packed, size_t packed_size,
                              void *data, size_t size)
{
#ifdef HAVE_LIBDEFLATE
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return spc_no_memory();
    enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, packed, packed_size, data, size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS ? NULL : damaged(section);
#else
    uLongf got = size;
    int result = uncompress(data, &got, packed, packed_size);
    if (result == Z_MEM_ERROR)
        return spc_no_memory();
    return result == Z_OK && got == size ? NULL : damaged(section);
#endif
}

static spc_error *unpack_zstd(const spc_section *section, const void *packed, size_t packed_size,
                              void *data, size_t size)
{
    size_t got = ZSTD_decompress(data, size, packed, packed_size);
    if (ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation)
        return spc_no_memory();
    return got == size ? NULL : damaged(section);
}

spc_error *spc_section_unpack(const spc_binary *binary, const spc_section *section, void *data,
                              size_t size)
{
    struct layout layout;
    SPC_TRY(read_layout(binary, section, &layout));
    if (layout.packing == PACKING_NONE)
        return spc_cached_file_read(binary->file, layout.offset, data, size);
    size_t packed_size = (size_t)layout.packed_size;
    void *packed = malloc(packed_size + 1);
    if (!packed)
        return spc_no_memory();
    spc_error *error = spc_cached_file_read(binary->file, layout.offset, packed, packed_size);
    if (!error)
        error = layout.packing == PACKING_ZLIB
                    ? unpack_zlib(section, packed, packed_size, data, size)
                    : unpack_zstd(section, packed, packed_size, data, size);
    free(packed);
    return error;
}

spc_error *spc_section_read(const spc_binary *binary, const spc_section *section, spc_buffer *out)
{
    size_t size;
    SPC_TRY(spc_section_size(binary, section, &size));
    uint8_t *room = spc_buffer_room(out, size + 1);
    if (!room)
        return spc_no_memory();
    SPC_TRY(spc_section_unpack(binary, section, room, size));
    room[size] = '\0';
    out->size += size;
    return NULL;
}
