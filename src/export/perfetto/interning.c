/* Perfetto's interned data: each sequence defines a stack and its parts when it first uses them. */
#include "export/perfetto/perfetto.h"

struct usage {
    uint64_t stacks;
    uint32_t frame;
};

static int compare_usage(const void *left, const void *right)
{
    const struct usage *a = left, *b = right;
    if (a->stacks != b->stacks)
        return a->stacks > b->stacks ? -1 : 1;
    return a->frame < b->frame ? -1 : 1;
}

/* Every stack lists all its frames, so those that most stacks hold get the shortest ids. */
static void rank_frames(spc_perfetto *trace, uint32_t *stacks_below, struct usage *usages)
{
    const spc_view *view = trace->view;
    for (size_t i = view->node_count; i--;) {
        if (!view->node_is_used[i])
            continue;
        uint32_t stacks = SPC_MAX(stacks_below[i], 1);
        usages[view->nodes[i].frame].stacks += stacks;
        if (view->nodes[i].parent != SPC_NONE)
            stacks_below[view->nodes[i].parent] += stacks;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < view->model->frames.count; i++)
        if (usages[i].stacks)
            usages[count++] = (struct usage){usages[i].stacks, i};
    qsort(usages, count, sizeof *usages, compare_usage);
    uint32_t id = 1;
    for (size_t i = 0; i < count; i++) {
        trace->first_frame_ids[usages[i].frame] = id;
        id += view->frames[usages[i].frame].line_count;
    }
}

spc_error *spc_perfetto_number_frames(spc_perfetto *trace)
{
    const spc_view *view = trace->view;
    const size_t counts[SPC_INTERNED_KINDS] = {
        [SPC_INTERNED_STACK] = view->node_count,
        [SPC_INTERNED_FRAME] = view->model->frames.count,
        [SPC_INTERNED_NAME] = view->strings.list.count,
        [SPC_INTERNED_FILE] = view->strings.list.count,
        [SPC_INTERNED_MODULE] = view->model->modules.count + 1,
        [SPC_INTERNED_THREAD] = view->model->threads.count,
        [SPC_INTERNED_CONTEXT] = (PERFETTO_MAX_CPUS + 1) * PERFETTO_MODES + 1,
    };
    for (size_t kind = 0; kind < SPC_INTERNED_KINDS; kind++)
        trace->first_bits[kind + 1] = trace->first_bits[kind] + counts[kind];

    trace->path = calloc(SPC_STACK_CAPACITY, sizeof *trace->path);
    trace->first_frame_ids = calloc(view->model->frames.count, sizeof *trace->first_frame_ids);
    uint32_t *stacks_below = calloc(view->node_count, sizeof *stacks_below);
    struct usage *usages = calloc(view->model->frames.count, sizeof *usages);
    bool has_memory = trace->path && trace->first_frame_ids && stacks_below && usages;
    if (has_memory)
        rank_frames(trace, stacks_below, usages);
    free(stacks_below);
    free(usages);
    return has_memory ? NULL : spc_no_memory();
}

/* Returns true the first time that it is asked about a thing. */
static inline bool is_new(const spc_perfetto *trace, spc_sequence *sequence, spc_interned_kind kind,
                          size_t index)
{
    size_t bit = trace->first_bits[kind] + index;
    uint8_t *byte = &sequence->interned[bit / 8], mask = (uint8_t)(1U << bit % 8);
    if (*byte & mask)
        return false;
    *byte |= mask;
    return true;
}

/* Other events' stacks are mostly few, so this guesses that all are the main event's. */
void spc_perfetto_prefetch(void *context, const uint32_t *stacks, size_t count)
{
    const spc_perfetto *trace = context;
    const uint8_t *interned = trace->sequences[trace->view->main_event].interned;
    uint32_t fresh[SPC_VIEW_BATCH];
    size_t fresh_count = 0;
    for (size_t i = 0; interned && i < count; i++) {
        size_t bit = trace->first_bits[SPC_INTERNED_STACK] + stacks[i];
        fresh[fresh_count] = stacks[i];
        fresh_count += !(interned[bit / 8] >> bit % 8 & 1);
    }
    spc_view_prefetch_stacks(trace->view, fresh, fresh_count);
}

