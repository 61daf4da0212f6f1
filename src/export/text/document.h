/*
 * A report before it is laid out as text or as Markdown. When memory runs out, additions do nothing
 * and `failed` stays set, so it is built freely and checked once.
 *
 * Text from a recording must go through spc_literal(), which puts it between two control codes that
 * no clean text holds. Markdown makes it a code span, in which it has no markup, link or mention.
 */
#ifndef SPC_EXPORT_TEXT_DOCUMENT_H
#define SPC_EXPORT_TEXT_DOCUMENT_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

#define SPC_LITERAL_START '\1'
#define SPC_LITERAL_END '\2'
#define SPC_MAX_COLUMNS 8

typedef enum spc_block_kind {
    SPC_BLOCK_TITLE,
    SPC_BLOCK_HEADING,
    SPC_BLOCK_PARAGRAPH,
    SPC_BLOCK_ITEM,
    SPC_BLOCK_TABLE
} spc_block_kind;

/* How a column yields when a terminal is too narrow. */
typedef enum spc_column_kind {
    SPC_COLUMN_FIGURE, /* It never does. It is aligned to the right. */
    SPC_COLUMN_NAME,   /* It loses its middle. */
    SPC_COLUMN_CODE,   /* It loses its end. */
    SPC_COLUMN_PROSE   /* It goes on in further lines. Only the last column can. */
} spc_column_kind;

typedef struct spc_column {
    const char *title;
    spc_column_kind kind;
} spc_column;

typedef struct spc_block {
    spc_block_kind kind;
    const char *text; /* A table's caption. */
    spc_column columns[SPC_MAX_COLUMNS];
    size_t column_count;
    size_t first_cell, row_count;
    size_t rows_left_out;
} spc_block;

/* All zeros is an empty one, whose tables have no limit. */
typedef struct spc_document {
    SPC_VEC(spc_block) blocks;
    SPC_VEC(const char *) cells;
    size_t most_rows; /* Or 0. */
    bool failed;
    spc_arena arena;
} spc_document;

void spc_document_free(spc_document *document);

/* These two give text that lasts as long as the document. An empty literal is "". */
const char *spc_literal(spc_document *document, const char *text);
SPC_PRINTF(2, 3) const char *spc_phrase(spc_document *document, const char *format, ...);

/* Copies the text. An empty one adds nothing. */
void spc_document_add(spc_document *document, spc_block_kind kind, const char *text);

/* `columns` ends with a NULL title. A table without rows is not shown, nor is an empty column. */
void spc_document_table(spc_document *document, const char *caption, const spc_column *columns);

/* Whether the last table takes another row. If not, it counts one as left out. */
bool spc_document_wants_row(spc_document *document);

/* Copies one cell for each column into the last table. */
void spc_document_row(spc_document *document, const char *const *cells);

#define SPC_DOCUMENT_ROW(document, ...)                                                            \
    (spc_document_wants_row(document)                                                              \
         ? spc_document_row(document, (const char *const[]){__VA_ARGS__})                          \
         : (void)0)

static inline const char *spc_document_cell(const spc_document *document, const spc_block *table,
                                            size_t row, size_t column)
{
    return document->cells.items[table->first_cell + row * table->column_count + column];
}

bool spc_document_column_is_empty(const spc_document *document, const spc_block *table,
                                  size_t column);

/* The two layouts. */
void spc_document_as_text(const spc_document *document, size_t columns, spc_buffer *out);
void spc_document_as_markdown(const spc_document *document, spc_buffer *out);

#endif
