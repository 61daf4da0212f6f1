/* The symbols that simpleperf stores in a recording: for each file, those that samples fell in. */
#ifndef SPC_SIMPLEPERF_FILES_H
#define SPC_SIMPLEPERF_FILES_H

#include "base/cursor.h"
#include "base/intern.h"

/* simpleperf's own numbers. */
typedef enum spc_stored_kind {
    SPC_STORED_KERNEL,
    SPC_STORED_KERNEL_MODULE,
    SPC_STORED_ELF,
    SPC_STORED_DEX,        /* Java bytecode. Addresses are file offsets. */
    SPC_STORED_SYMBOL_MAP, /* A perf map. */
    SPC_STORED_UNKNOWN
} spc_stored_kind;

#define SPC_STORED_NO_OFFSET UINT64_MAX

typedef struct spc_stored_symbol {
    uint64_t address, size;
    const char *name;
} spc_stored_symbol;

typedef struct spc_stored_file {
    spc_stored_kind kind;
    /* Where its code starts: as an address, and in the file or in a kernel module's memory. */
    uint64_t code_address, code_offset;
    SPC_VEC(spc_stored_symbol) symbols;
    bool is_sorted;
} spc_stored_file;

/* All zeros is an empty table. */
typedef struct spc_stored_files {
    spc_strings paths;
    SPC_VEC(spc_stored_file) list; /* One for each path. */
    spc_stored_file kallsyms;      /* A copy of the whole table, which some recordings hold. */
    spc_arena names;
} spc_stored_files;

void spc_stored_files_free(spc_stored_files *files);

/* Gives the index of the file with a path, which is added if it is new. */
spc_error *spc_stored_files_add(spc_stored_files *files, spc_cursor path, uint32_t *index);

/* Returns NULL for a path that has no entry. */
spc_stored_file *spc_stored_files_find(const spc_stored_files *files, const char *path);

spc_error *spc_stored_files_add_symbol(spc_stored_files *files, spc_stored_file *file,
                                       uint64_t address, uint64_t size, spc_cursor name);

/* Read the feature section of either version. A malformed one is SPC_ERROR_CORRUPT. */
spc_error *spc_stored_files_read_structs(spc_stored_files *files, spc_cursor section);
spc_error *spc_stored_files_read_messages(spc_stored_files *files, spc_cursor section);

/* Reads the text of /proc/kallsyms. */
spc_error *spc_stored_files_read_kallsyms(spc_stored_files *files, spc_cursor text);

/* Returns the symbol that covers an address, or NULL. The first call sorts the symbols. */
const spc_stored_symbol *spc_stored_file_lookup(spc_stored_file *file, uint64_t address);

#endif
