#include "collisions.h"

#include "console.h"
#include "files.h"
#include "index_page.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that is read or written. Two uses of one file have the same key. */
struct use {
    char *key;
    const char *name;
    const char *source; /* What it is written for; NULL when it is read. */
    size_t order;
};

struct uses {
    struct use *items;
    size_t count;
    size_t capacity;
};

static void add_use(struct uses *uses, char *key, const char *name, const char *source)
{
    uses->items = reach(uses->items, &uses->capacity, uses->count, sizeof *uses->items);
    uses->items[uses->count] = (struct use){key, name, source, uses->count};
    uses->count++;
}

static char *key_of(const struct stat *status)
{
    return format_text("%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

/* `perf record --threads` writes data and data.N. Returns their size. */
static uint64_t add_input_directory(struct uses *uses, const char *path)
{
    uint64_t size = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        bool is_part = strncmp(name, "data", 4) == 0 && !name[4 + strspn(name + 4, ".0123456789")];
        struct stat status;
        if (is_part && fstatat(dirfd(directory), name, &status, 0) == 0) {
            add_use(uses, key_of(&status), path, NULL);
            size += (uint64_t)status.st_size;
        }
    }
    closedir(directory);
    return size;
}

/* Returns its size. */
static uint64_t add_input(struct uses *uses, const char *path, const char *name)
{
    struct stat status;
    if ((is_standard_stream(path) ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0)
        return 0;
    if (S_ISDIR(status.st_mode))
        return add_input_directory(uses, path);
    if (!S_ISREG(status.st_mode))
        return 0;
    add_use(uses, key_of(&status), name, NULL);
    return (uint64_t)status.st_size;
}

static void add_output(struct uses *uses, const char *path, const char *source)
{
    struct stat status;
    bool is_stream = is_standard_stream(path);
    if ((is_stream ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) != 0)
        add_use(uses, resolve_path(path), output_name(path), source);
    else if (is_stream || !S_ISCHR(status.st_mode)) /* /dev/null has room for any number. */
        add_use(uses, key_of(&status), output_name(path), source);
}

static void list_uses(const arguments *args, plan *work, struct uses *uses)
{
    for (job *one = work->jobs; one != work->jobs + work->job_count; one++)
        one->input_size = add_input(uses, one->input, input_name(one));
    for (const setting *at = args->settings; at != args->settings + args->setting_count; at++)
        if (same_text(at->name, "kallsyms") || same_text(at->name, "vmlinux"))
            add_input(uses, at->value, at->value);
    for (const job *one = work->jobs; one != plan_end(work); one++)
        for (size_t i = 0; i < one->output_count; i++)
            add_output(uses, one->outputs[i].path, input_name(one));
    if (args->report)
        add_output(uses, args->report, "--report");
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static int refuse(const struct use *first, const struct use *second)
{
    if (!first->source)
        return usage_error("%s: writing it would overwrite the input %s; choose another name or "
                           "folder",
                           second->name, first->name);
    if (first->source == second->source)
        return usage_error("%s: it is named as an output twice; name each once", second->name);
    return usage_error("%s: both %s and %s would write it; rename one, or run them separately",
                       second->name, first->source, second->source);
}

static bool starts_like(const char *path, const char *const *magics, size_t count)
{
    int fd = is_plain_file_or_absent(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    char head[8] = "";
    bool is_whole = read(fd, head, sizeof head) == sizeof head;
    close(fd);
    for (size_t i = 0; is_whole && i < count; i++)
        if (memcmp(head, magics[i], strlen(magics[i])) == 0)
            return true;
    return false;
}

/*
 * When an option lacks its value, as in "--report app.data", an input takes the value's place. And
 * "-o app" without its suffix names the program that was profiled.
 */
static int protect_recordings(const arguments *args)
{
    /* No output starts like the first three, and no report like any. */
    static const char *const magics[] = {"PERFILE2", "2ELIFREP", "\177ELF",
                                         "SPCSPOOL", "\x1f\x8b", "\x28\xb5\x2f\xfd"};
    for (size_t i = 0; i < args->outputs.count; i++)
        if (starts_like(args->outputs.items[i], magics, 3))
            return usage_error("%s: it is a recording or a program, which -o would replace; name "
                               "another output",
                               args->outputs.items[i]);
    if (args->report && starts_like(args->report, magics, COUNT(magics)))
        return usage_error("%s: it holds a profile or a program, which --report would replace; "
                           "name the JSON file to write, as in --report report.json",
                           args->report);
    return STATUS_OK;
}

int check_collisions(const arguments *args, plan *work)
{
    struct uses uses = {0};
    list_uses(args, work, &uses);
    char *index_page = index_page_path(args);
    if (index_page)
        add_output(&uses, index_page, "the index page");
    if (uses.count)
        qsort(uses.items, uses.count, sizeof *uses.items, compare_uses);
    /* Of several, tell the one that comes first on the command line. */
    const struct use *clash = NULL;
    for (size_t i = 1; i < uses.count; i++) {
        const struct use *use = &uses.items[i];
        if (use->source && same_text(use->key, use[-1].key) &&
            (!clash || use->order < clash->order))
            clash = use;
    }
    int status = clash ? refuse(clash - 1, clash) : protect_recordings(args);
    for (size_t i = 0; i < uses.count; i++)
        free(uses.items[i].key);
    free(uses.items);
    free(index_page);
    return status;
}
