/*
 * Many texts that grow side by side and are read back one after another. Whatever exceeds a
 * budget moves to a store, so memory follows the number of columns and not their length.
 */
#ifndef SPC_EXPORT_COLUMNS_H
#define SPC_EXPORT_COLUMNS_H

#include "export/sink.h"

/* A piece of a column in the store. The extent of the piece before it precedes its bytes. */
typedef struct spc_extent {
    uint64_t offset;
    uint64_t size; /* 0 for none. */
} spc_extent;

typedef struct spc_column {
    spc_buffer tail; /* Append here, and report the growth to spc_columns_grew(). */
    spc_extent last;
} spc_column;

/* All zeros is an empty set. */
typedef struct spc_columns {
    SPC_VEC(spc_column) list;
    spc_store store;
    size_t growth; /* Since the last spill. */
    SPC_VEC(spc_extent) extents;
} spc_columns;

/* Adds empty columns, which may move the others, and gives the index of the first. */
spc_error *spc_columns_add(spc_columns *columns, size_t count, uint32_t *first);

spc_error *spc_columns_spill(spc_columns *columns);

/* A spill visits every column, so the budget grows with their number. */
static inline spc_error *spc_columns_grew(spc_columns *columns, size_t size)
{
    columns->growth += size;
    return SPC_UNLIKELY(columns->growth > ((size_t)4 << 20) + 128 * columns->list.count)
               ? spc_columns_spill(columns)
               : NULL;
}

/* Writes a whole column, and frees its tail. A failed append shows here at the latest. */
spc_error *spc_columns_drain(spc_columns *columns, uint32_t index, spc_sink *sink);

void spc_columns_free(spc_columns *columns);

#endif
