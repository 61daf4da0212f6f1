/* The names that frames are shown under. */
#include "analysis/view_parts.h"

#include "analysis/script_names.h"
#include "analysis/short_names.h"
#include "base/parallel.h"
#include "base/print.h"
#include "base/text.h"
#include "symbols/demangle.h"

enum {
    FRAMES_PER_POLL = 4096,
    PREFETCH_DISTANCE = 8,
    NAMES_PER_TASK = 128
};

/* What one of the model's strings is in the view; 0 until it is needed. */
struct spelling {
    uint32_t plain;
    uint32_t shown;
    const char *demangled; /* NULL until it is needed; the string itself if it is not mangled. */
};

/* A worker's memory. */
struct demangler {
    spc_buffer text;
    spc_arena names;
};

struct namer {
    spc_view *view;
    struct spelling *spellings;
    SPC_VEC(uint32_t) mangled; /* The strings that may need demangling. */
    struct demangler *demanglers;
    spc_map functions;
    spc_buffer text;
};

static spc_error *intern_buffer(struct namer *namer, uint32_t *id)
{
    SPC_TRY(spc_buffer_check(&namer->text));
    return spc_strings_intern(&namer->view->strings, (const char *)namer->text.data,
                              namer->text.size, id);
}

static spc_error *intern_plain(struct namer *namer, uint32_t string, uint32_t *id)
{
    struct spelling *spelling = &namer->spellings[string];
    if (string && !spelling->plain) {
        const char *text = namer->view->model->strings.items[string];
        SPC_TRY(spc_strings_intern(&namer->view->strings, text, strlen(text), &spelling->plain));
    }
    *id = spelling->plain;
    return NULL;
}

/* Punycode in a Rust name can spell any character, so a demangled name is cleaned again. */
static spc_error *demangle_some(void *context, size_t task, unsigned worker)
{
    const struct namer *namer = context;
    struct demangler *demangler = &namer->demanglers[worker];
    size_t first = task * NAMES_PER_TASK;
    for (size_t i = first; i < SPC_MIN(first + NAMES_PER_TASK, namer->mangled.count); i++) {
        const char **name = &namer->spellings[namer->mangled.items[i]].demangled;
        demangler->text.size = 0;
        bool is_demangled = spc_demangle(*name, &demangler->text);
        SPC_TRY(spc_buffer_check(&demangler->text));
        if (is_demangled && demangler->text.size &&
            !(*name = spc_arena_clean_text(&demangler->names, demangler->text.data,
                                           demangler->text.size)))
            return spc_no_memory();
    }
    return spc_check_cancel(namer->view->options);
}

static spc_error *request_name(struct namer *namer, uint32_t string)
{
    struct spelling *spelling = &namer->spellings[string];
    if (!string || spelling->demangled)
        return NULL;
    spelling->demangled = namer->view->model->strings.items[string];
    return namer->view->options->no_demangle ? NULL : SPC_VEC_PUSH(&namer->mangled, string);
}

static spc_error *demangle_names(struct namer *namer)
{
    const spc_view *view = namer->view;
    for (uint32_t i = 0; i < view->model->frames.count; i++) {
        if (!view->frames[i].line_count)
            continue;
        const spc_symbol_def *symbol = spc_view_symbol(view, i);
        uint32_t levels = view->options->symbols == SPC_SYMBOLS_FULL ? symbol->level_count : 0;
        SPC_TRY(request_name(namer, symbol->name));
        for (uint32_t level = 0; level < levels; level++)
            SPC_TRY(
                request_name(namer, view->model->levels.items[symbol->first_level + level].name));
    }
    size_t tasks = (namer->mangled.count + NAMES_PER_TASK - 1) / NAMES_PER_TASK;
    return spc_parallel_for(view->options->jobs, tasks, demangle_some, namer);
}

static spc_error *name_function(struct namer *namer, uint32_t string, spc_view_function *function)
{
    spc_view *view = namer->view;
    struct spelling *spelling = &namer->spellings[string];
    bool is_short = view->options->names == SPC_NAMES_SHORT;
    if (string && *spelling->demangled && !spelling->shown) {
        namer->text.size = 0;
        if (is_short)
            spc_append_short_name(&namer->text, spelling->demangled, function->kind,
                                  spc_view_text(view, function->file));
        else
            spc_buffer_text(&namer->text, spelling->demangled);
        SPC_TRY(intern_buffer(namer, &spelling->shown));
    }
    function->name = function->bare_name = function->system_name = spelling->shown;
    return is_short ? NULL : intern_plain(namer, string, &function->system_name);
}

