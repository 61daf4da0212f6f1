#include "export/firefox/tables.h"

#include "base/text.h"

enum {
    RESOURCE_LIBRARY = 1,
    RESOURCE_SCRIPT = 5,
    SUBCATEGORY_STITCHED = 1
};

static uint32_t nonzero(uint32_t value)
{
    return value ? value : SPC_NONE;
}

static spc_error *use_string(struct tables *tables, uint32_t string, uint32_t *index)
{
    struct string_use *use = &tables->string_uses[string];
    if (!use->string) {
        SPC_TRY(SPC_VEC_PUSH(&tables->strings, spc_view_text(tables->view, string)));
        use->string = (uint32_t)tables->strings.count;
    }
    *index = use->string - 1;
    return NULL;
}

static spc_error *use_source(struct tables *tables, uint32_t file, uint32_t *index)
{
    struct string_use *use = &tables->string_uses[file];
    if (file && !use->source) {
        uint32_t name;
        SPC_TRY(use_string(tables, file, &name));
        SPC_TRY(SPC_VEC_PUSH(&tables->sources, name));
        use->source = (uint32_t)tables->sources.count;
    }
    *index = use->source - 1;
    return NULL;
}

static spc_error *add_resource(struct tables *tables, const char *path, uint32_t library)
{
    struct resource_row row = {library, (uint32_t)tables->strings.count,
                               library == SPC_NONE ? RESOURCE_SCRIPT : RESOURCE_LIBRARY};
    SPC_TRY(SPC_VEC_PUSH(&tables->strings, spc_base_name(path)));
    return SPC_VEC_PUSH(&tables->resources, row);
}

/* Generated code is in no library, so its script takes that place. */
static spc_error *use_resource(struct tables *tables, const spc_view_function *function,
                               uint32_t *index)
{
    const spc_module_def *modules = tables->view->model->modules.items;
    uint32_t module = function->module;
    bool is_library = module != SPC_NONE && modules[module].kind < SPC_MODULE_KERNEL_SYMBOL;
    uint32_t *known = is_library ? &tables->module_resources[module]
                                 : &tables->string_uses[function->file].resource;
    if (!*known && is_library) {
        SPC_TRY(add_resource(tables, modules[module].path, (uint32_t)tables->libraries.count));
        SPC_TRY(SPC_VEC_PUSH(&tables->libraries, module));
        *known = (uint32_t)tables->resources.count;
    } else if (!*known && function->file) {
        SPC_TRY(add_resource(tables, spc_view_text(tables->view, function->file), SPC_NONE));
        *known = (uint32_t)tables->resources.count;
    }
    *index = *known - 1;
    return NULL;
}

/* Beside JavaScript, other generated code is the engine's own. */
static bool is_script(const struct tables *tables, const spc_view_function *function)
{
    return function->tier || function->kind == SPC_FRAME_PYTHON ||
           (function->kind == SPC_FRAME_JIT && !tables->profile->has_javascript);
}

/* Call trees merge by row, so functions that would look the same must share one. */
static spc_error *add_function(struct tables *tables, const spc_view_function *function,
                               uint32_t *index)
{
    struct function_row row = {.is_script = is_script(tables, function),
                               .line = function->tier ? nonzero(function->start_line) : SPC_NONE};
    SPC_TRY(use_string(tables, function->tier ? function->bare_name : function->name, &row.name));
    SPC_TRY(use_source(tables, function->file, &row.source));
    SPC_TRY(use_resource(tables, function, &row.resource));
    spc_map_probe probe = spc_map_probe_for(spc_hash_bytes(&row, sizeof row));
    while ((*index = spc_map_next(&tables->function_index, &probe)) != SPC_NONE)
        if (memcmp(&tables->functions.items[*index], &row, sizeof row) == 0)
            return NULL;
    *index = (uint32_t)tables->functions.count;
    SPC_TRY(SPC_VEC_PUSH(&tables->functions, row));
    return spc_map_add(&tables->function_index, probe.key, *index);
}

/*
 * The compare view matches functions by name, resource and line, so one that has moved would not
 * match. A line stays only where it tells functions of one name and script apart.
 */
static spc_error *drop_needless_lines(struct tables *tables, spc_map *counts)
{
    SPC_VEC_EACH (row, &tables->functions) {
        uint64_t key = spc_pair(row->name, row->source);
        if (row->line != SPC_NONE)
            SPC_TRY(spc_map_set(counts, key, spc_map_get(counts, key) == SPC_NONE ? 1 : 2));
    }
    SPC_VEC_EACH (row, &tables->functions)
        if (spc_map_get(counts, spc_pair(row->name, row->source)) == 1)
            row->line = SPC_NONE;
    return NULL;
}

/* The viewer holds addresses as int32, from the library's first load segment. */
static uint32_t address_of(const spc_view *view, uint32_t frame)
{
    const spc_frame_def *definition = &view->model->frames.items[frame];
    const spc_symbol_def *symbol = spc_view_symbol(view, frame);
    uint64_t address = UINT64_MAX;
    if (symbol->has_address)
        address = symbol->address;
    else if (spc_module_is_kernel(&view->model->modules.items[definition->module]))
        address = spc_view_offset(view, frame);
    return address <= INT32_MAX ? (uint32_t)address : SPC_NONE;
}

