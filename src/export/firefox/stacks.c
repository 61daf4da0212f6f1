/* The Firefox Profiler's stack table: a row for each line of each used node. */
#include "export/firefox/firefox.h"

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

static spc_error *write_column(const spc_firefox *profile, bool of_prefixes)
{
    const spc_view *view = profile->view;
    spc_buffer *out = &profile->sink->buffer;
    uint32_t row = 0;
    for (size_t i = 0; i < view->node_count; i++) {
        if (!view->node_is_used[i])
            continue;
        uint8_t *start = spc_buffer_room(out, NODE_ROOM);
        if (!start)
            return spc_no_memory();
        spc_buffer_commit(out, of_prefixes
                                   ? put_prefixes(start, profile, i, row)
                                   : put_frames(start, &view->frames[view->nodes[i].frame]));
        if (row == 0)
            *start = '['; /* In place of the first comma. */
        row = profile->stack_rows[i] + 1;
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    spc_buffer_byte(out, ']');
    return NULL;
}

spc_error *spc_firefox_write_stacks(const spc_firefox *profile)
{
    spc_buffer *out = &profile->sink->buffer;
    spc_json_integer(out, "\"stackTable\":{\"length\":", profile->stack_count);
    spc_buffer_text(out, ",\"frame\":");
    SPC_TRY(write_column(profile, false));
    spc_buffer_text(out, ",\"prefix\":");
    SPC_TRY(write_column(profile, true));
    spc_buffer_byte(out, '}');
    return NULL;
}
