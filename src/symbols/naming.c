#include "symbols/naming.h"

#include "base/text.h"

#define GAP_LEVEL (SPC_MAX_INLINE_DEPTH / 2)

spc_error *spc_site_make_levels(spc_site *site, size_t depth, spc_arena *arena)
{
    size_t count = SPC_MIN(depth, SPC_MAX_INLINE_DEPTH);
    site->levels = spc_arena_alloc(arena, count, sizeof *site->levels);
    if (!site->levels)
        return spc_no_memory();
    site->symbol.level_count = (uint8_t)count;
    if (count < depth)
        site->levels[GAP_LEVEL].name = "[inline frames left out]";
    return NULL;
}

void spc_site_set_level(spc_site *site, size_t at, size_t depth, spc_site_level level)
{
    size_t excess = depth - site->symbol.level_count, index = at - 1;
    if (!excess || index < GAP_LEVEL)
        site->levels[index] = level;
    else if (index > GAP_LEVEL + excess)
        site->levels[index - excess] = level;
}

spc_error *spc_naming_warn(spc_naming *naming, const char *code, const char *advice,
                           const char *cause_format, ...)
{
    if (naming->status.warning_code)
        return NULL;
    va_list arguments;
    va_start(arguments, cause_format);
    naming->status.cause = spc_arena_vprintf(&naming->arena, cause_format, arguments);
    va_end(arguments);
    naming->status.warning_code = code;
    naming->status.advice = advice;
    return naming->status.cause ? NULL : spc_no_memory();
}

spc_error *spc_naming_blame(spc_naming *naming, const spc_binary *file, const char *code,
                            spc_error *error)
{
    spc_code kind = spc_error_code(error);
    if (kind == SPC_OK || kind == SPC_ERROR_NO_MEMORY || kind == SPC_ERROR_CANCELLED)
        return error;
    const char *path = file->file->path;
    bool is_elsewhere = strcmp(spc_naming_module(naming)->path, path) != 0;
    spc_error *fatal = spc_naming_warn(
        naming, code, "rebuild or reinstall it, or give a sound copy with --symfs", "%s%s%s",
        is_elsewhere ? path : "", is_elsewhere ? ": " : "", spc_error_message(error));
    spc_error_destroy(error);
    return fatal;
}

bool spc_naming_has_unnamed(const spc_naming *naming)
{
    for (size_t i = 0; i < naming->site_count; i++) {
        const spc_site *site = &naming->sites[i];
        if (!site->name && !naming->model->symbols.items[site->frame].name)
            return true;
    }
    return false;
}

spc_error *spc_site_interpret_jit_name(spc_site *site, spc_arena *arena)
{
    static const char prefix[] = "py::";
    site->symbol.kind = SPC_FRAME_JIT;
    if (!spc_starts_with(site->name, prefix))
        return NULL;
    const char *function = site->name + strlen(prefix);
    size_t length = strcspn(function, ":");
    if (!length || !function[length])
        return NULL;
    site->name = spc_arena_text(arena, function, length);
    site->levels = spc_arena_alloc(arena, 1, sizeof *site->levels);
    if (!site->name || !site->levels)
        return spc_no_memory();
    site->levels->file = function + length + 1;
    site->symbol.level_count = 1;
    site->symbol.kind = SPC_FRAME_PYTHON;
    return NULL;
}
