/* Any bytes are a Go program. Each function of its table is looked up at a few addresses. */
#include "memory_file.h"

#include "binaries/elf_file.h"
#include "binaries/go_table_layout.h"

static void look_up(const spc_go_table *table, uint64_t address)
{
    spc_go_function function;
    if (!spc_go_find_function(table, address, &function))
        return;
    if (address - function.entry >= function.size || !strlen(function.name))
        abort();
    uint32_t delta;
    spc_go_sp_delta(table, &function, address, &delta);
    spc_go_walk walk = spc_go_walk_from(table, &function, address);
    for (spc_go_level level; spc_go_walk_next(&walk, &level);)
        if (!strlen(level.name) || (level.file && !strlen(level.file)))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spc_cached_file *file;
    spc_binary *binary;
    const spc_go_table *table = NULL;
    if (spc_cached_file_create("input", data, size, &file))
        abort();
    spc_error *error = spc_binary_of(file, &binary);
    spc_error_destroy(error ? error : spc_binary_go_table(binary, &table));
    for (uint64_t i = 0; table && i < SPC_MIN(table->function_count, 64); i++)
        for (uint64_t distance = 0; distance < 32; distance += 1 + distance / 4)
            look_up(table, spc_go_entry_at(table, i) + distance);
    spc_cached_file_destroy(file);
    return 0;
}
