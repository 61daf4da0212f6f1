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

/* What has been worked out from a file. `destroy` is called when the file goes. */
typedef struct spc_attachment {
    void *data;
    void (*destroy)(void *data);
    size_t size; /* Counts against the cache's bound. */
} spc_attachment;

#endif
