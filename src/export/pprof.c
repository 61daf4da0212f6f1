/* pprof profiles. A location is a frame; ids are the view's indexes plus one. */
#include "base/text.h"
#include "export/print.h"
#include "export/protobuf.h"
#include "export/tally.h"
#include "export/writers.h"

/* Field numbers, each under its message's name. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    LABEL_NUMBER = 3,
    LABEL_UNIT = 4,
    ITEM_ID = 1, /* Of a mapping, location or function. */
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINES = 10,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5
};

struct mapping {
    bool is_used;
    bool has_functions, has_files, has_lines, has_inlines;
    uint64_t lowest, highest; /* Addresses of frames. */
};

/* The encoded labels of a task, in `label_bytes`. */
struct labels {
    size_t start, size;
};

struct profile {
    const spc_view *view;
    spc_sink *sink;
    spc_buffer *out;
    spc_strings strings; /* They follow the view's in the string table. */
    spc_buffer text;
    spc_tally tally;
    uint32_t *first_values; /* For each event, the index of its first sample type. */
    uint32_t value_count;
    struct labels *labels;
    spc_buffer label_bytes;
    struct mapping *mappings;
};

/* Returns the index of the text, cleaned, and a suffix. Failure marks the output as failed. */
static uint64_t joined_string(struct profile *profile, const char *text, const char *suffix)
{
    profile->text.size = 0;
    spc_buffer_clean_text(&profile->text, text, strlen(text));
    spc_buffer_text(&profile->text, suffix);
    if (!profile->text.size && !profile->text.failed)
        return 0;
    uint32_t id = 0;
    if (profile->text.failed ||
        spc_strings_intern(&profile->strings, (char *)profile->text.data, profile->text.size, &id))
        profile->out->failed = true;
    return profile->view->strings.list.count + id;
}

static uint64_t string(struct profile *profile, const char *text)
{
    return joined_string(profile, text, "");
}

static void write_type(struct profile *profile, unsigned field, uint64_t name, bool is_time)
{
    size_t type = spc_proto_begin(profile->out, field);
    spc_proto_int(profile->out, TYPE_NAME, name);
    spc_proto_int(profile->out, TYPE_UNIT, string(profile, is_time ? "nanoseconds" : "count"));
    spc_proto_end(profile->out, type);
}

/* Off-CPU time has a weight alone, unless it is the main event. */
static bool has_count(const spc_view *view, uint32_t event)
{
    return event == view->main_event || view->model->events.items[event].kind != SPC_EVENT_OFF_CPU;
}

static void write_event_types(struct profile *profile, uint32_t index)
{
    const spc_view *view = profile->view;
    const spc_event_def *event = &view->model->events.items[index];
    bool is_main = index == view->main_event, is_time = event->flags & SPC_EVENT_IN_NANOSECONDS;
    uint64_t name =
        string(profile, is_main && event->flags & SPC_EVENT_CPU_CLOCK ? "cpu" : event->name);
    profile->first_values[index] = profile->value_count;
    profile->value_count += 1 + has_count(view, index);
    if (has_count(view, index))
        write_type(profile, PROFILE_SAMPLE_TYPE,
                   is_main ? string(profile, "samples")
                           : joined_string(profile, event->name, "_samples"),
                   false);
    write_type(profile, PROFILE_SAMPLE_TYPE, name, is_time);
    if (!is_main)
        return;
    spc_proto_int(profile->out, PROFILE_DEFAULT_TYPE, name);
    write_type(profile, PROFILE_PERIOD_TYPE, name, is_time);
    uint64_t period = is_time ? spc_event_interval(event) : event->period;
    if (!period)
        period = view->events[index].weight / view->events[index].samples;
    spc_proto_nonzero(profile->out, PROFILE_PERIOD, SPC_MIN(period, INT64_MAX));
}