static spc_error *add_script_facts(struct namer *namer, uint32_t string,
                                   spc_view_function *function)
{
    spc_strings *strings = &namer->view->strings;
    spc_script_name name;
    if (!spc_script_name_parse_in(namer->spellings[string].demangled,
                                  spc_view_text(namer->view, function->file), &name))
        return NULL;
    function->tier = name.tier;
    function->start_line = name.line;
    if (name.script.length)
        SPC_TRY(spc_strings_intern(strings, name.script.text, name.script.length, &function->file));
    return spc_strings_intern(strings, name.function.text, name.function.length,
                              &function->bare_name);
}

static const char *marker_name(uint64_t marker)
{
    static const char *const names[] = {
        [SPC_MARKER_TRUNCATED] = "[truncated]", [SPC_MARKER_NO_STACK] = "[no stack]",
        [SPC_MARKER_BLOCKED] = "[blocked]",     [SPC_MARKER_PREEMPTED] = "[preempted]",
        [SPC_MARKER_DAMAGED] = "[damaged]",
    };
    return names[SPC_MIN(marker, SPC_MARKER_DAMAGED)];
}

static void append_place(spc_buffer *text, const spc_module_def *module, uint64_t offset)
{
    if (module && spc_module_is_kernel(module) &&
        (!module->map_start || module->map_start + offset < offset)) {
        offset += module->map_start;
    } else if (module && module->kind != SPC_MODULE_ANONYMOUS) {
        const char *name = spc_base_name(module->path);
        spc_buffer_clean_text(text, name, strlen(name));
        spc_buffer_byte(text, '+');
    }
    spc_buffer_text(text, "0x");
    spc_buffer_hex(text, offset);
}

/* Names a function that has no name by what or where it is. */
static spc_error *label_function(struct namer *namer, uint32_t index, spc_view_function *function)
{
    const spc_model *model = namer->view->model;
    const spc_frame_def *frame = &model->frames.items[index];
    const spc_symbol_def *symbol = spc_view_symbol(namer->view, index);
    namer->text.size = 0;
    if (frame->is_marker)
        spc_buffer_text(&namer->text, marker_name(frame->offset));
    else
        append_place(&namer->text,
                     frame->module == SPC_NONE ? NULL : &model->modules.items[frame->module],
                     symbol->has_range ? symbol->start : frame->offset);
    SPC_TRY(intern_buffer(namer, &function->name));
    function->system_name = function->bare_name = function->name;
    return NULL;
}

/* Under one short name, overloads and tiers are one function, which has the first line of all. */
static spc_error *intern_function(struct namer *namer, const spc_view_function *function,
                                  uint32_t *id)
{
    spc_view *view = namer->view;
    bool is_short = view->options->names == SPC_NAMES_SHORT;
    uint64_t hash =
        spc_hash_combine(spc_pair(function->system_name, function->file),
                         spc_pair(function->module, is_short ? 0 : function->start_line));
    spc_map_probe probe = spc_map_probe_for(hash);
    while ((*id = spc_map_next(&namer->functions, &probe)) != SPC_NONE) {
        spc_view_function *known = &view->functions.items[*id];
        if (known->system_name != function->system_name || known->file != function->file ||
            known->module != function->module || known->kind != function->kind ||
            (!is_short && known->start_line != function->start_line))
            continue;
        if (!known->start_line ||
            (function->start_line && function->start_line < known->start_line))
            known->start_line = function->start_line;
        known->tier = SPC_MAX(known->tier, function->tier);
        return NULL;
    }
    *id = (uint32_t)view->functions.count;
    SPC_TRY(SPC_VEC_PUSH(&view->functions, *function));
    return spc_map_add(&namer->functions, hash, *id);
}

static spc_error *add_line(struct namer *namer, uint32_t index, const spc_level_def *level)
{
    spc_view *view = namer->view;
    spc_view_function function = {.start_line = level->start_line,
                                  .module = view->model->frames.items[index].module,
                                  .kind = view->frames[index].kind};
    SPC_TRY(intern_plain(namer, level->file, &function.file));
    SPC_TRY(name_function(namer, level->name, &function));
    if (!function.name)
        SPC_TRY(label_function(namer, index, &function));
    else if (function.kind == SPC_FRAME_JIT)
        SPC_TRY(add_script_facts(namer, level->name, &function));
    spc_view_line line = {.line = level->line};
    SPC_TRY(intern_function(namer, &function, &line.function));
    if (view->lines.count >= SPC_NONE - 1)
        return spc_fail(SPC_ERROR_LIMIT, "there are over 4 billion inline frames; use --symbols "
                                         "names");
    return SPC_VEC_PUSH(&view->lines, line);
}

