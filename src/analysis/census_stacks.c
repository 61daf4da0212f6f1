/* The census's counts of frames and modules. No stack is ever followed to its root. */
#include "analysis/census.h"

#include "base/parallel.h"
#include "base/text.h"

/* What a stack can hold that is counted once for each sample. The modules follow. */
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
        if (parent == SPC_NONE && frame->module != SPC_NONE)
            census->modules[frame->module].roots += samples;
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

static uint8_t interpreter_key(const spc_view *view, const spc_view_function *function)
{
    const char *name = spc_view_text(view, function->system_name);
    if (strcmp(name, "_PyEval_EvalFrameDefault") == 0)
        return KEY_PYTHON_INTERPRETER;
    return spc_ends_with(name, "InterpreterEntryTrampoline") ? KEY_V8_INTERPRETER : KEY_OTHER;
}

/*
 * A set of keys is one key and an earlier set. Stacks pass through few modules, so even millions of
 * them have few distinct sets. Set 0 is empty.
 */
struct key_set {
    uint32_t key, rest;
    uint64_t samples;
};

struct frame_keys {
    uint32_t module, interpreter;
};

struct key_sets {
    SPC_VEC(struct key_set) list;
    spc_map unions; /* From a set and a key. */
    struct frame_keys *of_frame;
    uint32_t *of_node;
};

static inline spc_error *add_key(struct key_sets *sets, uint32_t key, uint32_t *set)
{
    if (key == KEY_OTHER || sets->list.items[*set].key == key)
        return NULL;
    const uint32_t before = *set;
    if ((*set = spc_map_get(&sets->unions, spc_pair(before, key))) != SPC_NONE)
        return NULL;
    uint32_t holder = before;
    while (holder && sets->list.items[holder].key != key)
        holder = sets->list.items[holder].rest;
    *set = holder ? before : (uint32_t)sets->list.count;
    if (!holder)
        SPC_TRY(SPC_VEC_PUSH(&sets->list, (struct key_set){key, before}));
    return spc_map_add(&sets->unions, spc_pair(before, key), *set);
}

static spc_error *find_frame_keys(const spc_view *view, struct frame_keys *keys)
{
    uint8_t *of_function = malloc(view->functions.count + 1);
    if (!of_function)
        return spc_no_memory();
    for (size_t i = 0; i < view->functions.count; i++)
        of_function[i] = interpreter_key(view, &view->functions.items[i]);
    for (size_t i = 0; i < view->model->frames.count; i++) {
        const spc_frame_def *frame = &view->model->frames.items[i];
        const spc_view_frame *shown = &view->frames[i];
        if (!frame->is_marker && frame->module != SPC_NONE)
            keys[i].module = KEY_COUNT + frame->module;
        for (uint32_t level = 0; level < shown->line_count && !keys[i].interpreter; level++)
            keys[i].interpreter =
                of_function[view->lines.items[shown->first_line + level].function];
    }
    free(of_function);
    return NULL;
}

static spc_error *sum_key_sets(const spc_view *view, const uint64_t *node_samples,
                               struct key_sets *sets, spc_census *census)
{
    SPC_TRY(find_frame_keys(view, sets->of_frame));
    SPC_TRY(SPC_VEC_PUSH(&sets->list, (struct key_set){KEY_OTHER}));
    for (size_t i = 0; i < view->node_count; i++) {
        const spc_node node = view->nodes[i];
        uint32_t set = node.parent == SPC_NONE ? 0 : sets->of_node[node.parent];
        SPC_TRY(add_key(sets, sets->of_frame[node.frame].module, &set));
        SPC_TRY(add_key(sets, sets->of_frame[node.frame].interpreter, &set));
        sets->of_node[i] = set;
        sets->list.items[set].samples += node_samples[i];
    }
    for (const struct key_set *set = &sets->list.items[sets->list.count - 1]; set->key; set--) {
        sets->list.items[set->rest].samples += set->samples;
        *(set->key == KEY_V8_INTERPRETER       ? &census->in_v8_interpreter
          : set->key == KEY_PYTHON_INTERPRETER ? &census->in_python_interpreter
                                               : &census->modules[set->key - KEY_COUNT].samples) +=
            set->samples;
    }
    return NULL;
}

static spc_error *count_modules(const spc_view *view, const uint64_t *node_samples,
                                spc_census *census)
{
    struct key_sets sets = {
        .of_frame = calloc(view->model->frames.count + 1, sizeof *sets.of_frame),
        .of_node = reallocarray(NULL, view->node_count + 1, sizeof *sets.of_node)};
    spc_error *error = sets.of_frame && sets.of_node
                           ? sum_key_sets(view, node_samples, &sets, census)
                           : spc_no_memory();
    SPC_VEC_FREE(&sets.list);
    spc_map_free(&sets.unions);
    free(sets.of_frame);
    free(sets.of_node);
    return error;
}

struct counting {
    const spc_view *view;
    const uint64_t *node_samples;
    spc_census *census;
};

/* Each of these fills in members of its own. */
static spc_error *(*const counts[])(const spc_view *, const uint64_t *,
                                    spc_census *) = {count_modules, count_frames, count_callers};

static spc_error *run_count(void *context, size_t index, unsigned worker)
{
    (void)worker;
    const struct counting *counting = context;
    return counts[index](counting->view, counting->node_samples, counting->census);
}

spc_error *spc_census_count_stacks(const spc_view *view, const uint64_t *node_samples,
                                   spc_census *census)
{
    const bool is_worth_threads = view->node_count > 50000;
    return spc_parallel_for(is_worth_threads ? view->options->jobs : 1, SPC_COUNT(counts),
                            run_count, &(struct counting){view, node_samples, census});
}
