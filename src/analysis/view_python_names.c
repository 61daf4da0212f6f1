/*
 * Folded stacks and pprof merge functions by name, and every Python file has a "<module>". So such
 * names, and those that several files define, carry as much of their path as tells them apart:
 * "<module> (json/__init__.py)".
 */
#include "analysis/view_parts.h"

#include "base/buffer.h"
#include "base/text.h"

struct entry {
    spc_view_function *function;
    const char *file;
    const char *label; /* An end of `file`. */
};

/* Orders by name, and then by path from its end, so that paths that end alike are neighbours. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->function->bare_name != b->function->bare_name)
        return a->function->bare_name < b->function->bare_name ? -1 : 1;
    size_t i = strlen(a->file), j = strlen(b->file);
    for (; i && j; i--, j--)
        if (a->file[i - 1] != b->file[j - 1])
            return (uint8_t)a->file[i - 1] - (uint8_t)b->file[j - 1];
    return (i > j) - (i < j);
}

static const char *add_folder(const char *file, const char *label)
{
    const char *slash = label > file ? memrchr(file, '/', (size_t)(label - file) - 1) : NULL;
    return slash ? slash + 1 : file;
}

static const char *shortest_label(const char *file)
{
    const char *name = spc_base_name(file);
    bool is_package = strcmp(name, "__init__.py") == 0 || strcmp(name, "__main__.py") == 0;
    return is_package ? add_folder(file, name) : name;
}

static bool ends_in(const char *file, const char *label)
{
    size_t length = strlen(file), label_length = strlen(label);
    return spc_ends_with(file, label) &&
           (length == label_length || file[length - label_length - 1] == '/');
}

/*
 * The runs of a merge may have one file under different folders, so there only the files of one
 * process are told apart by their folders.
 */
static void lengthen(const spc_view *view, struct entry *entry, const struct entry *first,
                     const struct entry *end, int step)
{
    for (const struct entry *other = entry; step < 0 ? other > first : other + 1 < end;) {
        other += step;
        if (!ends_in(other->file, entry->label))
            return;
        if (other->function->file == entry->function->file ||
            (view->model->runs.count && other->function->module != entry->function->module))
            continue;
        while (entry->label > entry->file && ends_in(other->file, entry->label))
            entry->label = add_folder(entry->file, entry->label);
        return;
    }
}

static spc_error *qualify_group(spc_view *view, struct entry *first, struct entry *end,
                                spc_buffer *text)
{
    const char *name = spc_view_text(view, first->function->bare_name);
    bool is_needed = spc_ends_with(name, ">");
    for (struct entry *entry = first; entry < end; entry++) {
        if (first->function->file != end[-1].function->file) {
            lengthen(view, entry, first, end, -1);
            lengthen(view, entry, first, end, 1);
        }
        is_needed |= strcmp(entry->label, first->label) != 0;
    }
    for (const struct entry *entry = first; is_needed && entry < end; entry++) {
        text->size = 0;
        spc_buffer_text(text, name);
        spc_buffer_text(text, " (");
        spc_buffer_text(text, entry->label);
        spc_buffer_byte(text, ')');
        SPC_TRY(spc_buffer_check(text));
        SPC_TRY(spc_strings_intern(&view->strings, (const char *)text->data, text->size,
                                   &entry->function->name));
    }
    return NULL;
}

spc_error *spc_view_qualify_python_names(spc_view *view)
{
    SPC_VEC(struct entry) entries = {0};
    spc_buffer text = {0};
    spc_error *error = NULL;
    SPC_VEC_EACH (function, &view->functions) {
        const char *file = spc_view_text(view, function->file);
        if (!error && function->kind == SPC_FRAME_PYTHON && *file)
            error = SPC_VEC_PUSH(&entries, (struct entry){function, file, shortest_label(file)});
    }
    SPC_VEC_SORT(&entries, compare_entries);
    for (size_t first = 0, end = 0; !error && first < entries.count; first = end) {
        uint32_t name = entries.items[first].function->bare_name;
        while (end < entries.count && entries.items[end].function->bare_name == name)
            end++;
        error = qualify_group(view, entries.items + first, entries.items + end, &text);
    }
    SPC_VEC_FREE(&entries);
    spc_buffer_free(&text);
    return error;
}
