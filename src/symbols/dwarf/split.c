/* Finds the unit that a skeleton stands for, in a .dwo file or a .dwp package. */
#include "base/text.h"
#include "symbols/dwarf/unit.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

/* Where a unit's share of each section begins. */
struct shares {
    uint64_t of[SPC_DEBUG_SECTION_COUNT];
};

/* The columns of a package's index. */
static const struct {
    uint32_t column;
    spc_dwarf_section_id section;
} columns_of_interest[] = {
    {1, SPC_DEBUG_INFO},
    {3, SPC_DEBUG_ABBREV},
    {6, SPC_DEBUG_STR_OFFSETS},
    {8, SPC_DEBUG_RNGLISTS},
};

static uint64_t item_at(spc_cursor table, uint64_t index, size_t size)
{
    spc_cursor_take_array(&table, index, size);
    return spc_cursor_uint(&table, size);
}

/* Returns the unit's row in a package's hash table, counted from 1; or 0. */
static uint64_t find_row(spc_cursor ids, spc_cursor rows, uint64_t id)
{
    uint64_t count = spc_cursor_left(&ids) / sizeof id, slot = id;
    for (uint64_t i = 0; i < count; i++, slot += id >> 32 | 1) {
        uint64_t row = item_at(rows, slot & (count - 1), 4);
        if (!row || item_at(ids, slot & (count - 1), sizeof id) == id)
            return row;
    }
    return 0;
}

/* Returns false if the package has no such unit. */
static bool find_shares(spc_cursor index, uint64_t id, struct shares *shares)
{
    spc_cursor_u32(&index); /* The version. */
    uint64_t column_count = spc_cursor_u32(&index), unit_count = spc_cursor_u32(&index);
    uint64_t slot_count = spc_cursor_u32(&index);
    spc_cursor ids = spc_cursor_take_array(&index, slot_count, 8);
    spc_cursor rows = spc_cursor_take_array(&index, slot_count, 4);
    spc_cursor columns = spc_cursor_take_array(&index, column_count, 4);
    spc_cursor offsets = spc_cursor_take_array(&index, column_count * unit_count, 4);
    uint64_t row = find_row(ids, rows, id);
    if (index.overrun || !row || row > unit_count)
        return false;
    for (uint64_t cell = (row - 1) * column_count; spc_cursor_left(&columns); cell++) {
        uint32_t column = spc_cursor_u32(&columns);
        for (size_t i = 0; i < SPC_COUNT(columns_of_interest); i++)
            if (columns_of_interest[i].column == column)
                shares->of[columns_of_interest[i].section] = item_at(offsets, cell, 4);
    }
    return true;
}

static spc_error *another_build(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "it is from another build");
}

/* Gives a split unit the tables that stayed with its skeleton, and its shares of the others. */
static void join(spc_unit_lookup *lookup, const struct shares *shares)
{
    const spc_dwarf_unit *skeleton = &lookup->own;
    spc_dwarf_unit *unit = &lookup->entries;
    bool is_standard = unit->format.version >= 5;
    uint64_t offset_size = unit->format.offset_size;
    unit->sections.of[SPC_DEBUG_ADDR] = skeleton->sections.of[SPC_DEBUG_ADDR];
    unit->sections.of[SPC_DEBUG_RANGES] = skeleton->sections.of[SPC_DEBUG_RANGES];
    unit->addresses_base = skeleton->addresses_base;
    unit->base_address = skeleton->base_address;
    unit->ranges_base = is_standard ? shares->of[SPC_DEBUG_RNGLISTS]
                                    : skeleton->values.of[SPC_AT_SPLIT_RANGES_BASE].number;
    /* Each of these tables follows a header. */
    unit->range_offsets_base = shares->of[SPC_DEBUG_RNGLISTS] + 2 * offset_size + 4;
    unit->string_offsets_base = shares->of[SPC_DEBUG_STR_OFFSETS] + is_standard * 2 * offset_size;
    lookup->split_start = shares->of[SPC_DEBUG_INFO];
    lookup->is_split = true;
}

