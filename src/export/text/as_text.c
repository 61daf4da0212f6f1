/* Lays a document out for a terminal. */
#include "export/report/figures.h"
#include "export/text/document.h"

enum {
    GUTTER = 2,
    NARROWEST_COLUMN = 10
};

struct layout {
    const spc_document *document;
    spc_buffer *out;
    size_t columns;
};

static bool is_wide(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x1100, 0x115f}, {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},   {0xf900, 0xfaff},
        {0xfe30, 0xfe6f}, {0xff00, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
    };
    for (size_t i = 0; i < SPC_COUNT(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return false;
}

/* Steps over one character of valid UTF-8, and returns the columns that it takes. */
static size_t step(const char **at)
{
    uint32_t code = (uint8_t) * (*at)++;
    if (code < 0x80)
        return code > SPC_LITERAL_END;
    code &= code >= 0xf0 ? 7 : code >= 0xe0 ? 15 : 31;
    while ((**at & 0xc0) == 0x80)
        code = code << 6 | (*(*at)++ & 63);
    return 1 + is_wide(code);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    while (*text)
        width += step(&text);
    return width;
}

/* Returns the end of the longest start of the text that fits, and takes its width off `room`. */
static const char *fit(const char *text, size_t *room)
{
    for (const char *next = text; *text; text = next) {
        size_t width = step(&next);
        if (width > *room)
            break;
        *room -= width;
    }
    return text;
}

static void put_part(spc_buffer *out, const char *text, const char *end)
{
    for (; text != end; text++)
        if (*text != SPC_LITERAL_START && *text != SPC_LITERAL_END)
            spc_buffer_byte(out, (uint8_t)*text);
}

static void put_many(spc_buffer *out, char character, size_t count)
{
    while (count--)
        spc_buffer_byte(out, (uint8_t)character);
}

static void end_line(spc_buffer *out)
{
    while (out->size && out->data[out->size - 1] == ' ')
        out->size--;
    spc_buffer_byte(out, '\n');
}

/* The last space up to `end`, and if possible one that is not inside a name; or else `end`. */
static const char *find_break(const char *text, const char *end, bool *is_inside)
{
    const char *outer = NULL, *inner = NULL;
    for (const char *at = text; at <= end; at++) {
        if (*at == ' ' && at != text)
            *(*is_inside ? &inner : &outer) = at;
        if (at != end && (*at == SPC_LITERAL_START || *at == SPC_LITERAL_END))
            *is_inside = *at == SPC_LITERAL_START;
    }
    /* A long literal, such as a warning, breaks like any text. */
    if (inner && (!outer || (inner > outer && inner - outer > (end - text) * 3 / 4))) {
        *is_inside = true;
        return inner;
    }
    *is_inside &= !outer;
    return outer ? outer : end;
}

/* The first line is already indented. */
static void put_wrapped(spc_buffer *out, const char *text, size_t indent, size_t width)
{
    for (bool is_inside = false;;) {
        size_t room = SPC_MAX(width, NARROWEST_COLUMN);
        const char *end = fit(text, &room);
        end = *end ? find_break(text, end, &is_inside) : end;
        put_part(out, text, end);
        end_line(out);
        text = end + strspn(end, " ");
        if (!width_of(text))
            return;
        put_many(out, ' ', indent);
    }
}

/* Returns the columns that are left over. The end of a name says more than its start. */
static size_t put_shortened(spc_buffer *out, const char *text, size_t width, spc_column_kind kind)
{
    size_t full = width_of(text);
    if (full <= width) {
        put_part(out, text, text + strlen(text));
        return width - full;
    }
    size_t tail = kind == SPC_COLUMN_NAME ? (width - 1) * 2 / 3 : 0, room = width - 1 - tail;
    put_part(out, text, fit(text, &room));
    spc_buffer_text(out, "…");
    while (full > tail)
        full -= step(&text);
    put_part(out, text, text + strlen(text));
    return room + tail - full;
}

/* An empty column gets no width. The widest of the others yields until the table fits. */
static void size_columns(const struct layout *layout, const spc_block *table, size_t *widths)
{
    size_t sum = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        for (size_t row = 0; row < table->row_count; row++) {
            size_t width = width_of(spc_document_cell(layout->document, table, row, i));
            widths[i] = SPC_MAX(widths[i], SPC_MIN(width, layout->columns));
        }
        if (widths[i])
            widths[i] = SPC_MAX(widths[i], width_of(table->columns[i].title));
        sum += widths[i] ? GUTTER + widths[i] : 0;
    }
    for (; sum > layout->columns; sum--) {
        size_t *widest = NULL;
        for (size_t i = 0; i < table->column_count; i++)
            if (table->columns[i].kind != SPC_COLUMN_FIGURE && widths[i] > NARROWEST_COLUMN &&
                (!widest || widths[i] >= *widest))
                widest = &widths[i];
        if (!widest)
            break;
        --*widest;
    }
}

