#include "binaries/search.h"

#include <string.h>

spc_error *spc_finder_create(const spc_options *options, const spc_input_origin *origin,
                             const spc_recording_def *recording, spc_finder **out)
{
    spc_finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return spc_no_memory();
    spc_error *error = options->cache ? NULL : spc_cache_create(0, &finder->own_cache);
    if (error) {
        free(finder);
        return error;
    }
    finder->options = options;
    finder->origin = origin;
    finder->recording = recording;
    finder->cache = options->cache ? options->cache : finder->own_cache;
    pthread_mutex_init(&finder->lock, NULL);
    pthread_mutex_init(&finder->files_lock, NULL);
    *out = finder;
    return NULL;
}

void spc_finder_destroy(spc_finder *finder)
{
    if (!finder)
        return;
    SPC_VEC_EACH (file, &finder->files)
        spc_cache_release(finder->cache, *file);
    SPC_VEC_FREE(&finder->files);
    SPC_VEC_FREE(&finder->modules);
    spc_map_free(&finder->module_of_binary);
    spc_cached_file_destroy(finder->vdso);
    spc_debuginfod_destroy(finder->debuginfod);
    spc_arena_free(&finder->arena);
    spc_cache_destroy(finder->own_cache);
    pthread_mutex_destroy(&finder->lock);
    pthread_mutex_destroy(&finder->files_lock);
    free(finder);
}

static spc_error *locate(spc_finder *finder, uint32_t id, const spc_module_def *module,
                         spc_located **out)
{
    if (id >= finder->modules.count)
        SPC_TRY(SPC_VEC_RESIZE(&finder->modules, (size_t)id + 1));
    if (!finder->modules.items[id]) {
        spc_located *located = spc_arena_alloc(&finder->arena, 1, sizeof *located);
        if (!located ||
            !(located->path = spc_arena_text(&finder->arena, module->path, strlen(module->path))))
            return spc_no_memory();
        SPC_TRY(spc_search_binary(finder, module, located));
        uint64_t key = (uintptr_t)located->binary;
        if (key && spc_map_get(&finder->module_of_binary, key) == SPC_NONE)
            SPC_TRY(spc_map_add(&finder->module_of_binary, key, id));
        finder->modules.items[id] = located;
    }
    *out = finder->modules.items[id];
    return NULL;
}

spc_error *spc_finder_locate(spc_finder *finder, uint32_t id, const spc_module_def *module,
                             spc_located **out)
{
    pthread_mutex_lock(&finder->lock);
    spc_error *error = locate(finder, id, module, out);
    pthread_mutex_unlock(&finder->lock);
    return error;
}

spc_error *spc_finder_binary(spc_finder *finder, uint32_t id, const spc_module_def *module,
                             spc_binary **out)
{
    spc_located *located = NULL;
    SPC_TRY(spc_finder_locate(finder, id, module, &located));
    *out = located && located->binary && !located->binary->is_debug_only ? located->binary : NULL;
    return NULL;
}

spc_error *spc_finder_debug_file(spc_finder *finder, spc_located *located)
{
    pthread_mutex_lock(&finder->lock);
    spc_error *error =
        located->debug_file_was_sought ? NULL : spc_search_debug_file(finder, located);
    located->debug_file_was_sought = !error;
    pthread_mutex_unlock(&finder->lock);
    return error;
}

spc_error *spc_finder_debug_file_of(spc_finder *finder, const spc_binary *binary, spc_binary **out)
{
    pthread_mutex_lock(&finder->lock);
    uint32_t id = spc_map_get(&finder->module_of_binary, (uintptr_t)binary);
    spc_located *located = id == SPC_NONE ? NULL : finder->modules.items[id];
    pthread_mutex_unlock(&finder->lock);
    if (located)
        SPC_TRY(spc_finder_debug_file(finder, located));
    *out = located ? located->debug_file : NULL;
    return NULL;
}
