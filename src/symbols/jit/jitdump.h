/* Reads a jitdump file, which may still be growing. */
#ifndef SPC_SYMBOLS_JIT_JITDUMP_H
#define SPC_SYMBOLS_JIT_JITDUMP_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct spc_jitdump spc_jitdump;

/* Code that appears at an address, by a LOAD or a MOVE. */
typedef struct spc_jit_placement {
    uint64_t time; /* Cycles if spc_jitdump_counts_cycles(), otherwise CLOCK_MONOTONIC. */
    uint64_t address;
    uint64_t size;
    uint64_t file_offset; /* Of the code in its LOAD record. */
    /* Where the file holds the code's .eh_frame. The size is 0 for code without one. */
    uint64_t unwind_offset, unwind_size;
} spc_jit_placement;

/* Takes over `fd`, also on failure. Gives NULL for a file that is no jitdump. */
spc_error *spc_jitdump_open(int fd, spc_jitdump **out);

/* Accepts NULL. */
void spc_jitdump_close(spc_jitdump *dump);

bool spc_jitdump_counts_cycles(const spc_jitdump *dump);

/* The writer's, as it knew it. */
int32_t spc_jitdump_pid(const spc_jitdump *dump);

/*
 * Gives the next placement in file order. *found is false at the end of the whole, sound records;
 * a later call looks again, in case the file has grown.
 */
spc_error *spc_jitdump_next(spc_jitdump *dump, spc_jit_placement *placement, bool *found);

/* Fills placement->unwind_size bytes. */
spc_error *spc_jitdump_read_eh_frame(const spc_jitdump *dump, const spc_jit_placement *placement,
                                     uint8_t *bytes);

/* The name in the last placement's LOAD, valid until the next one; NULL after a MOVE. */
const char *spc_jitdump_name(const spc_jitdump *dump);

typedef struct spc_jit_line {
    uint64_t code_offset; /* The line holds from here to the next one. */
    uint32_t line;
    const char *file;
} spc_jit_line;

/* Gives the line table of that LOAD, in order of offset and valid as long as its name. */
spc_error *spc_jitdump_lines(spc_jitdump *dump, const spc_jit_line **lines, size_t *count);

#endif
