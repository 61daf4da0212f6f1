/* Writing the Firefox Profiler's libraries and shared tables. */
#include "export/firefox/tables.h"

#include "base/text.h"

#include <stddef.h>

enum {
    BREAKPAD_ID_SIZE = 16
};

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
    spc_buffer *out = &tables->profile->sink->buffer;
    spc_buffer_text(out, "\"libs\":[");
    SPC_VEC_EACH (library, &tables->libraries) {
        const char *path = model->modules.items[*library].path;
        const spc_build_id *build_id = spc_view_build_id(tables->view, *library);
        char digits[2 * SPC_MAX_BUILD_ID + 1];
        spc_text_hex(build_id->bytes, build_id->size, digits);
        spc_json_string(out, library != tables->libraries.items ? ",{\"name\":" : "{\"name\":",
                        spc_base_name(path));
        spc_json_string(out, ",\"path\":", path);
        spc_json_string(out, ",\"debugName\":", spc_base_name(path));
        spc_json_string(out, ",\"debugPath\":", path);
        spc_json_string(out, ",\"arch\":", model->recording.architecture);
        write_breakpad_id(out, build_id, model->recording.flags & SPC_RECORDING_BIG_ENDIAN);
        if (build_id->size)
            spc_json_string(out, ",\"codeId\":", digits);
        spc_buffer_text(out, build_id->size ? "}" : ",\"codeId\":null}");
        SPC_TRY(spc_sink_poll(tables->profile->sink));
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
    {"subcategory", offsetof(struct frame_row, subcategory)},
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
    {"lib", offsetof(struct resource_row, library)},
    {"name", offsetof(struct resource_row, name)},
    {"host", CONSTANT, "null"},
    {"type", offsetof(struct resource_row, type)},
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

static spc_error *write_tables(const struct tables *tables)
{
    spc_sink *sink = tables->profile->sink;
    SPC_TRY(write_libraries(tables));
    spc_buffer_text(&sink->buffer, ",\"shared\":{\"stringArray\":[");
    for (size_t i = 0; i < tables->strings.count; i++) {
        spc_json_string(&sink->buffer, i ? "," : "", tables->strings.items[i]);
        SPC_TRY(spc_sink_poll(sink));
    }
    spc_buffer_byte(&sink->buffer, ']');
    SPC_TRY(WRITE_TABLE(sink, "sources", source_columns, &tables->sources));
    SPC_TRY(WRITE_TABLE(sink, "resourceTable", resource_columns, &tables->resources));
    SPC_TRY(WRITE_TABLE(sink, "nativeSymbols", symbol_columns, &tables->symbols));
    SPC_TRY(WRITE_TABLE(sink, "funcTable", function_columns, &tables->functions));
    SPC_TRY(WRITE_TABLE(sink, "frameTable", frame_columns, &tables->frames));
    spc_buffer_byte(&sink->buffer, ',');
    SPC_TRY(spc_firefox_write_stacks(tables->profile));
    spc_buffer_byte(&sink->buffer, '}');
    return NULL;
}

spc_error *spc_firefox_write_tables(const spc_firefox *profile)
{
    struct tables tables;
    spc_error *error = spc_firefox_tables_init(&tables, profile);
    if (!error)
        error = write_tables(&tables);
    spc_firefox_tables_free(&tables);
    return error;
}
