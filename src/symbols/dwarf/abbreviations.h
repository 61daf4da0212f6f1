/*
 * An entry of DWARF (a DIE) starts with the code of an abbreviation, which gives its tag and lists
 * its attributes with their forms. A reader parses a table of them only as far as it needs to.
 */
#ifndef SPC_SYMBOLS_DWARF_ABBREVIATIONS_H
#define SPC_SYMBOLS_DWARF_ABBREVIATIONS_H

#include "symbols/dwarf/forms.h"
#include "symbols/dwarf/reader.h"

/* The attributes that are read. The vendors' older names for one are not told apart. */
typedef enum spc_attribute {
    SPC_AT_OTHER,
    SPC_AT_SIBLING,
    SPC_AT_NAME,
    SPC_AT_LINKAGE_NAME,
    SPC_AT_EXTERNAL,
    SPC_AT_LANGUAGE,
    SPC_AT_LOW_PC,
    SPC_AT_HIGH_PC,
    SPC_AT_RANGES,
    SPC_AT_ABSTRACT_ORIGIN,
    SPC_AT_SPECIFICATION,
    SPC_AT_DECL_LINE,
    SPC_AT_CALL_FILE,
    SPC_AT_CALL_LINE,
    SPC_AT_STMT_LIST,
    SPC_AT_COMP_DIR,
    SPC_AT_DWO_NAME,
    SPC_AT_DWO_ID,
    SPC_AT_STR_OFFSETS_BASE,
    SPC_AT_ADDR_BASE,
    SPC_AT_RNGLISTS_BASE,
    SPC_AT_SPLIT_RANGES_BASE,
    SPC_AT_COUNT
} spc_attribute;

typedef struct spc_attribute_spec {
    uint8_t attribute;
    uint8_t size; /* Or SPC_FORM_VARIABLE. */
    uint16_t form;
    uint32_t constant; /* Of DW_FORM_implicit_const. */
} spc_attribute_spec;

typedef struct spc_abbreviation {
    uint64_t code;
    uint32_t first_spec, spec_count;
    uint16_t tag;
    bool has_children;
    bool has_code; /* It has an address or ranges. */
} spc_abbreviation;

typedef struct spc_abbreviations {
    const spc_dwarf_section *section;
    uint64_t unparsed; /* The offset of what has not been parsed. */
    spc_dwarf_format format;
    SPC_VEC(spc_abbreviation) list;
    SPC_VEC(spc_attribute_spec) specs;
    spc_map out_of_sequence; /* From code to index, where that is not the code less 1. */
} spc_abbreviations;

/* Returns the table at an offset, which stays the reader's; or NULL. */
spc_abbreviations *spc_abbreviations_at(spc_dwarf_reader *reader, const spc_dwarf_section *section,
                                        uint64_t offset, spc_dwarf_format format);

/* Parses on until the table has a code, which uses the reader. Returns false if it has none. */
bool spc_abbreviations_reach(spc_dwarf_reader *reader, spc_abbreviations *table, uint64_t code);

/* Returns NULL unless the table has been parsed that far. */
static inline const spc_abbreviation *spc_abbreviation_of(const spc_abbreviations *table,
                                                          uint64_t code)
{
    if (code - 1 < table->list.count && table->list.items[code - 1].code == code)
        return &table->list.items[code - 1];
    uint32_t index = spc_map_get(&table->out_of_sequence, code);
    return index == SPC_NONE ? NULL : &table->list.items[index];
}

/* Frees all the reader's tables. */
void spc_abbreviations_forget(spc_dwarf_reader *reader);

/* Does so if there are many. Call it where no unit is open. */
void spc_abbreviations_trim(spc_dwarf_reader *reader);

#endif
