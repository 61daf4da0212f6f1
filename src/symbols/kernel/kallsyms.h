/* A copy of /proc/kallsyms, whole or trimmed. */
#ifndef SPC_SYMBOLS_KERNEL_KALLSYMS_H
#define SPC_SYMBOLS_KERNEL_KALLSYMS_H

#include "base/buffer.h"
#include "base/intern.h"
#include "binaries/cache.h"
#include "binaries/spans.h"

/* Symbols that tell where the kernel was loaded, and how large it is. */
typedef enum spc_landmark {
    SPC_LANDMARK_TEXT,
    SPC_LANDMARK_STEXT,
    SPC_LANDMARK_ETEXT,
    SPC_LANDMARK_EDATA,
    SPC_LANDMARK_COUNT
} spc_landmark;

/* Returns SPC_LANDMARK_COUNT for any other name. */
spc_landmark spc_landmark_named(const char *name);

/* All zeros is an empty table. */
typedef struct spc_kallsyms {
    /* The value is where its type letter and name are. `size` holds its owner instead. */
    spc_spans symbols;
    spc_buffer names;
    spc_strings modules;                    /* An owner is 1 more than an index here, or 0. */
    SPC_VEC(uint64_t) module_starts;        /* The lowest code address of each. */
    uint64_t landmarks[SPC_LANDMARK_COUNT]; /* 0 when absent. */
    bool has_hidden_addresses;
} spc_kallsyms;

spc_error *spc_kallsyms_read(spc_kallsyms *table, int fd);
void spc_kallsyms_free(spc_kallsyms *table);

/* Gives the table of a file, which is read once. */
spc_error *spc_kallsyms_of(spc_cached_file *file, const spc_kallsyms **out);

/* The owner that a module's symbols have, or 0. */
uint32_t spc_kallsyms_owner(const spc_kallsyms *table, const char *module);

/*
 * Returns the name of the function at an address, or NULL, and gives its range. `end` is where the
 * owner's code ends, or 0 when that is unknown.
 */
const char *spc_kallsyms_find(const spc_kallsyms *table, uint32_t owner, uint64_t address,
                              uint64_t end, spc_span *function);

/* Whether a symbol marks the bytes that x86 kernels put before each function. */
bool spc_is_kernel_padding(const char *name);

#endif