static size_t begin_item(spc_buffer *out, unsigned table, uint64_t id)
{
    size_t item = spc_proto_begin(out, table);
    spc_proto_int(out, ITEM_ID, id);
    return item;
}

void spc_perfetto_intern_text(spc_buffer *out, unsigned table, uint64_t id, const char *text)
{
    size_t item = begin_item(out, table, id);
    spc_proto_text(out, ITEM_TEXT, text);
    spc_proto_end(out, item);
}

/* Without an address range, a mapping and its frames serve every process. */
static void intern_module(spc_perfetto *trace, uint32_t module)
{
    spc_buffer *out = trace->out;
    const char *path = trace->view->model->modules.items[module].path;
    const spc_build_id *build_id = spc_view_build_id(trace->view, module);
    path += *path == '/'; /* The trace processor puts one in front. */
    size_t item = begin_item(out, INTERNED_MAPPING_PATH, module + 1);
    spc_proto_clean_text(out, ITEM_TEXT, path, strlen(path));
    spc_proto_end(out, item);
    if (build_id->size) {
        item = begin_item(out, INTERNED_BUILD_ID, module + 1);
        spc_proto_bytes(out, ITEM_TEXT, build_id->bytes, build_id->size);
        spc_proto_end(out, item);
    }
    item = begin_item(out, INTERNED_MAPPING, module + 1);
    spc_proto_int(out, MAPPING_PATH, module + 1);
    spc_proto_nonzero(out, MAPPING_BUILD_ID, build_id->size ? module + 1 : 0);
    spc_proto_end(out, item);
}

/* Returns the id of a module's mapping. Older viewers need one for frames outside any, too. */
static uint32_t intern_mapping(spc_perfetto *trace, spc_sequence *sequence, uint32_t module)
{
    uint32_t index = module == SPC_NONE ? (uint32_t)trace->view->model->modules.count : module;
    if (is_new(trace, sequence, SPC_INTERNED_MODULE, index)) {
        if (module == SPC_NONE)
            spc_proto_end(trace->out, begin_item(trace->out, INTERNED_MAPPING, index + 1));
        else
            intern_module(trace, module);
    }
    return index + 1;
}

static void intern_frame(spc_perfetto *trace, spc_sequence *sequence, uint32_t index)
{
    static const uint8_t kinds[SPC_FRAME_MARKER + 1] = {[SPC_FRAME_NATIVE] = KIND_NATIVE,
                                                        [SPC_FRAME_KERNEL] = KIND_KERNEL,
                                                        [SPC_FRAME_JIT] = KIND_JIT,
                                                        [SPC_FRAME_PYTHON] = KIND_INTERPRETED};
    const spc_view *view = trace->view;
    const spc_view_frame *frame = &view->frames[index];
    const spc_frame_def *definition = &view->model->frames.items[index];
    const spc_symbol_def *symbol = spc_view_symbol(view, index);
    spc_buffer *out = trace->out;
    uint32_t mapping = intern_mapping(trace, sequence, definition->module);
    for (uint32_t level = 0; level < frame->line_count; level++) {
        const spc_view_line *line = &view->lines.items[frame->first_line + level];
        uint32_t name = view->functions.items[line->function].name;
        uint32_t file = view->functions.items[line->function].file;
        if (is_new(trace, sequence, SPC_INTERNED_NAME, name))
            spc_perfetto_intern_text(out, INTERNED_FUNCTION_NAME, name, spc_view_text(view, name));
        if (file && is_new(trace, sequence, SPC_INTERNED_FILE, file))
            spc_perfetto_intern_text(out, INTERNED_SOURCE_PATH, file, spc_view_text(view, file));
        size_t item = begin_item(out, INTERNED_FRAME, trace->first_frame_ids[index] + level);
        spc_proto_int(out, FRAME_NAME, name);
        spc_proto_int(out, FRAME_MAPPING, mapping);
        spc_proto_int(out, FRAME_RELATIVE_PC,
                      symbol->has_address ? symbol->address : spc_view_offset(view, index));
        spc_proto_nonzero(out, FRAME_SOURCE_PATH, file);
        spc_proto_nonzero(out, FRAME_LINE, line->line);
        spc_proto_nonzero(out, FRAME_KIND, kinds[frame->kind]);
        spc_proto_end(out, item);
    }
}

