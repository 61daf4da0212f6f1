/* The files and lines of one unit's code, from its part of .debug_line. */
#ifndef SPC_SYMBOLS_DWARF_LINE_TABLE_H
#define SPC_SYMBOLS_DWARF_LINE_TABLE_H

#include "symbols/dwarf/entries.h"

/* A file or a folder. A unit lists hundreds and few are sampled, so paths are made on first use. */
typedef struct spc_line_file {
    uint64_t name; /* With `form`, a value that is a string. */
    const char *path;
    uint32_t folder;
    uint16_t form;
} spc_line_file;

typedef SPC_VEC(spc_line_file) spc_line_files;

typedef struct spc_line_table {
    bool is_read;
    /* In `size` a line, in `value` a file. A row holds until the next of its sequence. */
    spc_spans rows;
    SPC_VEC(size_t) row_ends; /* Of each sequence. Its rows follow those of the one before. */
    spc_spans sequences;      /* Sorted. The value is an index of row_ends. */
    spc_line_files files, folders;
    spc_arena arena;
} spc_line_table;

/* Scratch space. All zeros is a new one. */
typedef struct spc_line_workspace {
    spc_buffer program, path;
} spc_line_workspace;

/* Fills the table, unless that has been done or the unit has no lines. */
spc_error *spc_line_table_read(spc_line_table *table, const spc_dwarf_unit *unit,
                               spc_line_workspace *work);

/* Fills an empty table from the bytes of a line program, which lie at `offset` in the section. */
spc_error *spc_line_table_parse(spc_line_table *table, const spc_binary *binary, spc_cursor bytes,
                                uint64_t offset);

/* Returns the path of a file, which is the table's; or NULL. */
const char *spc_line_table_path(spc_line_table *table, const spc_dwarf_unit *unit, uint32_t index,
                                spc_line_workspace *work);

/* Reads the lists that end a program's header. `offset` is that of the cursor in the section. */
spc_error *spc_line_table_parse_files(spc_line_table *table, spc_cursor *header,
                                      spc_dwarf_format format, uint64_t offset);

size_t spc_line_table_memory(const spc_line_table *table);
void spc_line_table_free(spc_line_table *table);

#endif
