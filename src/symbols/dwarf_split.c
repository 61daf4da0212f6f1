/*
 * Split DWARF. libdw would open and map whatever path a skeleton names, and nothing else. So the
 * .dwo file is sought like any other, and the addresses that it leaves to its skeleton are read
 * here.
 */
#include "base/text.h"
#include "symbols/dwarf_unit.h"

#include <dwarf.h>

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

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    struct wanted *wanted = search->context;
    spc_unit_lookup *lookup = wanted->lookup;
    spc_binary *file;
    SPC_TRY(spc_search_open_binary(search, path, status, &file));
    if (!spc_binary_section(file, ".debug_info.dwo"))
        return NULL;
    SPC_TRY(spc_binary_dwarf_image(file, &lookup->split.image));
    spc_dwarf_close(&lookup->split.handle);
    SPC_TRY(spc_dwarf_open(lookup->split.image, &lookup->split.handle));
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
    return result < 0 ? spc_dwarf_failure("debug information")
                      : spc_fail(SPC_ERROR_CORRUPT, "it is from another build");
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
    if (version >= 5) {
        split->range_lists = spc_dwarf_image_section(split->image, ".debug_rnglists.dwo");
    } else {
        split->range_lists = spc_dwarf_image_section(lookup->image, ".debug_ranges");
        spc_cursor_bytes(&split->range_lists,
                         number_of(&lookup->die, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base));
    }
    lookup->is_split = true;
    return NULL;
}

/* Reads an index of .debug_addr, and returns the address there. */
static uint64_t read_indexed(const spc_split_unit *split, spc_cursor *list, uint64_t index)
{
    spc_cursor addresses = split->addresses;
    spc_cursor_take_array(&addresses, index, split->address_size);
    uint64_t address = spc_cursor_uint(&addresses, split->address_size);
    if (addresses.overrun)
        spc_cursor_fail(list);
    return address;
}

static spc_error *add_range(spc_spans *ranges, uint64_t start, uint64_t end)
{
    return start < end ? SPC_VEC_PUSH(ranges, spc_span_make(start, end - start, 0)) : NULL;
}

static spc_error *read_list_4(const spc_split_unit *split, spc_cursor *list, spc_spans *ranges)
{
    for (uint64_t base = split->base_address;;) {
        uint64_t start = spc_cursor_uint(list, split->address_size);
        uint64_t end = spc_cursor_uint(list, split->address_size);
        if (list->overrun || (!start && !end))
            return NULL;
        if (start == (split->address_size == 4 ? UINT32_MAX : UINT64_MAX))
            base = end;
        else
            SPC_TRY(add_range(ranges, base + start, base + end));
    }
}

/* A .dwo file has no relocations, so the entries that hold an address cannot occur. */
static spc_error *read_list_5(const spc_split_unit *split, spc_cursor *list, spc_spans *ranges)
{
    uint64_t base = split->base_address;
    for (uint8_t kind; (kind = spc_cursor_u8(list)) != DW_RLE_end_of_list;) {
        uint64_t first = spc_cursor_varint(list);
        if (kind == DW_RLE_base_addressx) {
            base = read_indexed(split, list, first);
            continue;
        }
        uint64_t second = spc_cursor_varint(list);
        uint64_t start =
            kind == DW_RLE_offset_pair ? base + first : read_indexed(split, list, first);
        if (kind == DW_RLE_offset_pair)
            SPC_TRY(add_range(ranges, start, base + second));
        else if (kind == DW_RLE_startx_length)
            SPC_TRY(add_range(ranges, start, start + second));
        else if (kind == DW_RLE_startx_endx)
            SPC_TRY(add_range(ranges, start, read_indexed(split, list, second)));
        else
            spc_cursor_fail(list);
    }
    return NULL;
}

/* libdw would check the attribute against a section that the .dwo file lacks. */
static spc_cursor find_list(const spc_split_unit *split, const Dwarf_Attribute *attribute)
{
    spc_cursor list = split->range_lists, value = spc_unit_raw_value(split->image, attribute);
    if (attribute->form != DW_FORM_rnglistx) {
        spc_cursor_bytes(&list, spc_cursor_uint(&value, split->offset_size));
        return list;
    }
    spc_cursor_bytes(&list, split->offset_size == 8 ? 20 : 12); /* The section's header. */
    spc_cursor offsets = list;
    spc_cursor_take_array(&offsets, spc_cursor_varint(&value), split->offset_size);
    uint64_t offset = spc_cursor_uint(&offsets, split->offset_size);
    spc_cursor_bytes(&list, offsets.overrun ? UINT64_MAX : offset);
    return list;
}

spc_error *spc_split_ranges(const spc_split_unit *split, Dwarf_Die *die, spc_spans *ranges)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index, size;
    spc_cursor list = split->range_lists;
    list.overrun = false;
    if (dwarf_attr(die, DW_AT_ranges, &attribute)) {
        list = find_list(split, &attribute);
        SPC_TRY(split->version >= 5 ? read_list_5(split, &list, ranges)
                                    : read_list_4(split, &list, ranges));
    } else if (dwarf_formudata(dwarf_attr(die, DW_AT_low_pc, &attribute), &index) == 0 &&
               dwarf_formudata(dwarf_attr(die, DW_AT_high_pc, &attribute), &size) == 0) {
        uint64_t start = read_indexed(split, &list, index);
        SPC_TRY(add_range(ranges, start, start + size));
    }
    return list.overrun ? spc_fail(SPC_ERROR_CORRUPT, "its split debug file is damaged") : NULL;
}
