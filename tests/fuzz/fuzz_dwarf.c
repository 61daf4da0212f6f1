/* Any bytes are an ELF file with DWARF, in which addresses all over its code are looked up. */
#include "memory_file.h"

#include "symbols/dwarf/unit.h"

enum {
    SITES = 64
};

static void look_up(const spc_unit_index *index, spc_unit *unit, spc_span code)
{
    spc_site sites[SITES];
    spc_span addresses[SITES];
    for (uint32_t i = 0; i < SITES; i++) {
        sites[i] = (spc_site){.address = code.start + (uint64_t)code.size * i / SITES};
        addresses[i] = (spc_span){sites[i].address, 0, i};
    }
    spc_unit_workspace work = {0};
    /* The file serves as its own dwz file. */
    spc_unit_lookup lookup = {&(spc_naming){.sites = sites, .site_count = SITES},
                              index,
                              index,
                              unit,
                              addresses,
                              SITES,
                              &work,
                              {&work.reader, index->sections, index->sections.of[SPC_DEBUG_STR]}};
    if (!spc_dwarf_unit_open(&lookup.own, unit->offset, 0))
        abort();
    lookup.entries = lookup.own;
    spc_error *error = spc_unit_find_scopes(&lookup);
    if (!error) {
        spc_error_destroy(spc_line_table_read(&unit->lines, &lookup.own, &work.lines));
        error = spc_unit_set_levels(&lookup);
    }
    spc_error_destroy(error);
    for (const spc_site *site = sites; site < sites + SITES; site++)
        for (size_t i = 0; i < site->symbol.level_count; i++)
            if (site->levels[i].name && !strlen(site->levels[i].name))
                abort();
    spc_arena_free(&work.arena);
    spc_unit_workspace_free(&work);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spc_cached_file *file;
    spc_binary *binary;
    const spc_unit_index *index = NULL;
    if (spc_cached_file_create("input", data, size, &file))
        abort();
    spc_error *error = spc_binary_of(file, &binary);
    spc_error_destroy(error ? error : spc_unit_index_of(binary, &index));
    for (size_t i = 0; index && i < SPC_MIN(index->ranges.count, 8); i++)
        look_up(index, &index->units.items[index->ranges.items[i].value], index->ranges.items[i]);
    spc_cached_file_destroy(file);
    return 0;
}
