/* The ranges and strings of a split unit, which lie in tables that libdw has not been given. */
#include "symbols/dwarf/unit.h"

#include <dwarf.h>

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

static spc_cursor find_list(const spc_split_unit *split, const Dwarf_Attribute *attribute)
{
    spc_cursor list = split->range_lists, value = spc_unit_raw_value(&split->image, attribute);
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

static uint64_t read_string_index(spc_cursor *value, unsigned form)
{
    switch (form) {
    case DW_FORM_strx:
    case DW_FORM_GNU_str_index:
        return spc_cursor_varint(value);
    case DW_FORM_strx3: {
        uint64_t first = spc_cursor_u8(value), rest = spc_cursor_u16(value);
        return value->swap != SPC_HOST_BIG_ENDIAN ? first << 16 | rest : rest << 8 | first;
    }
    default: /* The other sizes have consecutive codes; any other form is an overrun. */
        return spc_cursor_uint(value, form <= DW_FORM_strx4 ? form - DW_FORM_strx1 + 1 : 0);
    }
}

const char *spc_split_string(const spc_split_unit *split, const Dwarf_Attribute *attribute)
{
    /* It lies among the DIEs, which are a copy that is about to go. */
    if (attribute->form == DW_FORM_string) {
        size_t offset =
            (size_t)(attribute->valp - (split->image.bytes + split->image.sections[0].offset));
        spc_cursor original = split->entries;
        spc_cursor_bytes(&original, offset);
        return spc_cursor_string(&original);
    }
    spc_cursor value = spc_unit_raw_value(&split->image, attribute);
    spc_cursor offsets = split->string_offsets, strings = split->strings;
    if (split->version >= 5)
        spc_cursor_bytes(&offsets, 2 * (size_t)split->offset_size); /* The table's header. */
    spc_cursor_take_array(&offsets, read_string_index(&value, attribute->form), split->offset_size);
    spc_cursor_bytes(&strings, spc_cursor_uint(&offsets, split->offset_size));
    return value.overrun || offsets.overrun ? NULL : spc_cursor_string(&strings);
}
