/* The strings, addresses and ranges that entries keep in other sections. */
#include "symbols/dwarf/entries.h"

#include <dwarf.h>

static const spc_dwarf_section *locate_string(const spc_dwarf_unit *unit, spc_dwarf_value *value)
{
    const spc_dwarf_section *const *sections = unit->sections.of;
    switch (value->form) {
    case DW_FORM_string:
        return sections[SPC_DEBUG_INFO];
    case DW_FORM_strp:
        return sections[SPC_DEBUG_STR];
    case DW_FORM_line_strp:
        return sections[SPC_DEBUG_LINE_STR];
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return unit->supplement_strings;
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        value->number =
            spc_dwarf_item(unit->reader, sections[SPC_DEBUG_STR_OFFSETS], unit->string_offsets_base,
                           value->number, unit->format.offset_size);
        return sections[SPC_DEBUG_STR];
    default:
        return NULL;
    }
}

const char *spc_dwarf_string(const spc_dwarf_unit *unit, spc_dwarf_value value, spc_arena *arena)
{
    const spc_dwarf_section *section = locate_string(unit, &value);
    const char *text = section ? spc_dwarf_text(unit->reader, section, value.number, arena) : NULL;
    return text && *text ? text : NULL;
}

static bool is_address_index(unsigned form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_at(const spc_dwarf_unit *unit, uint64_t index)
{
    return spc_dwarf_item(unit->reader, unit->sections.of[SPC_DEBUG_ADDR], unit->addresses_base,
                          index, unit->format.address_size);
}

uint64_t spc_dwarf_address(const spc_dwarf_unit *unit, spc_dwarf_value value)
{
    return is_address_index(value.form) ? address_at(unit, value.number) : value.number;
}

static bool add_range(const spc_dwarf_unit *unit, spc_spans *ranges, uint64_t start, uint64_t end)
{
    spc_span range = spc_span_make(start, start < end ? end - start : 0, 0);
    return spc_dwarf_note(unit->reader, SPC_VEC_PUSH(ranges, range));
}

static bool read_list_4(const spc_dwarf_unit *unit, uint64_t offset, spc_spans *ranges)
{
    size_t size = unit->format.address_size;
    for (uint64_t base = unit->base_address;; offset += 2 * size) {
        spc_cursor pair =
            spc_dwarf_at(unit->reader, unit->sections.of[SPC_DEBUG_RANGES], offset, 2 * size);
        uint64_t start = spc_cursor_uint(&pair, size), end = spc_cursor_uint(&pair, size);
        if (pair.overrun)
            return spc_dwarf_damaged(unit->reader);
        if (!start && !end)
            return true;
        if (start == (size == 4 ? UINT32_MAX : UINT64_MAX))
            base = end;
        else if (!add_range(unit, ranges, base + start, base + end))
            return false;
    }
}

struct list_entry {
    uint8_t kind;
    uint64_t first, second;
};

/* Returns false at the end of the list, and on failure. */
static bool read_list_entry(const spc_dwarf_unit *unit, uint64_t *offset, struct list_entry *entry)
{
    size_t size = unit->format.address_size;
    spc_cursor in = spc_dwarf_at(unit->reader, unit->sections.of[SPC_DEBUG_RNGLISTS], *offset,
                                 1 + 2 * SPC_VARINT_MAX);
    const uint8_t *origin = in.at;
    uint8_t kind = entry->kind = spc_cursor_u8(&in);
    if (kind == DW_RLE_end_of_list && !in.overrun)
        return false;
    entry->first =
        kind >= DW_RLE_base_address ? spc_cursor_uint(&in, size) : spc_cursor_varint(&in);
    entry->second = 0;
    if (kind != DW_RLE_base_address && kind != DW_RLE_base_addressx)
        entry->second =
            kind == DW_RLE_start_end ? spc_cursor_uint(&in, size) : spc_cursor_varint(&in);
    *offset += (size_t)(in.at - origin);
    return (!in.overrun && kind <= DW_RLE_start_length) || spc_dwarf_damaged(unit->reader);
}

static bool read_list_5(const spc_dwarf_unit *unit, uint64_t offset, spc_spans *ranges)
{
    uint64_t base = unit->base_address;
    for (struct list_entry entry; read_list_entry(unit, &offset, &entry);) {
        uint64_t start =
            entry.kind <= DW_RLE_startx_length ? address_at(unit, entry.first) : entry.first;
        if (entry.kind == DW_RLE_base_address || entry.kind == DW_RLE_base_addressx)
            base = start;
        else if (entry.kind == DW_RLE_offset_pair)
            add_range(unit, ranges, base + start, base + entry.second);
        else if (entry.kind == DW_RLE_startx_endx)
            add_range(unit, ranges, start, address_at(unit, entry.second));
        else
            add_range(unit, ranges, start,
                      entry.kind == DW_RLE_start_end ? entry.second : start + entry.second);
    }
    return !unit->reader->error;
}

static bool read_list(const spc_dwarf_unit *unit, spc_dwarf_value list, spc_spans *ranges)
{
    uint64_t offset = unit->ranges_base + list.number;
    if (list.form == DW_FORM_rnglistx)
        offset = unit->range_offsets_base +
                 spc_dwarf_item(unit->reader, unit->sections.of[SPC_DEBUG_RNGLISTS],
                                unit->range_offsets_base, list.number, unit->format.offset_size);
    return unit->format.version >= 5 ? read_list_5(unit, offset, ranges)
                                     : read_list_4(unit, offset, ranges);
}

bool spc_die_ranges(const spc_dwarf_unit *unit, const spc_die_values *values, spc_spans *ranges)
{
    spc_dwarf_value low = values->of[SPC_AT_LOW_PC], high = values->of[SPC_AT_HIGH_PC];
    if (!low.form || !high.form)
        return !values->of[SPC_AT_RANGES].form ||
               read_list(unit, values->of[SPC_AT_RANGES], ranges);
    uint64_t start = spc_dwarf_address(unit, low);
    bool is_length = high.form != DW_FORM_addr && !is_address_index(high.form);
    add_range(unit, ranges, start, is_length ? start + high.number : spc_dwarf_address(unit, high));
    return !unit->reader->error;
}
