/*
 * Many texts that grow side by side and are read back one after another. Whatever exceeds a
 * budget moves to a store, so memory follows the number of columns and not their length.
 */
#ifndef SPC_EXPORT_ENCODE_COLUMNS_H
#define SPC_EXPORT_ENCODE_COLUMNS_H

#include "export/encode/sink.h"

/* A piece of a column in the store. The extent of the piece before it precedes its bytes. */
typedef struct spc_extent {
    uint64_t offset;
    uint64_t size; /* 0 for none. */
} spc_extent;

typedef struct spc_column {
    spc_buffer tail; /* Append here, and report the growth to spc_columns_grew(). */
    spc_extent last;
    bool has_phrases;
} spc_column;

/* All zeros is an empty set. */
typedef struct spc_columns {
    SPC_VEC(spc_column) list;
    spc_store store;
    size_t growth; /* Since the last spill. */
    SPC_VEC(spc_extent) extents;
    SPC_VEC(spc_extent) phrases; /* In phrase_text. */
    spc_buffer phrase_text;
    spc_buffer piece;
} spc_columns;

/* Adds empty columns, which may move the others, and gives the index of the first. */
spc_error *spc_columns_add(spc_columns *columns, size_t count, uint32_t *first);

/* Keeps a text that will recur, and gives its number; or SPC_NONE once enough are kept. */
spc_error *spc_columns_add_phrase(spc_columns *columns, const void *text, size_t size,
                                  uint32_t *id);

/* Appends a few bytes that stand for a phrase. The column's other text may hold no zero byte. */
static inline void spc_column_append_phrase(spc_column *column, uint32_t id)
{
    column->has_phrases = true;
    spc_buffer_byte(&column->tail, 0);
    spc_buffer_varint(&column->tail, id);
}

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
