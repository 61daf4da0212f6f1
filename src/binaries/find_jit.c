/* Where perf maps and jitdumps are sought. Nothing in them ties them to a recording. */
#include "base/file.h"
#include "base/text.h"
#include "binaries/host.h"
#include "binaries/search.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct wanted {
    bool is_in_tmp; /* Anyone can leave a file there. */
    int fd;
};

static bool has_trusted_owner(const spc_input_origin *origin, const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0 ||
           (origin->is_file && status->st_uid == origin->owner);
}

static spc_error *judge(spc_search *search, const char *path, const struct stat *status)
{
    struct wanted *wanted = search->context;
    struct stat opened = *status;
    int fd = spc_file_open_regular(path, &opened);
    if (fd < 0)
        return spc_fail_errno(errno, "cannot open it");
    if (wanted->is_in_tmp && !has_trusted_owner(search->finder->origin, &opened)) {
        close(fd);
        return spc_fail(SPC_ERROR_IO, "it belongs to another user, and was not used");
    }
    wanted->fd = fd;
    search->found = path;
    return NULL;
}

static bool is_tmp(const char *folder)
{
    struct stat tmp, status;
    return folder && stat("/tmp", &tmp) == 0 && stat(folder, &status) == 0 &&
           tmp.st_dev == status.st_dev && tmp.st_ino == status.st_ino;
}

spc_error *spc_finder_open_jit_file(spc_finder *finder, const char *path, spc_arena *arena,
                                    spc_module_status *status, int *fd)
{
    struct wanted wanted = {false, -1};
    spc_search search = {finder, arena, judge, &wanted};
    spc_search_folders(&search, &finder->options->jit_dirs, spc_base_name(path));
    spc_search_symfs(&search, path);
    wanted.is_in_tmp = is_tmp(finder->origin->folder);
    spc_search_beside_recording(&search, spc_base_name(path));
    wanted.is_in_tmp = spc_starts_with(path, "/tmp/");
    if (spc_host_recorded(finder->recording))
        spc_search_try(&search, "%s", path);
    *status = (spc_module_status){.match = search.found ? SPC_MATCH_UNVERIFIED : SPC_MATCH_MISSING,
                                  .file = search.found,
                                  .cause = search.found ? NULL : search.problem};
    spc_error *error = spc_search_finish(&search, status);
    if (error && wanted.fd >= 0)
        close(wanted.fd);
    *fd = error ? -1 : wanted.fd;
    return error;
}

spc_error *spc_finder_has_perf_map(spc_finder *finder, int32_t pid, bool *out)
{
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%" PRId32 ".map", pid);
    int fd;
    SPC_TRY(spc_finder_open_jitdump(finder, path, &fd));
    *out = fd >= 0;
    if (fd >= 0)
        close(fd);
    return NULL;
}

spc_error *spc_finder_open_jitdump(spc_finder *finder, const char *path, int *fd)
{
    spc_arena arena = {0};
    spc_module_status status;
    spc_error *error = spc_finder_open_jit_file(finder, path, &arena, &status, fd);
    spc_arena_free(&arena);
    return error;
}