static spc_error *open_unit(spc_unit_lookup *lookup, spc_binary *file)
{
    spc_dwarf_unit *unit = &lookup->entries;
    *unit = (spc_dwarf_unit){&lookup->work->reader};
    SPC_TRY(spc_dwarf_sections_load(file, &unit->sections));
    const spc_dwarf_section *index = unit->sections.of[SPC_DEBUG_CU_INDEX];
    struct shares shares = {0};
    if (index->size && !find_shares(spc_dwarf_at(unit->reader, index, 0, (size_t)index->size),
                                    lookup->own.dwo_id, &shares)) {
        SPC_TRY(spc_dwarf_check(unit->reader));
        return another_build();
    }
    for (uint64_t at = shares.of[SPC_DEBUG_INFO]; at < unit->sections.of[SPC_DEBUG_INFO]->size;
         at = unit->end) {
        if (!spc_dwarf_unit_open(unit, at, shares.of[SPC_DEBUG_ABBREV]))
            return spc_dwarf_check(unit->reader);
        if (unit->root.tag == DW_TAG_compile_unit && unit->dwo_id == lookup->own.dwo_id) {
            join(lookup, &shares);
            return NULL;
        }
    }
    return another_build();
}

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    spc_binary *file;
    SPC_TRY(spc_search_open_binary(search, path, status, &file));
    if (!spc_binary_section(file, ".debug_info.dwo"))
        return NULL;
    SPC_TRY(open_unit(search->context, file));
    search->found = path;
    return NULL;
}

static void search_for_dwo(spc_search *search, const char *path, const char *name)
{
    const spc_unit_lookup *lookup = search->context;
    const char *holder = lookup->own.sections.of[SPC_DEBUG_INFO]->binary->file->path;
    spc_search_symfs(search, path);
    spc_search_try(search, "%s", path);
    spc_search_beside(search, holder, name);
    spc_search_beside(search, holder, spc_base_name(name));
    spc_search_folders(search, &search->finder->options->debug_dirs, name);
    spc_search_folders(search, &search->finder->options->debug_dirs, spc_base_name(name));
    spc_search_beside_recording(search, spc_base_name(name));

    const spc_located *located = lookup->naming->located;
    char package[NAME_MAX + 1];
    snprintf(package, sizeof package, "%s.dwp", spc_base_name(located->path));
    spc_search_beside(search, holder, package);
    spc_search_beside(search, located->path, package);
    spc_search_folders(search, &search->finder->options->debug_dirs, package);
    spc_search_beside_recording(search, package);
}

spc_error *spc_split_open(spc_unit_lookup *lookup)
{
    const spc_dwarf_unit *skeleton = &lookup->own;
    spc_arena *arena = &lookup->work->arena;
    const char *folder = spc_dwarf_string(skeleton, skeleton->values.of[SPC_AT_COMP_DIR], arena);
    const char *name = spc_dwarf_string(skeleton, skeleton->values.of[SPC_AT_DWO_NAME], arena);
    SPC_TRY(spc_dwarf_check(skeleton->reader));
    if (!name)
        return spc_fail(SPC_ERROR_CORRUPT, "its debug information names no split debug file");
    const char *path =
        *name == '/' || !folder ? name : spc_arena_printf(arena, "%s/%s", folder, name);
    if (!path)
        return spc_no_memory();
    spc_search search = {lookup->naming->finder, arena, judge, lookup};
    search_for_dwo(&search, path, name);
    SPC_TRY(spc_search_finish(&search, NULL));
    if (search.found)
        return NULL;
    if (search.problem)
        return spc_fail(SPC_ERROR_EMPTY, "its split debug file cannot be used: %s", search.problem);
    return spc_fail(SPC_ERROR_EMPTY, "its split debug file %s was not found", path);
}
