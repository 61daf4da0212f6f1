/*
 * Perfetto's callstacks. Each lists all its frames from the root, so they are most of a trace.
 * Common frames get the shortest ids, and callers that were encoded lately are copied as bytes.
 */
#include "export/perfetto/perfetto.h"

enum {
    RANKED_STACKS = 2048, /* This many tell well enough which frames are common. */
    MEMO_BITS = 13,
    SHOWN_CALLERS = 24,
    ID_ROOM = 6,      /* A tag and a 32-bit varint. */
    SHORT_LENGTH = 2, /* The width of nearly every stack's length. */
    SHORT_LIMIT = 1 << 7 * SHORT_LENGTH
};

/* Where the ids of a node's frames, from the root, stand in the buffer. */
struct memo {
    uint32_t node; /* Plus one. */
    uint32_t offset, size;
};

struct spc_stack_encoder {
    struct memo memos[1 << MEMO_BITS];
    uint32_t path[SPC_STACK_CAPACITY];
};

static int compare_numbers(const void *left, const void *right)
{
    return *(const uint64_t *)left < *(const uint64_t *)right ? -1 : 1;
}

/* Counts in `first` how many of some evenly spread nodes' stacks hold each frame. */
static void count_frames(const spc_view *view, spc_frame_ids *ids)
{
    size_t stride = view->node_count / RANKED_STACKS + 1;
    for (size_t i = 0; i < view->node_count; i += stride) {
        uint32_t node = view->node_is_used[i] ? (uint32_t)i : SPC_NONE;
        for (; node != SPC_NONE; node = view->nodes[node].parent)
            ids[view->nodes[node].frame].first++;
    }
}

static uint32_t give_ids(spc_perfetto *trace, uint32_t frame, uint32_t id)
{
    trace->frame_ids[frame] = (spc_frame_ids){id, trace->view->frames[frame].line_count};
    return id + trace->frame_ids[frame].count;
}

spc_error *spc_perfetto_number_frames(spc_perfetto *trace)
{
    size_t count = trace->view->model->frames.count, common = 0;
    trace->frame_ids = calloc(count + 1, sizeof *trace->frame_ids);
    uint64_t *ranks = malloc((count + 1) * sizeof *ranks);
    if (!trace->frame_ids || !ranks) {
        free(ranks);
        return spc_no_memory();
    }
    count_frames(trace->view, trace->frame_ids);
    for (uint32_t i = 0; i < count; i++)
        if (trace->frame_ids[i].first)
            ranks[common++] = spc_pair(~trace->frame_ids[i].first, i);
    qsort(ranks, common, sizeof *ranks, compare_numbers);
    uint32_t id = 1;
    for (size_t i = 0; i < common; i++)
        id = give_ids(trace, (uint32_t)ranks[i], id);
    for (uint32_t i = 0; i < count; i++)
        if (!trace->frame_ids[i].first)
            id = give_ids(trace, i, id);
    free(ranks);
    return NULL;
}

spc_error *spc_stack_encoder_reset(spc_stack_encoder **encoder)
{
    if (!*encoder && !(*encoder = malloc(sizeof **encoder)))
        return spc_no_memory();
    memset((*encoder)->memos, 0, sizeof(*encoder)->memos);
    return NULL;
}

static inline struct memo *memo_of(spc_stack_encoder *encoder, uint32_t node)
{
    return &encoder->memos[node * UINT32_C(0x9e3779b1) >> (32 - MEMO_BITS)];
}

void spc_stack_encoder_prefetch(spc_stack_encoder *encoder, const spc_perfetto *trace,
                                const uint32_t *stacks, size_t count)
{
    uint32_t walkers[SPC_STACK_BATCH];
    memcpy(walkers, stacks, count * sizeof *stacks);
    while (count > 1) {
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            spc_node node = trace->view->nodes[walkers[i]];
            __builtin_prefetch(&trace->frame_ids[node.frame]);
            walkers[left] = node.parent;
            left += (node.parent != SPC_NONE) &
                    (memo_of(encoder, node.parent)->node != node.parent + 1);
        }
        count = left;
    }
}