static void put_row(spc_buffer *out, const spc_block *table, const size_t *widths,
                    const char *const *cells)
{
    for (size_t i = 0, indent = 0; i < table->column_count; indent += widths[i++]) {
        spc_column_kind kind = table->columns[i].kind;
        if (!widths[i])
            continue;
        put_many(out, ' ', GUTTER);
        indent += GUTTER;
        if (kind == SPC_COLUMN_PROSE && width_of(cells[i]) > widths[i]) {
            put_wrapped(out, cells[i], indent + GUTTER, widths[i] - GUTTER);
            return;
        }
        size_t padding =
            kind == SPC_COLUMN_FIGURE ? widths[i] - SPC_MIN(width_of(cells[i]), widths[i]) : 0;
        put_many(out, ' ', padding);
        put_many(out, ' ', put_shortened(out, cells[i], widths[i] - padding, kind));
    }
    end_line(out);
}

static void put_table(const struct layout *layout, const spc_block *table)
{
    spc_buffer *out = layout->out;
    size_t widths[SPC_MAX_COLUMNS] = {0};
    const char *titles[SPC_MAX_COLUMNS];
    size_columns(layout, table, widths);
    for (size_t i = 0; i < table->column_count; i++)
        titles[i] = table->columns[i].title;
    put_wrapped(out, table->text, 0, layout->columns);
    put_row(out, table, widths, titles);
    for (size_t row = 0; row < table->row_count; row++)
        put_row(out, table, widths,
                &layout->document->cells.items[table->first_cell + row * table->column_count]);
    if (table->rows_left_out) {
        spc_buffer_text(out, "  and ");
        spc_buffer_text(out, spc_count_figure(table->rows_left_out).text);
        spc_buffer_text(out, " more\n");
    }
}

static void put_block(const struct layout *layout, const spc_block *block)
{
    spc_buffer *out = layout->out;
    if (block->kind == SPC_BLOCK_TABLE) {
        put_table(layout, block);
    } else if (block->kind == SPC_BLOCK_ITEM) {
        spc_buffer_text(out, "- ");
        put_wrapped(out, block->text, 2, layout->columns - 2);
    } else if (block->kind == SPC_BLOCK_PARAGRAPH) {
        put_wrapped(out, block->text, 0, layout->columns);
    } else {
        size_t left = put_shortened(out, block->text, layout->columns, SPC_COLUMN_NAME);
        end_line(out);
        put_many(out, block->kind == SPC_BLOCK_TITLE ? '=' : '-', layout->columns - left);
        end_line(out);
    }
}

void spc_document_as_text(const spc_document *document, size_t columns, spc_buffer *out)
{
    struct layout layout = {document, out, SPC_MAX(columns, (size_t)2 * NARROWEST_COLUMN)};
    const spc_block *last = NULL;
    SPC_VEC_EACH (block, &document->blocks) {
        if (block->kind == SPC_BLOCK_TABLE && !block->row_count)
            continue;
        bool follows = (block->kind == SPC_BLOCK_PARAGRAPH || block->kind == SPC_BLOCK_ITEM) &&
                       last && last->kind <= block->kind;
        if (last && !follows)
            end_line(out);
        put_block(&layout, block);
        last = block;
    }
}
