/*
 * --focus, --ignore, --root, --hide and --collapse-recursion. Each function is matched once, and
 * each node of the stack tree is visited once. A frame that loses some of its inline frames
 * becomes a new frame with the same address.
 */
#include "analysis/view_parts.h"

#include "core/patterns.h"

#include <stdio.h>

/* Which expressions match a function, any function of a frame, or any of a stack. */
enum {
    FOCUSED = 1 << 0,
    IGNORED = 1 << 1,
    ROOTED = 1 << 2,
    HIDDEN = 1 << 3
};

enum {
    NODES_PER_POLL = 65536,
    FUNCTIONS_PER_POLL = 1024
};

struct shaper {
    spc_view *view;
    spc_new_stacks *stacks;
    bool only_selects, collapses;
    uint8_t required; /* The marks that a stack needs in order to stay. */
    uint8_t *function_marks;
    uint8_t *node_marks;
    spc_map parts; /* Frames plus one, by a frame and a range of its lines. */
    size_t frame_capacity;
    uint32_t hidden_frame; /* Stands for a stack of which nothing is left; or SPC_NONE. */
};

/*
 * An expression must name a marker's whole word: "lock" is after functions, and would otherwise
 * select every wait by its "[blocked]". So it may not match the word less its first or last letter.
 */
static spc_error *match_marker(const spc_patterns *patterns, const char *name, bool *matches)
{
    SPC_TRY(spc_patterns_match(patterns, name, matches));
    const int inner_length = (int)strlen(name) - 3;
    for (int start = 1; *matches && start <= 2; start++) {
        char part[32];
        bool matches_part;
        snprintf(part, sizeof part, "%.*s", inner_length, name + start);
        SPC_TRY(spc_patterns_match(patterns, part, &matches_part));
        *matches = !matches_part;
    }
    return NULL;
}

/* These are never hidden: without them, waiting would pass for the running time of the leaf. */
static bool is_wait_marker(const spc_view_function *function, const char *name)
{
    return function->kind == SPC_FRAME_MARKER &&
           (strcmp(name, "[blocked]") == 0 || strcmp(name, "[preempted]") == 0);
}

static spc_error *mark_functions(struct shaper *shaper, const spc_patterns *patterns, uint8_t mark,
                                 bool *has_match)
{
    const spc_view *view = shaper->view;
    for (size_t i = 0; i < view->functions.count; i++) {
        if (i % FUNCTIONS_PER_POLL == 0)
            SPC_TRY(spc_check_cancel(view->options));
        bool matches;
        const spc_view_function *function = &view->functions.items[i];
        const char *name = spc_view_text(view, function->name);
        if (mark == HIDDEN && is_wait_marker(function, name))
            continue;
        SPC_TRY(function->kind == SPC_FRAME_MARKER ? match_marker(patterns, name, &matches)
                                                   : spc_patterns_match(patterns, name, &matches));
        shaper->function_marks[i] |= matches ? mark : 0;
        *has_match |= matches;
    }
    return NULL;
}

static spc_error *nothing_matches(const spc_view *view, const spc_text_list *expressions,
                                  const char *option)
{
    bool is_anchored = strchr(expressions->items[0], '$');
    return spc_fail(
        SPC_ERROR_EMPTY, "%s selects no samples: no function matches '%s'%s; %s", option,
        expressions->items[0], expressions->count > 1 ? " or the other expressions" : "",
        is_anchored && view->options->names != SPC_NAMES_SHORT
            ? "--short-names matches names without their parameters, and --info --top 0 lists them"
            : "--info --top 0 lists the functions");
}

static spc_error *match(struct shaper *shaper, const spc_text_list *expressions, const char *option,
                        uint8_t mark)
{
    if (!expressions->count)
        return NULL;
    spc_patterns *patterns;
    SPC_TRY(spc_patterns_create(expressions, option, &patterns));
    bool has_match = false;
    spc_error *error = mark_functions(shaper, patterns, mark, &has_match);
    spc_patterns_destroy(patterns);
    SPC_TRY(error);
    shaper->required |= mark & (FOCUSED | ROOTED);
    return has_match || !(shaper->required & mark)
               ? NULL
               : nothing_matches(shaper->view, expressions, option);
}

/* The model's frames and symbols are copied when the first frame is added. */
static spc_error *copy_model(spc_view *view)
{
    const spc_model *model = view->model;
    spc_model *copy = view->own_model = malloc(sizeof *copy);
    if (!copy)
        return spc_no_memory();
    *copy = *model;
    memset(&copy->frames, 0, sizeof copy->frames);
    memset(&copy->symbols, 0, sizeof copy->symbols);
    SPC_TRY(SPC_VEC_RESIZE(&copy->frames, model->frames.count));
    SPC_TRY(SPC_VEC_RESIZE(&copy->symbols, model->frames.count));
    memcpy(copy->frames.items, model->frames.items, model->frames.count * sizeof(spc_frame_def));
    memcpy(copy->symbols.items, model->symbols.items, model->frames.count * sizeof(spc_symbol_def));
    view->model = copy;
    return NULL;
}

