#include "export/text/document.h"

#include "base/text.h"

void spc_document_free(spc_document *document)
{
    SPC_VEC_FREE(&document->blocks);
    SPC_VEC_FREE(&document->cells);
    spc_arena_free(&document->arena);
}

static const char *checked(spc_document *document, const char *text)
{
    document->failed |= !text;
    return text ? text : "";
}

static void note(spc_document *document, spc_error *error)
{
    document->failed |= error != NULL;
    spc_error_destroy(error);
}

static const char *copy(spc_document *document, const char *text)
{
    return checked(document, spc_arena_text(&document->arena, text, strlen(text)));
}

const char *spc_literal(spc_document *document, const char *text)
{
    if (!*text)
        return "";
    const char *clean =
        checked(document, spc_arena_clean_text(&document->arena, text, strlen(text)));
    return spc_phrase(document, "%c%s%c", SPC_LITERAL_START, clean, SPC_LITERAL_END);
}

const char *spc_phrase(spc_document *document, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = spc_arena_vprintf(&document->arena, format, arguments);
    va_end(arguments);
    return checked(document, text);
}

void spc_document_add(spc_document *document, spc_block_kind kind, const char *text)
{
    spc_block block = {kind, copy(document, text)};
    if (*text)
        note(document, SPC_VEC_PUSH(&document->blocks, block));
}

void spc_document_table(spc_document *document, const char *caption, const spc_column *columns)
{
    spc_block table = {SPC_BLOCK_TABLE, copy(document, caption),
                       .first_cell = document->cells.count};
    for (; columns->title && table.column_count < SPC_MAX_COLUMNS; columns++)
        table.columns[table.column_count++] = *columns;
    note(document, SPC_VEC_PUSH(&document->blocks, table));
}

bool spc_document_wants_row(spc_document *document)
{
    if (document->failed)
        return false;
    spc_block *table = &document->blocks.items[document->blocks.count - 1];
    bool is_full = document->most_rows && table->row_count >= document->most_rows;
    table->rows_left_out += is_full;
    return !is_full;
}

void spc_document_row(spc_document *document, const char *const *cells)
{
    spc_block *table = &document->blocks.items[document->blocks.count - 1];
    for (size_t i = 0; i < table->column_count; i++) {
        const char *cell = copy(document, cells[i]);
        note(document, SPC_VEC_PUSH(&document->cells, cell));
    }
    table->row_count++;
}

bool spc_document_column_is_empty(const spc_document *document, const spc_block *table,
                                  size_t column)
{
    for (size_t row = 0; row < table->row_count; row++)
        if (*spc_document_cell(document, table, row, column))
            return false;
    return true;
}
