#include "binaries/search.h"

#include "base/text.h"
#include "binaries/roots.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#define ID_TEXT_SIZE (2 * SPC_MAX_BUILD_ID + 1)

static bool was_tried(const spc_search *search, const char *path)
{
    SPC_VEC_EACH (tried, &search->searched)
        if (strcmp(*tried, path) == 0)
            return true;
    return false;
}

static spc_error *examine(spc_search *search, const char *path)
{
    struct stat status;
    char resolved[PATH_MAX];
    bool is_in_root = spc_root_length(path) != 0;
    int number = is_in_root                 ? spc_root_resolve(path, resolved, &status)
                 : stat(path, &status) == 0 ? 0
                                            : errno;
    if (number)
        return number == EACCES ? spc_fail_errno(number, "cannot open it") : NULL;
    if (!S_ISREG(status.st_mode) ||
        (search->mapped_inode && (uint32_t)status.st_ino != (uint32_t)search->mapped_inode))
        return NULL;
    if (is_in_root && !(path = spc_arena_text(search->arena, resolved, strlen(resolved))))
        return spc_no_memory();
    return search->judge(search, path, &status);
}

static spc_error *try_path(spc_search *search, const char *candidate)
{
    const char *path = spc_arena_text(search->arena, candidate, strlen(candidate));
    if (!path)
        return spc_no_memory();
    SPC_TRY(SPC_VEC_PUSH(&search->searched, path));
    spc_error *error = examine(search, path);
    bool is_damage = error && spc_error_code(error) != SPC_ERROR_IO;
    if (error && (!search->problem || is_damage > search->problem_is_damage)) {
        search->problem_is_damage = is_damage;
        search->problem = spc_arena_printf(search->arena, "%s: %s", path, spc_error_message(error));
        if (!search->problem) {
            spc_error_destroy(error);
            return spc_no_memory();
        }
    }
    return spc_error_keep_fatal(error);
}

void spc_search_try(spc_search *search, const char *format, ...)
{
    if (spc_search_is_over(search))
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length > 0 && length < PATH_MAX && !was_tried(search, path))
        search->error = try_path(search, path);
}

static void try_in(spc_search *search, const char *folder, const char *name)
{
    if (folder)
        spc_search_try(search, "%s%s%s", folder, spc_ends_with(folder, "/") ? "" : "/",
                       name + (*name == '/'));
}

void spc_search_symfs(spc_search *search, const char *path)
{
    try_in(search, search->finder->options->symfs, path);
    size_t length = search->origin ? spc_root_length(search->origin) : 0;
    if (length && *path == '/')
        spc_search_try(search, "%.*s%s", (int)length, search->origin, path);
}

void spc_search_folders(spc_search *search, const spc_text_list *folders, const char *name)
{
    SPC_VEC_EACH (folder, folders)
        try_in(search, *folder, name);
}

void spc_search_beside_recording(spc_search *search, const char *name)
{
    try_in(search, search->finder->origin->folder, name);
}

void spc_search_beside(spc_search *search, const char *path, const char *name)
{
    spc_search_try(search, "%.*s%s", *name == '/' ? 0 : (int)(spc_base_name(path) - path), path,
                   name);
}

static void try_perf_cache(spc_search *search, const char *folder, const char *below,
                           const char *id, const char *member)
{
    if (!folder || !*folder)
        return;
    /* The link leads to a folder, or in old caches to the file itself. */
    char link[PATH_MAX];
    struct stat status;
    if (snprintf(link, sizeof link, "%s%s/.build-id/%.2s/%s", folder, below, id, id + 2) >=
        PATH_MAX)
        return;
    if (stat(link, &status) == 0 && S_ISREG(status.st_mode))
        spc_search_try(search, "%s", link);
    else if (strcmp(member, "kallsyms") == 0)
        spc_search_try(search, "%s%s/[kernel.kallsyms]/%s/kallsyms", folder, below, id);
    else
        spc_search_try(search, "%s/%s", link, member);
}

/* Linkers make ids of 8, 16 or 20 bytes. */
bool spc_build_id_unpad(const spc_build_id *id, spc_build_id *out)
{
    size_t used = id->size;
    while (used && !id->bytes[used - 1])
        used--;
    *out = *id;
    out->size = used <= 8 ? 8 : 16;
    out->is_padded = false;
    return id->is_padded && used <= out->size && out->size < id->size;
}

static void search_perf_caches(spc_search *search, const spc_build_id *id, const char *member)
{
    const spc_options *options = search->finder->options;
    if (!id->size || spc_search_is_over(search))
        return;
    char text[ID_TEXT_SIZE];
    spc_text_hex(id->bytes, id->size, text);
    if (options->buildid_dir)
        try_perf_cache(search, options->buildid_dir, "", text, member);
    else
        try_perf_cache(search, getenv("HOME"), "/.debug", text, member);
    SPC_VEC_EACH (folder, &options->debug_dirs)
        try_perf_cache(search, *folder, "", text, member);
    try_perf_cache(search, search->finder->origin->folder, "", text, member);
}

void spc_search_perf_caches(spc_search *search, const spc_build_id *id, const char *member)
{
    spc_build_id unpadded;
    search_perf_caches(search, id, member);
    if (spc_build_id_unpad(id, &unpadded))
        search_perf_caches(search, &unpadded, member);
}

static void search_build_id_trees(spc_search *search, const spc_build_id *id, const char *suffix)
{
    static const char system_folder[] = "/usr/lib/debug";
    if (!id->size)
        return;
    char text[ID_TEXT_SIZE], path[ID_TEXT_SIZE + 64];
    spc_text_hex(id->bytes, id->size, text);
    snprintf(path, sizeof path, "%s/.build-id/%.2s/%s%s", system_folder, text, text + 2, suffix);
    spc_search_folders(search, &search->finder->options->debug_dirs, path + strlen(system_folder));
    spc_search_symfs(search, path);
    spc_search_try(search, "%s", path);
}

void spc_search_build_id_trees(spc_search *search, const spc_build_id *id, const char *suffix)
{
    spc_build_id unpadded;
    search_build_id_trees(search, id, suffix);
    if (spc_build_id_unpad(id, &unpadded))
        search_build_id_trees(search, &unpadded, suffix);
}

spc_error *spc_search_finish(spc_search *search, spc_module_status *status)
{
    if (status && !search->error) {
        size_t count = search->searched.count;
        const char **searched = spc_arena_alloc(search->arena, count + 1, sizeof *searched);
        if (!searched)
            search->error = spc_no_memory();
        for (size_t i = 0; searched && i < count; i++)
            searched[i] = search->searched.items[i];
        status->was_sought = true;
        status->searched = searched;
        status->searched_count = searched ? (uint32_t)count : 0;
    }
    SPC_VEC_FREE(&search->searched);
    return search->error;
}

spc_error *spc_search_open(spc_search *search, const char *path, const struct stat *status,
                           spc_cached_file **out)
{
    spc_finder *finder = search->finder;
    SPC_TRY(spc_cache_acquire_as(finder->cache, path, search->alias ? search->alias : path, status,
                                 out));
    pthread_mutex_lock(&finder->lock);
    spc_error *error = SPC_VEC_PUSH(&finder->files, *out);
    pthread_mutex_unlock(&finder->lock);
    if (error)
        spc_cache_release(finder->cache, *out);
    return error;
}

spc_error *spc_search_open_binary(spc_search *search, const char *path, const struct stat *status,
                                  spc_binary **out)
{
    spc_cached_file *file;
    SPC_TRY(spc_search_open(search, path, status, &file));
    return spc_binary_of(file, out);
}