static void write_header(struct profile *profile)
{
    const spc_view *view = profile->view;
    const spc_recording_def *recording = &view->model->recording;
    write_event_types(profile, view->main_event);
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (i != view->main_event && has_count(view, i) && view->selection.events[i])
            write_event_types(profile, i);
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (!has_count(view, i) && view->events[i].samples)
            write_event_types(profile, i);
    spc_proto_nonzero(profile->out, PROFILE_TIME, spc_view_wall_time(view, view->start_time));
    if (recording->flags & SPC_RECORDING_TIMED)
        spc_proto_nonzero(profile->out, PROFILE_DURATION, view->end_time - view->start_time);
    spc_proto_nonzero(profile->out, PROFILE_COMMENT, string(profile, recording->command));
}

static void add_text_label(struct profile *profile, const char *key, const char *text)
{
    spc_buffer *out = &profile->label_bytes;
    size_t label = spc_proto_begin(out, SAMPLE_LABEL);
    spc_proto_int(out, LABEL_KEY, string(profile, key));
    spc_proto_int(out, LABEL_TEXT, string(profile, text));
    spc_proto_end(out, label);
}

static void add_id_label(struct profile *profile, const char *key, int32_t id)
{
    if (id < 0)
        return;
    spc_buffer *out = &profile->label_bytes;
    size_t label = spc_proto_begin(out, SAMPLE_LABEL);
    spc_proto_int(out, LABEL_KEY, string(profile, key));
    spc_proto_int(out, LABEL_NUMBER, (uint32_t)id);
    /* pprof drops a zero that has no unit. The key is the unit that it assumes for the others. */
    if (id == 0)
        spc_proto_int(out, LABEL_UNIT, string(profile, key));
    spc_proto_end(out, label);
}

static spc_error *write_labels(struct profile *profile, uint32_t index)
{
    struct labels *labels = &profile->labels[index];
    if (!labels->size) {
        const spc_model *model = profile->view->model;
        const spc_task_def *task = &model->tasks.items[index];
        const spc_thread_def *thread = &model->threads.items[task->thread];
        labels->start = profile->label_bytes.size;
        add_id_label(profile, "pid", model->processes.items[thread->process].pid);
        add_id_label(profile, "tid", thread->tid);
        add_text_label(profile, "comm", task->process_name);
        add_text_label(profile, "thread", task->thread_name);
        SPC_TRY(spc_buffer_check(&profile->label_bytes));
        labels->size = profile->label_bytes.size - labels->start;
    }
    spc_buffer_append(profile->out, profile->label_bytes.data + labels->start, labels->size);
    return NULL;
}

static spc_error *write_sample(struct profile *profile, const spc_tally_row *row)
{
    const spc_node *nodes = profile->view->nodes;
    spc_buffer *out = profile->out;
    size_t sample = spc_proto_begin(out, PROFILE_SAMPLE);
    size_t list = spc_proto_begin(out, SAMPLE_LOCATIONS);
    uint8_t *at = spc_buffer_room(out, SPC_STACK_CAPACITY * SPC_VARINT_MAX);
    if (!at)
        return spc_no_memory();
    for (uint32_t node = row->stack; node != SPC_NONE; node = nodes[node].parent)
        at = spc_varint_put(at, nodes[node].frame + 1);
    spc_buffer_commit(out, at);
    spc_proto_end(out, list);

    uint32_t first = profile->first_values[row->event];
    uint32_t last = first + has_count(profile->view, row->event);
    list = spc_proto_begin(out, SAMPLE_VALUES);
    for (uint32_t i = 0; i < profile->value_count; i++)
        spc_buffer_varint(out, i == last    ? SPC_MIN(row->weight, INT64_MAX)
                               : i == first ? row->samples
                                            : 0);
    spc_proto_end(out, list);
    SPC_TRY(write_labels(profile, row->task));
    spc_proto_end(out, sample);
    return spc_sink_poll(profile->sink);
}

static bool is_mapped_file(const spc_module_def *module)
{
    return module->kind == SPC_MODULE_FILE || module->kind == SPC_MODULE_VDSO;
}

