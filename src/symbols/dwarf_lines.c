/* Copies a unit's line table out of libdw, so that it outlives the handle in a third of the room.
 */
#include "base/text.h"
#include "symbols/dwarf_unit.h"

#include <dwarf.h>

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

static spc_error *add_file(spc_unit_lookup *lookup, const char *folder, const char *name)
{
    spc_line_table *table = &lookup->unit->lines;
    spc_buffer *path = &lookup->path;
    if (!name || strcmp(name, "???") == 0) /* libdw's name for file 0 before DWARF 5. */
        return SPC_VEC_PUSH(&table->files, NULL);
    path->size = 0;
    bool is_joined = folder && spc_starts_with(name, folder) && name[strlen(folder)] == '/';
    if (folder && *folder && *name != '/' && !is_joined) {
        append_path(path, folder);
        if (path->size && path->data[path->size - 1] != '/' && strcmp(folder, ".") != 0)
            spc_buffer_byte(path, '/');
        else if (strcmp(folder, ".") == 0)
            path->size = 0;
    }
    append_path(path, name);
    SPC_TRY(spc_buffer_check(path));
    const char *copy = spc_arena_text(&table->arena, path->data, path->size);
    return copy ? SPC_VEC_PUSH(&table->files, copy) : spc_no_memory();
}

static spc_error *add_row(spc_line_table *table, Dwarf_Line *line)
{
    Dwarf_Addr address;
    Dwarf_Files *files;
    size_t file;
    int number;
    bool is_end;
    if (dwarf_lineaddr(line, &address) != 0 || dwarf_lineno(line, &number) != 0 ||
        dwarf_lineendsequence(line, &is_end) != 0)
        return spc_dwarf_failure("line table");
    if (is_end || dwarf_line_file(line, &files, &file) != 0)
        file = SPC_NONE;
    spc_span row = {address, (uint32_t)SPC_MAX(number, 0), (uint32_t)file};
    if (table->rows.count && table->rows.items[table->rows.count - 1].start == address)
        table->rows.count--;
    return SPC_VEC_PUSH(&table->rows, row);
}

spc_error *spc_unit_read_lines(spc_unit_lookup *lookup)
{
    spc_line_table *table = &lookup->unit->lines;
    if (table->is_read || !dwarf_hasattr(&lookup->die, DW_AT_stmt_list))
        return NULL;
    spc_line_table_free(table);
    Dwarf_Lines *lines;
    Dwarf_Files *files;
    size_t line_count, file_count;
    if (dwarf_getsrclines(&lookup->die, &lines, &line_count) != 0 ||
        dwarf_getsrcfiles(&lookup->die, &files, &file_count) != 0)
        return spc_dwarf_failure("line table");
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&lookup->die, DW_AT_comp_dir, &attribute));
    for (size_t i = 0; i < file_count; i++)
        SPC_TRY(add_file(lookup, folder, dwarf_filesrc(files, i, NULL, NULL)));
    for (size_t i = 0; i < line_count; i++)
        SPC_TRY(add_row(table, dwarf_onesrcline(lines, i)));
    table->is_read = true;
    return NULL;
}

void spc_line_table_free(spc_line_table *table)
{
    SPC_VEC_FREE(&table->rows);
    SPC_VEC_FREE(&table->files);
    spc_arena_free(&table->arena);
    table->is_read = false;
}