/* The viewer marks a frame as inlined only if it has a native symbol. */
static spc_error *use_symbol(struct tables *tables, uint32_t frame, uint32_t library, uint32_t name,
                             struct frame_row *row)
{
    const spc_symbol_def *symbol = spc_view_symbol(tables->view, frame);
    uint64_t into = spc_view_offset(tables->view, frame) - symbol->start;
    if (row->address == SPC_NONE || !symbol->has_range || into > row->address)
        return NULL;
    struct symbol_row native = {library, row->address - (uint32_t)into, name,
                                symbol->size <= INT32_MAX ? nonzero((uint32_t)symbol->size)
                                                          : SPC_NONE};
    uint64_t key = spc_pair(native.library, native.address);
    row->symbol = spc_map_get(&tables->symbol_index, key);
    if (row->symbol != SPC_NONE)
        return NULL;
    row->symbol = (uint32_t)tables->symbols.count;
    SPC_TRY(SPC_VEC_PUSH(&tables->symbols, native));
    return spc_map_add(&tables->symbol_index, key, row->symbol);
}

static spc_category category_of(const spc_view *view, uint32_t frame)
{
    static const spc_category categories[] = {[SPC_FRAME_NATIVE] = SPC_CATEGORY_USER,
                                              [SPC_FRAME_KERNEL] = SPC_CATEGORY_KERNEL,
                                              [SPC_FRAME_JIT] = SPC_CATEGORY_JIT,
                                              [SPC_FRAME_PYTHON] = SPC_CATEGORY_PYTHON,
                                              [SPC_FRAME_MARKER] = SPC_CATEGORY_OTHER};
    const spc_frame_def *definition = &view->model->frames.items[frame];
    if (definition->is_marker &&
        (definition->offset == SPC_MARKER_BLOCKED || definition->offset == SPC_MARKER_PREEMPTED))
        return SPC_CATEGORY_OFF_CPU;
    return categories[view->frames[frame].kind];
}

static spc_error *add_frame(struct tables *tables, uint32_t index)
{
    const spc_view *view = tables->view;
    const spc_view_line *lines = &view->lines.items[view->frames[index].first_line];
    const struct function_row *outermost =
        &tables->functions.items[tables->function_rows[lines->function]];
    uint32_t library = outermost->resource == SPC_NONE
                           ? SPC_NONE
                           : tables->resources.items[outermost->resource].library;
    struct frame_row row = {.address = library == SPC_NONE ? SPC_NONE : address_of(view, index),
                            .symbol = SPC_NONE};
    SPC_TRY(use_symbol(tables, index, library, outermost->name, &row));
    for (; row.inline_depth < view->frames[index].line_count; row.inline_depth++) {
        const spc_view_line *line = &lines[row.inline_depth];
        const spc_view_function *function = &view->functions.items[line->function];
        row.category = function->tier
                           ? SPC_CATEGORY_FIRST_TIER + function->tier - SPC_TIER_INTERPRETED
                           : category_of(view, index);
        row.function = tables->function_rows[line->function];
        row.line = nonzero(line->line || !function->tier ? line->line : function->start_line);
        tables->frames.items[view->frames[index].first_line + row.inline_depth] = row;
    }
    return NULL;
}

static void add_stitched_frames(struct tables *tables)
{
    const spc_view *view = tables->view;
    struct frame_row *row = tables->frames.items + view->lines.count;
    SPC_VEC_EACH (node, &tables->profile->stitched) {
        const spc_view_frame *leaf = &view->frames[view->nodes[*node].frame];
        *row = tables->frames.items[leaf->first_line + leaf->line_count - 1];
        row++->subcategory = SUBCATEGORY_STITCHED;
    }
}

static spc_error *fill_tables(struct tables *tables)
{
    const spc_view *view = tables->view;
    SPC_TRY(SPC_VEC_PUSH(&tables->strings, SPC_LOSS_MARKER));
    SPC_TRY(SPC_VEC_PUSH(&tables->strings, SPC_UNTIMED_LOSS_NAME));
    SPC_TRY(SPC_VEC_PUSH(&tables->strings, SPC_THROTTLE_MARKER));
    SPC_VEC_EACH (event, &view->model->events)
        SPC_TRY(SPC_VEC_PUSH(&tables->strings, event->name));
    for (size_t i = 0; i < view->functions.count; i++)
        SPC_TRY(add_function(tables, &view->functions.items[i], &tables->function_rows[i]));
    SPC_TRY(SPC_VEC_RESIZE(&tables->frames, view->lines.count + tables->profile->stitched.count));
    for (uint32_t i = 0; i < view->model->frames.count; i++)
        if (view->frames[i].line_count)
            SPC_TRY(add_frame(tables, i));
    add_stitched_frames(tables);
    spc_map counts = {0};
    spc_error *error = drop_needless_lines(tables, &counts);
    spc_map_free(&counts);
    return error;
}

spc_error *spc_firefox_tables_init(struct tables *tables, const spc_firefox *profile)
{
    const spc_view *view = profile->view;
    *tables = (struct tables){
        .profile = profile,
        .view = view,
        .string_uses = calloc(view->strings.list.count, sizeof *tables->string_uses),
        .module_resources = calloc(view->model->modules.count + 1, sizeof(uint32_t)),
        .function_rows = calloc(view->functions.count, sizeof(uint32_t)),
    };
    return tables->string_uses && tables->module_resources && tables->function_rows
               ? fill_tables(tables)
               : spc_no_memory();
}

void spc_firefox_tables_free(struct tables *tables)
{
    SPC_VEC_FREE(&tables->strings);
    SPC_VEC_FREE(&tables->sources);
    SPC_VEC_FREE(&tables->libraries);
    SPC_VEC_FREE(&tables->resources);
    SPC_VEC_FREE(&tables->functions);
    SPC_VEC_FREE(&tables->symbols);
    SPC_VEC_FREE(&tables->frames);
    free(tables->string_uses);
    free(tables->module_resources);
    free(tables->function_rows);
    spc_map_free(&tables->function_index);
    spc_map_free(&tables->symbol_index);
}