/* The innermost functions as text, for viewers that show no stack of a track event. */
static void define_stack_text(spc_packets to, uint32_t stack)
{
    const spc_view *view = to.trace->view;
    size_t item = spc_proto_begin(to.out, INTERNED_ANNOTATION_STRING);
    spc_proto_int(to.out, ITEM_ID, stack + 1);
    size_t text = spc_proto_begin(to.out, ITEM_TEXT), shown = 0;
    for (; stack != SPC_NONE && shown < SHOWN_CALLERS; stack = view->nodes[stack].parent) {
        const spc_view_frame *frame = &view->frames[view->nodes[stack].frame];
        for (uint32_t level = frame->line_count; level--;) {
            uint32_t function = view->lines.items[frame->first_line + level].function;
            spc_buffer_text(to.out, shown++ ? " < " : "");
            spc_buffer_text(to.out, spc_view_text(view, view->functions.items[function].name));
        }
    }
    spc_buffer_text(to.out, stack == SPC_NONE ? "" : " < ...");
    spc_proto_end(to.out, text);
    spc_proto_end(to.out, item);
}

void spc_perfetto_define_stack(spc_packets to, spc_stack_encoder *encoder, uint32_t event,
                               uint32_t stack)
{
    if (!spc_has_sample_packets(to.trace, event)) {
        define_stack_text(to, stack);
        return;
    }
    const spc_node *nodes = to.trace->view->nodes;
    const spc_frame_ids *frame_ids = to.trace->frame_ids;
    struct memo callers = {0};
    size_t depth = 0, lines = 0;
    for (uint32_t node = stack; node != SPC_NONE; node = nodes[node].parent) {
        if (memo_of(encoder, node)->node == node + 1) {
            callers = *memo_of(encoder, node);
            break;
        }
        encoder->path[depth++] = node;
        lines += frame_ids[nodes[node].frame].count;
    }
    size_t most = ID_ROOM + callers.size + lines * ID_ROOM;
    uint8_t *start = spc_buffer_room(to.out, 1 + SPC_PROTO_PADDED + most);
    if (!start)
        return;
    uint8_t *const data = to.out->data;
    uint8_t *item = start + 1 + SHORT_LENGTH, *ids = spc_proto_put(item, ITEM_ID, stack + 1);
    uint8_t *at = mempcpy(ids, data + callers.offset, callers.size);
    while (depth--) {
        uint32_t node = encoder->path[depth], frame = nodes[node].frame;
        spc_mark(to.trace, event, SPC_INTERNED_FRAME, frame);
        for (uint32_t id = frame_ids[frame].first, end = id + frame_ids[frame].count; id < end;
             id++)
            at = spc_proto_put(at, CALLSTACK_FRAME, id);
        *memo_of(encoder, node) =
            (struct memo){node + 1, (uint32_t)(ids - data), (uint32_t)(at - ids)};
    }
    size_t size = (size_t)(at - item), width = SHORT_LENGTH;
    if (SPC_UNLIKELY(size >= SHORT_LIMIT || at - data > INT32_MAX)) {
        width = SPC_PROTO_PADDED;
        at = (uint8_t *)memmove(start + 1 + width, item, size) + size;
        memset(encoder->memos, 0, sizeof encoder->memos);
    }
    *start = INTERNED_CALLSTACK << 3 | SPC_PROTO_SIZED;
    spc_proto_put_padded(start + 1, size, width);
    spc_buffer_commit(to.out, at);
}

void spc_perfetto_attach_stack(spc_packets to, uint32_t event, uint32_t stack)
{
    /* Older viewers report this field as an error. */
    if (!to.trace->is_legacy)
        spc_proto_int(to.out, EVENT_CALLSTACK, stack + 1);
    if (spc_has_sample_packets(to.trace, event))
        return;
    size_t annotation = spc_proto_begin(to.out, EVENT_ANNOTATION);
    spc_proto_text(to.out, ANNOTATION_NAME, "stack");
    spc_proto_int(to.out, ANNOTATION_STRING_ID, stack + 1);
    spc_proto_end(to.out, annotation);
}
