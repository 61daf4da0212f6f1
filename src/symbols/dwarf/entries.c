#include "symbols/dwarf/entries.h"

#include <dwarf.h>

bool spc_form_is_local_reference(unsigned form)
{
    return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
}

/* `origin` is where the entry starts in the cursor's bytes. */
static void read_attributes(const spc_dwarf_unit *unit, const spc_abbreviation *abbreviation,
                            const uint8_t *origin, spc_cursor *cursor, spc_die *die,
                            spc_die_values *values)
{
    unsigned last_wanted = values ? SPC_AT_COUNT : SPC_AT_SIBLING;
    for (uint32_t i = 0; i < abbreviation->spec_count; i++) {
        const spc_attribute_spec *spec =
            &unit->abbreviations->specs.items[abbreviation->first_spec + i];
        if (spec->size != SPC_FORM_VARIABLE && spec->attribute - 1U >= last_wanted) {
            spc_cursor_bytes(cursor, spec->size);
            continue;
        }
        spc_dwarf_value value = spc_form_read(cursor, spec->form, unit->format,
                                              die->offset + (size_t)(cursor->at - origin));
        if (value.form == DW_FORM_implicit_const)
            value.number = spec->constant;
        if (spec->attribute == SPC_AT_SIBLING && spc_form_is_local_reference(value.form))
            die->sibling = unit->offset + value.number;
        if (values)
            values->of[spec->attribute] = value;
    }
}

bool spc_die_read(const spc_dwarf_unit *unit, uint64_t offset, spc_die *die, spc_die_values *values)
{
    *die = (spc_die){offset, offset};
    if (values)
        *values = (spc_die_values){0};
    if (offset >= unit->end)
        return offset == unit->end || spc_dwarf_damaged(unit->reader);
    for (size_t size = SPC_DWARF_SMALL_ITEM;;) {
        spc_cursor cursor =
            spc_dwarf_at(unit->reader, unit->sections.of[SPC_DEBUG_INFO], offset, size);
        const uint8_t *origin = cursor.at;
        uint64_t code = spc_cursor_varint(&cursor);
        if (cursor.overrun)
            return spc_dwarf_damaged(unit->reader);
        const spc_abbreviation *abbreviation = spc_abbreviation_of(unit->abbreviations, code);
        if (code && !abbreviation) {
            if (!spc_abbreviations_reach(unit->reader, unit->abbreviations, code))
                return false;
            continue;
        }
        if (abbreviation) {
            die->tag = abbreviation->tag;
            die->has_children = abbreviation->has_children;
            die->has_code = abbreviation->has_code;
            read_attributes(unit, abbreviation, origin, &cursor, die, values);
        }
        die->end = offset + (size_t)(cursor.at - origin);
        if (!cursor.overrun)
            return die->end <= unit->end || spc_dwarf_damaged(unit->reader);
        /* It may only be longer than the bytes at hand. */
        if (die->end >= unit->end || size > SIZE_MAX / 8)
            return spc_dwarf_damaged(unit->reader);
        size *= 4;
    }
}

static bool knows_sibling(const spc_dwarf_unit *unit, const spc_die *die)
{
    return die->sibling >= die->end && die->sibling <= unit->end;
}

uint64_t spc_die_skip(const spc_dwarf_unit *unit, const spc_die *die)
{
    spc_die at = *die;
    for (size_t depth = 0;;) {
        uint64_t next = at.end;
        if (at.has_children && knows_sibling(unit, &at))
            next = at.sibling;
        else if (at.has_children)
            depth++;
        else if (!at.tag && depth)
            depth--;
        if (!depth || next == unit->end)
            return next;
        if (!spc_die_read(unit, next, &at, NULL))
            return unit->end;
    }
}

/* Gives the offsets of the unit's abbreviations and of its root. */
static bool read_header(spc_dwarf_unit *unit, uint64_t *abbreviations, uint64_t *root)
{
    const spc_dwarf_section *section = unit->sections.of[SPC_DEBUG_INFO];
    spc_dwarf_format *format = &unit->format;
    spc_cursor header = spc_dwarf_at(unit->reader, section, unit->offset, SPC_DWARF_SMALL_ITEM);
    const uint8_t *origin = header.at;
    uint64_t length = spc_dwarf_length(&header, format);
    uint64_t start = unit->offset + (size_t)(header.at - origin);
    if (header.overrun || length > section->size - start)
        return false;
    unit->end = start + length;
    unsigned version = spc_cursor_u16(&header);
    format->version = (uint8_t)version;
    unit->type = version >= 5 ? spc_cursor_u8(&header) : 0;
    if (version >= 5)
        format->address_size = spc_cursor_u8(&header);
    *abbreviations += spc_cursor_uint(&header, format->offset_size);
    if (version < 5)
        format->address_size = spc_cursor_u8(&header);
    bool is_type = unit->type == DW_UT_type || unit->type == DW_UT_split_type;
    bool has_id = unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile;
    unit->dwo_id = has_id ? spc_cursor_u64(&header) : 0;
    spc_cursor_bytes(&header, is_type ? sizeof(uint64_t) + format->offset_size : 0);
    *root = unit->offset + (size_t)(header.at - origin);
    return !header.overrun && version >= 2 && version <= 5 &&
           (format->address_size == 4 || format->address_size == 8);
}

bool spc_dwarf_unit_open(spc_dwarf_unit *unit, uint64_t offset, uint64_t abbreviations)
{
    uint64_t root;
    unit->offset = offset;
    unit->end = 0;
    if (!read_header(unit, &abbreviations, &root))
        return spc_dwarf_damaged(unit->reader);
    unit->abbreviations = spc_abbreviations_at(unit->reader, unit->sections.of[SPC_DEBUG_ABBREV],
                                               abbreviations, unit->format);
    if (!unit->abbreviations || !spc_die_read(unit, root, &unit->root, &unit->values))
        return false;
    const spc_dwarf_value *values = unit->values.of;
    if (values[SPC_AT_DWO_ID].form)
        unit->dwo_id = values[SPC_AT_DWO_ID].number;
    unit->string_offsets_base = values[SPC_AT_STR_OFFSETS_BASE].number;
    unit->addresses_base = values[SPC_AT_ADDR_BASE].number;
    unit->range_offsets_base = values[SPC_AT_RNGLISTS_BASE].number;
    unit->ranges_base = 0;
    /* A split unit has no addresses of its own: it is given its skeleton's. */
    bool is_split = unit->type == DW_UT_split_compile ||
                    (values[SPC_AT_DWO_ID].form && !values[SPC_AT_ADDR_BASE].form &&
                     values[SPC_AT_LOW_PC].form != DW_FORM_addr);
    unit->base_address = is_split ? 0 : spc_dwarf_address(unit, values[SPC_AT_LOW_PC]);
    return !unit->reader->error;
}
