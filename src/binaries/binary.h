/*
 * An ELF file that has been matched to a module. Threads and inputs share it through the cache,
 * and it holds no descriptor between calls.
 */
#ifndef SPC_BINARIES_BINARY_H
#define SPC_BINARIES_BINARY_H

#include "base/error.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct spc_binary spc_binary;
typedef struct spc_finder spc_finder;

/* Its e_machine. */
unsigned spc_binary_machine(const spc_binary *binary);

/* Its e_entry. */
uint64_t spc_binary_entry(const spc_binary *binary);

/* Translates a file offset through PT_LOAD. Returns false outside every segment. */
bool spc_binary_address(const spc_binary *binary, uint64_t file_offset, uint64_t *address);

/* libdw's lookups change its structures: hold this lock from spc_binary_cfi() to the last use. */
void spc_binary_lock(spc_binary *binary);
void spc_binary_unlock(spc_binary *binary);

typedef enum spc_cfi_section {
    SPC_CFI_EH_FRAME,
    SPC_CFI_DEBUG_FRAME /* The binary's own, or its separate debug file's. */
} spc_cfi_section;

/* Gives call frame information, which is loaded on first use and stays the binary's, or NULL. */
spc_error *spc_binary_cfi(spc_binary *binary, spc_finder *finder, spc_cfi_section section,
                          Dwarf_CFI **out);

/* A place for the unwinder's rules. `destroy` is called when the binary goes. */
typedef struct spc_attachment {
    void *data;
    void (*destroy)(void *data);
    size_t size; /* Counts against the cache's bound. */
} spc_attachment;

/* Use it under the lock. */
spc_attachment *spc_binary_unwind_rules(spc_binary *binary);

#endif
