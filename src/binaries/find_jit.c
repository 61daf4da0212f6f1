#include "binaries/find_jit.h"

#include "base/file.h"
#include "base/text.h"
#include "binaries/find_live.h"
#include "binaries/host.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct wanted {
    bool is_in_tmp; /* Anyone can leave a file there. */
    uid_t writer;   /* The process's user, if that is known; otherwise root. */
    int fd;

    /* A search that has these lists every file once, and opens none. */
    spc_text_list *paths;
    SPC_VEC(struct stat) listed;
};

static bool has_trusted_owner(const spc_search *search, const struct stat *status)
{
    const struct wanted *wanted = search->context;
    const spc_input_origin *origin = search->finder->origin;
    return !wanted->is_in_tmp || status->st_uid == geteuid() || status->st_uid == 0 ||
           status->st_uid == wanted->writer || (origin->is_file && status->st_uid == origin->owner);
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static spc_error *list(struct wanted *wanted, const char *path, const struct stat *status)
{
    SPC_VEC_EACH (known, &wanted->listed)
        if (is_same_inode(known, status))
            return NULL;
    SPC_TRY(SPC_VEC_PUSH(&wanted->listed, *status));
    return SPC_VEC_PUSH(wanted->paths, path);
}

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    struct wanted *wanted = search->context;
    if (!has_trusted_owner(search, status))
        return spc_fail(SPC_ERROR_IO, "it belongs to another user, and was not used");
    if (wanted->paths)
        return list(wanted, path, status);
    struct stat opened;
    int fd = spc_file_open_regular(path, &opened);
    if (fd < 0)
        return spc_fail_errno(errno, "cannot open it");
    if (!is_same_inode(&opened, status)) {
        close(fd);
        return spc_fail(SPC_ERROR_IO, "it was replaced while it was being opened");
    }
    wanted->fd = fd;
    search->found = path;
    return NULL;
}

static bool is_tmp(const char *folder)
{
    struct stat tmp, status;
    return folder && stat("/tmp", &tmp) == 0 && stat(folder, &status) == 0 &&
           is_same_inode(&tmp, &status);
}

static void search_chosen_places(spc_search *search, const char *path)
{
    spc_search_folders(search, &search->finder->options->jit_dirs, spc_base_name(path));
    spc_search_symfs(search, path);
}

static void search_usual_places(spc_search *search, const char *path)
{
    struct wanted *wanted = search->context;
    wanted->is_in_tmp = is_tmp(search->finder->origin->folder);
    spc_search_beside_recording(search, spc_base_name(path));
    wanted->is_in_tmp = spc_starts_with(path, "/tmp/");
    if (spc_host_recorded(search->finder->recording))
        spc_search_try(search, "%s", path);
}

static spc_error *finish(spc_search *search, spc_jit_file *file)
{
    const struct wanted *wanted = search->context;
    *file->status =
        (spc_module_status){.match = search->found ? SPC_MATCH_UNVERIFIED : SPC_MATCH_MISSING,
                            .file = search->found,
                            .cause = search->found ? NULL : search->problem};
    spc_error *error = spc_search_finish(search, file->status);
    if (error && wanted->fd >= 0)
        close(wanted->fd);
    file->fd = error ? -1 : wanted->fd;
    return error;
}

static bool holds_sampled_code(const spc_live_mapping *mapping, const void *context)
{
    const spc_spans *sampled = context;
    size_t below = spc_spans_rank(sampled->items, sampled->count, mapping->end - 1);
    return mapping->is_executable && below && sampled->items[below - 1].start >= mapping->start;
}

static void search_container_for_map(spc_search *search, int32_t pid, const spc_spans *sampled)
{
    struct wanted *wanted = search->context;
    spc_process_ids ids;
    spc_live_mapping mapping;
    if (spc_search_is_over(search) || !sampled->count ||
        !spc_host_may_have_recorded(search->finder->recording) ||
        !spc_process_may_be_recorded(pid, search->finder->origin) ||
        !spc_process_read_ids(pid, &ids) ||
        (ids.inner_pid == pid && !spc_process_has_own_root(pid)) ||
        !spc_process_find_mapping(pid, holds_sampled_code, sampled, &mapping))
        return;
    wanted->is_in_tmp = true;
    wanted->writer = ids.user;
    spc_search_try(search, "/proc/%" PRId32 "/root/tmp/perf-%" PRId32 ".map", pid, ids.inner_pid);
}

