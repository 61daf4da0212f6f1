#include "symbols/jit/find_dump.h"

#include "base/file.h"
#include "binaries/find_jit.h"

#define MAX_LANDMARKS 64
#define MEGABYTE_SHIFT 20

static spc_error *open_path(const char *path, spc_jitdump **out)
{
    struct stat status;
    int fd = spc_file_open_regular(path, &status);
    *out = NULL;
    return fd < 0 ? NULL : spc_jitdump_open(fd, out);
}

static bool is_near_a_landmark(const spc_jit_landmarks *landmarks, size_t first, uint64_t address)
{
    for (size_t i = first; i < landmarks->count; i++)
        if (landmarks->items[i].address >> MEGABYTE_SHIFT == address >> MEGABYTE_SHIFT)
            return true;
    return false;
}

static spc_error *add_landmarks(spc_jitdump *dump, const char *path, spc_jit_landmarks *out)
{
    for (const size_t first = out->count; out->count - first < MAX_LANDMARKS;) {
        spc_jit_placement code;
        bool found;
        SPC_TRY(spc_jitdump_next(dump, &code, &found));
        if (!found)
            break;
        if (!is_near_a_landmark(out, first, code.address))
            SPC_TRY(SPC_VEC_PUSH(out, (spc_jit_landmark){code.address, path}));
    }
    return NULL;
}

spc_error *spc_jitdump_list_landmarks(spc_finder *finder, const spc_module_def *module,
                                      spc_arena *arena, spc_jit_landmarks *out)
{
    if (!spc_jitdump_has_inner_pid(module))
        return NULL;
    spc_text_list paths = {0};
    spc_error *error = spc_finder_list_jitdumps(finder, module, arena, &paths);
    for (size_t i = 0; !error && i < paths.count; i++) {
        spc_jitdump *dump;
        error = open_path(paths.items[i], &dump);
        if (!error && dump &&
            spc_jitdump_pid(dump) == spc_pid_in_name(module->path, "jit-", ".dump"))
            error = add_landmarks(dump, paths.items[i], out);
        spc_jitdump_close(dump);
        error = spc_error_keep_fatal(error);
    }
    SPC_VEC_FREE(&paths);
    return error;
}

static spc_error *find_copy(spc_finder *finder, const spc_module_def *module, spc_arena *arena,
                            spc_module_status *status, spc_jitdump **out)
{
    spc_jit_landmarks landmarks = {0};
    spc_error *error = spc_jitdump_list_landmarks(finder, module, arena, &landmarks);
    *status = (spc_module_status){.was_sought = true};
    SPC_VEC_EACH (landmark, &landmarks)
        if (landmark->address == module->map_start)
            status->file = landmark->path;
    SPC_VEC_FREE(&landmarks);
    if (error || !status->file)
        return error;
    status->match = SPC_MATCH_UNVERIFIED;
    return open_path(status->file, out);
}

spc_error *spc_jitdump_find(spc_finder *finder, const spc_module_def *module, spc_arena *arena,
                            spc_module_status *status, spc_jitdump **out)
{
    *out = NULL;
    if (module->map_start && !module->map_size)
        return find_copy(finder, module, arena, status, out);
    spc_jit_file file = {arena, status};
    SPC_TRY(spc_finder_open_own_jitdump(finder, module, &file));
    return file.fd < 0 ? NULL : spc_jitdump_open(file.fd, out);
}
