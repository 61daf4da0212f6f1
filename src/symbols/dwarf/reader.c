#include "symbols/dwarf/reader.h"

#include "symbols/dwarf/abbreviations.h"

void spc_dwarf_reader_free(spc_dwarf_reader *reader)
{
    for (size_t id = 0; id < SPC_DEBUG_SECTION_COUNT; id++)
        for (size_t i = 0; i < SPC_DWARF_BLOCKS; i++)
            free(reader->blocks[id][i].bytes);
    spc_buffer_free(&reader->large_item);
    spc_abbreviations_forget(reader);
    spc_error_destroy(reader->error);
}

bool spc_dwarf_note(spc_dwarf_reader *reader, spc_error *error)
{
    if (reader->error)
        spc_error_destroy(error);
    else
        reader->error = error;
    return !error;
}

bool spc_dwarf_damaged(spc_dwarf_reader *reader)
{
    if (!reader->error)
        reader->error = spc_fail(SPC_ERROR_CORRUPT, "its debug information is damaged");
    return false;
}

spc_error *spc_dwarf_check(spc_dwarf_reader *reader)
{
    spc_error *error = reader->error;
    reader->error = NULL;
    return error;
}

static spc_cursor nothing(void)
{
    spc_cursor cursor = spc_cursor_make(NULL, 0, false);
    spc_cursor_fail(&cursor);
    return cursor;
}

static spc_cursor cursor_on(const spc_dwarf_section *section, const uint8_t *bytes, uint64_t size)
{
    return spc_cursor_make(bytes, (size_t)size, section->binary->is_big_endian);
}

spc_cursor spc_dwarf_range(spc_dwarf_reader *reader, const spc_dwarf_section *section,
                           uint64_t offset, uint64_t size, spc_buffer *room)
{
    if (reader->error || offset >= section->size || size > section->size - offset)
        return nothing();
    if (section->bytes)
        return cursor_on(section, section->bytes + offset, size);
    uint8_t *bytes = spc_buffer_room(room, (size_t)size);
    spc_error *error =
        bytes ? spc_dwarf_section_read(section, offset, bytes, (size_t)size) : spc_no_memory();
    return spc_dwarf_note(reader, error) ? cursor_on(section, bytes, size) : nothing();
}

static spc_error *fill(spc_dwarf_block *block, const spc_dwarf_section *section, uint64_t start)
{
    const size_t capacity = SPC_DWARF_BLOCK_SIZE + SPC_DWARF_SMALL_ITEM;
    block->section = NULL;
    if (!block->bytes && !(block->bytes = malloc(capacity)))
        return spc_no_memory();
    block->start = start;
    block->size = (size_t)SPC_MIN(capacity, section->size - start);
    SPC_TRY(spc_dwarf_section_read(section, start, block->bytes, block->size));
    block->section = section;
    return NULL;
}

spc_cursor spc_dwarf_at(spc_dwarf_reader *reader, const spc_dwarf_section *section, uint64_t offset,
                        size_t size)
{
    if (reader->error || offset >= section->size)
        return nothing();
    if (section->bytes)
        return cursor_on(section, section->bytes + offset, section->size - offset);
    if (size > SPC_DWARF_SMALL_ITEM)
        return spc_dwarf_range(reader, section, offset, SPC_MIN(size, section->size - offset),
                               &reader->large_item);
    uint64_t number = offset / SPC_DWARF_BLOCK_SIZE, start = number * SPC_DWARF_BLOCK_SIZE;
    /* The size sets the first blocks of a file and of its dwz file apart. */
    spc_dwarf_block *block =
        &reader->blocks[section->id][(number + section->size) % SPC_DWARF_BLOCKS];
    if ((block->section != section || block->start != start) &&
        !spc_dwarf_note(reader, fill(block, section, start)))
        return nothing();
    return cursor_on(section, block->bytes + (offset - start), block->size - (offset - start));
}

uint64_t spc_dwarf_item(spc_dwarf_reader *reader, const spc_dwarf_section *section, uint64_t base,
                        uint64_t index, size_t size)
{
    bool may_fit = base < section->size && index < section->size / size;
    spc_cursor item =
        may_fit ? spc_dwarf_at(reader, section, base + index * size, size) : nothing();
    uint64_t value = spc_cursor_uint(&item, size);
    if (item.overrun)
        spc_dwarf_damaged(reader);
    return value;
}

const char *spc_dwarf_text(spc_dwarf_reader *reader, const spc_dwarf_section *section,
                           uint64_t offset, spc_arena *arena)
{
    for (size_t size = SPC_DWARF_SMALL_ITEM;; size *= 8) {
        spc_cursor text = spc_dwarf_at(reader, section, offset, size);
        if (text.overrun)
            return NULL;
        if (section->bytes)
            return (const char *)text.at;
        size_t length = spc_cursor_text_length(&text);
        if (length == spc_cursor_left(&text) && length >= size && length <= SPC_MAX_TEXT)
            continue;
        const char *copy = spc_arena_text(arena, text.at, length);
        spc_dwarf_note(reader, copy ? NULL : spc_no_memory());
        return copy;
    }
}
