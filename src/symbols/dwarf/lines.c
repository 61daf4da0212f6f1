/* Files and lines. A unit's file names are copied out of libdw, to outlive the handle. */
#include "base/text.h"
#include "symbols/dwarf/unit.h"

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
    /* libdw has put the unit's folder before some names, and it may be relative too. */
    if (folder && *folder && *name != '/' && strcmp(folder, ".") != 0 &&
        !(spc_starts_with(name, folder) && name[strlen(folder)] == '/')) {
        append_path(path, folder);
        if (!spc_ends_with(folder, "/"))
            spc_buffer_byte(path, '/');
    }
    append_path(path, name);
    SPC_TRY(spc_buffer_check(path));
    const char *copy = spc_arena_text(&table->arena, path->data, path->size);
    return copy ? SPC_VEC_PUSH(&table->files, copy) : spc_no_memory();
}

spc_error *spc_unit_read_lines(spc_unit_lookup *lookup)
{
    spc_line_table *table = &lookup->unit->lines;
    if (table->is_read || !dwarf_hasattr(&lookup->die, DW_AT_stmt_list))
        return NULL;
    spc_line_table_free(table);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Files *files;
    size_t file_count;
    if (dwarf_formudata(dwarf_attr(&lookup->die, DW_AT_stmt_list, &attribute), &offset) != 0 ||
        dwarf_getsrcfiles(&lookup->die, &files, &file_count) != 0)
        return spc_dwarf_failure("line table");
    const char *folder = dwarf_formstring(dwarf_attr(&lookup->die, DW_AT_comp_dir, &attribute));
    for (size_t i = 0; i < file_count; i++)
        SPC_TRY(add_file(lookup, folder, dwarf_filesrc(files, i, NULL, NULL)));
    SPC_TRY(spc_line_table_read_rows(table, lookup->image, offset));
    table->is_read = true;
    return NULL;
}

void spc_line_table_free(spc_line_table *table)
{
    SPC_VEC_FREE(&table->rows);
    SPC_VEC_FREE(&table->row_ends);
    SPC_VEC_FREE(&table->sequences);
    SPC_VEC_FREE(&table->files);
    spc_arena_free(&table->arena);
    table->is_read = false;
}

static spc_site_level place_at(const spc_line_table *table, uint32_t file, uint32_t line)
{
    const char *name =
        table->is_read && file < table->files.count ? table->files.items[file] : NULL;
    return (spc_site_level){.file = name, .line = name ? line : 0};
}

/* The sequence must hold the address. */
static const spc_span *row_at(const spc_line_table *table, const spc_span *sequence,
                              uint64_t address)
{
    size_t first = sequence->value ? table->row_ends.items[sequence->value - 1] : 0;
    const spc_span *rows = table->rows.items + first;
    return rows + spc_spans_rank(rows, table->row_ends.items[sequence->value] - first, address) - 1;
}

static spc_site_level place_of(const spc_line_table *table, uint64_t address)
{
    const spc_span *sequence = table->is_read ? spc_spans_find(&table->sequences, address) : NULL;
    if (!sequence)
        return (spc_site_level){0};
    const spc_span *row = row_at(table, sequence, address);
    spc_site_level place = place_at(table, row->value, row->size);
    /* Functions that were folded into one each keep a sequence, and nothing tells whose it is. */
    const spc_span *end = table->sequences.items + table->sequences.count;
    for (const spc_span *twin = sequence + 1; twin < end && twin->start == sequence->start;
         twin++) {
        const spc_span *other = spc_span_holds(twin, address) ? row_at(table, twin, address) : row;
        if (other->value != row->value)
            return (spc_site_level){0};
        if (other->size != row->size)
            place.line = 0;
    }
    return place;
}

static spc_error *set_levels(spc_unit_lookup *lookup, spc_site *site, uint32_t innermost)
{
    const struct spc_scope *scopes = lookup->scopes.items;
    spc_site_level place = place_of(&lookup->unit->lines, site->address);
    if (innermost == SPC_NONE && !place.file)
        return NULL;
    size_t depth = innermost == SPC_NONE ? 1 : scopes[innermost].depth;
    SPC_TRY(spc_site_make_levels(site, depth, lookup->arena));
    site->levels[0] = place;
    for (uint32_t at = innermost; at != SPC_NONE; at = scopes[at].parent) {
        const struct spc_scope *scope = &scopes[at];
        spc_site_set_level(
            site, scope->depth, depth,
            (spc_site_level){scope->name, place.file, place.line, scope->start_line});
        place = place_at(&lookup->unit->lines, scope->call_file, scope->call_line);
    }
    return NULL;
}

spc_error *spc_unit_set_levels(spc_unit_lookup *lookup)
{
    for (size_t i = 0; i < lookup->count; i++)
        SPC_TRY(set_levels(lookup, &lookup->naming->sites[lookup->addresses[i].value],
                           lookup->innermost.items[i]));
    return NULL;
}
