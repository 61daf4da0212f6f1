#include "export/encode/columns.h"

/* A shorter tail is not worth a read of its own. */
#define SMALLEST_PIECE 128
#define PHRASE_BUDGET ((size_t)4 << 20)

spc_error *spc_columns_add(spc_columns *columns, size_t count, uint32_t *first)
{
    if (columns->list.count + count >= SPC_NONE)
        return spc_no_memory();
    *first = (uint32_t)columns->list.count;
    return SPC_VEC_RESIZE(&columns->list, columns->list.count + count);
}

spc_error *spc_columns_add_phrase(spc_columns *columns, const void *text, size_t size, uint32_t *id)
{
    *id = SPC_NONE;
    if (columns->phrase_text.size + size > PHRASE_BUDGET)
        return NULL;
    SPC_TRY(SPC_VEC_PUSH(&columns->phrases, (spc_extent){columns->phrase_text.size, size}));
    spc_buffer_append(&columns->phrase_text, text, size);
    *id = (uint32_t)columns->phrases.count - 1;
    return spc_buffer_check(&columns->phrase_text);
}

static spc_error *store_tail(spc_store *store, spc_column *column)
{
    SPC_TRY(spc_store_append(store, &column->last, sizeof column->last));
    column->last = (spc_extent){spc_store_size(store), column->tail.size};
    return spc_store_append(store, column->tail.data, column->tail.size);
}

spc_error *spc_columns_spill(spc_columns *columns)
{
    columns->growth = 0;
    SPC_VEC_EACH (column, &columns->list) {
        SPC_TRY(spc_buffer_check(&column->tail));
        bool is_quiet = column->tail.size < column->tail.capacity / 4;
        if (column->tail.size < SMALLEST_PIECE && column->tail.capacity < 8 * SMALLEST_PIECE)
            continue;
        if (column->tail.size)
            SPC_TRY(store_tail(&columns->store, column));
        /* A busy column keeps its memory; one that has gone quiet gives it back. */
        if (is_quiet)
            spc_buffer_free(&column->tail);
        column->tail.size = 0;
    }
    return NULL;
}

static spc_error *copy_piece(const spc_store *store, spc_extent piece, spc_sink *sink)
{
    while (piece.size) {
        SPC_TRY(spc_sink_poll(sink));
        size_t size = (size_t)SPC_MIN(piece.size, SPC_SINK_BLOCK_SIZE - sink->buffer.size);
        uint8_t *room = spc_buffer_room(&sink->buffer, size);
        if (!room)
            return spc_no_memory();
        SPC_TRY(spc_store_read(store, piece.offset, room, size));
        sink->buffer.size += size;
        piece = (spc_extent){piece.offset + size, piece.size - size};
    }
    return NULL;
}

static spc_error *spell_out(const spc_columns *columns, const spc_buffer *text, spc_sink *sink)
{
    for (spc_cursor rest = spc_cursor_make(text->data, text->size, false);
         spc_cursor_left(&rest);) {
        size_t plain = *rest.at ? spc_cursor_text_length(&rest) : 0;
        if (plain) {
            SPC_TRY(spc_sink_write(sink, spc_cursor_bytes(&rest, plain), plain));
            continue;
        }
        spc_cursor_u8(&rest);
        const spc_extent *phrase = &columns->phrases.items[spc_cursor_varint(&rest)];
        SPC_TRY(
            spc_sink_write(sink, columns->phrase_text.data + phrase->offset, (size_t)phrase->size));
    }
    return NULL;
}

static spc_error *spell_out_piece(spc_columns *columns, spc_extent piece, spc_sink *sink)
{
    columns->piece.size = 0;
    uint8_t *room = spc_buffer_room(&columns->piece, (size_t)piece.size);
    if (!room)
        return spc_no_memory();
    SPC_TRY(spc_store_read(&columns->store, piece.offset, room, (size_t)piece.size));
    columns->piece.size = (size_t)piece.size;
    return spell_out(columns, &columns->piece, sink);
}

spc_error *spc_columns_drain(spc_columns *columns, uint32_t index, spc_sink *sink)
{
    spc_column *column = &columns->list.items[index];
    SPC_TRY(spc_buffer_check(&column->tail));
    for (spc_extent piece = column->last; piece.size;) {
        SPC_TRY(SPC_VEC_PUSH(&columns->extents, piece));
        SPC_TRY(spc_store_read(&columns->store, piece.offset - sizeof piece, &piece, sizeof piece));
    }
    while (columns->extents.count) {
        spc_extent piece = columns->extents.items[--columns->extents.count];
        SPC_TRY(column->has_phrases ? spell_out_piece(columns, piece, sink)
                                    : copy_piece(&columns->store, piece, sink));
    }
    SPC_TRY(column->has_phrases ? spell_out(columns, &column->tail, sink)
                                : spc_sink_write(sink, column->tail.data, column->tail.size));
    spc_buffer_free(&column->tail);
    return NULL;
}

void spc_columns_free(spc_columns *columns)
{
    SPC_VEC_EACH (column, &columns->list)
        spc_buffer_free(&column->tail);
    SPC_VEC_FREE(&columns->list);
    SPC_VEC_FREE(&columns->extents);
    SPC_VEC_FREE(&columns->phrases);
    spc_buffer_free(&columns->phrase_text);
    spc_buffer_free(&columns->piece);
    spc_store_free(&columns->store);
}
