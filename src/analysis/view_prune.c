/* After shaping: what was dropped or hidden must not stay in the tables that writers copy. */
#include "analysis/view_parts.h"

/* The view's tables are built anew from the ones that it had. */
struct pruner {
    spc_view *view;
    spc_view old;
    uint32_t *functions; /* For each old one, the new one plus one. */
    bool *frame_is_used;
};

static spc_error *keep_string(struct pruner *pruner, uint32_t *string)
{
    const spc_string *old = &pruner->old.strings.list.items[*string];
    return spc_strings_intern(&pruner->view->strings, old->text, old->length, string);
}

static spc_error *keep_line(struct pruner *pruner, spc_view_line line)
{
    spc_view *view = pruner->view;
    uint32_t *kept = &pruner->functions[line.function];
    if (!*kept) {
        spc_view_function function = pruner->old.functions.items[line.function];
        SPC_TRY(keep_string(pruner, &function.name));
        SPC_TRY(keep_string(pruner, &function.system_name));
        SPC_TRY(keep_string(pruner, &function.bare_name));
        SPC_TRY(keep_string(pruner, &function.file));
        SPC_TRY(SPC_VEC_PUSH(&view->functions, function));
        *kept = (uint32_t)view->functions.count;
    }
    return SPC_VEC_PUSH(&view->lines, (spc_view_line){*kept - 1, line.line});
}

static spc_error *prune(struct pruner *pruner)
{
    spc_view *view = pruner->view;
    uint32_t empty = 0;
    SPC_TRY(keep_string(pruner, &empty));
    for (size_t i = 0; i < view->node_count; i++)
        pruner->frame_is_used[view->nodes[i].frame] |= view->node_is_used[i];
    for (size_t i = 0; i < view->model->frames.count; i++) {
        spc_view_frame *frame = &view->frames[i];
        uint32_t first_line = frame->first_line;
        frame->first_line = (uint32_t)view->lines.count;
        frame->line_count = pruner->frame_is_used[i] ? frame->line_count : 0;
        for (uint32_t level = 0; level < frame->line_count; level++)
            SPC_TRY(keep_line(pruner, pruner->old.lines.items[first_line + level]));
    }
    return NULL;
}

spc_error *spc_view_prune(spc_view *view)
{
    struct pruner pruner = {view, *view, calloc(view->functions.count + 1, sizeof(uint32_t)),
                            calloc(view->model->frames.count + 1, sizeof(bool))};
    memset(&view->lines, 0, sizeof view->lines);
    memset(&view->functions, 0, sizeof view->functions);
    view->strings = (spc_strings){0};
    spc_error *error = pruner.functions && pruner.frame_is_used ? prune(&pruner) : spc_no_memory();
    SPC_VEC_FREE(&pruner.old.lines);
    SPC_VEC_FREE(&pruner.old.functions);
    spc_strings_free(&pruner.old.strings);
    free(pruner.functions);
    free(pruner.frame_is_used);
    return error;
}
