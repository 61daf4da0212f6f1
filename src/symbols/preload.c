#include "symbols/preload.h"

#include "base/pipeline.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/sections.h"

enum {
    MOST_MODULES = 1024,
    MOST_THREADS = 4,
    /* A smaller section is soon unpacked, and would stay in memory beside the import's tables. */
    LARGE_PACKED_SIZE = 4 << 20
};

struct spc_preloader {
    const spc_finder *original;
    /* The original's, but without downloads, and with a description that no longer changes. */
    spc_finder *finder;
    spc_options options;
    spc_recording_def recording;

    spc_pipeline *pipeline;
    spc_arena modules;
    size_t module_count;
    atomic_bool must_stop;
};

static spc_error *preload_debug_file(spc_preloader *preloader, spc_located *located)
{
    spc_binary *file;
    SPC_TRY(spc_debug_info_file(preloader->finder, located, &file));
    const spc_dwarf_section *section;
    for (spc_dwarf_section_id id = 0; file && id < SPC_DEBUG_SECTION_COUNT; id++)
        if (spc_dwarf_section_packed_size(file, id) >= LARGE_PACKED_SIZE &&
            !atomic_load(&preloader->must_stop))
            SPC_TRY(spc_dwarf_section_load(file, id, preloader->options.jobs, &section));
    return NULL;
}

/* Names a module as if it had no frames. */
static spc_error *preload(spc_preloader *preloader, spc_naming *naming)
{
    const bool is_kernel = spc_naming_module(naming)->kind == SPC_MODULE_KERNEL;
    SPC_TRY(is_kernel ? spc_name_kernel(naming) : spc_name_file(naming));
    return naming->located && preloader->options.symbols == SPC_SYMBOLS_FULL
               ? preload_debug_file(preloader, naming->located)
               : NULL;
}

/* Naming will meet any error again, and report it. */
static spc_error *preload_module(void *context, void *item, unsigned worker)
{
    (void)worker;
    spc_preloader *preloader = context;
    spc_module_status earlier = {0};
    const spc_model model = {.modules = {item, 1}, .module_statuses = {&earlier, 1}};
    spc_naming naming = {preloader->finder, &model};
    if (!atomic_load(&preloader->must_stop))
        spc_error_destroy(preload(preloader, &naming));
    spc_arena_free(&naming.arena);
    return NULL;
}

spc_error *spc_preloader_create(const spc_finder *finder, spc_preloader **out)
{
    *out = NULL;
    if (finder->options->jobs == 1 || finder->options->symbols == SPC_SYMBOLS_NONE)
        return NULL;
    spc_preloader *preloader = calloc(1, sizeof *preloader);
    if (!preloader)
        return spc_no_memory();
    preloader->original = finder;
    preloader->options = *finder->options;
    preloader->options.cache = finder->cache;
    preloader->options.debuginfod = false;
    spc_error *error = spc_finder_create(&preloader->options, finder->origin, &preloader->recording,
                                         &preloader->finder);
    if (!error)
        error = spc_pipeline_create(SPC_MIN(finder->options->jobs, MOST_THREADS + 1), MOST_MODULES,
                                    (spc_pipeline_steps){preload_module, NULL, preloader},
                                    &preloader->pipeline);
    if (error)
        spc_preloader_destroy(preloader);
    else
        *out = preloader;
    return error;
}

spc_error *spc_preloader_add(spc_preloader *preloader, const spc_module_def *module)
{
    /* While a pipe is being recorded, kallsyms may gain modules without a sign of change. */
    const bool is_settled =
        module->kind == SPC_MODULE_FILE ||
        (module->kind == SPC_MODULE_KERNEL && preloader->original->origin->is_file);
    if (!is_settled || preloader->module_count == MOST_MODULES)
        return NULL;
    spc_module_def *copy = spc_arena_alloc(&preloader->modules, 1, sizeof *copy);
    if (!copy)
        return spc_no_memory();
    *copy = *module;
    if (preloader->module_count++ == 0)
        preloader->recording = *preloader->original->recording;
    return spc_pipeline_delegate(preloader->pipeline, copy);
}

void spc_preloader_stop(spc_preloader *preloader)
{
    if (preloader)
        atomic_store(&preloader->must_stop, true);
}

void spc_preloader_destroy(spc_preloader *preloader)
{
    if (!preloader)
        return;
    spc_preloader_stop(preloader);
    spc_pipeline_destroy(preloader->pipeline);
    spc_finder_destroy(preloader->finder);
    spc_arena_free(&preloader->modules);
    free(preloader);
}