static spc_error *add_frame(struct shaper *shaper, spc_frame_def definition, spc_symbol_def symbol,
                            spc_view_frame frame, uint32_t *id)
{
    spc_view *view = shaper->view;
    if (!view->own_model)
        SPC_TRY(copy_model(view));
    size_t count = view->model->frames.count;
    if (count >= SPC_NONE - 1 || view->lines.count >= SPC_NONE - 1)
        return spc_fail(SPC_ERROR_LIMIT, "there are over 4 billion frames; use --symbols names");
    if (count == shaper->frame_capacity)
        SPC_TRY(
            spc_vec_grow((void *)&view->frames, &shaper->frame_capacity, count + 1, sizeof frame));
    view->frames[count] = frame;
    *id = (uint32_t)count;
    SPC_TRY(SPC_VEC_PUSH(&view->own_model->symbols, symbol));
    return SPC_VEC_PUSH(&view->own_model->frames, definition);
}

/* Code without a known file is taken for the function of its name that has one. */
static bool is_same_function(const spc_view *view, uint32_t line, uint32_t other_line)
{
    const spc_view_function *a = &view->functions.items[view->lines.items[line].function];
    const spc_view_function *b = &view->functions.items[view->lines.items[other_line].function];
    return a->name == b->name && a->module == b->module &&
           (a->file == b->file || !a->file || !b->file ||
            (a->start_line && a->start_line == b->start_line));
}

static uint8_t marks_of_line(const struct shaper *shaper, uint32_t line)
{
    return shaper->function_marks[shaper->view->lines.items[line].function];
}

/* Appends the shown ones of these lines. Of a recursion, the innermost line stays. */
static spc_error *copy_shown_lines(struct shaper *shaper, uint32_t first, uint32_t end,
                                   spc_view_frame *frame)
{
    spc_view *view = shaper->view;
    frame->starts_inline |= first != frame->first_line || marks_of_line(shaper, first) & HIDDEN;
    frame->first_line = (uint32_t)view->lines.count;
    for (uint32_t i = first; i < end; i++) {
        if (marks_of_line(shaper, i) & HIDDEN)
            continue;
        if (shaper->collapses && view->lines.count > frame->first_line &&
            is_same_function(view, (uint32_t)view->lines.count - 1, i))
            view->lines.count--;
        spc_view_line line = view->lines.items[i];
        SPC_TRY(SPC_VEC_PUSH(&view->lines, line));
    }
    frame->line_count = (uint32_t)view->lines.count - frame->first_line;
    return NULL;
}

/* Gives the frame that shows the levels from `first` to before `end`, or SPC_NONE if none is left.
 */
static spc_error *find_part(struct shaper *shaper, uint32_t index, uint32_t first, uint32_t end,
                            uint32_t *id)
{
    uint64_t key = spc_pair(index, first << 16 | end);
    uint32_t known = first == end ? 0 : spc_map_get(&shaper->parts, key);
    *id = known - 1;
    if (known != SPC_NONE)
        return NULL;
    spc_view *view = shaper->view;
    spc_view_frame whole = view->frames[index], part = whole;
    SPC_TRY(copy_shown_lines(shaper, whole.first_line + first, whole.first_line + end, &part));
    if (part.line_count == 0 || part.line_count == whole.line_count) {
        view->lines.count = part.first_line;
        *id = part.line_count ? index : SPC_NONE;
    } else {
        SPC_TRY(add_frame(shaper, view->model->frames.items[index],
                          view->model->symbols.items[index], part, id));
    }
    return spc_map_add(&shaper->parts, key, *id + 1);
}

static spc_error *add_hidden_frame(struct shaper *shaper)
{
    static const char name[] = "[hidden]";
    spc_view *view = shaper->view;
    spc_view_function function = {.module = SPC_NONE, .kind = SPC_FRAME_MARKER};
    SPC_TRY(spc_strings_intern(&view->strings, name, strlen(name), &function.name));
    function.system_name = function.bare_name = function.name;
    spc_view_frame frame = {(uint32_t)view->lines.count, 1, SPC_FRAME_MARKER};
    SPC_TRY(SPC_VEC_PUSH(&view->lines, (spc_view_line){(uint32_t)view->functions.count}));
    SPC_TRY(SPC_VEC_PUSH(&view->functions, function));
    spc_frame_def definition = {SPC_MARKER_NO_STACK, SPC_NONE, .is_marker = true};
    return add_frame(shaper, definition, (spc_symbol_def){0}, frame, &shaper->hidden_frame);
}

/* Whether it is a piece that GCC split off a function, which calls it. Short names join the two. */
static bool is_split_off(const spc_view *view, uint32_t frame)
{
    uint32_t name = spc_view_symbol(view, frame)->name;
    return view->options->names == SPC_NAMES_SHORT && name &&
           strstr(view->model->strings.items[name], ".part.");
}