static spc_frame_kind kind_of(const spc_model *model, const spc_frame_def *frame,
                              const spc_symbol_def *symbol)
{
    if (frame->is_marker)
        return SPC_FRAME_MARKER;
    if (symbol->kind == SPC_FRAME_JIT || symbol->kind == SPC_FRAME_PYTHON)
        return symbol->kind;
    if (frame->module == SPC_NONE)
        return frame->mode == SPC_MODE_KERNEL || frame->mode == SPC_MODE_GUEST_KERNEL
                   ? SPC_FRAME_KERNEL
                   : SPC_FRAME_NATIVE;
    const spc_module_def *module = &model->modules.items[frame->module];
    if (spc_module_is_kernel(module))
        return SPC_FRAME_KERNEL;
    return module->kind >= SPC_MODULE_ANONYMOUS ? SPC_FRAME_JIT : SPC_FRAME_NATIVE;
}

static spc_error *name_frame(struct namer *namer, uint32_t index)
{
    spc_view *view = namer->view;
    const spc_model *model = view->model;
    const spc_frame_def *definition = &model->frames.items[index];
    const spc_symbol_def *symbol = spc_view_symbol(view, index);
    spc_view_frame *frame = &view->frames[index];
    frame->kind = kind_of(model, definition, symbol);
    frame->first_line = (uint32_t)view->lines.count;
    if (definition->is_marker)
        return add_line(namer, index, &(spc_level_def){0});

    spc_level_def outermost = {0};
    if (symbol->level_count && view->options->symbols == SPC_SYMBOLS_FULL) {
        outermost = model->levels.items[symbol->first_level];
        frame->line_count = symbol->level_count;
    } else if (symbol->level_count && frame->kind == SPC_FRAME_PYTHON) {
        outermost.file = model->levels.items[symbol->first_level].file;
    }
    if (!outermost.name)
        outermost.name = symbol->name;
    if (outermost.name)
        frame->origin = symbol->origin ? symbol->origin : SPC_ORIGIN_DWARF;
    SPC_TRY(add_line(namer, index, &outermost));
    for (uint32_t i = 1; i < frame->line_count; i++) {
        const spc_level_def *level = &model->levels.items[symbol->first_level + i];
        if (!frame->hides_machinery || !spc_is_python_machinery(model->strings.items[level->name]))
            SPC_TRY(add_line(namer, index, level));
    }
    frame->line_count = (uint32_t)view->lines.count - frame->first_line;
    return NULL;
}

static inline void prefetch_frame(const struct namer *namer, uint32_t index)
{
    const spc_model *model = namer->view->model;
    const spc_symbol_def *symbol = &model->symbols.items[index];
    __builtin_prefetch(&namer->spellings[symbol->name]);
    if (symbol->level_count)
        __builtin_prefetch(&model->levels.items[symbol->first_level]);
}

static spc_error *name_frames(struct namer *namer)
{
    spc_view *view = namer->view;
    uint32_t empty;
    SPC_TRY(spc_strings_intern(&view->strings, "", 0, &empty));
    for (size_t i = 0; i < view->node_count; i++)
        if (view->node_is_used[i])
            view->frames[view->nodes[i].frame].line_count = 1;
    SPC_TRY(demangle_names(namer));
    for (uint32_t i = 0; i < view->model->frames.count; i++) {
        if (i % FRAMES_PER_POLL == 0)
            SPC_TRY(spc_check_cancel(view->options));
        if (i + PREFETCH_DISTANCE < view->model->frames.count)
            prefetch_frame(namer, i + PREFETCH_DISTANCE);
        if (view->frames[i].line_count)
            SPC_TRY(name_frame(namer, i));
    }
    return NULL;
}

spc_error *spc_view_name_frames(spc_view *view)
{
    struct namer namer = {.view = view,
                          .spellings =
                              calloc(view->model->strings.count + 1, sizeof *namer.spellings),
                          .demanglers = calloc(view->options->jobs, sizeof *namer.demanglers)};
    spc_error *error = namer.spellings && namer.demanglers ? name_frames(&namer) : spc_no_memory();
    for (unsigned i = 0; namer.demanglers && i < view->options->jobs; i++) {
        spc_buffer_free(&namer.demanglers[i].text);
        spc_arena_free(&namer.demanglers[i].names);
    }
    free(namer.demanglers);
    free(namer.spellings);
    SPC_VEC_FREE(&namer.mangled);
    spc_map_free(&namer.functions);
    spc_buffer_free(&namer.text);
    return error;
}
