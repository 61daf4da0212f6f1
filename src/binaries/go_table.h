/*
 * The table that Go's runtime prints its own stack traces from, known as .gopclntab. Stripping
 * leaves it in place. For each function it has a name, and for each instruction a file, a line, the
 * calls that were inlined there and the size of the stack frame.
 *
 * Go 1.16 and later are read. Addresses are those of the ELF file. A table never changes, so any
 * number of threads may use it, and its texts last as long as the binary.
 */
#ifndef SPC_BINARIES_GO_TABLE_H
#define SPC_BINARIES_GO_TABLE_H

#include "binaries/binary.h"

#include <stddef.h>

typedef struct spc_go_table spc_go_table;

/* Gives the binary's table, which is read on first use; or NULL if it has none. */
spc_error *spc_binary_go_table(spc_binary *binary, const spc_go_table **out);

/* Go 1.16 has no flags. */
enum {
    SPC_GO_TOP_FRAME = 1, /* It has no caller, as runtime.goexit. */
    SPC_GO_WRITES_SP = 2  /* It may switch stacks, as runtime.systemstack. */
};

typedef struct spc_go_function {
    const char *name; /* Without the ".abi0" of the symbol table. */
    uint64_t entry;
    uint64_t size;       /* Up to the next function, so with any padding. */
    uint32_t start_line; /* 0 before Go 1.20. */
    uint8_t flags;

    /* Where its parts are, for the calls below. */
    uint32_t sp_table, file_table, line_table, inline_table, first_file;
    uint64_t inline_tree; /* SPC_GO_NO_TREE without one. */
} spc_go_function;

#define SPC_GO_NO_TREE UINT64_MAX

/* Finds the function that holds an address. The C code of a cgo program is mostly in none. */
bool spc_go_find_function(const spc_go_table *table, uint64_t address, spc_go_function *out);

/*
 * Gives how far the stack pointer is below its value at the function's entry, just before the
 * instruction at `address` runs. Returns false if the table does not say.
 */
bool spc_go_sp_delta(const spc_go_table *table, const spc_go_function *function, uint64_t address,
                     uint32_t *delta);

/* A function, or a call that was inlined, and the place in it that an address stands for. */
typedef struct spc_go_level {
    const char *name;
    const char *file; /* Or NULL. */
    uint32_t line, start_line;
} spc_go_level;

/* Goes through the levels at an address, from the innermost to the function itself. */
typedef struct spc_go_walk {
    const spc_go_table *table;
    const spc_go_function *function;
    uint64_t address;
    uint32_t bound; /* An inlined call's index is below that of the calls in it. */
    bool is_done;   /* The function itself has been given. */
} spc_go_walk;

static inline spc_go_walk spc_go_walk_from(const spc_go_table *table,
                                           const spc_go_function *function, uint64_t address)
{
    return (spc_go_walk){table, function, address, UINT32_MAX, false};
}

/* Returns false after the last level; or sooner, without is_done, if the table is damaged. */
bool spc_go_walk_next(spc_go_walk *walk, spc_go_level *level);

#endif
