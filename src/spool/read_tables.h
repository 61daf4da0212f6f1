/* Decodes definitions into a reader's model, and upholds the guarantees of model.h. */
#ifndef SPC_SPOOL_READ_TABLES_H
#define SPC_SPOOL_READ_TABLES_H

#include "spool/reader.h"

/* The name of whatever was defined in a chunk that is lost. Compare it by address. */
extern const char spc_damaged_name[];

/* Readies an empty model. */
spc_error *spc_tables_begin(spc_model *model);

/* Reads the records of one chunk. */
spc_error *spc_tables_read(spc_reader *reader, spc_cursor records);

/* Extends a table to `count` items with placeholders for lost definitions. */
spc_error *spc_tables_pad(spc_reader *reader, unsigned table, uint64_t count);

/* Likewise for runs, which no record counts. */
spc_error *spc_tables_pad_runs(spc_model *model, uint32_t count);

/* Gives the placeholders something valid to refer to, once all chunks are read. */
spc_error *spc_tables_end(spc_reader *reader);

#endif
