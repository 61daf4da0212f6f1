/* The Firefox Profiler's libraries and shared tables. A frame is one of the view's lines. */
#include "export/firefox/firefox.h"

#include "base/text.h"

#include <stddef.h>

enum {
    BREAKPAD_ID_SIZE = 16
};

/* In rows, SPC_NONE is an absent value. */
struct frame_row {
    uint32_t address, inline_depth, category, function, symbol, line;
};

struct function_row {
    uint32_t name, is_script, resource, source, line;
};

struct symbol_row {
    uint32_t library, address, name, size;
};

/* A library and its resource have the same index. */
struct library_row {
    uint32_t index, name, module;
};

/* What one of the view's strings has become, plus one. */
struct string_use {
    uint32_t string, source;
};

struct tables {
    const spc_view *view;
    spc_sink *sink;
    SPC_VEC(const char *) strings;
    SPC_VEC(uint32_t) sources;
    SPC_VEC(struct library_row) libraries;
    SPC_VEC(struct function_row) functions;
    SPC_VEC(struct symbol_row) symbols;
    SPC_VEC(struct frame_row) frames;
    struct string_use *string_uses;
    uint32_t *module_libraries; /* For each module, plus one. */
    uint32_t *function_rows;    /* For each of the view's functions. */
    spc_map function_index, symbol_index;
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

/* Generated code is in no library. */
static spc_error *use_library(struct tables *tables, uint32_t module, uint32_t *index)
{
    const spc_module_def *modules = tables->view->model->modules.items;
    *index = SPC_NONE;
    if (module == SPC_NONE || modules[module].kind >= SPC_MODULE_KERNEL_SYMBOL)
        return NULL;
    if (!tables->module_libraries[module]) {
        struct library_row row = {(uint32_t)tables->libraries.count,
                                  (uint32_t)tables->strings.count, module};
        SPC_TRY(SPC_VEC_PUSH(&tables->strings, spc_base_name(modules[module].path)));
        SPC_TRY(SPC_VEC_PUSH(&tables->libraries, row));
        tables->module_libraries[module] = row.index + 1;
    }
    *index = tables->module_libraries[module] - 1;
    return NULL;
}

/* Call trees merge by row, so functions that would look the same must share one. */
static spc_error *add_function(struct tables *tables, const spc_view_function *function,
                               uint32_t *index)
{
    struct function_row row = {.is_script = function->kind == SPC_FRAME_JIT ||
                                            function->kind == SPC_FRAME_PYTHON,
                               .line = nonzero(function->start_line)};
    SPC_TRY(use_string(tables, function->name, &row.name));
    SPC_TRY(use_source(tables, function->file, &row.source));
    SPC_TRY(use_library(tables, function->module, &row.resource));
    spc_map_probe probe =
        spc_map_probe_for(spc_hash_combine(spc_pair(row.name, row.source), row.resource));
    while ((*index = spc_map_next(&tables->function_index, &probe)) != SPC_NONE)
        if (memcmp(&tables->functions.items[*index], &row, offsetof(struct function_row, line)) ==
            0)
            return NULL;
    *index = (uint32_t)tables->functions.count;
    SPC_TRY(SPC_VEC_PUSH(&tables->functions, row));
    return spc_map_add(&tables->function_index, probe.key, *index);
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
static spc_error *use_symbol(struct tables *tables, uint32_t frame,
                             const struct function_row *outermost, struct frame_row *row)
{
    const spc_symbol_def *symbol = spc_view_symbol(tables->view, frame);
    uint64_t into = spc_view_offset(tables->view, frame) - symbol->start;
    if (row->address == SPC_NONE || !symbol->has_range || into > row->address)
        return NULL;
    struct symbol_row native = {outermost->resource, row->address - (uint32_t)into, outermost->name,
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
    struct frame_row row = {.address = outermost->resource == SPC_NONE ? SPC_NONE
                                                                       : address_of(view, index),
                            .category = category_of(view, index),
                            .symbol = SPC_NONE};
    SPC_TRY(use_symbol(tables, index, outermost, &row));
    for (; row.inline_depth < view->frames[index].line_count; row.inline_depth++) {
        row.function = tables->function_rows[lines[row.inline_depth].function];
        row.line = nonzero(lines[row.inline_depth].line);
        SPC_TRY(SPC_VEC_PUSH(&tables->frames, row));
    }
    return NULL;
}

static spc_error *fill_tables(struct tables *tables)
{
    const spc_view *view = tables->view;
    SPC_TRY(SPC_VEC_PUSH(&tables->strings, SPC_LOSS_MARKER));
    SPC_TRY(SPC_VEC_PUSH(&tables->strings, SPC_THROTTLE_MARKER));
    SPC_VEC_EACH (event, &view->model->events)
        SPC_TRY(SPC_VEC_PUSH(&tables->strings, event->name));
    for (size_t i = 0; i < view->functions.count; i++)
        SPC_TRY(add_function(tables, &view->functions.items[i], &tables->function_rows[i]));
    SPC_TRY(SPC_VEC_RESERVE(&tables->frames, view->lines.count));
    for (uint32_t i = 0; i < view->model->frames.count; i++)
        if (view->frames[i].line_count)
            SPC_TRY(add_frame(tables, i));
    return NULL;
}

/* The first 16 bytes of the build id, read as a GUID, and an age of 0. */
static void write_breakpad_id(spc_buffer *out, const spc_build_id *build_id, bool is_big_endian)
{
    static const uint8_t swapped[] = {3, 2, 1, 0, 5, 4, 7, 6};
    spc_buffer_text(out, ",\"breakpadId\":\"");
    for (size_t i = 0; i < BREAKPAD_ID_SIZE; i++) {
        size_t from = i < sizeof swapped && !is_big_endian ? swapped[i] : i;
        uint8_t byte = from < build_id->size ? build_id->bytes[from] : 0;
        spc_buffer_byte(out, (uint8_t) "0123456789ABCDEF"[byte >> 4]);
        spc_buffer_byte(out, (uint8_t) "0123456789ABCDEF"[byte & 15]);
    }
    spc_buffer_text(out, "0\"");
}

static spc_error *write_libraries(const struct tables *tables)
{
    const spc_model *model = tables->view->model;
    spc_buffer *out = &tables->sink->buffer;
    spc_buffer_text(out, "\"libs\":[");
    SPC_VEC_EACH (library, &tables->libraries) {
        const char *path = model->modules.items[library->module].path;
        const spc_build_id *build_id = spc_view_build_id(tables->view, library->module);
        char digits[2 * SPC_MAX_BUILD_ID + 1];
        spc_text_hex(build_id->bytes, build_id->size, digits);
        spc_json_string(out, library->index ? ",{\"name\":" : "{\"name\":", spc_base_name(path));
        spc_json_string(out, ",\"path\":", path);
        spc_json_string(out, ",\"debugName\":", spc_base_name(path));
        spc_json_string(out, ",\"debugPath\":", path);
        spc_json_string(out, ",\"arch\":", model->recording.architecture);
        write_breakpad_id(out, build_id, model->recording.flags & SPC_RECORDING_BIG_ENDIAN);
        if (build_id->size)
            spc_json_string(out, ",\"codeId\":", digits);
        spc_buffer_text(out, build_id->size ? "}" : ",\"codeId\":null}");
        SPC_TRY(spc_sink_poll(tables->sink));
    }
    spc_buffer_byte(out, ']');
    return NULL;
}

/* A column shows one member of each row, or is `absent` throughout. */
struct column {
    const char *name;
    size_t member;
    const char *absent;
    bool is_boolean;
};

#define CONSTANT SIZE_MAX

static spc_error *write_values(spc_sink *sink, const struct column *column, const char *rows,
                               size_t count, size_t row_size)
{
    if (column->member == CONSTANT)
        return spc_json_repeat(sink, column->absent, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t value;
        memcpy(&value, rows + i * row_size + column->member, sizeof value);
        if (i)
            spc_buffer_byte(&sink->buffer, ',');
        if (column->is_boolean)
            spc_buffer_text(&sink->buffer, value ? "true" : "false");
        else if (value == SPC_NONE)
            spc_buffer_text(&sink->buffer, column->absent ? column->absent : "null");
        else
            spc_buffer_decimal(&sink->buffer, value);
        SPC_TRY(spc_sink_poll(sink));
    }
    return NULL;
}

/* The columns end with one that has no name. */
static spc_error *write_table(spc_sink *sink, const char *name, const struct column *columns,
                              const void *rows, size_t count, size_t row_size)
{
    spc_json_string(&sink->buffer, ",", name);
    spc_json_integer(&sink->buffer, ":{\"length\":", (int64_t)count);
    for (const struct column *column = columns; column->name; column++) {
        spc_json_string(&sink->buffer, ",", column->name);
        spc_buffer_text(&sink->buffer, ":[");
        SPC_TRY(write_values(sink, column, rows, count, row_size));
        spc_buffer_byte(&sink->buffer, ']');
    }
    spc_buffer_byte(&sink->buffer, '}');
    return NULL;
}

static const struct column frame_columns[] = {
    {"address", offsetof(struct frame_row, address), "-1"},
    {"inlineDepth", offsetof(struct frame_row, inline_depth)},
    {"category", offsetof(struct frame_row, category)},
    {"subcategory", CONSTANT, "0"},
    {"func", offsetof(struct frame_row, function)},
    {"nativeSymbol", offsetof(struct frame_row, symbol)},
    {"innerWindowID", CONSTANT, "0"},
    {"line", offsetof(struct frame_row, line)},
    {"column", CONSTANT, "null"},
    {NULL},
};

static const struct column function_columns[] = {
    {"name", offsetof(struct function_row, name)},
    {"isJS", offsetof(struct function_row, is_script), .is_boolean = true},
    {"relevantForJS", CONSTANT, "false"},
    {"resource", offsetof(struct function_row, resource), "-1"},
    {"source", offsetof(struct function_row, source)},
    {"lineNumber", offsetof(struct function_row, line)},
    {"columnNumber", CONSTANT, "null"},
    {NULL},
};

static const struct column resource_columns[] = {
    {"lib", offsetof(struct library_row, index)},
    {"name", offsetof(struct library_row, name)},
    {"host", CONSTANT, "null"},
    {"type", CONSTANT, "1"}, /* A library. */
    {NULL},
};

static const struct column symbol_columns[] = {
    {"libIndex", offsetof(struct symbol_row, library)},
    {"address", offsetof(struct symbol_row, address)},
    {"name", offsetof(struct symbol_row, name)},
    {"functionSize", offsetof(struct symbol_row, size)},
    {NULL},
};

static const struct column source_columns[] = {{"uuid", CONSTANT, "null"}, {"filename", 0}, {NULL}};

#define WRITE_TABLE(sink, name, columns, rows)                                                     \
    write_table(sink, name, columns, (rows)->items, (rows)->count, sizeof *(rows)->items)

static spc_error *write_tables(const spc_firefox *profile, struct tables *tables)
{
    spc_sink *sink = tables->sink;
    SPC_TRY(fill_tables(tables));
    SPC_TRY(write_libraries(tables));
    spc_buffer_text(&sink->buffer, ",\"shared\":{\"stringArray\":[");
    for (size_t i = 0; i < tables->strings.count; i++) {
        spc_json_string(&sink->buffer, i ? "," : "", tables->strings.items[i]);
        SPC_TRY(spc_sink_poll(sink));
    }
    spc_buffer_byte(&sink->buffer, ']');
    SPC_TRY(WRITE_TABLE(sink, "sources", source_columns, &tables->sources));
    SPC_TRY(WRITE_TABLE(sink, "resourceTable", resource_columns, &tables->libraries));
    SPC_TRY(WRITE_TABLE(sink, "nativeSymbols", symbol_columns, &tables->symbols));
    SPC_TRY(WRITE_TABLE(sink, "funcTable", function_columns, &tables->functions));
    SPC_TRY(WRITE_TABLE(sink, "frameTable", frame_columns, &tables->frames));
    spc_buffer_byte(&sink->buffer, ',');
    SPC_TRY(spc_firefox_write_stacks(profile));
    spc_buffer_byte(&sink->buffer, '}');
    return NULL;
}

spc_error *spc_firefox_write_tables(const spc_firefox *profile)
{
    const spc_view *view = profile->view;
    struct tables tables = {
        .view = view,
        .sink = profile->sink,
        .string_uses = calloc(view->strings.list.count, sizeof *tables.string_uses),
        .module_libraries = calloc(view->model->modules.count + 1, sizeof(uint32_t)),
        .function_rows = calloc(view->functions.count, sizeof(uint32_t)),
    };
    spc_error *error = tables.string_uses && tables.module_libraries && tables.function_rows
                           ? write_tables(profile, &tables)
                           : spc_no_memory();
    SPC_VEC_FREE(&tables.strings);
    SPC_VEC_FREE(&tables.sources);
    SPC_VEC_FREE(&tables.libraries);
    SPC_VEC_FREE(&tables.functions);
    SPC_VEC_FREE(&tables.symbols);
    SPC_VEC_FREE(&tables.frames);
    free(tables.string_uses);
    free(tables.module_libraries);
    free(tables.function_rows);
    spc_map_free(&tables.function_index);
    spc_map_free(&tables.symbol_index);
    return error;
}