/* If the frame continues the function that `node` ends in, takes that function off the stack. */
static spc_error *collapse(struct shaper *shaper, uint32_t frame, uint32_t *node)
{
    const spc_view *view = shaper->view;
    spc_node caller = shaper->stacks->tree.nodes.items[*node];
    spc_view_frame calling = view->frames[caller.frame];
    if (!is_same_function(view, calling.first_line + calling.line_count - 1,
                          view->frames[frame].first_line) ||
        !(shaper->collapses || is_split_off(view, frame)))
        return NULL;
    uint32_t rest;
    SPC_TRY(find_part(shaper, caller.frame, 0, calling.line_count - 1, &rest));
    *node = caller.parent;
    return rest == SPC_NONE ? NULL : spc_stack_tree_descend(&shaper->stacks->tree, rest, node);
}

/* Moves `shown`, which stands for the node's caller, on to the node. */
static spc_error *shape_node(struct shaper *shaper, uint32_t frame, uint8_t *marks, uint32_t *shown)
{
    const spc_view_frame *whole = &shaper->view->frames[frame];
    uint32_t first = 0;
    for (uint32_t i = 0; i < whole->line_count; i++) {
        *marks |= marks_of_line(shaper, whole->first_line + i);
        first += !shaper->only_selects && shaper->required & ROOTED & ~*marks;
    }
    if (*marks & IGNORED)
        return NULL;
    if (!shaper->only_selects) {
        SPC_TRY(find_part(shaper, frame, first, whole->line_count, &frame));
        if (frame == SPC_NONE)
            return NULL;
        if (*shown != SPC_NONE)
            SPC_TRY(collapse(shaper, frame, shown));
    }
    return spc_stack_tree_descend(&shaper->stacks->tree, frame, shown);
}

/* Drops the stacks that are not selected, and gives a frame to those that have none left. */
static spc_error *settle_node(struct shaper *shaper, uint8_t marks, uint32_t *shown)
{
    if (marks & IGNORED || shaper->required & ~marks) {
        *shown = SPC_NONE;
        return NULL;
    }
    if (*shown != SPC_NONE)
        return NULL;
    if (shaper->hidden_frame == SPC_NONE)
        SPC_TRY(add_hidden_frame(shaper));
    return spc_stack_tree_descend(&shaper->stacks->tree, shaper->hidden_frame, shown);
}

static spc_error *shape(struct shaper *shaper)
{
    const spc_view *view = shaper->view;
    uint32_t *shown = shaper->stacks->of_node;
    SPC_TRY(match(shaper, &view->options->focus, "--focus", FOCUSED));
    SPC_TRY(match(shaper, &view->options->ignore, "--ignore", IGNORED));
    SPC_TRY(match(shaper, &view->options->root, "--root", ROOTED));
    SPC_TRY(match(shaper, &view->options->hide, "--hide", HIDDEN));
    for (size_t i = 0; i < view->node_count; i++) {
        if (i % NODES_PER_POLL == 0)
            SPC_TRY(spc_check_cancel(view->options));
        if (!view->node_is_used[i])
            continue;
        uint32_t parent = view->nodes[i].parent;
        shown[i] = parent == SPC_NONE ? SPC_NONE : shown[parent];
        shaper->node_marks[i] = parent == SPC_NONE ? 0 : shaper->node_marks[parent];
        SPC_TRY(shape_node(shaper, view->nodes[i].frame, &shaper->node_marks[i], &shown[i]));
    }
    for (size_t i = 0; i < view->node_count; i++)
        if (view->node_is_used[i])
            SPC_TRY(settle_node(shaper, shaper->node_marks[i], &shown[i]));
    return NULL;
}

static bool has_split_functions(const spc_view *view)
{
    for (uint32_t i = 0; view->options->names == SPC_NAMES_SHORT && i < view->model->frames.count;
         i++)
        if (view->frames[i].line_count && is_split_off(view, i))
            return true;
    return false;
}

spc_error *spc_view_shape(spc_view *view, bool only_selects, spc_new_stacks *stacks)
{
    if (!spc_options_have_shaping(view->options) && !has_split_functions(view))
        return NULL;
    spc_view_free_census_data(view);
    struct shaper shaper = {.view = view,
                            .stacks = stacks,
                            .only_selects = only_selects,
                            .collapses = view->options->collapse_recursion,
                            .function_marks = calloc(view->functions.count + 1, 1),
                            .node_marks = calloc(view->node_count + 1, 1),
                            .frame_capacity = view->model->frames.count,
                            .hidden_frame = SPC_NONE};
    stacks->of_node = calloc(view->node_count + 1, sizeof *stacks->of_node);
    spc_error *error = shaper.function_marks && shaper.node_marks && stacks->of_node
                           ? shape(&shaper)
                           : spc_no_memory();
    free(shaper.function_marks);
    free(shaper.node_marks);
    spc_map_free(&shaper.parts);
    return error;
}
