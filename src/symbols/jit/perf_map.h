/* Reads /tmp/perf-PID.map: lines of "START SIZE NAME", in which later ones win. */
#ifndef SPC_SYMBOLS_JIT_PERF_MAP_H
#define SPC_SYMBOLS_JIT_PERF_MAP_H

#include "base/arena.h"
#include "binaries/spans.h"

typedef struct spc_perf_map_entry {
    uint64_t start;
    uint64_t size;
    const char *name; /* NULL when no entry holds the address. */
    bool is_reused;   /* An earlier entry gave the address another name. */
} spc_perf_map_entry;

/*
 * Gives the entry for the start of each of the sorted `addresses`, in one pass that keeps no other
 * entry. `results` has as many items; their names go to the arena.
 */
spc_error *spc_perf_map_resolve(int fd, const spc_spans *addresses, spc_arena *arena,
                                spc_perf_map_entry *results);

#endif
