/* What the code that loads Go's table shares with the code that reads it. */
#ifndef SPC_BINARIES_GO_TABLE_LAYOUT_H
#define SPC_BINARIES_GO_TABLE_LAYOUT_H

#include "base/cursor.h"
#include "binaries/go_table.h"

/* The first word of the table, by the first release that has the layout. */
#define SPC_GO_1_16 0xfffffffaU
#define SPC_GO_1_18 0xfffffff0U
#define SPC_GO_1_20 0xfffffff1U

/* The largest header: eight bytes, then eight words. */
#define SPC_GO_MAX_HEADER 72

struct spc_go_table {
    uint32_t magic;
    uint8_t quantum; /* The unit of distances in code. */
    uint8_t word_size;
    uint64_t function_count;
    uint64_t text; /* What functions' entries count from. */
    /* Each reaches from its start to the table's end. */
    spc_cursor names, unit_files, files, pc_tables, functions;
    spc_cursor trees;     /* The inline trees; empty if they were not found. */
    uint64_t first_tree;  /* The inline_tree of a function whose tree starts those. */
    uint8_t *table_bytes; /* These two own the memory. */
    uint8_t *tree_bytes;
};

/* An entry of an inline tree. */
typedef struct spc_go_call {
    const char *name;
    uint32_t start_line;
    uint32_t call_site; /* The distance from the function's entry to code that has its place. */
} spc_go_call;

/*
 * Reads the header at the start of `bytes`, and points the parts into them. A terminator must
 * follow the bytes. Returns false if they are no table.
 */
bool spc_go_table_parse(spc_go_table *table, spc_cursor bytes);

/* The entry of a function; that of function_count is the end of the last one. */
uint64_t spc_go_entry_at(const spc_go_table *table, uint64_t index);

bool spc_go_function_at(const spc_go_table *table, uint64_t index, spc_go_function *out);

/* The index in the function's inline tree of the innermost call at an address, or -1. */
int32_t spc_go_call_index(const spc_go_table *table, const spc_go_function *function,
                          uint64_t address);

/* The bytes of a function's inline tree. */
uint64_t spc_go_tree_size(const spc_go_table *table, const spc_go_function *function);

static inline size_t spc_go_call_size(const spc_go_table *table)
{
    return table->magic == SPC_GO_1_20 ? 16 : 20;
}

/* Returns false if the entry cannot be one of this function's. */
bool spc_go_read_call(const spc_go_table *table, const spc_go_function *function, spc_cursor entry,
                      spc_go_call *out);

#endif
