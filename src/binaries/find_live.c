#include "binaries/find_live.h"

#include "base/text.h"
#include "binaries/host.h"
#include "binaries/roots.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* A process in a chroot shows us its files under the whole path. */
static bool maps_file(const spc_live_mapping *mapping, const void *context)
{
    const spc_module_def *module = context;
    return spc_ends_with(mapping->path, module->path) &&
           (!module->inode || spc_is_inode_number(module, mapping->inode));
}

static bool is_recorded_mapping(const spc_live_mapping *mapping, const void *context)
{
    const spc_module_def *module = context;
    return maps_file(mapping, module) &&
           mapping->start - mapping->offset == module->map_start - module->map_offset;
}

/* Unlike map_files, these links need no privilege. */
static void search_descriptors(spc_search *search, const spc_module_def *module)
{
    char path[48], target[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%" PRId32 "/fd", module->pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; !spc_search_is_over(search) && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1);
        target[SPC_MAX(length, 0)] = '\0';
        if (spc_starts_with(target, module->path))
            spc_search_try(search, "%s/%s", path, entry->d_name);
    }
    closedir(folder);
}

void spc_search_recorded_process(spc_search *search, const spc_module_def *module)
{
    const int32_t pid = module->pid;
    spc_live_mapping mapping;
    if (spc_search_is_over(search) || *module->path != '/' ||
        !spc_host_may_have_recorded(search->finder->recording) ||
        !spc_process_may_be_recorded(pid, search->finder->origin) ||
        !spc_process_find_mapping(pid, is_recorded_mapping, module, &mapping))
        return;
    if (!mapping.is_deleted && !spc_process_has_own_root(pid))
        return;
    search->mapped_inode = mapping.inode;
    if (!mapping.is_deleted)
        spc_search_try(search, "/proc/%" PRId32 "/root%s", pid, module->path);
    spc_search_try(search, "/proc/%" PRId32 "/exe", pid);
    search_descriptors(search, module);
    spc_search_try(search, "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64, pid, mapping.start,
                   mapping.end);
    search->mapped_inode = 0;
}

/* The list is made once. Threads that make it at the same time keep the first. */
static spc_error *list_contained(spc_finder *finder)
{
    if (atomic_load(&finder->has_listed_contained))
        return NULL;
    spc_live_processes list = {0};
    spc_error *error = spc_processes_with_own_root(&list);
    pthread_mutex_lock(&finder->lock);
    if (!error && !finder->has_listed_contained) {
        finder->contained = list;
        list = (spc_live_processes){0};
        atomic_store(&finder->has_listed_contained, true);
    }
    pthread_mutex_unlock(&finder->lock);
    SPC_VEC_FREE(&list);
    return error;
}

static bool root_may_hold(int32_t pid, const spc_module_def *module)
{
    char path[PATH_MAX], resolved[PATH_MAX];
    struct stat status;
    return snprintf(path, sizeof path, "/proc/%" PRId32 "/root%s", pid, module->path) < PATH_MAX &&
           spc_root_resolve(path, resolved, &status) == 0 &&
           (!module->inode || spc_is_inode_number(module, status.st_ino));
}

static bool still_maps(const spc_finder *finder, int32_t pid, const spc_module_def *module)
{
    spc_live_mapping mapping;
    return spc_process_may_be_recorded(pid, finder->origin) &&
           spc_process_find_mapping(pid, maps_file, module, &mapping) &&
           (module->build_id.size || (mapping.device_major == module->device_major &&
                                      mapping.device_minor == module->device_minor));
}

void spc_search_containers(spc_search *search, const spc_module_def *module)
{
    spc_finder *finder = search->finder;
    if (spc_search_is_over(search) || *module->path != '/' ||
        !(module->inode || module->build_id.size) || !spc_host_may_have_recorded(finder->recording))
        return;
    search->error = list_contained(finder);
    if (search->error)
        return;
    bool is_worth_asking = false;
    SPC_VEC_EACH (process, &finder->contained) {
        if (spc_search_is_over(search))
            return;
        if (process == finder->contained.items || !spc_processes_share_root(process, process - 1))
            is_worth_asking = root_may_hold(process->pid, module);
        if (is_worth_asking && still_maps(finder, process->pid, module)) {
            spc_search_try(search, "/proc/%" PRId32 "/root%s", process->pid, module->path);
            is_worth_asking = false;
        }
    }
}
