/* The Firefox Profiler's stack table: a row for each line of each used node. */
#include "export/firefox/firefox.h"

enum {
    PART_NODES = 32768
};

/* The room for a node's rows in one column. */
#define NODE_ROOM ((SPC_MAX_INLINE_DEPTH + 1) * SPC_DECIMAL_MAX)

spc_error *spc_firefox_number_stacks(spc_firefox *profile)
{
    const spc_view *view = profile->view;
    profile->stack_rows = calloc(view->node_count, sizeof *profile->stack_rows);
    if (!profile->stack_rows)
        return spc_no_memory();
    uint64_t count = 0;
    for (size_t i = 0; i < view->node_count; i++) {
        if (view->node_is_used[i])
            count += view->frames[view->nodes[i].frame].line_count;
        profile->stack_rows[i] = (uint32_t)count - 1;
    }
    if (count > INT32_MAX)
        return spc_fail(SPC_ERROR_LIMIT, "the Firefox Profiler cannot hold over 2 billion distinct "
                                         "stacks; select fewer samples with the filters");
    profile->stack_count = (uint32_t)count;
    return NULL;
}

spc_error *spc_firefox_stitched_row(spc_firefox *profile, uint32_t node, uint32_t *row)
{
    uint32_t index = spc_map_get(&profile->stitched_index, node);
    if (index == SPC_NONE) {
        index = (uint32_t)profile->stitched.count;
        SPC_TRY(SPC_VEC_PUSH(&profile->stitched, node));
        SPC_TRY(spc_map_add(&profile->stitched_index, node, index));
    }
    *row = profile->stack_count + index;
    return NULL;
}

static uint8_t *put_frames(uint8_t *at, const spc_view_frame *frame)
{
    for (uint32_t level = 0; level < frame->line_count; level++) {
        *at++ = ',';
        at = spc_decimal_put(at, frame->first_line + level);
    }
    return at;
}

static uint8_t *put_prefixes(uint8_t *at, const spc_firefox *profile, size_t node, uint32_t row)
{
    uint32_t parent = profile->view->nodes[node].parent;
    *at++ = ',';
    if (parent == SPC_NONE)
        at = mempcpy(at, "null", 4);
    else
        at = spc_decimal_put(at, profile->stack_rows[parent]);
    for (; row < profile->stack_rows[node]; row++) {
        *at++ = ',';
        at = spc_decimal_put(at, row);
    }
    return at;
}

struct column {
    const spc_firefox *profile;
    bool is_of_prefixes;
};

static spc_error *encode_nodes(void *context, spc_part *part)
{
    const struct column *column = context;
    const spc_firefox *profile = column->profile;
    const spc_view *view = profile->view;
    size_t first = part->index * PART_NODES, end = SPC_MIN(first + PART_NODES, view->node_count);
    uint32_t row = first ? profile->stack_rows[first - 1] + 1 : 0;
    for (size_t i = first; i < end; i++) {
        if (!view->node_is_used[i])
            continue;
        uint8_t *start = spc_buffer_room(&part->bytes, NODE_ROOM);
        if (!start)
            return spc_no_memory();
        spc_buffer_commit(&part->bytes,
                          column->is_of_prefixes
                              ? put_prefixes(start, profile, i, row)
                              : put_frames(start, &view->frames[view->nodes[i].frame]));
        if (row == 0)
            *start = '['; /* In place of the first comma. */
        row = profile->stack_rows[i] + 1;
    }
    return NULL;
}

/* A stitched row has the caller of the node's own row, and one of the frames after the view's. */
static void write_stitched(const struct column *column, size_t index)
{
    const spc_firefox *profile = column->profile;
    const spc_view *view = profile->view;
    spc_buffer *out = &profile->sink->buffer;
    uint32_t stack = profile->stitched.items[index];
    const spc_node *node = &view->nodes[stack];
    if (!column->is_of_prefixes)
        spc_json_integer(out, ",", (int64_t)(view->lines.count + index));
    else if (view->frames[node->frame].line_count > 1)
        spc_json_integer(out, ",", profile->stack_rows[stack] - 1);
    else if (node->parent != SPC_NONE)
        spc_json_integer(out, ",", profile->stack_rows[node->parent]);
    else
        spc_buffer_text(out, ",null");
}

static spc_error *write_column(const spc_firefox *profile, const char *lead, bool is_of_prefixes)
{
    struct column column = {profile, is_of_prefixes};
    spc_buffer_text(&profile->sink->buffer, lead);
    SPC_TRY(spc_sink_write_parts(profile->sink, profile->view->node_count / PART_NODES + 1,
                                 encode_nodes, &column));
    for (size_t i = 0; i < profile->stitched.count; i++) {
        write_stitched(&column, i);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    spc_buffer_byte(&profile->sink->buffer, ']');
    return NULL;
}

spc_error *spc_firefox_write_stacks(const spc_firefox *profile)
{
    spc_buffer *out = &profile->sink->buffer;
    spc_json_integer(out, "\"stackTable\":{\"length\":",
                     (int64_t)(profile->stack_count + profile->stitched.count));
    SPC_TRY(write_column(profile, ",\"frame\":", false));
    SPC_TRY(write_column(profile, ",\"prefix\":", true));
    spc_buffer_byte(out, '}');
    return NULL;
}
