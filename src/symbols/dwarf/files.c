/* The files that a line program's header lists, and their paths. */
#include "base/text.h"
#include "symbols/dwarf/line_table.h"

#include <dwarf.h>

struct lists {
    spc_cursor *header;
    spc_dwarf_format format;
    uint64_t end; /* The offset of the header's end. */
};

static spc_dwarf_value read_value(const struct lists *lists, uint64_t form)
{
    return spc_form_read(lists->header, (unsigned)form, lists->format,
                         lists->end - spc_cursor_left(lists->header));
}

/* Item 0 is the unit's own, and is not listed. */
static spc_error *parse_list_4(const struct lists *lists, spc_line_files *list, bool is_of_files)
{
    spc_cursor *header = lists->header;
    SPC_TRY(SPC_VEC_PUSH(list, (spc_line_file){0}));
    while (spc_cursor_left(header) && *header->at) {
        spc_line_file file = {read_value(lists, DW_FORM_string).number, .form = DW_FORM_string};
        if (is_of_files) {
            file.folder = (uint32_t)spc_cursor_varint(header);
            spc_cursor_varint(header); /* Its time, */
            spc_cursor_varint(header); /* and its size. */
        }
        SPC_TRY(SPC_VEC_PUSH(list, file));
    }
    spc_cursor_u8(header);
    return NULL;
}

/* The list starts with the meaning and the form of each column. */
static spc_error *parse_list_5(const struct lists *lists, spc_line_files *list)
{
    spc_cursor *header = lists->header;
    unsigned column_count = spc_cursor_left(header) ? *header->at : 0;
    spc_cursor_bytes(header, 1);
    const spc_cursor first_column = *header;
    for (unsigned i = 0; i < 2 * column_count; i++)
        spc_cursor_varint(header);
    uint64_t count = spc_cursor_varint(header);
    if (count > spc_cursor_left(header))
        spc_cursor_fail(header);
    for (; count && !header->overrun; count--) {
        spc_line_file file = {0};
        spc_cursor columns = first_column;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t meaning = spc_cursor_varint(&columns);
            spc_dwarf_value value = read_value(lists, spc_cursor_varint(&columns));
            if (meaning == DW_LNCT_path)
                file = (spc_line_file){value.number, NULL, file.folder, value.form};
            else if (meaning == DW_LNCT_directory_index)
                file.folder = (uint32_t)value.number;
        }
        SPC_TRY(SPC_VEC_PUSH(list, file));
    }
    return NULL;
}

spc_error *spc_line_table_parse_files(spc_line_table *table, spc_cursor *header,
                                      spc_dwarf_format format, uint64_t offset)
{
    struct lists lists = {header, format, offset + spc_cursor_left(header)};
    if (format.version < 5) {
        SPC_TRY(parse_list_4(&lists, &table->folders, false));
        return parse_list_4(&lists, &table->files, true);
    }
    SPC_TRY(parse_list_5(&lists, &table->folders));
    return parse_list_5(&lists, &table->files);
}

static const char *name_of(spc_line_table *table, const spc_dwarf_unit *unit,
                           const spc_line_file *file)
{
    if (file->form == DW_FORM_string)
        return spc_dwarf_text(unit->reader, unit->sections.of[SPC_DEBUG_LINE], file->name,
                              &table->arena);
    return spc_dwarf_string(unit, (spc_dwarf_value){file->form, file->name}, &table->arena);
}

/* Leaves out "./" and doubled slashes, so that one file has one name. */
static void append_path(spc_buffer *out, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, "/");
        length += path[length] == '/';
        bool is_empty = *path == '/' || spc_starts_with(path, "./");
        if (!is_empty || (*path == '/' && !out->size))
            spc_buffer_append(out, path, length);
        path += length;
    }
}

static void append_folder(spc_buffer *out, const char *folder)
{
    if (!folder || strcmp(folder, ".") == 0)
        return;
    append_path(out, folder);
    if (out->size && out->data[out->size - 1] != '/')
        spc_buffer_byte(out, '/');
}

static bool is_within(const char *path, const char *folder)
{
    return spc_starts_with(path, folder) && strchr("/", path[strlen(folder)]);
}

static void append_folders(spc_line_table *table, const spc_dwarf_unit *unit, uint32_t index,
                           spc_buffer *out)
{
    const char *folder =
        index < table->folders.count ? name_of(table, unit, &table->folders.items[index]) : NULL;
    if (!folder || *folder != '/') {
        /* The unit's own folder may be relative too, and the file's may repeat it. */
        const char *base = spc_dwarf_string(unit, unit->values.of[SPC_AT_COMP_DIR], &table->arena);
        if (base && !(folder && is_within(folder, base)))
            append_folder(out, base);
    }
    append_folder(out, folder);
}

const char *spc_line_table_path(spc_line_table *table, const spc_dwarf_unit *unit, uint32_t index,
                                spc_line_workspace *work)
{
    if (!table->is_read || index >= table->files.count)
        return NULL;
    spc_line_file *file = &table->files.items[index];
    const char *name = file->path ? NULL : name_of(table, unit, file);
    if (!name || !*name)
        return file->path;
    spc_buffer *path = &work->path;
    path->size = 0;
    if (*name != '/')
        append_folders(table, unit, file->folder, path);
    append_path(path, name);
    if (unit->reader->error)
        return NULL;
    file->path = path->failed ? NULL : spc_arena_text(&table->arena, path->data, path->size);
    spc_dwarf_note(unit->reader, file->path ? NULL : spc_no_memory());
    return file->path;
}
