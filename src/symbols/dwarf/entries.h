/*
 * The tree of entries (DIEs) in one unit of .debug_info. libdw would need whole sections in memory.
 * Offsets count from the start of the section. Failures are noted in the unit's reader.
 */
#ifndef SPC_SYMBOLS_DWARF_ENTRIES_H
#define SPC_SYMBOLS_DWARF_ENTRIES_H

#include "binaries/spans.h"
#include "symbols/dwarf/abbreviations.h"

typedef struct spc_die {
    uint64_t offset;
    uint64_t end;     /* Of its attributes, where its first child is. */
    uint64_t sibling; /* 0 unless it says so. */
    uint16_t tag;     /* 0 for the entry that ends a list of children. */
    bool has_children;
    bool has_code;
} spc_die;

typedef struct spc_die_values {
    spc_dwarf_value of[SPC_AT_COUNT];
} spc_die_values;

/* An open unit. It holds no memory. */
typedef struct spc_dwarf_unit {
    spc_dwarf_reader *reader;
    spc_dwarf_sections sections;
    const spc_dwarf_section *supplement_strings; /* Or NULL. */

    uint64_t offset, end;
    spc_dwarf_format format;
    uint8_t type; /* DW_UT_*, or 0 before DWARF 5. */
    uint64_t dwo_id;
    spc_abbreviations *abbreviations;
    spc_die root;
    spc_die_values values; /* Of the root. */

    /* Where its parts of the tables begin. */
    uint64_t string_offsets_base, addresses_base, range_offsets_base, ranges_base;
    uint64_t base_address;
} spc_dwarf_unit;

/*
 * Reads the header and the root of the unit at an offset. The members above `offset` must be set.
 * `abbreviations` is where the unit's share of a package's table begins, or 0. Even on failure,
 * `end` is set if the header tells it, and is 0 otherwise.
 */
bool spc_dwarf_unit_open(spc_dwarf_unit *unit, uint64_t offset, uint64_t abbreviations);

/* `values` may be NULL. Returns false on failure; the unit's end reads as the end of a list. */
bool spc_die_read(const spc_dwarf_unit *unit, uint64_t offset, spc_die *die,
                  spc_die_values *values);

/* Returns the offset that follows an entry and all its children. */
uint64_t spc_die_skip(const spc_dwarf_unit *unit, const spc_die *die);

/* Whether a value is the offset of an entry in its own unit, counted from that. */
bool spc_form_is_local_reference(unsigned form);

/* Returns a string that belongs to a section or to the arena; NULL if it is absent or empty. */
const char *spc_dwarf_string(const spc_dwarf_unit *unit, spc_dwarf_value value, spc_arena *arena);

static inline uint32_t spc_dwarf_number(spc_dwarf_value value, uint32_t otherwise)
{
    return value.form && value.number <= UINT32_MAX ? (uint32_t)value.number : otherwise;
}

/* Returns the address that a value is, or stands for. */
uint64_t spc_dwarf_address(const spc_dwarf_unit *unit, spc_dwarf_value value);

/* Appends the ranges of an entry's code, with any empty ones. */
bool spc_die_ranges(const spc_dwarf_unit *unit, const spc_die_values *values, spc_spans *ranges);

#endif
