/* The census's counts of frames and modules. No stack is ever followed to its root. */
#include "analysis/census.h"

#include "analysis/stack_tree.h"
#include "base/text.h"

/* The keys that the stacks are summed by. Those of the modules follow. */
enum {
    KEY_OTHER,
    KEY_V8_INTERPRETER,
    KEY_PYTHON_INTERPRETER,
    KEY_COUNT
};

static const spc_frame_def *frame_at(const spc_view *view, size_t node)
{
    return &view->model->frames.items[view->nodes[node].frame];
}

static bool is_named(const spc_view *view, size_t node)
{
    return view->frames[view->nodes[node].frame].origin != SPC_ORIGIN_NONE;
}

/* A child comes after its parent, so going backwards gives each node all the samples below it. */
static spc_error *count_frames(const spc_view *view, const uint64_t *node_samples,
                               spc_census *census)
{
    uint64_t *below = calloc(view->node_count + 1, sizeof *below);
    if (!below)
        return spc_no_memory();
    for (size_t node = view->node_count; node-- > 0;) {
        const uint64_t samples = below[node] + node_samples[node];
        if (!samples)
            continue;
        const uint32_t parent = view->nodes[node].parent;
        *(parent == SPC_NONE ? &census->samples : &below[parent]) += samples;
        const spc_frame_def *frame = frame_at(view, node);
        if (frame->is_marker)
            continue;
        census->frames += samples;
        if (is_named(view, node)) {
            census->named_frames += samples;
        } else if (frame->module != SPC_NONE) {
            census->modules[frame->module].unnamed_frames += samples;
            census->modules[frame->module].unnamed_leaves += node_samples[node];
        }
        if (frame->module == SPC_NONE && frame->mode == SPC_MODE_USER)
            census->unmapped += node_samples[node];
    }
    free(below);
    return NULL;
}

/* What lies on the path to a node: the module of its only user frame, or one of these. */
#define ONLY_MARKERS SPC_NONE
#define NO_USER_FRAME (SPC_NONE - 1)
#define MANY_USER_FRAMES (SPC_NONE - 2)

static uint32_t extend_path(uint32_t path, const spc_frame_def *frame)
{
    if (frame->is_marker)
        return path;
    if (frame->mode != SPC_MODE_USER || frame->module == SPC_NONE)
        return SPC_MIN(path, NO_USER_FRAME);
    return path >= NO_USER_FRAME ? frame->module : MANY_USER_FRAMES;
}

static spc_error *count_callers(const spc_view *view, const uint64_t *node_samples,
                                spc_census *census)
{
    uint32_t *paths = reallocarray(NULL, view->node_count + 1, sizeof *paths);
    if (!paths)
        return spc_no_memory();
    for (size_t node = 0; node < view->node_count; node++) {
        const uint32_t parent = view->nodes[node].parent;
        uint32_t path = parent == SPC_NONE ? ONLY_MARKERS : paths[parent];
        if (path != MANY_USER_FRAMES)
            path = extend_path(path, frame_at(view, node));
        paths[node] = path;
        census->stackless += path == ONLY_MARKERS ? node_samples[node] : 0;
        census->user_samples += path < NO_USER_FRAME ? node_samples[node] : 0;
        if (path < MANY_USER_FRAMES) {
            census->callerless += node_samples[node];
            census->modules[path].callerless += node_samples[node];
        }
    }
    free(paths);
    return NULL;
}

static void key_by_module(const spc_view *view, uint32_t *line_keys)
{
    for (size_t i = 0; i < view->model->frames.count; i++) {
        const spc_frame_def *frame = &view->model->frames.items[i];
        const spc_view_frame *shown = &view->frames[i];
        for (uint32_t level = 0; level < shown->line_count; level++)
            line_keys[shown->first_line + level] = frame->is_marker || frame->module == SPC_NONE
                                                       ? KEY_OTHER
                                                       : KEY_COUNT + frame->module;
    }
}

static uint32_t interpreter_key(const spc_view *view, const spc_view_function *function)
{
    const char *name = spc_view_text(view, function->system_name);
    if (strcmp(name, "_PyEval_EvalFrameDefault") == 0)
        return KEY_PYTHON_INTERPRETER;
    return spc_ends_with(name, "InterpreterEntryTrampoline") ? KEY_V8_INTERPRETER : KEY_OTHER;
}

/* Returns false, with the keys untouched, if the view has no interpreter. */
static bool key_by_interpreter(const spc_view *view, uint32_t *line_keys)
{
    size_t first = 0;
    while (first < view->functions.count && !interpreter_key(view, &view->functions.items[first]))
        first++;
    if (first == view->functions.count)
        return false;
    for (size_t i = 0; i < view->lines.count; i++)
        line_keys[i] = interpreter_key(view, &view->functions.items[view->lines.items[i].function]);
    return true;
}

static spc_error *sum(const spc_view *view, const uint64_t *node_samples, uint32_t *line_keys,
                      spc_key_sum *sums, spc_census *census)
{
    key_by_module(view, line_keys);
    SPC_TRY(spc_sum_stacks(view, node_samples, line_keys, sums));
    for (size_t i = 0; i < view->model->modules.count; i++)
        census->modules[i].samples = sums[KEY_COUNT + i].total;
    if (key_by_interpreter(view, line_keys))
        SPC_TRY(spc_sum_stacks(view, node_samples, line_keys, sums));
    census->in_v8_interpreter = sums[KEY_V8_INTERPRETER].total;
    census->in_python_interpreter = sums[KEY_PYTHON_INTERPRETER].total;
    return NULL;
}

spc_error *spc_census_count_stacks(const spc_view *view, const uint64_t *node_samples,
                                   spc_census *census)
{
    SPC_TRY(count_frames(view, node_samples, census));
    SPC_TRY(count_callers(view, node_samples, census));
    uint32_t *line_keys = calloc(view->lines.count + 1, sizeof *line_keys);
    spc_key_sum *sums = calloc(KEY_COUNT + view->model->modules.count, sizeof *sums);
    spc_error *error =
        line_keys && sums ? sum(view, node_samples, line_keys, sums, census) : spc_no_memory();
    free(line_keys);
    free(sums);
    return error;
}
