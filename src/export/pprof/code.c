/* pprof's description of the code: locations, mappings and functions. */
#include "export/pprof/pprof.h"

#include "base/text.h"

struct spc_mapping_use {
    bool is_used;
    bool has_functions, has_files, has_lines, has_inlines;
    uint64_t lowest, highest; /* Addresses of frames. */
};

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

static void note_frame(struct spc_mapping_use *mapping, const spc_view *view,
                       const spc_view_frame *frame, uint64_t address)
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

static void write_location(spc_pprof *profile, uint32_t index)
{
    const spc_view *view = profile->view;
    const spc_view_frame *frame = &view->frames[index];
    const spc_frame_def *definition = &view->model->frames.items[index];
    spc_buffer *out = profile->out;
    size_t location = spc_proto_begin(out, PROFILE_LOCATION);
    spc_proto_int(out, ITEM_ID, index + 1);
    uint64_t address = definition->is_marker ? 0 : spc_view_offset(view, index);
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
                        const struct spc_mapping_use *mapping)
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

/*
 * pprof names a mapping without functions from the file at its path, and has only a build id to
 * check that by. Where that file is known to be another, our offsets must pass for functions.
 */
static bool would_be_misnamed(const spc_view *view, uint32_t module)
{
    const spc_module_status *status = &view->model->module_statuses.items[module];
    return status->match == SPC_MATCH_MISMATCH && !spc_view_build_id(view, module)->size;
}

static void write_mapping(spc_pprof *profile, uint32_t index)
{
    const spc_module_def *module = &profile->view->model->modules.items[index];
    const spc_build_id *build_id = spc_view_build_id(profile->view, index);
    const struct spc_mapping_use *mapping = &profile->mappings[index];
    char digits[2 * SPC_MAX_BUILD_ID + 1];
    spc_text_hex(build_id->bytes, build_id->size, digits);
    spc_buffer *out = profile->out;
    size_t message = spc_proto_begin(out, PROFILE_MAPPING);
    spc_proto_int(out, ITEM_ID, index + 1);
    write_range(out, module, mapping);
    spc_proto_nonzero(out, MAPPING_FILE, spc_pprof_string(profile, module->path));
    spc_proto_nonzero(out, MAPPING_BUILD_ID, spc_pprof_string(profile, digits));
    spc_proto_nonzero(out, MAPPING_HAS_FUNCTIONS,
                      mapping->has_functions || would_be_misnamed(profile->view, index));
    spc_proto_nonzero(out, MAPPING_HAS_FILES, mapping->has_files);
    spc_proto_nonzero(out, MAPPING_HAS_LINES, mapping->has_lines);
    spc_proto_nonzero(out, MAPPING_HAS_INLINES, mapping->has_inlines);
    spc_proto_end(out, message);
}

/* The busiest thread's program, or else the first file that has frames. */
static uint32_t main_module(const spc_pprof *profile)
{
    const spc_model *model = profile->view->model;
    uint32_t process = model->threads.items[spc_view_busiest_thread(profile->view)].process;
    uint32_t module = model->processes.items[process].executable;
    for (uint32_t i = 0; module == SPC_NONE && i < model->modules.count; i++)
        if (profile->mappings[i].is_used && model->modules.items[i].kind == SPC_MODULE_FILE)
            module = i;
    return module;
}

static spc_error *write_locations_and_mappings(spc_pprof *profile)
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

static spc_error *write_functions(spc_pprof *profile)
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

spc_error *spc_pprof_write_code(spc_pprof *profile)
{
    profile->mappings = calloc(profile->view->model->modules.count + 1, sizeof *profile->mappings);
    spc_error *error = profile->mappings ? write_locations_and_mappings(profile) : spc_no_memory();
    free(profile->mappings);
    return error ? error : write_functions(profile);
}
