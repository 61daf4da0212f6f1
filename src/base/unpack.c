#include "base/unpack.h"

#include <limits.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Identical 64 kB stack copies come to about 4,000 to 1. */
#define MAX_EXPANSION 8192
#define FREE_EXPANSION ((uint64_t)64 << 20)

enum {
    MAX_WINDOW_LOG = 27, /* What zstd's highest level uses. */
    GZIP_WINDOW_BITS = 16 + MAX_WBITS
};

struct spc_unpacker {
    ZSTD_DCtx *zstd; /* NULL for gzip. */
    z_stream gzip;
    const char *damage;
    bool at_end;
};

spc_packing spc_packing_of(const uint8_t *head, size_t size)
{
    spc_cursor cursor = spc_cursor_make(head, size, false);
    uint32_t magic = spc_cursor_u32(&cursor);
    if ((magic & 0xffffff) == 0x088b1f)
        return SPC_PACKING_GZIP;
    bool is_skippable_frame = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    return magic == ZSTD_MAGICNUMBER || is_skippable_frame ? SPC_PACKING_ZSTD : SPC_PACKING_NONE;
}

spc_error *spc_unpacker_create(spc_packing packing, spc_unpacker **out)
{
    spc_unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (!unpacker)
        return spc_no_memory();
    if (packing == SPC_PACKING_ZSTD)
        unpacker->zstd = ZSTD_createDCtx();
    if (packing == SPC_PACKING_ZSTD ? !unpacker->zstd
                                    : inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) != Z_OK) {
        free(unpacker);
        return spc_no_memory();
    }
    if (unpacker->zstd)
        ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    *out = unpacker;
    return NULL;
}

void spc_unpacker_destroy(spc_unpacker *unpacker)
{
    if (unpacker && unpacker->zstd)
        ZSTD_freeDCtx(unpacker->zstd);
    else if (unpacker)
        inflateEnd(&unpacker->gzip);
    free(unpacker);
}

static spc_error *step_zstd(spc_unpacker *unpacker, spc_cursor *input, uint8_t *output, size_t size,
                            size_t *made)
{
    ZSTD_inBuffer in = {input->at, spc_cursor_left(input), 0};
    ZSTD_outBuffer out = {output, size, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return spc_no_memory();
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the zstd window limit of 128 MiB; unpack it "
                                         "with zstd -d --long=31 first");
    if (ZSTD_isError(result))
        unpacker->damage = ZSTD_getErrorName(result);
    if (in.pos || out.pos)
        unpacker->at_end = result == 0;
    spc_cursor_bytes(input, in.pos);
    *made = out.pos;
    return NULL;
}

static spc_error *step_gzip(spc_unpacker *unpacker, spc_cursor *input, uint8_t *output, size_t size,
                            size_t *made)
{
    z_stream *gzip = &unpacker->gzip;
    if (unpacker->at_end) {
        /* Like gzip, accept the zeros that pad a file to a block. */
        while (spc_cursor_left(input) && *input->at == 0)
            spc_cursor_u8(input);
        if (!spc_cursor_left(input))
            return NULL;
        inflateReset(gzip);
    }
    gzip->next_in = input->at;
    gzip->avail_in = (uInt)SPC_MIN(spc_cursor_left(input), UINT_MAX);
    gzip->next_out = output;
    gzip->avail_out = (uInt)SPC_MIN(size, UINT_MAX);
    int result = inflate(gzip, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        return spc_no_memory();
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        unpacker->damage = gzip->msg ? gzip->msg : "invalid data";
    unpacker->at_end = result == Z_STREAM_END;
    spc_cursor_bytes(input, (size_t)(gzip->next_in - input->at));
    *made = (size_t)(gzip->next_out - output);
    return NULL;
}

spc_error *spc_unpack(spc_unpacker *unpacker, spc_cursor *input, void *output, size_t size,
                      size_t *made)
{
    *made = 0;
    while (*made < size && !unpacker->damage) {
        const uint8_t *before = input->at;
        size_t step = 0;
        SPC_TRY((unpacker->zstd ? step_zstd : step_gzip)(unpacker, input, (uint8_t *)output + *made,
                                                         size - *made, &step));
        *made += step;
        if (step == 0 && input->at == before)
            break;
    }
    return NULL;
}

const char *spc_unpacker_damage(const spc_unpacker *unpacker)
{
    return unpacker->damage;
}

bool spc_unpacker_at_end(const spc_unpacker *unpacker)
{
    return unpacker->at_end;
}

spc_error *spc_check_expansion(uint64_t packed, uint64_t unpacked)
{
    if (unpacked <= FREE_EXPANSION || unpacked / MAX_EXPANSION <= packed)
        return NULL;
    return spc_fail(SPC_ERROR_LIMIT,
                    "it exceeds the decompression limit of %d times its compressed size; no real "
                    "recording does",
                    MAX_EXPANSION);
}
