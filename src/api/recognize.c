#include "api/recognize.h"

#include "perfdata/file_header.h"
#include "spool/format.h"
#include "stackpulse/read.h"

#define GIVE_RECORDING "give the perf.data that perf record wrote"

static bool has_at(spc_cursor head, size_t offset, const char *magic)
{
    spc_cursor_bytes(&head, offset);
    const uint8_t *bytes = spc_cursor_bytes(&head, strlen(magic));
    return bytes && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool is_text(spc_cursor head)
{
    while (spc_cursor_left(&head)) {
        uint8_t byte = spc_cursor_u8(&head);
        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')
            return false;
    }
    return true;
}

static const char *describe(spc_cursor head)
{
    static const struct {
        size_t offset;
        const char *magic;
        const char *message;
    } known[] = {
        {0, "PERFFILE", "it is in the format of perf before 3.2, which is not supported"},
        {0, "\177ELF", "it is a program, not a recording; record it with perf record -g first"},
        {0, "BZh",
         "it is compressed with bzip2; unpack it first, and if it is from perf archive, "
         "name the folder with --buildid-dir"},
        {0, "\3757zXZ", "it is compressed with xz; unpack it first, or pipe it in through xz -dc"},
        {0, "PK\3\4", "it is a zip archive; unpack it first"},
        {257, "ustar", "it is a tar archive; unpack it first"},
        {0, "DTiJ", "it is a jitdump; " GIVE_RECORDING ", and name this folder with --jit-dir"},
        {0, "{", "it is JSON, not a recording; " GIVE_RECORDING},
    };
    for (size_t i = 0; i < SPC_COUNT(known); i++)
        if (has_at(head, known[i].offset, known[i].magic))
            return known[i].message;
    if (is_text(head))
        return "it is text, such as perf script prints, not a recording; " GIVE_RECORDING;
    return "it is neither a perf recording nor a spool; " GIVE_RECORDING;
}

static bool is_cut_magic(const uint8_t *bytes, size_t size)
{
    return size < 8 && (memcmp(bytes, SPC_PERF_LITTLE_ENDIAN_MAGIC, size) == 0 ||
                        memcmp(bytes, SPC_PERF_BIG_ENDIAN_MAGIC, size) == 0 ||
                        memcmp(bytes, SPC_SPOOL_MAGIC, size) == 0);
}

spc_error *spc_recognize(const spc_stream *stream, spc_input_kind *kind)
{
    size_t size;
    const uint8_t *bytes = spc_stream_head(stream, &size);
    spc_cursor head = spc_cursor_make(bytes, size, false);
    if (spc_is_perf_data(bytes, size))
        *kind = SPC_INPUT_RECORDING;
    else if (has_at(head, 0, SPC_SPOOL_MAGIC))
        *kind = SPC_INPUT_SPOOL;
    else if (has_at(head, 0, SPC_STACKPULSE_MAGIC))
        *kind = SPC_INPUT_STACKPULSE;
    else if (spc_stream_is_broken(stream) && size < 8)
        return spc_fail(SPC_ERROR_CORRUPT, "its compressed data is damaged or cut at the start; "
                                           "copy it again");
    else if (size == 0)
        return spc_fail(SPC_ERROR_EMPTY, "it is empty; check that perf record ran and wrote to it");
    else if (is_cut_magic(bytes, size))
        return spc_fail(SPC_ERROR_CORRUPT, "it is cut short inside its header; copy it again");
    else
        return spc_fail(SPC_ERROR_UNRECOGNIZED, "%s", describe(head));
    return NULL;
}
