/*
 * Android's simpleperf writes perf.data with sections and records of its own. They name the events,
 * and hold the symbols that were hit, since the device's files are seldom at hand later.
 */
#ifndef SPC_SIMPLEPERF_SIMPLEPERF_H
#define SPC_SIMPLEPERF_SIMPLEPERF_H

#include "perfdata/session.h"
#include "simpleperf/files.h"

/*
 * ART describes its JIT code in many small ELF files, and reuses addresses. They all become one
 * module. An offset in it is a file's slot, which is its index plus 1, and a position in that slot.
 */
#define SPC_SIMPLEPERF_JIT_PATH "[JIT cache]"
#define SPC_SIMPLEPERF_SLOT_BITS 32

struct spc_simpleperf {
    spc_stored_files files;
    spc_map files_by_id;         /* For the oldest versions, which store symbols as records. */
    SPC_VEC(uint64_t) jit_bases; /* By file: the address at the start of its slot. */
    spc_buffer pieces;           /* Of a record that was too large to be written whole. */
    bool needs_binaries;         /* It left the unwinding to its reader. */
};

/* Accepts NULL. */
void spc_simpleperf_destroy(spc_simpleperf *simpleperf);

bool spc_simpleperf_has_feature(unsigned feature);

/* Reads such a section, after all of perf's. A malformed one is SPC_ERROR_CORRUPT. */
spc_error *spc_simpleperf_read_feature(spc_session *session, unsigned feature, spc_cursor section);

bool spc_simpleperf_has_record(uint32_t type);

/* Reads such a record, from its header on. A malformed one is SPC_ERROR_CORRUPT. */
spc_error *spc_simpleperf_read_record(spc_session *session, spc_cursor bytes);

/* Makes code of the mappings that hold Java bytecode or JIT code. */
spc_error *spc_simpleperf_adapt_mapping(spc_simpleperf *simpleperf, spc_perf_mmap *mmap);

#endif
