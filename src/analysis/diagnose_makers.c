#include "analysis/diagnose_makers.h"

#include "base/text.h"
#include "symbols/jit/runtime.h"

static spc_error *index_processes(const spc_model *model, spc_map *runtime_of_pid)
{
    SPC_VEC_EACH (process, &model->processes) {
        spc_runtime runtime = spc_runtime_of_process(model, process);
        if (runtime)
            SPC_TRY(spc_map_set(runtime_of_pid, (uint32_t)process->pid, runtime));
    }
    return NULL;
}

static spc_maker maker_by_path(const spc_module_def *module, const spc_map *runtime_of_pid,
                               spc_runtime by_libraries)
{
    if (module->kind >= SPC_MODULE_ANONYMOUS) {
        uint32_t runtime = spc_map_get(runtime_of_pid, (uint32_t)module->pid);
        bool is_java = (runtime == SPC_NONE ? by_libraries : runtime) == SPC_RUNTIME_JAVA;
        return is_java ? SPC_MAKER_JAVA : SPC_MAKER_JIT;
    }
    const char *name = spc_base_name(module->path);
    if (spc_runtime_of_path(name) == SPC_RUNTIME_JAVA)
        return SPC_MAKER_JAVA;
    if (spc_starts_with(name, "ld-musl-") || spc_starts_with(name, "libc.musl-") ||
        (strcmp(name, "libc.so") == 0 && strstr(module->path, "musl")))
        return SPC_MAKER_MUSL;
    return SPC_MAKER_COMPILER;
}

static spc_maker maker_by_name(const char *name, spc_origin origin)
{
    if (origin == SPC_ORIGIN_GO_TABLE || spc_starts_with(name, "runtime.") ||
        spc_starts_with(name, "main.main"))
        return SPC_MAKER_GO;
    if (spc_starts_with(name, "_R") || (spc_starts_with(name, "_ZN") && strlen(name) > 20 &&
                                        spc_starts_with(name + strlen(name) - 20, "17h")))
        return SPC_MAKER_RUST;
    return SPC_MAKER_COMPILER;
}

static void judge_by_names(const spc_view *view, uint8_t *makers)
{
    const spc_model *model = view->model;
    for (size_t i = 0; i < model->frames.count; i++) {
        const spc_frame_def *frame = &model->frames.items[i];
        const spc_symbol_def *symbol = &model->symbols.items[i];
        if (symbol->name && !frame->is_marker && frame->module != SPC_NONE &&
            model->modules.items[frame->module].kind == SPC_MODULE_FILE && !makers[frame->module])
            makers[frame->module] =
                maker_by_name(model->strings.items[symbol->name], symbol->origin);
    }
}

spc_error *spc_find_makers(const spc_view *view, uint8_t **out)
{
    const spc_model *model = view->model;
    spc_map runtime_of_pid = {0};
    uint8_t *makers = calloc(model->modules.count + 1, sizeof *makers);
    spc_error *error = makers ? index_processes(model, &runtime_of_pid) : spc_no_memory();
    if (!error) {
        const spc_runtime by_libraries = spc_runtime_of_libraries(model);
        for (size_t i = 0; i < model->modules.count; i++)
            makers[i] = maker_by_path(&model->modules.items[i], &runtime_of_pid, by_libraries);
        judge_by_names(view, makers);
        /* Rust and Go may link it too, and their own advice goes first. */
        for (size_t i = 0; i < model->modules.count; i++)
            if (!makers[i] && model->module_statuses.items[i].holds_musl)
                makers[i] = SPC_MAKER_MUSL;
        *out = makers;
    } else {
        free(makers);
    }
    spc_map_free(&runtime_of_pid);
    return error;
}