spc_error *spc_finder_open_perf_map(spc_finder *finder, int32_t pid, const spc_spans *sampled,
                                    spc_jit_file *file)
{
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%" PRId32 ".map", pid);
    struct wanted wanted = {.fd = -1};
    spc_search search = {finder, file->arena, judge, &wanted};
    search_chosen_places(&search, path);
    search_container_for_map(&search, pid, sampled);
    search_usual_places(&search, path);
    return finish(&search, file);
}

spc_error *spc_finder_has_perf_map(spc_finder *finder, int32_t pid, bool *out)
{
    spc_arena arena = {0};
    spc_module_status status;
    spc_jit_file file = {&arena, &status};
    spc_error *error = spc_finder_open_perf_map(finder, pid, &(spc_spans){0}, &file);
    spc_arena_free(&arena);
    *out = file.fd >= 0;
    if (*out)
        close(file.fd);
    return error;
}

int32_t spc_pid_in_name(const char *path, const char *prefix, const char *suffix)
{
    const char *name = spc_base_name(path);
    if (!spc_starts_with(name, prefix))
        return 0;
    name += strlen(prefix);
    size_t digits = strspn(name, "0123456789");
    bool is_pid = digits && digits < 10 && strcmp(name + digits, suffix) == 0;
    return is_pid ? (int32_t)strtol(name, NULL, 10) : 0;
}

bool spc_jitdump_has_inner_pid(const spc_module_def *module)
{
    int32_t named = spc_pid_in_name(module->path, "jit-", ".dump");
    return module->pid > 0 && named && named != module->pid;
}

spc_error *spc_finder_open_own_jitdump(spc_finder *finder, const spc_module_def *module,
                                       spc_jit_file *file)
{
    char renamed[40];
    snprintf(renamed, sizeof renamed, "jit-%" PRId32 ".dump", module->pid);
    bool has_inner_pid = spc_jitdump_has_inner_pid(module);
    struct wanted wanted = {.fd = -1};
    spc_search search = {finder, file->arena, judge, &wanted};
    if (has_inner_pid)
        spc_search_folders(&search, &finder->options->jit_dirs, renamed);
    else
        search_chosen_places(&search, module->path);
    spc_search_recorded_process(&search, module);
    if (!has_inner_pid)
        search_usual_places(&search, module->path);
    return finish(&search, file);
}

/* Not alphasort(), which heeds the locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void search_whole_folder(spc_search *search, const char *folder, const char *prefix,
                                const char *suffix)
{
    struct dirent **entries = NULL;
    int count = search->error ? 0 : scandir(folder, &entries, NULL, by_name);
    if (count < 0 && errno == ENOMEM)
        search->error = spc_no_memory();
    for (int i = 0; i < count; i++) {
        search->searched.count = 0; /* Or each of many files would be compared with all before. */
        if (spc_pid_in_name(entries[i]->d_name, prefix, suffix))
            spc_search_folders(search, &(spc_text_list){&folder, 1}, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
}

static spc_error *finish_listing(spc_search *search, const char *prefix, const char *suffix)
{
    struct wanted *wanted = search->context;
    wanted->is_in_tmp = false;
    SPC_VEC_EACH (folder, &search->finder->options->jit_dirs)
        search_whole_folder(search, *folder, prefix, suffix);
    SPC_VEC_FREE(&wanted->listed);
    return spc_search_finish(search, NULL);
}

spc_error *spc_finder_list_jitdumps(spc_finder *finder, const spc_module_def *module,
                                    spc_arena *arena, spc_text_list *paths)
{
    struct wanted wanted = {.paths = paths};
    spc_search search = {finder, arena, judge, &wanted};
    search_chosen_places(&search, module->path);
    search_usual_places(&search, module->path);
    return finish_listing(&search, "jit-", ".dump");
}

spc_error *spc_finder_list_perf_maps(spc_finder *finder, spc_arena *arena, spc_text_list *paths)
{
    struct wanted wanted = {.paths = paths};
    return finish_listing(&(spc_search){finder, arena, judge, &wanted}, "perf-", ".map");
}