static void intern_stack(spc_perfetto *trace, spc_sequence *sequence, uint32_t stack)
{
    const spc_view *view = trace->view;
    uint32_t *path = trace->path;
    size_t depth = 0, lines = 0;
    for (uint32_t node = stack; node != SPC_NONE; node = view->nodes[node].parent) {
        uint32_t frame = view->nodes[node].frame;
        if (is_new(trace, sequence, SPC_INTERNED_FRAME, frame))
            intern_frame(trace, sequence, frame);
        path[depth++] = frame;
        lines += view->frames[frame].line_count;
    }
    size_t item = begin_item(trace->out, INTERNED_CALLSTACK, stack + 1);
    uint8_t *at = spc_buffer_room(trace->out, lines * SPC_PROTO_FIELD_MAX);
    if (!at)
        return;
    while (depth--) {
        uint32_t id = trace->first_frame_ids[path[depth]];
        for (uint32_t end = id + view->frames[path[depth]].line_count; id < end; id++)
            at = spc_proto_put(at, CALLSTACK_FRAME, id);
    }
    spc_buffer_commit(trace->out, at);
    spc_proto_end(trace->out, item);
}

static void intern_thread(spc_perfetto *trace, uint32_t thread)
{
    size_t item = begin_item(trace->out, INTERNED_TASK_CONTEXT, thread + 1);
    spc_proto_int(trace->out, TASK_CONTEXT_PID, spc_perfetto_pid(trace, thread));
    spc_proto_int(trace->out, TASK_CONTEXT_TID, spc_perfetto_tid(trace, thread));
    spc_proto_end(trace->out, item);
}

static void intern_context(spc_buffer *out, const spc_entry *entry)
{
    size_t item = begin_item(out, INTERNED_EXECUTION_CONTEXT, spc_context_id(entry));
    if (entry->cpu < PERFETTO_MAX_CPUS)
        spc_proto_int(out, EXECUTION_CONTEXT_CPU, entry->cpu);
    spc_proto_nonzero(out, EXECUTION_CONTEXT_MODE, entry->mode);
    spc_proto_end(out, item);
}

void spc_perfetto_intern(spc_perfetto *trace, spc_sequence *sequence, const spc_entry *entry,
                         uint32_t thread)
{
    bool has_contexts = !trace->view->options->perfetto_legacy;
    bool new_stack = is_new(trace, sequence, SPC_INTERNED_STACK, entry->stack);
    bool new_thread = has_contexts && is_new(trace, sequence, SPC_INTERNED_THREAD, thread);
    bool new_context = has_contexts && entry->kind == SPC_ENTRY_SAMPLE &&
                       is_new(trace, sequence, SPC_INTERNED_CONTEXT, spc_context_id(entry));
    if (!new_stack && !new_thread && !new_context)
        return;
    size_t interned = spc_proto_begin(trace->out, PACKET_INTERNED_DATA);
    if (new_stack)
        intern_stack(trace, sequence, entry->stack);
    if (new_thread)
        intern_thread(trace, thread);
    if (new_context)
        intern_context(trace->out, entry);
    spc_proto_end(trace->out, interned);
}
