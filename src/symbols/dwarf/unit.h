/* The units of a debug file: what is cached about each, and the work of looking up sites in one. */
#ifndef SPC_SYMBOLS_DWARF_UNIT_H
#define SPC_SYMBOLS_DWARF_UNIT_H

#include "symbols/dwarf/line_table.h"
#include "symbols/naming.h"

#define SPC_MAX_DWARF_NESTING 512

typedef struct spc_function_index {
    bool is_read;
    spc_spans functions; /* The value is the entry's distance from the unit's start. */
} spc_function_index;

typedef struct spc_unit {
    uint64_t offset, size;
    pthread_mutex_t lock; /* Guards the rest, which is read on first use. */
    spc_line_table lines;
    spc_function_index outer;  /* The functions at file and namespace level. */
    spc_function_index nested; /* All of them, which takes far longer. */
} spc_unit;

/* Cached with the debug file. */
typedef struct spc_unit_index {
    spc_dwarf_sections sections;
    spc_spans starts;        /* Of all units. */
    SPC_VEC(spc_unit) units; /* Those that have code. */
    spc_spans ranges;        /* Of that code. The value is an index of `units`. */
    bool is_cut_short;
    bool may_be_folded; /* By the linker, which left ranges outside the code or on each other. */
} spc_unit_index;

spc_error *spc_unit_index_of(spc_binary *file, const spc_unit_index **out);

/* Replaces `ranges` with those of an entry, less what the linker discarded from the binary. */
bool spc_live_ranges(const spc_dwarf_unit *unit, const spc_die_values *values,
                     const spc_binary *binary, spc_spans *ranges, bool *saw_discarded);

/* A function, or a call that was inlined into its parent. */
typedef struct spc_scope {
    uint32_t parent;
    uint32_t depth;
    const char *name;
    uint32_t start_line;
    uint32_t call_file, call_line;
} spc_scope;

/* What one thread works with, from unit to unit. All zeros is a new one. */
typedef struct spc_unit_workspace {
    spc_dwarf_reader reader;
    spc_arena arena; /* For the sites' levels and their texts. */
    spc_spans ranges;
    SPC_VEC(spc_scope) scopes;
    SPC_VEC(uint32_t) innermost; /* A scope for each address, or SPC_NONE. */
    spc_line_workspace lines;
    /* For the entries that a name's qualifiers were sought in, their children that have some. */
    SPC_VEC(spc_spans) outlines;
    spc_map outline_index;
} spc_unit_workspace;

/* Frees all but the arena. */
void spc_unit_workspace_free(spc_unit_workspace *work);

typedef struct spc_unit_lookup {
    const spc_naming *naming;
    const spc_unit_index *index, *supplement; /* The second may be NULL. */
    spc_unit *unit;
    const spc_span *addresses; /* In order. The value is an index of naming->sites. */
    size_t count;
    spc_unit_workspace *work;

    spc_dwarf_unit own;
    spc_dwarf_unit entries; /* The same, or the split unit that it is the skeleton of. */
    bool is_split;
    uint64_t split_start; /* Of its share of .debug_info.dwo. */
} spc_unit_lookup;

/* Finds the other half of a skeleton unit, and opens it as lookup->entries. */
spc_error *spc_split_open(spc_unit_lookup *lookup);

/* Gives a scope its name and start line, from the values of its entry. */
void spc_scope_describe(const spc_unit_lookup *lookup, const spc_die_values *values,
                        spc_scope *scope);

/* They hold for one lookup. */
void spc_forget_outlines(spc_unit_workspace *work);

/* Fills the workspace's scopes and innermost. */
spc_error *spc_unit_find_scopes(spc_unit_lookup *lookup);

/* Puts the scopes and the unit's lines together, as the levels of each site. */
spc_error *spc_unit_set_levels(spc_unit_lookup *lookup);

#endif
