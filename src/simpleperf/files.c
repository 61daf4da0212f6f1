#include "simpleperf/files.h"

#include "base/text.h"

#include <stdio.h>

/* Android's dynamic linker puts this before all its symbols, mangled or not. */
#define LINKER_PREFIX "__dl_"

/* The field numbers of the FileFeature message, and of its Symbol. */
enum {
    FILE_PATH = 1,
    FILE_KIND = 2,
    FILE_CODE_ADDRESS = 3,
    FILE_SYMBOL = 4,
    FILE_ELF = 6,
    FILE_KERNEL_MODULE = 7,
    SYMBOL_ADDRESS = 1,
    SYMBOL_SIZE = 2,
    SYMBOL_NAME = 3,
    CODE_OFFSET = 1
};

void spc_stored_files_free(spc_stored_files *files)
{
    SPC_VEC_EACH (file, &files->list)
        SPC_VEC_FREE(&file->symbols);
    SPC_VEC_FREE(&files->list);
    SPC_VEC_FREE(&files->kallsyms.symbols);
    spc_strings_free(&files->paths);
    spc_arena_free(&files->names);
}

spc_error *spc_stored_files_add(spc_stored_files *files, spc_cursor path, uint32_t *index)
{
    SPC_TRY(SPC_VEC_RESERVE(&files->list, files->list.count + 1));
    SPC_TRY(spc_strings_intern(&files->paths, (const char *)path.at, spc_cursor_text_length(&path),
                               index));
    if (*index < files->list.count)
        return NULL;
    return SPC_VEC_PUSH(&files->list, (spc_stored_file){.code_offset = SPC_STORED_NO_OFFSET});
}

spc_stored_file *spc_stored_files_find(const spc_stored_files *files, const char *path)
{
    uint32_t index = spc_strings_find(&files->paths, path, strlen(path));
    return index == SPC_NONE ? NULL : &files->list.items[index];
}

spc_error *spc_stored_files_add_symbol(spc_stored_files *files, spc_stored_file *file,
                                       uint64_t address, uint64_t size, spc_cursor name)
{
    const char *copy = spc_arena_text(&files->names, name.at, spc_cursor_text_length(&name));
    if (!copy)
        return spc_no_memory();
    if (spc_starts_with(copy, LINKER_PREFIX))
        copy += strlen(LINKER_PREFIX);
    file->is_sorted = false;
    return SPC_VEC_PUSH(&file->symbols, (spc_stored_symbol){address, size, copy});
}

static spc_error *check(const spc_cursor *cursor)
{
    return cursor->overrun ? spc_fail(SPC_ERROR_CORRUPT, "a file's symbols are malformed") : NULL;
}

static spc_stored_kind kind_of(uint64_t number)
{
    return (spc_stored_kind)SPC_MIN(number, SPC_STORED_UNKNOWN);
}

static spc_cursor take_text(spc_cursor *cursor)
{
    return spc_cursor_take(cursor, spc_cursor_text_length(cursor) + 1);
}

static spc_error *read_struct(spc_stored_files *files, spc_cursor entry)
{
    uint32_t index;
    SPC_TRY(spc_stored_files_add(files, take_text(&entry), &index));
    spc_stored_file *file = &files->list.items[index];
    file->kind = kind_of(spc_cursor_u32(&entry));
    file->code_address = spc_cursor_u64(&entry);
    for (uint32_t count = spc_cursor_u32(&entry); count; count--) {
        uint64_t address = spc_cursor_u64(&entry), size = spc_cursor_u32(&entry);
        spc_cursor name = take_text(&entry);
        SPC_TRY(check(&entry));
        SPC_TRY(spc_stored_files_add_symbol(files, file, address, size, name));
    }
    /* Versions before 2019 end here. */
    if (file->kind != SPC_STORED_DEX && spc_cursor_left(&entry) == 8)
        file->code_offset = spc_cursor_u64(&entry);
    return check(&entry);
}

spc_error *spc_stored_files_read_structs(spc_stored_files *files, spc_cursor section)
{
    while (spc_cursor_left(&section))
        SPC_TRY(read_struct(files, spc_cursor_take(&section, spc_cursor_u32(&section))));
    return NULL;
}

/* A protobuf field. It has a number, or bytes. */
struct field {
    uint64_t id, number;
    spc_cursor bytes;
};

