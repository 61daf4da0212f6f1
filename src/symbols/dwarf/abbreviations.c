#include "symbols/dwarf/abbreviations.h"

#include <dwarf.h>

/* Three numbers: an attribute, a form and a constant. */
#define LARGEST_SPEC (3 * (size_t)SPC_VARINT_MAX)

static spc_attribute attribute_of(uint64_t name)
{
    static const uint8_t standard[] = {
        [DW_AT_sibling] = SPC_AT_SIBLING,
        [DW_AT_name] = SPC_AT_NAME,
        [DW_AT_linkage_name] = SPC_AT_LINKAGE_NAME,
        [DW_AT_external] = SPC_AT_EXTERNAL,
        [DW_AT_language] = SPC_AT_LANGUAGE,
        [DW_AT_low_pc] = SPC_AT_LOW_PC,
        [DW_AT_high_pc] = SPC_AT_HIGH_PC,
        [DW_AT_ranges] = SPC_AT_RANGES,
        [DW_AT_abstract_origin] = SPC_AT_ABSTRACT_ORIGIN,
        [DW_AT_specification] = SPC_AT_SPECIFICATION,
        [DW_AT_decl_line] = SPC_AT_DECL_LINE,
        [DW_AT_call_file] = SPC_AT_CALL_FILE,
        [DW_AT_call_line] = SPC_AT_CALL_LINE,
        [DW_AT_stmt_list] = SPC_AT_STMT_LIST,
        [DW_AT_comp_dir] = SPC_AT_COMP_DIR,
        [DW_AT_dwo_name] = SPC_AT_DWO_NAME,
        [DW_AT_str_offsets_base] = SPC_AT_STR_OFFSETS_BASE,
        [DW_AT_addr_base] = SPC_AT_ADDR_BASE,
        [DW_AT_rnglists_base] = SPC_AT_RNGLISTS_BASE,
    };
    switch (name) {
    case DW_AT_MIPS_linkage_name:
        return SPC_AT_LINKAGE_NAME;
    case DW_AT_GNU_dwo_name:
        return SPC_AT_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return SPC_AT_DWO_ID;
    case DW_AT_GNU_addr_base:
        return SPC_AT_ADDR_BASE;
    case DW_AT_GNU_ranges_base:
        return SPC_AT_SPLIT_RANGES_BASE;
    default:
        return name < SPC_COUNT(standard) ? standard[name] : SPC_AT_OTHER;
    }
}

/* A place in a table, which may lie in several blocks. */
struct parser {
    spc_dwarf_reader *reader;
    const spc_dwarf_section *section;
    uint64_t end; /* The offset of the cursor's end. */
    spc_cursor cursor;
};

static uint64_t offset_of(const struct parser *parser)
{
    return parser->end - spc_cursor_left(&parser->cursor);
}

static inline spc_cursor *next_spec(struct parser *parser)
{
    if (spc_cursor_left(&parser->cursor) < LARGEST_SPEC && !parser->cursor.overrun) {
        uint64_t offset = offset_of(parser);
        parser->cursor = spc_dwarf_at(parser->reader, parser->section, offset, LARGEST_SPEC);
        parser->end = offset + spc_cursor_left(&parser->cursor);
    }
    return &parser->cursor;
}

static spc_error *parse_specs(struct parser *parser, spc_abbreviations *table,
                              spc_abbreviation *abbreviation)
{
    for (;; abbreviation->spec_count++) {
        spc_cursor *cursor = next_spec(parser);
        uint64_t name = spc_cursor_varint(cursor), form = spc_cursor_varint(cursor);
        if (!name && !form)
            return NULL;
        spc_attribute_spec spec = {(uint8_t)attribute_of(name), .form = (uint16_t)form};
        spec.size = spc_form_size(spec.form, table->format);
        if (form == DW_FORM_implicit_const)
            spec.constant = (uint32_t)spc_dwarf_signed(cursor);
        abbreviation->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
        SPC_TRY(SPC_VEC_PUSH(&table->specs, spec));
    }
}

static spc_error *add(spc_abbreviations *table, spc_abbreviation abbreviation)
{
    uint32_t index = (uint32_t)table->list.count;
    SPC_TRY(SPC_VEC_PUSH(&table->list, abbreviation));
    return abbreviation.code - 1 == index
               ? NULL
               : spc_map_set(&table->out_of_sequence, abbreviation.code, index);
}

bool spc_abbreviations_reach(spc_dwarf_reader *reader, spc_abbreviations *table, uint64_t code)
{
    struct parser parser = {reader, table->section, table->unparsed, spc_cursor_make("", 0, false)};
    for (;;) {
        spc_cursor *cursor = next_spec(&parser);
        spc_abbreviation found = {spc_cursor_varint(cursor), (uint32_t)table->specs.count};
        if (!found.code)
            return spc_dwarf_damaged(reader);
        found.tag = (uint16_t)spc_cursor_varint(cursor);
        found.has_children = spc_cursor_u8(cursor);
        if (!spc_dwarf_note(reader, parse_specs(&parser, table, &found)) || cursor->overrun ||
            !found.tag || !spc_dwarf_note(reader, add(table, found))) {
            table->specs.count = found.first_spec;
            return spc_dwarf_damaged(reader);
        }
        table->unparsed = offset_of(&parser);
        if (found.code == code)
            return true;
    }
}

spc_abbreviations *spc_abbreviations_at(spc_dwarf_reader *reader, const spc_dwarf_section *section,
                                        uint64_t offset, spc_dwarf_format format)
{
    spc_map_probe probe = spc_map_probe_for(offset);
    for (uint32_t i; (i = spc_map_next(&reader->table_index, &probe)) != SPC_NONE;) {
        spc_abbreviations *table = reader->tables.items[i];
        if (table->section == section && memcmp(&table->format, &format, sizeof format) == 0)
            return table;
    }
    if (!spc_dwarf_note(reader, SPC_VEC_RESERVE(&reader->tables, reader->tables.count + 1)))
        return NULL;
    spc_abbreviations *table = malloc(sizeof *table);
    if (!table) {
        spc_dwarf_note(reader, spc_no_memory());
        return NULL;
    }
    reader->tables.items[reader->tables.count++] = table;
    *table = (spc_abbreviations){section, offset, format};
    spc_error *error =
        spc_map_add(&reader->table_index, offset, (uint32_t)reader->tables.count - 1);
    return spc_dwarf_note(reader, error) ? table : NULL;
}

void spc_abbreviations_forget(spc_dwarf_reader *reader)
{
    SPC_VEC_EACH (table, &reader->tables) {
        SPC_VEC_FREE(&(*table)->list);
        SPC_VEC_FREE(&(*table)->specs);
        spc_map_free(&(*table)->out_of_sequence);
        free(*table);
    }
    SPC_VEC_FREE(&reader->tables);
    spc_map_free(&reader->table_index);
}

void spc_abbreviations_trim(spc_dwarf_reader *reader)
{
    enum {
        KEPT_TABLES = 8
    };
    if (reader->tables.count > KEPT_TABLES)
        spc_abbreviations_forget(reader);
}
