#include "base/xz.h"

bool spc_is_xz(const uint8_t *head, size_t size)
{
    static const uint8_t magic[] = {0xfd, '7', 'z', 'X', 'Z', 0};
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

#ifdef HAVE_LZMA

#include <lzma.h>

spc_error *spc_xz_unpack(const spc_buffer *packed, size_t limit, const char *what, spc_buffer *out)
{
    const size_t step = (size_t)256 << 10;
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, limit, 0);
    stream.next_in = packed->data;
    stream.avail_in = packed->size;
    while (result == LZMA_OK && out->size < limit &&
           (stream.next_out = spc_buffer_room(out, step))) {
        stream.avail_out = step;
        result = lzma_code(&stream, LZMA_FINISH);
        spc_buffer_commit(out, stream.next_out);
    }
    lzma_end(&stream);
    if (out->failed || result == LZMA_MEM_ERROR)
        return spc_no_memory();
    return result == LZMA_STREAM_END ? NULL : spc_fail(SPC_ERROR_CORRUPT, "%s is damaged", what);
}

#else

spc_error *spc_xz_unpack(const spc_buffer *packed, size_t limit, const char *what, spc_buffer *out)
{
    (void)packed;
    (void)limit;
    (void)out;
    return spc_fail(SPC_ERROR_UNSUPPORTED, "%s needs a spconvert built with liblzma", what);
}

#endif
