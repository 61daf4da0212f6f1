/* Whatever a jitdump's placements refer to must lie within the file. */
#include "memory_file.h"

#include "symbols/jit/jitdump.h"

static bool is_within(uint64_t offset, uint64_t length, size_t size)
{
    return offset <= size && length <= size - offset;
}

static void check(spc_jitdump *dump, const spc_jit_placement *code, size_t size)
{
    const spc_jit_line *lines;
    size_t count;
    const char *name = spc_jitdump_name(dump);
    if (!is_within(code->file_offset, code->size, size) || (name && strlen(name) > size) ||
        spc_jitdump_lines(dump, &lines, &count))
        abort();
    for (size_t i = 0; i < count; i++)
        if (lines[i].code_offset >= code->size || strlen(lines[i].file) > size)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spc_jitdump *dump;
    if (spc_jitdump_open(memory_file(data, size), &dump))
        abort();
    for (bool found = dump != NULL; found;) {
        spc_jit_placement code;
        if (spc_jitdump_next(dump, &code, &found))
            abort();
        if (found)
            check(dump, &code, size);
    }
    spc_jitdump_close(dump);
    return 0;
}