static bool next_field(spc_cursor *message, struct field *field)
{
    enum {
        VARINT = 0,
        FIXED64 = 1,
        BYTES = 2,
        FIXED32 = 5
    };
    if (!spc_cursor_left(message))
        return false;
    const uint64_t tag = spc_cursor_varint(message), type = tag & 7;
    *field = (struct field){.id = tag >> 3, .bytes = spc_cursor_make(NULL, 0, false)};
    if (type == VARINT)
        field->number = spc_cursor_varint(message);
    else if (type == BYTES)
        field->bytes = spc_cursor_take(message, spc_cursor_varint(message));
    else if (type == FIXED64 || type == FIXED32)
        spc_cursor_bytes(message, type == FIXED64 ? 8 : 4);
    else
        spc_cursor_fail(message);
    return !message->overrun;
}

/* A field that is absent has the value 0, or no bytes. */
static struct field find_field(spc_cursor message, uint64_t id)
{
    for (struct field field; next_field(&message, &field);)
        if (field.id == id)
            return field;
    return (struct field){.bytes = spc_cursor_make(NULL, 0, false)};
}

static spc_error *read_message(spc_stored_files *files, spc_cursor message)
{
    uint32_t index;
    SPC_TRY(spc_stored_files_add(files, find_field(message, FILE_PATH).bytes, &index));
    spc_stored_file *file = &files->list.items[index];
    for (struct field field; next_field(&message, &field);) {
        if (field.id == FILE_KIND)
            file->kind = kind_of(field.number);
        else if (field.id == FILE_CODE_ADDRESS)
            file->code_address = field.number;
        else if (field.id == FILE_ELF || field.id == FILE_KERNEL_MODULE)
            file->code_offset = find_field(field.bytes, CODE_OFFSET).number;
        else if (field.id == FILE_SYMBOL)
            SPC_TRY(spc_stored_files_add_symbol(files, file,
                                                find_field(field.bytes, SYMBOL_ADDRESS).number,
                                                find_field(field.bytes, SYMBOL_SIZE).number,
                                                find_field(field.bytes, SYMBOL_NAME).bytes));
    }
    return check(&message);
}

spc_error *spc_stored_files_read_messages(spc_stored_files *files, spc_cursor section)
{
    while (spc_cursor_left(&section))
        SPC_TRY(read_message(files, spc_cursor_take(&section, spc_cursor_u32(&section))));
    return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
    const spc_stored_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* "ADDRESS TYPE NAME", and perhaps a tab and a module. Data has no name here, but ends code. */
static spc_error *read_kallsyms_line(spc_stored_files *files, spc_cursor line)
{
    char text[640], *end;
    snprintf(text, sizeof text, "%.*s", (int)SPC_MIN(spc_cursor_left(&line), sizeof text), line.at);
    const uint64_t address = strtoull(text, &end, 16);
    if (address == 0 || end[0] != ' ' || !end[1] || end[2] != ' ')
        return NULL;
    const size_t length = strchr("TtWw", end[1]) ? strcspn(end + 3, " \t") : 0;
    return spc_stored_files_add_symbol(files, &files->kallsyms, address, 0,
                                       spc_cursor_make(end + 3, length, false));
}

spc_error *spc_stored_files_read_kallsyms(spc_stored_files *files, spc_cursor text)
{
    for (const uint8_t *end; (end = memchr(text.at, '\n', spc_cursor_left(&text)));) {
        SPC_TRY(read_kallsyms_line(files, spc_cursor_take(&text, (size_t)(end - text.at))));
        spc_cursor_u8(&text);
    }
    SPC_VEC_SORT(&files->kallsyms.symbols, compare_symbols);
    spc_stored_symbol *symbols = files->kallsyms.symbols.items;
    for (size_t i = 1; i < files->kallsyms.symbols.count; i++)
        symbols[i - 1].size = symbols[i].address - symbols[i - 1].address;
    return NULL;
}

const spc_stored_symbol *spc_stored_file_lookup(spc_stored_file *file, uint64_t address)
{
    if (!file->is_sorted)
        SPC_VEC_SORT(&file->symbols, compare_symbols);
    file->is_sorted = true;
    size_t low = 0;
    for (size_t high = file->symbols.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (file->symbols.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const spc_stored_symbol *symbol = low ? &file->symbols.items[low - 1] : NULL;
    return symbol && address - symbol->address < symbol->size && *symbol->name ? symbol : NULL;
}
