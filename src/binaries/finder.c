#include "binaries/search.h"

#include "spool/paths.h"

spc_error *spc_finder_create(const spc_options *options, const spc_input_origin *origin,
                             const spc_recording_def *recording, spc_finder **out)
{
    spc_finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return spc_no_memory();
    pthread_mutex_init(&finder->lock, NULL);
    spc_error *error = options->cache ? NULL : spc_cache_create(0, &finder->own_cache);
    if (!error && options->debuginfod)
        error = spc_debuginfod_create(&finder->debuginfod);
    if (error) {
        spc_finder_destroy(finder);
        return error;
    }
    finder->options = options;
    finder->origin = origin;
    finder->recording = recording;
    finder->cache = options->cache ? options->cache : finder->own_cache;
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
    SPC_VEC_EACH (located, &finder->modules) {
        spc_arena_free(&(*located)->arena);
        pthread_mutex_destroy(&(*located)->lock);
    }
    SPC_VEC_FREE(&finder->modules);
    spc_map_free(&finder->module_index);
    SPC_VEC_FREE(&finder->contained);
    spc_cached_file_destroy(finder->vdso);
    spc_debuginfod_destroy(finder->debuginfod);
    spc_arena_free(&finder->arena);
    spc_cache_destroy(finder->own_cache);
    pthread_mutex_destroy(&finder->lock);
    free(finder);
}

/* Compares all that a search reads, so the answer is the same whoever asks first. */
static bool is_same_module(const spc_module_def *a, const spc_module_def *b)
{
    return a->kind == b->kind && a->device_major == b->device_major &&
           a->device_minor == b->device_minor && a->inode == b->inode &&
           a->inode_generation == b->inode_generation && a->map_start == b->map_start &&
           a->map_size == b->map_size && a->map_offset == b->map_offset &&
           a->word_size == b->word_size && a->pid == b->pid &&
           spc_module_is_moved_code(a) == spc_module_is_moved_code(b) &&
           a->build_id.size == b->build_id.size && a->build_id.is_padded == b->build_id.is_padded &&
           memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.size) == 0 &&
           strcmp(a->path, b->path) == 0;
}

static spc_error *intern_module(spc_finder *finder, const spc_module_def *module, spc_located **out)
{
    size_t length = strlen(module->path);
    uint64_t key = spc_hash_combine(spc_hash_bytes(module->path, length), module->map_start);
    key = spc_hash_combine(key, spc_hash_combine(module->inode, module->inode_generation));
    key = spc_hash_combine(key, spc_hash_bytes(module->build_id.bytes, module->build_id.size));
    spc_map_probe probe = spc_map_probe_for(key);
    for (uint32_t index; (index = spc_map_next(&finder->module_index, &probe)) != SPC_NONE;) {
        *out = finder->modules.items[index];
        if (is_same_module(&(*out)->module, module))
            return NULL;
    }
    spc_located *located = *out = spc_arena_alloc(&finder->arena, 1, sizeof *located);
    if (!located || !(located->path = spc_arena_text(&finder->arena, module->path, length)))
        return spc_no_memory();
    located->module = *module;
    located->module.path = located->path;
    located->module.reference_symbol = spc_module_is_moved_code(module) ? SPC_MOVED_CODE : "";
    SPC_TRY(SPC_VEC_PUSH(&finder->modules, located));
    pthread_mutex_init(&located->lock, NULL);
    return spc_map_add(&finder->module_index, key, (uint32_t)finder->modules.count - 1);
}

static _Atomic(spc_located *) *bucket_of(spc_finder *finder, const spc_binary *binary)
{
    return &finder->by_binary[spc_hash_u64((uintptr_t)binary) % SPC_COUNT(finder->by_binary)];
}

static void index_by_binary(spc_finder *finder, spc_located *located)
{
    _Atomic(spc_located *) *bucket = bucket_of(finder, located->binary);
    pthread_mutex_lock(&finder->lock);
    located->next_in_bucket = atomic_load(bucket);
    atomic_store(bucket, located);
    pthread_mutex_unlock(&finder->lock);
}

static spc_error *search_once(spc_finder *finder, spc_located *located)
{
    if (located->binary_was_sought)
        return NULL;
    /* A search that failed for lack of memory may have left half an answer. */
    located->binary = NULL;
    located->status = (spc_module_status){0};
    SPC_TRY(spc_search_binary(finder, located));
    located->binary_was_sought = true;
    if (located->binary)
        index_by_binary(finder, located);
    return NULL;
}

spc_error *spc_finder_locate(spc_finder *finder, uint32_t id, const spc_module_def *module,
                             spc_located **out)
{
    (void)id;
    pthread_mutex_lock(&finder->lock);
    spc_error *error = intern_module(finder, module, out);
    pthread_mutex_unlock(&finder->lock);
    if (error)
        return error;
    pthread_mutex_lock(&(*out)->lock);
    error = search_once(finder, *out);
    pthread_mutex_unlock(&(*out)->lock);
    return error;
}

spc_error *spc_finder_binary(spc_finder *finder, uint32_t id, const spc_module_def *module,
                             spc_binary **out)
{
    spc_located *located;
    SPC_TRY(spc_finder_locate(finder, id, module, &located));
    *out = located->binary && !located->binary->is_debug_only ? located->binary : NULL;
    return NULL;
}

spc_error *spc_finder_debug_file(spc_finder *finder, spc_located *located)
{
    if (atomic_load(&located->debug_file_was_sought))
        return NULL;
    pthread_mutex_lock(&located->lock);
    spc_error *error =
        located->debug_file_was_sought ? NULL : spc_search_debug_file(finder, located);
    atomic_store(&located->debug_file_was_sought, !error);
    pthread_mutex_unlock(&located->lock);
    return error;
}

/* Modules that share a binary have one recorded path, so any of them gives the same answer. */
spc_error *spc_finder_debug_file_of(spc_finder *finder, const spc_binary *binary, spc_binary **out)
{
    spc_located *located = atomic_load(bucket_of(finder, binary));
    while (located && located->binary != binary)
        located = located->next_in_bucket;
    if (located)
        SPC_TRY(spc_finder_debug_file(finder, located));
    *out = located ? located->debug_file : NULL;
    return NULL;
}
