/*
 * Importing perf records one at a time, as a ring buffer gives them. Files go through the same
 * importer. One thread at a time may use an importer. After an error it can only be destroyed.
 */
#ifndef SPCONVERT_IMPORTER_H
#define SPCONVERT_IMPORTER_H

#include <spconvert/spool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spc_importer spc_importer;

/** Creates an importer for records that this machine's running kernel produces. */
SPC_API spc_error *spc_importer_create(const spc_options *options, spc_importer **out);

/**
 * Declares an event before its records. `attr` is the struct perf_event_attr that it was opened
 * with, of any version. `name` may be NULL for a generic event. `ids` are the PERF_EVENT_IOC_ID
 * values of its descriptors; a lone event needs none, and may pass NULL.
 */
SPC_API spc_error *spc_importer_add_event(spc_importer *importer, const void *attr,
                                          size_t attr_size, const char *name, const uint64_t *ids,
                                          size_t id_count);

/**
 * Adds one whole record, from its struct perf_event_header on, and copies it. Records of
 * different buffers may come in any order: the importer sorts them by time. It learns threads and
 * mappings from COMM, FORK and MMAP records alone, so make those up for a process that was
 * already running. The kernel's own mapping needs no record.
 */
SPC_API spc_error *spc_importer_add_record(spc_importer *importer, const void *record, size_t size);

/**
 * Says that every buffer has been drained once since the last call, which lets the importer
 * process older records. Without it, they wait for the end, in a temporary file if need be.
 */
SPC_API spc_error *spc_importer_end_round(spc_importer *importer);

/** Processes what remains, resolves names and gives the spool, which outlives the importer. */
SPC_API spc_error *spc_importer_finish(spc_importer *importer, spc_spool **out);

/** Frees an importer, finished or not. Accepts NULL. */
SPC_API void spc_importer_destroy(spc_importer *importer);

#ifdef __cplusplus
}
#endif

#endif
