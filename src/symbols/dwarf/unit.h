/* One compilation unit: what is cached about it, and the work of looking up sites in it. */
#ifndef SPC_SYMBOLS_DWARF_UNIT_H
#define SPC_SYMBOLS_DWARF_UNIT_H

#include "binaries/dwarf_image.h"
#include "binaries/spans.h"
#include "symbols/naming.h"

#define SPC_MAX_DWARF_NESTING 512

typedef struct spc_line_table {
    bool is_read;
    /* In `size` a line, in `value` a file. A row holds until the next of its sequence. */
    spc_spans rows;
    SPC_VEC(size_t) row_ends;    /* Of each sequence. Its rows follow those of the one before. */
    spc_spans sequences;         /* Sorted. The value is an index of row_ends. */
    SPC_VEC(const char *) files; /* An entry may be NULL. */
    spc_arena arena;
} spc_line_table;

typedef struct spc_function_index {
    bool is_read;
    spc_spans functions; /* The value is the DIE's distance from the unit's. */
} spc_function_index;

typedef struct spc_unit {
    Dwarf_Off offset; /* Of its DIE. */
    uint64_t size;
    pthread_mutex_t lock; /* Guards the rest, which is read on first use. */
    spc_line_table lines;
    spc_function_index outer;  /* The functions at file and namespace level. */
    spc_function_index nested; /* All of them, which takes far longer. */
} spc_unit;

/* A unit in a .dwo file or a .dwp package, and the tables that its DIEs refer to. */
typedef struct spc_split_unit {
    spc_dwarf_image image; /* Its own DIEs and abbreviations. */
    spc_dwarf_handle handle;
    unsigned version;
    uint8_t address_size, offset_size;
    uint64_t base_address;
    spc_cursor addresses; /* Each of these begins where the unit's part does. */
    spc_cursor entries;
    spc_cursor range_lists;
    spc_cursor string_offsets;
    spc_cursor strings;
} spc_split_unit;

typedef struct spc_unit_lookup {
    const spc_naming *naming;
    const spc_dwarf_image *image;
    spc_unit *unit;
    const spc_span *addresses; /* In order. The value is an index of naming->sites. */
    size_t count;
    spc_arena *arena; /* For the sites' levels. */

    Dwarf_Die die;  /* The unit's own. */
    Dwarf_Die root; /* That, or its split unit's. */
    bool is_split;
    spc_split_unit split;

    /* Scratch space, kept here since libdw may abandon the work. */
    spc_spans ranges;
    bool saw_discarded; /* Some range was left out of those, at any time. */
    SPC_VEC(struct spc_scope) scopes;
    SPC_VEC(uint32_t) innermost; /* A scope for each address, or SPC_NONE. */
    spc_buffer path;
} spc_unit_lookup;

/* A function, or a call that was inlined into its parent. */
struct spc_scope {
    uint32_t parent;
    uint32_t depth;
    const char *name;
    uint32_t start_line;
    uint32_t call_file, call_line;
};

/* The bytes of an attribute's number. It starts in its unit, and an image pads each section. */
static inline spc_cursor spc_unit_raw_value(const spc_dwarf_image *image,
                                            const Dwarf_Attribute *attribute)
{
    return spc_cursor_make(attribute->valp, SPC_VARINT_MAX, image->binary->is_big_endian);
}

/* Replaces lookup->ranges with those of a DIE, less what the linker discarded. */
spc_error *spc_unit_ranges(spc_unit_lookup *lookup, Dwarf_Die *die);

/* Finds the other half of a skeleton unit, and sets lookup->split and lookup->root. */
spc_error *spc_split_open(spc_unit_lookup *lookup);
void spc_split_close(spc_split_unit *split);

/* Returns a string of a split unit, which outlives it; or NULL. */
const char *spc_split_string(const spc_split_unit *split, const Dwarf_Attribute *attribute);

/* Appends the ranges of a DIE in a split unit. */
spc_error *spc_split_ranges(const spc_split_unit *split, Dwarf_Die *die, spc_spans *ranges);

/* Fills unit->lines. */
spc_error *spc_unit_read_lines(spc_unit_lookup *lookup);
void spc_line_table_free(spc_line_table *table);

/* Fills an empty table's rows and sequences from the program at that offset of .debug_line. */
spc_error *spc_line_table_read_rows(spc_line_table *table, const spc_dwarf_image *image,
                                    uint64_t offset);

/* Fills lookup->scopes and lookup->innermost. */
spc_error *spc_unit_find_scopes(spc_unit_lookup *lookup);

/* Puts the scopes and the lines together, as the levels of each site. */
spc_error *spc_unit_set_levels(spc_unit_lookup *lookup);

#endif