/* What turns a frame's offset into an address in the module's first mapping. */
static uint64_t bias_of(const spc_module_def *module)
{
    if (is_mapped_file(module))
        return module->map_start - module->map_offset;
    return spc_module_is_kernel(module) ? module->map_start : 0;
}

static void note_frame(struct mapping *mapping, const spc_view *view, const spc_view_frame *frame,
                       uint64_t address)
{
    mapping->lowest = mapping->is_used ? SPC_MIN(mapping->lowest, address) : address;
    mapping->highest = SPC_MAX(mapping->highest, address);
    mapping->is_used = true;
    const spc_view_line *line = &view->lines.items[frame->first_line];
    mapping->has_functions |= frame->origin != SPC_ORIGIN_NONE;
    mapping->has_files |= view->functions.items[line->function].file != 0;
    mapping->has_lines |= line->line != 0;
    mapping->has_inlines |=
        frame->line_count > 1 || (line->line && frame->kind == SPC_FRAME_NATIVE);
}

static void write_location(struct profile *profile, uint32_t index)
{
    const spc_view *view = profile->view;
    const spc_view_frame *frame = &view->frames[index];
    const spc_frame_def *definition = &view->model->frames.items[index];
    spc_buffer *out = profile->out;
    size_t location = spc_proto_begin(out, PROFILE_LOCATION);
    spc_proto_int(out, ITEM_ID, index + 1);
    uint64_t address = definition->is_marker ? 0 : spc_frame_lookup_offset(definition);
    if (definition->module != SPC_NONE) {
        address += bias_of(&view->model->modules.items[definition->module]);
        note_frame(&profile->mappings[definition->module], view, frame, address);
        spc_proto_int(out, LOCATION_MAPPING, definition->module + 1);
    }
    spc_proto_nonzero(out, LOCATION_ADDRESS, address);
    for (uint32_t level = frame->line_count; level--;) {
        const spc_view_line *line = &view->lines.items[frame->first_line + level];
        size_t message = spc_proto_begin(out, LOCATION_LINE);
        spc_proto_int(out, LINE_FUNCTION, line->function + 1);
        spc_proto_nonzero(out, LINE_NUMBER, line->line);
        spc_proto_end(out, message);
    }
    spc_proto_end(out, location);
}

/* The range is the first mapping's, widened to hold the frames from the module's other ones. */
static void write_range(spc_buffer *out, const spc_module_def *module,
                        const struct mapping *mapping)
{
    uint64_t start = mapping->lowest, limit = mapping->highest;
    spc_total_add(&limit, 1);
    if (module->kind != SPC_MODULE_JITDUMP && module->map_size) {
        uint64_t end = module->map_start;
        spc_total_add(&end, module->map_size);
        start = mapping->is_used ? SPC_MIN(start, module->map_start) : module->map_start;
        limit = SPC_MAX(limit, end);
    }
    spc_proto_int(out, MAPPING_START, start);
    spc_proto_int(out, MAPPING_LIMIT, limit);
    if (is_mapped_file(module))
        spc_proto_nonzero(out, MAPPING_OFFSET, start - bias_of(module));
}

