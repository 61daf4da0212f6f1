/*
 * Finds the unit that a skeleton stands for. libdw would open and map whatever path the skeleton
 * names, and look nowhere else, so it is given only that unit's DIEs.
 */
#include "base/text.h"
#include "symbols/dwarf/unit.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

struct wanted {
    spc_unit_lookup *lookup;
    uint64_t id;
};

static uint64_t number_of(Dwarf_Die *die, unsigned name, unsigned gnu_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    if (!dwarf_attr(die, name, &attribute) && !dwarf_attr(die, gnu_name, &attribute))
        return 0;
    return dwarf_formudata(&attribute, &value) == 0 ? value : 0;
}

enum part {
    PART_ENTRIES,
    PART_ABBREVIATIONS,
    PART_STRING_OFFSETS,
    PART_RANGE_LISTS,
    PART_COUNT
};

/* With their column ids in a package's index. */
static const struct {
    const char *section;
    uint32_t column;
} part_names[PART_COUNT] = {
    {".debug_info.dwo", 1},
    {".debug_abbrev.dwo", 3},
    {".debug_str_offsets.dwo", 6},
    {".debug_rnglists.dwo", 8},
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

/* Cuts a package's sections down to one unit's share. Returns false if it has no such unit. */
static bool narrow_to_unit(spc_cursor index, uint64_t id, spc_cursor *parts)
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
        for (size_t i = 0; i < PART_COUNT; i++) {
            if (part_names[i].column != column)
                continue;
            spc_cursor_bytes(&parts[i], item_at(offsets, cell, 4));
            parts[i] = spc_cursor_take(&parts[i], item_at(index, cell, 4));
        }
    }
    return true;
}

static spc_error *another_build(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "it is from another build");
}

static spc_error *open_unit(spc_split_unit *split, spc_binary *file, uint64_t id)
{
    const spc_dwarf_image *whole;
    SPC_TRY(spc_binary_dwarf_image(file, &whole));
    spc_cursor parts[PART_COUNT], index = spc_dwarf_image_section(whole, ".debug_cu_index");
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i] = spc_dwarf_image_section(whole, part_names[i].section);
    if (spc_cursor_left(&index) && !narrow_to_unit(index, id, parts))
        return another_build();
    split->entries = parts[PART_ENTRIES];
    split->range_lists = parts[PART_RANGE_LISTS];
    split->string_offsets = parts[PART_STRING_OFFSETS];
    split->strings = spc_dwarf_image_section(whole, ".debug_str.dwo");
    const char *names[] = {part_names[PART_ENTRIES].section, part_names[PART_ABBREVIATIONS].section,
                           NULL};
    spc_split_close(split);
    SPC_TRY(spc_dwarf_image_init_from(&split->image, file, names, parts));
    return spc_dwarf_open(&split->image, &split->handle);
}

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    struct wanted *wanted = search->context;
    spc_unit_lookup *lookup = wanted->lookup;
    spc_binary *file;
    SPC_TRY(spc_search_open_binary(search, path, status, &file));
    if (!spc_binary_section(file, part_names[PART_ENTRIES].section))
        return NULL;
    SPC_TRY(open_unit(&lookup->split, file, wanted->id));
    Dwarf_CU *unit = NULL;
    uint8_t type;
    int result;
    while ((result = dwarf_get_units(lookup->split.handle.dwarf, unit, &unit, NULL, &type,
                                     &lookup->root, NULL)) == 0) {
        uint64_t id;
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == wanted->id) {
            search->found = path;
            return NULL;
        }
    }
    return result < 0 ? spc_dwarf_failure("debug information") : another_build();
}

static void search_for_dwo(spc_search *search, const char *path, const char *name)
{
    const spc_unit_lookup *lookup = ((struct wanted *)search->context)->lookup;
    const char *holder = lookup->image->binary->file->path;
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

static spc_error *find_dwo(struct wanted *wanted)
{
    spc_unit_lookup *lookup = wanted->lookup;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&lookup->die, DW_AT_comp_dir, &attribute));
    const char *name = dwarf_formstring(dwarf_attr(&lookup->die, DW_AT_dwo_name, &attribute));
    if (!name &&
        !(name = dwarf_formstring(dwarf_attr(&lookup->die, DW_AT_GNU_dwo_name, &attribute))))
        return spc_dwarf_failure("skeleton unit");
    const char *path =
        *name == '/' || !folder ? name : spc_arena_printf(lookup->arena, "%s/%s", folder, name);
    if (!path)
        return spc_no_memory();
    spc_search search = {lookup->naming->finder, lookup->arena, judge, wanted};
    search_for_dwo(&search, path, name);
    SPC_TRY(spc_search_finish(&search, NULL));
    if (search.found)
        return NULL;
    if (search.problem)
        return spc_fail(SPC_ERROR_EMPTY, "its split debug file cannot be used: %s", search.problem);
    return spc_fail(SPC_ERROR_EMPTY, "its split debug file %s was not found", path);
}

spc_error *spc_split_open(spc_unit_lookup *lookup)
{
    spc_split_unit *split = &lookup->split;
    struct wanted wanted = {lookup};
    Dwarf_Half version;
    if (dwarf_cu_info(lookup->die.cu, &version, NULL, NULL, NULL, &wanted.id, &split->address_size,
                      &split->offset_size) != 0)
        return spc_dwarf_failure("skeleton unit");
    SPC_TRY(find_dwo(&wanted));
    Dwarf_Addr base;
    split->version = version;
    split->base_address = dwarf_lowpc(&lookup->die, &base) == 0 ? base : 0;
    split->addresses = spc_dwarf_image_section(lookup->image, ".debug_addr");
    spc_cursor_bytes(&split->addresses,
                     number_of(&lookup->die, DW_AT_addr_base, DW_AT_GNU_addr_base));
    if (version < 5) {
        split->range_lists = spc_dwarf_image_section(lookup->image, ".debug_ranges");
        spc_cursor_bytes(&split->range_lists,
                         number_of(&lookup->die, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base));
    }
    lookup->is_split = true;
    return NULL;
}

void spc_split_close(spc_split_unit *split)
{
    spc_dwarf_close(&split->handle);
    spc_dwarf_image_deinit(&split->image);
    split->image = (spc_dwarf_image){0};
}
