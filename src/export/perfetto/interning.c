/* Perfetto's interned data: each sequence defines the stacks that it uses, and their parts. */
#include "export/perfetto/perfetto.h"

enum {
    PART_WORDS = 256, /* Of marks, for one part of the output. */
    PACKET_TARGET = 64 << 10
};

struct definer {
    const spc_perfetto *trace;
    uint32_t event;
    spc_interned_kind kind;
    spc_stack_encoder *encoders[SPC_MAX_PARTS];
};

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
static void define_module(const spc_perfetto *trace, spc_buffer *out, uint32_t module)
{
    if (module == trace->view->model->modules.count) {
        /* Older viewers need a mapping for frames outside any, too. */
        spc_proto_end(out, begin_item(out, INTERNED_MAPPING, module + 1));
        return;
    }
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

static void define_frame(const spc_perfetto *trace, spc_buffer *out, uint32_t event, uint32_t index)
{
    static const uint8_t kinds[SPC_FRAME_MARKER + 1] = {[SPC_FRAME_NATIVE] = KIND_NATIVE,
                                                        [SPC_FRAME_KERNEL] = KIND_KERNEL,
                                                        [SPC_FRAME_JIT] = KIND_JIT,
                                                        [SPC_FRAME_PYTHON] = KIND_INTERPRETED};
    const spc_view *view = trace->view;
    const spc_view_frame *frame = &view->frames[index];
    uint32_t module = view->model->frames.items[index].module;
    const spc_symbol_def *symbol = spc_view_symbol(view, index);
    if (module == SPC_NONE)
        module = (uint32_t)view->model->modules.count;
    spc_mark(trace, event, SPC_INTERNED_MODULE, module);
    for (uint32_t level = 0; level < frame->line_count; level++) {
        const spc_view_line *line = &view->lines.items[frame->first_line + level];
        uint32_t name = view->functions.items[line->function].name;
        uint32_t file = view->functions.items[line->function].file;
        spc_mark(trace, event, SPC_INTERNED_NAME, name);
        if (file)
            spc_mark(trace, event, SPC_INTERNED_FILE, file);
        size_t item = begin_item(out, INTERNED_FRAME, trace->frame_ids[index].first + level);
        spc_proto_int(out, FRAME_NAME, name);
        spc_proto_int(out, FRAME_MAPPING, module + 1);
        spc_proto_int(out, FRAME_RELATIVE_PC,
                      symbol->has_address ? symbol->address : spc_view_offset(view, index));
        spc_proto_nonzero(out, FRAME_SOURCE_PATH, file);
        spc_proto_nonzero(out, FRAME_LINE, line->line);
        spc_proto_nonzero(out, FRAME_KIND, kinds[frame->kind]);
        spc_proto_end(out, item);
    }
}

static void define_thread(const spc_perfetto *trace, spc_buffer *out, uint32_t thread)
{
    size_t item = begin_item(out, INTERNED_TASK_CONTEXT, thread + 1);
    spc_proto_int(out, TASK_CONTEXT_PID, spc_perfetto_pid(trace, thread));
    spc_proto_int(out, TASK_CONTEXT_TID, spc_perfetto_tid(trace, thread));
    spc_proto_end(out, item);
}

static void define_context(spc_buffer *out, uint32_t index)
{
    size_t item = begin_item(out, INTERNED_EXECUTION_CONTEXT, index + 1);
    if (index >= PERFETTO_MODES)
        spc_proto_int(out, EXECUTION_CONTEXT_CPU, index / PERFETTO_MODES - 1);
    spc_proto_nonzero(out, EXECUTION_CONTEXT_MODE, index % PERFETTO_MODES);
    spc_proto_end(out, item);
}

static void define(const struct definer *definer, spc_part *part, uint32_t index)
{
    const spc_perfetto *trace = definer->trace;
    spc_buffer *out = &part->bytes;
    switch (definer->kind) {
    case SPC_INTERNED_STACK:
        spc_perfetto_define_stack((spc_packets){trace, out}, definer->encoders[part->slot],
                                  definer->event, index);
        break;
    case SPC_INTERNED_FRAME:
        define_frame(trace, out, definer->event, index);
        break;
    case SPC_INTERNED_NAME:
    case SPC_INTERNED_FILE:
        spc_perfetto_intern_text(
            out, definer->kind == SPC_INTERNED_NAME ? INTERNED_FUNCTION_NAME : INTERNED_SOURCE_PATH,
            index, spc_view_text(trace->view, index));
        break;
    case SPC_INTERNED_MODULE:
        define_module(trace, out, index);
        break;
    case SPC_INTERNED_THREAD:
        define_thread(trace, out, index);
        break;
    default:
        define_context(out, index);
    }
}

/* Starts a packet of interned data, whose lengths are filled in without moving anything. */
static void begin_packet(spc_buffer *out, uint32_t event, size_t starts[2])
{
    starts[0] = spc_proto_begin_padded(out, TRACE_PACKET);
    spc_proto_int(out, PACKET_SEQUENCE_ID, SPC_FIRST_EVENT_SEQUENCE + event);
    spc_proto_int(out, PACKET_TIMESTAMP, 0);
    starts[1] = spc_proto_begin_padded(out, PACKET_INTERNED_DATA);
}

static void end_packet(spc_buffer *out, size_t starts[2])
{
    spc_proto_end_padded(out, starts[1]);
    spc_proto_end_padded(out, starts[0]);
    starts[0] = 0;
}

/* Walks the marks of one part. */
struct marked {
    atomic_uint *words;
    size_t next, end;
    unsigned bits; /* What is left of the word before `next`. */
};

static size_t take_batch(struct marked *marked, uint32_t *batch)
{
    size_t count = 0;
    while (count < SPC_STACK_BATCH && (marked->bits || marked->next < marked->end)) {
        if (!marked->bits) {
            marked->bits =
                atomic_load_explicit(&marked->words[marked->next++], memory_order_relaxed);
            continue;
        }
        batch[count++] =
            (uint32_t)(32 * (marked->next - 1)) + (uint32_t)__builtin_ctz(marked->bits);
        marked->bits &= marked->bits - 1;
    }
    return count;
}

static spc_error *define_part(void *context, spc_part *part)
{
    struct definer *definer = context;
    const size_t *bounds = &definer->trace->first_words[definer->kind];
    size_t first = part->index * PART_WORDS, starts[2] = {0};
    struct marked marked = {definer->trace->marks[definer->event] + bounds[0], first,
                            SPC_MIN(first + PART_WORDS, bounds[1] - bounds[0])};
    uint32_t batch[SPC_STACK_BATCH];
    for (size_t count; !part->bytes.failed && (count = take_batch(&marked, batch));) {
        if (definer->kind == SPC_INTERNED_STACK) {
            if (!part->bytes.size)
                SPC_TRY(spc_stack_encoder_reset(&definer->encoders[part->slot]));
            spc_stack_encoder_prefetch(definer->encoders[part->slot], definer->trace, batch, count);
        }
        for (size_t i = 0; i < count; i++) {
            if (!starts[0])
                begin_packet(&part->bytes, definer->event, starts);
            define(definer, part, batch[i]);
            if (part->bytes.size - starts[0] >= PACKET_TARGET)
                end_packet(&part->bytes, starts);
        }
    }
    if (starts[0])
        end_packet(&part->bytes, starts);
    return NULL;
}

spc_error *spc_perfetto_define(const spc_perfetto *trace, uint32_t event)
{
    struct definer definer = {trace, event};
    spc_interned_kind end = trace->is_legacy ? SPC_INTERNED_THREAD : SPC_INTERNED_KINDS;
    spc_error *error = NULL;
    for (; !error && definer.kind < end; definer.kind++) {
        size_t words = trace->first_words[definer.kind + 1] - trace->first_words[definer.kind];
        error = spc_sink_write_parts(trace->sink, (words + PART_WORDS - 1) / PART_WORDS,
                                     define_part, &definer);
    }
    for (size_t i = 0; i < SPC_MAX_PARTS; i++)
        free(definer.encoders[i]);
    return error;
}