static void write_mapping(struct profile *profile, uint32_t index)
{
    const spc_module_def *module = &profile->view->model->modules.items[index];
    const spc_build_id *build_id = spc_view_build_id(profile->view, index);
    const struct mapping *mapping = &profile->mappings[index];
    char digits[2 * SPC_MAX_BUILD_ID + 1];
    spc_text_hex(build_id->bytes, build_id->size, digits);
    spc_buffer *out = profile->out;
    size_t message = spc_proto_begin(out, PROFILE_MAPPING);
    spc_proto_int(out, ITEM_ID, index + 1);
    write_range(out, module, mapping);
    spc_proto_nonzero(out, MAPPING_FILE, string(profile, module->path));
    spc_proto_nonzero(out, MAPPING_BUILD_ID, string(profile, digits));
    spc_proto_nonzero(out, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
    spc_proto_nonzero(out, MAPPING_HAS_FILES, mapping->has_files);
    spc_proto_nonzero(out, MAPPING_HAS_LINES, mapping->has_lines);
    spc_proto_nonzero(out, MAPPING_HAS_INLINES, mapping->has_inlines);
    spc_proto_end(out, message);
}

/* The busiest thread's program, or else the first file that has frames. */
static uint32_t main_module(const struct profile *profile)
{
    const spc_model *model = profile->view->model;
    uint32_t process = model->threads.items[spc_view_busiest_thread(profile->view)].process;
    uint32_t module = model->processes.items[process].executable;
    for (uint32_t i = 0; module == SPC_NONE && i < model->modules.count; i++)
        if (profile->mappings[i].is_used && model->modules.items[i].kind == SPC_MODULE_FILE)
            module = i;
    return module;
}

static spc_error *write_code(struct profile *profile)
{
    const spc_model *model = profile->view->model;
    for (uint32_t i = 0; i < model->frames.count; i++) {
        if (profile->view->frames[i].line_count)
            write_location(profile, i);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    uint32_t first = main_module(profile);
    if (first != SPC_NONE)
        write_mapping(profile, first);
    for (uint32_t i = 0; i < model->modules.count; i++) {
        if (i != first && profile->mappings[i].is_used)
            write_mapping(profile, i);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    return NULL;
}

/* Where the two names agree, pprof takes brackets for C++ and cuts them out: all of "<module>". */
static bool needs_protection(const spc_view *view, const spc_view_function *function)
{
    return function->name == function->system_name &&
           strpbrk(spc_view_text(view, function->name), "<(");
}

static spc_error *write_functions(struct profile *profile)
{
    const spc_view *view = profile->view;
    spc_buffer *out = profile->out;
    for (uint32_t i = 0; i < view->functions.count; i++) {
        const spc_view_function *function = &view->functions.items[i];
        size_t message = spc_proto_begin(out, PROFILE_FUNCTION);
        spc_proto_int(out, ITEM_ID, i + 1);
        spc_proto_int(out, FUNCTION_NAME, function->name);
        if (!needs_protection(view, function))
            spc_proto_int(out, FUNCTION_SYSTEM_NAME, function->system_name);
        spc_proto_nonzero(out, FUNCTION_FILE, function->file);
        spc_proto_nonzero(out, FUNCTION_START_LINE, function->start_line);
        spc_proto_end(out, message);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    return NULL;
}

static spc_error *write_strings(struct profile *profile, const spc_strings *strings)
{
    SPC_VEC_EACH (text, &strings->list) {
        spc_proto_bytes(profile->out, PROFILE_STRING, text->text, text->length);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    return NULL;
}

static spc_error *write_profile(struct profile *profile)
{
    SPC_TRY(spc_tally_count(profile->view, SPC_NONE, &profile->tally));
    write_header(profile);
    SPC_VEC_EACH (row, &profile->tally)
        SPC_TRY(write_sample(profile, row));
    SPC_TRY(write_code(profile));
    SPC_TRY(write_functions(profile));
    SPC_TRY(write_strings(profile, &profile->view->strings));
    return write_strings(profile, &profile->strings);
}

spc_error *spc_export_pprof(const spc_view *view, spc_sink *sink)
{
    const spc_model *model = view->model;
    struct profile profile = {
        .view = view,
        .sink = sink,
        .out = &sink->buffer,
        .first_values = calloc(model->events.count, sizeof *profile.first_values),
        .labels = calloc(model->tasks.count, sizeof *profile.labels),
        .mappings = calloc(model->modules.count + 1, sizeof *profile.mappings),
    };
    spc_error *error = profile.first_values && profile.labels && profile.mappings
                           ? write_profile(&profile)
                           : spc_no_memory();
    spc_strings_free(&profile.strings);
    spc_buffer_free(&profile.text);
    SPC_VEC_FREE(&profile.tally);
    free(profile.first_values);
    free(profile.labels);
    spc_buffer_free(&profile.label_bytes);
    free(profile.mappings);
    return error;
}
