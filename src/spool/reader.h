/* Reads a spool: its tables into memory, and its timeline as often as wanted. */
#ifndef SPC_SPOOL_READER_H
#define SPC_SPOOL_READER_H

#include "base/store.h"
#include "spool/model.h"

/* Where a sound chunk lies in the store. */
typedef struct spc_chunk_ref {
    uint64_t offset;
    uint8_t kind;
} spc_chunk_ref;

/* All zeros is an empty reader. Fill `store`, then load. */
typedef struct spc_reader {
    spc_store store;
    spc_model model;
    SPC_VEC(spc_chunk_ref) chunks;
    uint64_t loaded; /* The bytes of the store that have been read. */
    uint64_t table_bytes;
    uint64_t placeholders;
    bool is_damaged;           /* Some definitions may be missing. */
    bool has_unsaved_warnings; /* About its own damage: they are in no chunk. */
} spc_reader;

/* Reads a saved spool. Damage becomes a warning in the model. */
spc_error *spc_reader_load_saved(spc_reader *reader, const spc_options *options);

/* Reads what a writer has flushed into the store since the last load. */
spc_error *spc_reader_load_written(spc_reader *reader, const spc_options *options);

void spc_reader_free(spc_reader *reader);

typedef spc_error *spc_write_fn(void *context, const void *data, size_t size);

/* Gives the bytes of the spool as a file: compressed, and with its end marker. */
spc_error *spc_reader_save(const spc_reader *reader, const spc_options *options,
                           spc_write_fn *write, void *context);

/* One pass over the timeline. Many threads may each have their own. */
typedef struct spc_scan spc_scan;

/* With a `stage`, the pass reports its progress; it polls for cancellation either way. */
spc_error *spc_scan_create(const spc_reader *reader, const spc_options *options, const char *stage,
                           spc_scan **out);

/* Makes the scan give the entries of just one of the reader's `chunks`. It keeps its buffers. */
void spc_scan_select_chunk(spc_scan *scan, size_t chunk);

/* Gives the next entry, which the caller may change and use until the next call, or NULL. */
spc_error *spc_scan_next(spc_scan *scan, spc_entry **out);

/* Accepts NULL. */
void spc_scan_destroy(spc_scan *scan);

#endif
