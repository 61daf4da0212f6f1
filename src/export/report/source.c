#include "export/report/source.h"

#include "base/file.h"
#include "base/print.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LARGEST_FILE ((size_t)32 << 20)
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    LONGEST_LINE = 240
};

struct spc_source_file {
    spc_buffer text;
    SPC_VEC(uint32_t) line_starts; /* And the end of the last; empty if it was not found. */
    bool is_exact;                 /* The recorded path itself leads to it. */
};

spc_error *spc_sources_init(spc_sources *sources, const char *folder)
{
    *sources = (spc_sources){0};
    if (!folder)
        return NULL;
    struct stat status;
    sources->folder = realpath(folder, NULL);
    if (!sources->folder || stat(sources->folder, &status) != 0)
        return spc_fail_errno(errno, "cannot read the source folder %s", folder);
    return S_ISDIR(status.st_mode)
               ? NULL
               : spc_fail_errno(ENOTDIR, "cannot read the source folder %s", folder);
}

void spc_sources_free(spc_sources *sources)
{
    SPC_VEC_EACH (file, &sources->files) {
        spc_buffer_free(&file->text);
        SPC_VEC_FREE(&file->line_starts);
    }
    SPC_VEC_FREE(&sources->files);
    spc_strings_free(&sources->paths);
    spc_buffer_free(&sources->line);
    free(sources->folder);
}

/* Returns a descriptor, or -1 unless the path leads to a regular file under the folder. */
static int open_inside(const spc_sources *sources, const char *prefix, const char *path)
{
    char joined[PATH_MAX], resolved[PATH_MAX];
    if ((size_t)snprintf(joined, sizeof joined, "%s/%s", prefix, path) >= sizeof joined ||
        !realpath(joined, resolved))
        return -1;
    size_t length = strlen(sources->folder);
    bool is_inside =
        length == 1 || (spc_starts_with(resolved, sources->folder) && resolved[length] == '/');
    struct stat status;
    return is_inside ? spc_file_open_regular(resolved, &status) : -1;
}

static spc_error *index_lines(struct spc_source_file *file)
{
    SPC_TRY(SPC_VEC_PUSH(&file->line_starts, 0));
    for (uint32_t i = 1; i <= file->text.size; i++)
        if (file->text.data[i - 1] == '\n' || i == file->text.size)
            SPC_TRY(SPC_VEC_PUSH(&file->line_starts, i));
    return NULL;
}

static spc_error *load(const spc_sources *sources, const char *path, struct spc_source_file *file)
{
    int fd = *path == '/' ? open_inside(sources, "", path) : -1;
    file->is_exact = fd >= 0;
    for (const char *ending = path; fd < 0 && ending; ending = strchr(ending + 1, '/'))
        fd = open_inside(sources, sources->folder, ending);
    if (fd < 0)
        return NULL;
    spc_error *error = spc_file_read_all(fd, LARGEST_FILE, &file->text);
    close(fd);
    return error ? spc_error_keep_fatal(error) : index_lines(file);
}

/* Whether the file holds any word of a name. "<module>" and "(anonymous)" stand in no source. */
static bool mentions(const struct spc_source_file *file, const char *name)
{
    if (*name == '<' || *name == '(')
        return true;
    while (*(name += strcspn(name, WORD_CHARACTERS))) {
        size_t length = strspn(name, WORD_CHARACTERS);
        if (memmem(file->text.data, file->text.size, name, length))
            return true;
        name += length;
    }
    return false;
}

static spc_error *copy_line(spc_sources *sources, const char *text, size_t length, const char **out)
{
    for (; length && (*text == ' ' || *text == '\t'); length--)
        text++;
    while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        length--;
    sources->line.size = 0;
    spc_buffer_clean_text(&sources->line, text, SPC_MIN(length, LONGEST_LINE));
    SPC_TRY(spc_buffer_check(&sources->line));
    *out = (const char *)sources->line.data;
    return NULL;
}

spc_error *spc_sources_line(spc_sources *sources, const char *path, uint32_t line,
                            const char *function, const char **out)
{
    *out = "";
    if (!sources->folder || !*path || !line)
        return NULL;
    uint32_t index;
    SPC_TRY(spc_strings_intern(&sources->paths, path, strlen(path), &index));
    if (index >= sources->files.count) {
        SPC_TRY(SPC_VEC_RESIZE(&sources->files, (size_t)index + 1));
        SPC_TRY(load(sources, path, &sources->files.items[index]));
    }
    const struct spc_source_file *file = &sources->files.items[index];
    if (line >= file->line_starts.count || (!file->is_exact && !mentions(file, function)))
        return NULL;
    const uint32_t *starts = &file->line_starts.items[line - 1];
    return copy_line(sources, (const char *)file->text.data + starts[0], starts[1] - starts[0],
                     out);
}
