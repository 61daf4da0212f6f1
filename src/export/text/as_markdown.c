/* Lays a document out as GitHub's Markdown, small enough for a comment on a pull request. */
#include "export/report/figures.h"
#include "export/text/document.h"

#define CUT_NOTE "\nThe rest is left out, to stay under 60 kB.\n"

enum {
    LARGEST_OUTPUT = 60000,
    LONGEST_LITERAL = 400,
    FEWEST_ROWS = 5,
    MOST_ROWS = LARGEST_OUTPUT / 16
};

static size_t longest_run_of_backticks(const char *text, size_t length)
{
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < length; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        longest = SPC_MAX(longest, run);
    }
    return longest;
}

static void put_fence(spc_buffer *out, size_t length)
{
    while (length--)
        spc_buffer_byte(out, '`');
}

/* A table is split at its bars before code spans are read, so there they need a backslash. */
static void put_code_span(spc_buffer *out, const char *text, size_t length, bool is_cell)
{
    size_t kept = SPC_MIN(length, LONGEST_LITERAL);
    while ((text[kept] & 0xc0) == 0x80)
        kept--;
    size_t fence = longest_run_of_backticks(text, kept) + 1;
    const char *padding = fence > 1 || *text == ' ' ? " " : "";
    put_fence(out, fence);
    spc_buffer_text(out, padding);
    for (size_t i = 0; i < kept; i++) {
        spc_buffer_text(out, is_cell && text[i] == '|' ? "\\" : "");
        spc_buffer_byte(out, (uint8_t)text[i]);
    }
    spc_buffer_text(out, kept < length ? "…" : "");
    spc_buffer_text(out, padding);
    put_fence(out, fence);
}

static void put_text(spc_buffer *out, const char *lead, const char *text, bool is_cell)
{
    spc_buffer_text(out, lead);
    for (; *text; text++) {
        const char *end = *text == SPC_LITERAL_START ? strchr(text, SPC_LITERAL_END) : NULL;
        if (end) {
            put_code_span(out, text + 1, (size_t)(end - text - 1), is_cell);
            text = end;
        } else if (*text == '<') {
            spc_buffer_text(out, "&lt;");
        } else {
            spc_buffer_byte(out, (uint8_t)*text);
        }
    }
}

static void put_table(spc_buffer *out, const spc_document *document, const spc_block *table,
                      size_t most_rows)
{
    size_t shown[SPC_MAX_COLUMNS], count = 0, rows = SPC_MIN(table->row_count, most_rows);
    for (size_t i = 0; i < table->column_count; i++)
        if (!spc_document_column_is_empty(document, table, i))
            shown[count++] = i;
    put_text(out, "#### ", table->text, false);
    spc_buffer_text(out, "\n\n");
    for (size_t i = 0; i < count; i++)
        put_text(out, i ? " | " : "| ", table->columns[shown[i]].title, true);
    spc_buffer_text(out, " |\n|");
    for (size_t i = 0; i < count; i++)
        spc_buffer_text(out, table->columns[shown[i]].kind == SPC_COLUMN_FIGURE ? "--:|" : "---|");
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < count; i++)
            put_text(out, i ? " | " : "\n| ", spc_document_cell(document, table, row, shown[i]),
                     true);
        spc_buffer_text(out, " |");
    }
    size_t left_out = table->row_count - rows + table->rows_left_out;
    if (left_out) {
        put_text(out, "\n\nand ", spc_count_figure(left_out).text, false);
        spc_buffer_text(out, " more");
    }
}

/* Returns whether all of it fits. If not, it ends with the last block that does. */
static bool put_blocks(spc_buffer *out, const spc_document *document, size_t most_rows)
{
    static const char *const leads[] = {[SPC_BLOCK_TITLE] = "## ",
                                        [SPC_BLOCK_HEADING] = "### ",
                                        [SPC_BLOCK_PARAGRAPH] = "",
                                        [SPC_BLOCK_ITEM] = "- "};
    out->size = 0;
    SPC_VEC_EACH (block, &document->blocks) {
        size_t start = out->size;
        if (block->kind == SPC_BLOCK_TABLE && !block->row_count)
            continue;
        if (start && (block->kind != SPC_BLOCK_ITEM || block[-1].kind != SPC_BLOCK_ITEM))
            spc_buffer_byte(out, '\n');
        if (block->kind == SPC_BLOCK_TABLE)
            put_table(out, document, block, most_rows);
        else
            put_text(out, leads[block->kind], block->text, false);
        spc_buffer_byte(out, '\n');
        if (out->size + sizeof CUT_NOTE > LARGEST_OUTPUT) {
            out->size = start;
            spc_buffer_text(out, CUT_NOTE);
            return false;
        }
    }
    return true;
}

/* Every table gets shorter before any is left out. */
void spc_document_as_markdown(const spc_document *document, spc_buffer *out)
{
    size_t rows = MOST_ROWS;
    while (!put_blocks(out, document, rows) && rows > FEWEST_ROWS)
        rows = rows * 3 / 4;
}
