#include "spool/read_tables.h"

#include "spool/format.h"

enum {
    MAX_WARNINGS = 1024,
    PREFETCHED_RECORDS = 8
};

/* The fields of one record. A value out of range is an overrun, like a missing one. */
struct fields {
    spc_cursor cursor;
    spc_reader *reader;
    spc_model *model;
    bool out_of_memory;
};

static uint64_t get(struct fields *in)
{
    return spc_cursor_varint(&in->cursor);
}

static uint64_t get_up_to(struct fields *in, uint64_t largest)
{
    uint64_t value = get(in);
    if (value <= largest)
        return value;
    spc_cursor_fail(&in->cursor);
    return 0;
}

static uint32_t get_u32(struct fields *in)
{
    return (uint32_t)get_up_to(in, UINT32_MAX);
}

static uint64_t get_time(struct fields *in)
{
    return get_up_to(in, SPC_TIME_LIMIT - 1);
}

static int32_t get_i32(struct fields *in)
{
    int64_t value = spc_cursor_zigzag(&in->cursor);
    if (value < INT32_MIN || value > INT32_MAX)
        spc_cursor_fail(&in->cursor);
    return (int32_t)value;
}

static uint32_t get_index(struct fields *in, size_t count)
{
    if (count == 0)
        spc_cursor_fail(&in->cursor);
    return (uint32_t)get_up_to(in, count - 1);
}

static uint32_t get_optional(struct fields *in, size_t count)
{
    return (uint32_t)get_up_to(in, count) - 1;
}

static void *checked(struct fields *in, void *memory)
{
    in->out_of_memory |= !memory;
    return memory;
}

static const char *get_string(struct fields *in, bool is_path)
{
    spc_cursor text = spc_cursor_take(&in->cursor, get_up_to(in, SPC_MAX_TEXT));
    size_t length = spc_cursor_text_length(&text);
    if (length == 0)
        return "";
    spc_arena *arena = &in->model->arena;
    const char *copy = checked(in, is_path ? spc_arena_text(arena, text.at, length)
                                           : spc_arena_clean_text(arena, text.at, length));
    return copy ? copy : "";
}

static const char *get_text(struct fields *in)
{
    return get_string(in, false);
}

static const char *get_name(struct fields *in)
{
    const char *name = get_text(in);
    return *name ? name : "[unknown]";
}

static const char *get_path(struct fields *in)
{
    return get_string(in, true);
}

static void get_build_id(struct fields *in, spc_build_id *build_id)
{
    spc_cursor bytes = spc_cursor_take(&in->cursor, get_up_to(in, SPC_MAX_BUILD_ID));
    *build_id = (spc_build_id){.size = (uint8_t)spc_cursor_left(&bytes)};
    memcpy(build_id->bytes, bytes.at, build_id->size);
    build_id->is_padded = get_up_to(in, 1);
}

/* Reads the index of a definition that is new, or supersedes one; the table then holds it. */
static spc_error *get_slot(struct fields *in, unsigned table, size_t count, uint32_t *id)
{
    *id = (uint32_t)get_up_to(in, count);
    return spc_tables_pad(in->reader, table, (uint64_t)*id + 1);
}

static spc_error *read_counts(struct fields *in)
{
    spc_reader *reader = in->reader;
    uint64_t budget = spc_max_placeholders(spc_store_size(&reader->store));
    for (unsigned table = 0; table < SPC_TABLE_COUNT; table++) {
        uint32_t count = get_u32(in);
        size_t known = spc_table_size(in->model, table);
        if (count < known)
            return spc_spool_malformed("count of definitions");
        reader->placeholders += count - known;
        if (reader->placeholders > budget)
            return spc_fail(SPC_ERROR_LIMIT, "the spool exceeds the limit on lost definitions; "
                                             "make it again from the recording");
        SPC_TRY(spc_tables_pad(reader, table, count));
    }
    return NULL;
}

static void get_recording(struct fields *in, spc_recording_def *recording)
{
    recording->command = get_text(in);
    recording->workload = get_text(in);
    recording->hostname = get_text(in);
    recording->os_release = get_text(in);
    recording->architecture = get_text(in);
    recording->cpu_name = get_text(in);
    recording->perf_version = get_text(in);
    recording->cpu_count = get_u32(in);
    recording->flags = get_u32(in);
    recording->clock = get_i32(in);
    recording->start_time = get_time(in);
    uint64_t end_time = get_time(in);
    recording->end_time = SPC_MAX(end_time, recording->start_time);
    recording->wall_time = get_time(in);
    recording->wall_reference = get_time(in);
    recording->lost_records = get(in);
    recording->needed_copy_size = spc_cursor_left(&in->cursor) ? get_u32(in) : 0;
}

static spc_error *read_recording(struct fields *in)
{
    get_recording(in, &in->model->recording);
    return NULL;
}

static spc_label_def get_label(struct fields *in)
{
    const char *key = get_name(in);
    return (spc_label_def){key, get_text(in)};
}

static spc_error *read_label(struct fields *in)
{
    spc_label_def label = get_label(in);
    SPC_VEC_EACH (known, &in->model->labels) {
        if (strcmp(known->key, label.key) == 0) {
            *known = label;
            return NULL;
        }
    }
    if (in->model->labels.count == SPC_MAX_LABELS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d labels", SPC_MAX_LABELS);
    return SPC_VEC_PUSH(&in->model->labels, label);
}

/* Every run has a process, which bounds their number. */
static spc_error *read_run(struct fields *in)
{
    uint32_t id = get_index(in, in->model->processes.count);
    SPC_TRY(spc_tables_pad_runs(in->model, id + 1));
    spc_run_def *run = &in->model->runs.items[id];
    run->name = get_name(in);
    run->start_time = get_time(in);
    run->kernel_address = get(in);
    run->stack_method = (spc_stack_method)get_up_to(in, SPC_STACKS_LBR);
    run->label_count =
        (uint32_t)get_up_to(in, SPC_MIN(spc_cursor_left(&in->cursor), SPC_MAX_LABELS));
    spc_label_def *labels = spc_arena_alloc(&in->model->arena, run->label_count, sizeof *labels);
    if (!labels)
        return spc_no_memory();
    for (uint32_t i = 0; i < run->label_count; i++)
        labels[i] = get_label(in);
    run->labels = labels;
    run->event_count =
        (uint32_t)get_up_to(in, SPC_MIN(spc_cursor_left(&in->cursor), in->model->events.count));
    uint32_t *events = spc_arena_alloc(&in->model->arena, run->event_count, sizeof *events);
    if (!events)
        return spc_no_memory();
    for (uint32_t i = 0; i < run->event_count; i++)
        events[i] = get_index(in, in->model->events.count);
    run->events = events;
    get_recording(in, &run->recording);
    return NULL;
}

static spc_error *read_event(struct fields *in)
{
    uint32_t id;
    SPC_TRY(get_slot(in, SPC_TABLE_EVENTS, in->model->events.count, &id));
    spc_event_def *event = &in->model->events.items[id];
    event->name = get_name(in);
    event->kind = (spc_event_kind)get_up_to(in, SPC_EVENT_OFF_CPU);
    event->flags = get_u32(in);
    event->frequency = get(in);
    event->period = get(in);
    event->stack_method = (spc_stack_method)get_up_to(in, SPC_STACKS_LBR);
    event->stack_copy_size = get_u32(in);
    event->field_count = (uint32_t)get_up_to(in, SPC_MAX_FIELDS);
    spc_field_def *fields = spc_arena_alloc(&in->model->arena, event->field_count, sizeof *fields);
    if (!fields)
        return spc_no_memory();
    for (uint32_t i = 0; i < event->field_count; i++) {
        fields[i].name = get_name(in);
        fields[i].type = (spc_field_type)get_up_to(in, SPC_FIELD_STRING);
    }
    event->fields = fields;
    return NULL;
}

static spc_error *read_source(struct fields *in)
{
    uint32_t id;
    SPC_TRY(get_slot(in, SPC_TABLE_SOURCES, in->model->sources.count, &id));
    spc_source_def *source = &in->model->sources.items[id];
    source->event = get_index(in, in->model->events.count);
    source->perf_name = get_text(in);
    return NULL;
}

static spc_error *read_module(struct fields *in)
{
    size_t id = in->model->modules.count;
    SPC_TRY(spc_tables_pad(in->reader, SPC_TABLE_MODULES, id + 1));
    spc_module_def *module = &in->model->modules.items[id];
    module->kind = (spc_module_kind)get_up_to(in, SPC_MODULE_JITDUMP);
    module->path = get_path(in);
    get_build_id(in, &module->build_id);
    module->device_major = get_u32(in);
    module->device_minor = get_u32(in);
    module->inode = get(in);
    module->inode_generation = get(in);
    module->map_start = get(in);
    module->map_size = get(in);
    module->map_offset = get(in);
    module->reference_symbol = get_text(in);
    module->word_size = get_u32(in);
    module->pid = get_i32(in);
    module->image = get_u32(in);
    module->inherited_from = get_optional(in, id);
    if (module->inherited_from != SPC_NONE &&
        in->model->modules.items[module->inherited_from].kind != SPC_MODULE_ANONYMOUS)
        module->inherited_from = SPC_NONE;
    return NULL;
}

static spc_error *read_module_status(struct fields *in)
{
    uint32_t id = get_index(in, in->model->modules.count);
    if (in->cursor.overrun)
        return NULL;
    spc_module_status *status = &in->model->module_statuses.items[id];
    status->was_sought = get_up_to(in, 1);
    status->match = (spc_match)get_up_to(in, SPC_MATCH_BUILD_ID);
    status->file = get_path(in);
    get_build_id(in, &status->build_id);
    status->searched_count = (uint32_t)get_up_to(in, spc_cursor_left(&in->cursor));
    const char **searched =
        spc_arena_alloc(&in->model->arena, (size_t)status->searched_count + 1, sizeof *searched);
    if (!searched)
        return spc_no_memory();
    for (uint32_t i = 0; i < status->searched_count; i++)
        searched[i] = get_path(in);
    status->searched = searched;
    status->warning_code = get_text(in);
    status->cause = get_text(in);
    status->advice = get_text(in);
    status->holds_musl = spc_cursor_left(&in->cursor) && get_up_to(in, 1);
    return NULL;
}

static spc_error *read_frame(struct fields *in)
{
    uint64_t bits = get(in);
    spc_frame_def frame = {.mode = bits & SPC_MODE_MASK,
                           .is_return_address = bits & SPC_FRAME_BIT_RETURN,
                           .is_marker = bits & SPC_FRAME_BIT_MARKER};
    frame.module = get_optional(in, frame.is_marker ? 0 : in->model->modules.count);
    frame.offset = get_up_to(in, frame.is_marker ? SPC_MARKER_DAMAGED : UINT64_MAX);
    if (frame.mode > SPC_MODE_GUEST_KERNEL)
        spc_cursor_fail(&in->cursor);
    SPC_TRY(SPC_VEC_PUSH(&in->model->symbols, (spc_symbol_def){0}));
    return SPC_VEC_PUSH(&in->model->frames, frame);
}

static spc_error *read_nodes(struct fields *in)
{
    spc_model *model = in->model;
    size_t count = model->nodes.count, most = count + spc_cursor_left(&in->cursor) / 2 + 1;
    SPC_TRY(SPC_VEC_RESERVE(&model->nodes, most));
    SPC_TRY(SPC_VEC_RESERVE(&model->depths, most));
    for (spc_cursor cursor = in->cursor; spc_cursor_left(&cursor); count++) {
        uint64_t distance = spc_cursor_varint(&cursor), frame = spc_cursor_varint(&cursor);
        if (cursor.overrun || distance > count || frame >= model->frames.count ||
            count >= INT32_MAX)
            return spc_spool_malformed("stack");
        uint32_t parent = distance ? (uint32_t)(count - distance) : SPC_NONE;
        unsigned depth = distance ? model->depths.items[parent] + 1U : 1;
        if (depth > SPC_STACK_CAPACITY)
            return spc_fail(SPC_ERROR_LIMIT, "a stack exceeds the limit of %d frames",
                            SPC_MAX_FRAMES);
        model->nodes.items[count] = (spc_node){parent, (uint32_t)frame};
        model->depths.items[count] = (uint16_t)depth;
    }
    model->nodes.count = model->depths.count = count;
    return NULL;
}

static spc_error *read_process(struct fields *in)
{
    uint32_t id;
    SPC_TRY(get_slot(in, SPC_TABLE_PROCESSES, in->model->processes.count, &id));
    spc_process_def *process = &in->model->processes.items[id];
    process->pid = get_i32(in);
    process->parent_pid = get_i32(in);
    process->name = get_name(in);
    process->executable = get_optional(in, in->model->modules.count);
    process->run = spc_cursor_left(&in->cursor) ? (uint32_t)get_up_to(in, id) : 0;
    return process->run ? spc_tables_pad_runs(in->model, process->run + 1) : NULL;
}

static spc_error *read_thread(struct fields *in)
{
    uint32_t id;
    SPC_TRY(get_slot(in, SPC_TABLE_THREADS, in->model->threads.count, &id));
    spc_thread_def *thread = &in->model->threads.items[id];
    thread->process = get_index(in, in->model->processes.count);
    thread->tid = get_i32(in);
    thread->name = get_name(in);
    thread->flags = get_u32(in);
    thread->start_time = get_time(in);
    uint64_t end_time = get_time(in);
    thread->end_time = SPC_MAX(end_time, thread->start_time);
    return NULL;
}

static spc_error *read_task(struct fields *in)
{
    spc_task_def task = {.thread = get_index(in, in->model->threads.count)};
    task.thread_name = get_name(in);
    task.process_name = get_name(in);
    task.cgroup = spc_cursor_left(&in->cursor) ? get_text(in) : "";
    return SPC_VEC_PUSH(&in->model->tasks, task);
}

static spc_error *read_string(struct fields *in)
{
    const char *text = get_text(in);
    return SPC_VEC_PUSH(&in->model->strings, text);
}

static uint32_t get_symbol_string(struct fields *in, bool *is_lost)
{
    uint32_t id = get_index(in, in->model->strings.count);
    const char *text = in->model->strings.items[id];
    *is_lost |= text == spc_damaged_name;
    return *text ? id : 0;
}

static spc_error *read_symbol(struct fields *in)
{
    spc_model *model = in->model;
    uint32_t frame = get_index(in, model->frames.count);
    spc_symbol_def symbol = {.first_level = (uint32_t)model->levels.count};
    bool is_lost = false;
    symbol.origin = (uint8_t)get_up_to(in, SPC_ORIGIN_COUNT - 1);
    symbol.kind = (uint8_t)get_up_to(in, SPC_FRAME_PYTHON);
    symbol.name = get_symbol_string(in, &is_lost);
    uint64_t bits = get(in);
    symbol.has_range = bits & SPC_SYMBOL_BIT_RANGE;
    symbol.has_address = bits & SPC_SYMBOL_BIT_ADDRESS;
    symbol.start = symbol.has_range ? get(in) : 0;
    symbol.size = symbol.has_range ? get(in) : 0;
    symbol.address = symbol.has_address ? get(in) : 0;
    symbol.level_count = (uint8_t)get_up_to(in, SPC_MAX_INLINE_DEPTH);
    for (unsigned i = 0; i < symbol.level_count; i++) {
        spc_level_def level = {.name = get_symbol_string(in, &is_lost)};
        level.file = get_symbol_string(in, &is_lost);
        level.line = get_u32(in);
        level.start_line = get_u32(in);
        SPC_TRY(SPC_VEC_PUSH(&model->levels, level));
    }
    if (!in->cursor.overrun && !is_lost && !model->frames.items[frame].is_marker)
        model->symbols.items[frame] = symbol;
    return NULL;
}

static spc_error *read_symbol_level(struct fields *in)
{
    spc_symbol_level level = (spc_symbol_level)get_up_to(in, SPC_SYMBOLS_FULL);
    in->model->symbol_level = SPC_MAX(in->model->symbol_level, level);
    return NULL;
}

static spc_error *read_warning(struct fields *in)
{
    const char *code = get_name(in), *message = get_text(in);
    /* A damaged spool that was saved again has sound chunks, but still lacks definitions. */
    in->reader->is_damaged |=
        strcmp(code, SPC_WARN_DAMAGED_INPUT) == 0 || strcmp(code, SPC_WARN_TRUNCATED_INPUT) == 0;
    if (in->model->warnings.list.count >= MAX_WARNINGS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d warnings", MAX_WARNINGS);
    return spc_warn(&in->model->warnings, code, "%s", message);
}

/* Steps over a record. Symbols come in order of address, so their frames lie all over the table. */
static inline void prefetch_record(const spc_model *model, spc_cursor *records)
{
    uint64_t kind = spc_cursor_varint(records), size = spc_cursor_varint(records);
    spc_cursor fields = spc_cursor_take(records, size);
    uint64_t frame = kind == SPC_RECORD_SYMBOL ? spc_cursor_varint(&fields) : UINT64_MAX;
    if (frame < model->frames.count) {
        __builtin_prefetch(&model->frames.items[frame].is_marker);
        __builtin_prefetch(&model->symbols.items[frame].start, 1);
        __builtin_prefetch(&model->symbols.items[frame].has_address, 1);
    }
}

spc_error *spc_tables_begin(spc_model *model)
{
    model->recording = spc_blank_recording();
    return SPC_VEC_PUSH(&model->strings, "");
}

spc_error *spc_tables_read(spc_reader *reader, spc_cursor records)
{
    static const struct {
        const char *name;
        spc_error *(*read)(struct fields *in);
    } kinds[] = {
        [SPC_RECORD_COUNTS] = {"count of definitions", read_counts},
        [SPC_RECORD_MODULE_STATUS] = {"module status", read_module_status},
        [SPC_RECORD_RECORDING] = {"description", read_recording},
        [SPC_RECORD_WARNING] = {"warning", read_warning},
        [SPC_RECORD_EVENT] = {"event", read_event},
        [SPC_RECORD_SYMBOL_LEVEL] = {"symbol level", read_symbol_level},
        [SPC_RECORD_SOURCE] = {"source", read_source},
        [SPC_RECORD_MODULE] = {"module", read_module},
        [SPC_RECORD_FRAME] = {"frame", read_frame},
        [SPC_RECORD_NODES] = {"stack", read_nodes},
        [SPC_RECORD_PROCESS] = {"process", read_process},
        [SPC_RECORD_THREAD] = {"thread", read_thread},
        [SPC_RECORD_TASK] = {"task", read_task},
        [SPC_RECORD_STRING] = {"string", read_string},
        [SPC_RECORD_SYMBOL] = {"symbol", read_symbol},
        [SPC_RECORD_LABEL] = {"label", read_label},
        [SPC_RECORD_RUN] = {"run", read_run},
    };
    spc_cursor ahead = records;
    for (int i = 0; i < PREFETCHED_RECORDS; i++)
        prefetch_record(&reader->model, &ahead);
    while (spc_cursor_left(&records)) {
        prefetch_record(&reader->model, &ahead);
        uint64_t kind = spc_cursor_varint(&records), size = spc_cursor_varint(&records);
        struct fields in = {spc_cursor_take(&records, size), reader, &reader->model, false};
        if (records.overrun)
            return spc_spool_malformed("record");
        if (kind >= SPC_COUNT(kinds) || !kinds[kind].read) {
            if (spc_kind_is_required(kind))
                return spc_spool_too_new("record kind", kind);
            continue;
        }
        SPC_TRY(kinds[kind].read(&in));
        if (in.out_of_memory)
            return spc_no_memory();
        if (in.cursor.overrun)
            return spc_spool_malformed(kinds[kind].name);
    }
    return NULL;
}
