/* What lies behind the change of a function's self weight: its callers, and one of its lines. */
#include "analysis/comparison_state.h"

#include <math.h>

/* The least part of a change that callers or a line must account for. */
#define LEAST_PART 0.5

/* A node of the function, followed up through its callers. */
struct climber {
    uint32_t function;
    uint32_t node; /* SPC_NONE once it is off the chain. */
    double growth;
};

/* A line, told by its distance from the function's start so that edits above do not matter. */
struct line {
    uint32_t function;
    double weights[SPC_SIDES];
    const spc_view_line *on_side[SPC_SIDES];
};

struct explainer {
    spc_comparer *comparer;
    spc_diff *diff;
    SPC_VEC(struct climber) climbers;
    double *caller_growths; /* For each function. Zeros between uses. */
    SPC_VEC(struct line) lines;
    spc_map line_index;
};

/* Steps over recursion. A marker such as "[truncated]" is no caller. */
static uint32_t caller_of(const spc_diff *diff, uint32_t node)
{
    const spc_diff_node *nodes = diff->nodes.items;
    uint32_t function = nodes[node].function;
    while (node != SPC_NONE && nodes[node].function == function)
        node = nodes[node].parent;
    bool is_marker =
        node != SPC_NONE && diff->functions.items[nodes[node].function].kind == SPC_FRAME_MARKER;
    return is_marker ? SPC_NONE : node;
}

/* Moves the climbers up. Gives the caller with the most growth in the direction of `sign`. */
static double climb(struct explainer *explainer, struct climber *first, struct climber *end,
                    double sign, uint32_t *best)
{
    const spc_diff_node *nodes = explainer->diff->nodes.items;
    double *growths = explainer->caller_growths, most = 0;
    for (struct climber *at = first; at != end; at++) {
        at->node = at->node == SPC_NONE ? SPC_NONE : caller_of(explainer->diff, at->node);
        if (at->node != SPC_NONE)
            growths[nodes[at->node].function] += sign * at->growth;
    }
    for (struct climber *at = first; at != end; at++) {
        if (at->node == SPC_NONE)
            continue;
        uint32_t caller = nodes[at->node].function;
        if (growths[caller] > most) {
            most = growths[caller];
            *best = caller;
        }
        growths[caller] = 0;
    }
    for (struct climber *at = first; at != end; at++)
        if (at->node != SPC_NONE && nodes[at->node].function != *best)
            at->node = SPC_NONE;
    return most;
}

static void follow_callers(struct explainer *explainer, struct climber *first, struct climber *end)
{
    spc_diff_function *function = &explainer->diff->functions.items[first->function];
    double growth = spc_diff_growth(&function->self), sign = copysign(1, growth);
    while (growth != 0 && function->caller_count < SPC_DIFF_MAX_CALLERS) {
        uint32_t caller = SPC_NONE;
        double part = climb(explainer, first, end, sign, &caller);
        if (part <= LEAST_PART * fabs(growth))
            return;
        function->callers[function->caller_count++] = caller;
        function->callers_growth = sign * part;
    }
}

static int by_function(const void *left, const void *right)
{
    const struct climber *a = left, *b = right;
    uint64_t first = spc_pair(a->function, a->node), second = spc_pair(b->function, b->node);
    return (first > second) - (first < second);
}

static spc_error *find_callers(struct explainer *explainer)
{
    const spc_diff *diff = explainer->diff;
    for (uint32_t i = 0; i < diff->nodes.count; i++) {
        const spc_diff_node *node = &diff->nodes.items[i];
        double growth = node->self[SPC_NEW] - node->self[SPC_BASE];
        if (growth != 0)
            SPC_TRY(
                SPC_VEC_PUSH(&explainer->climbers, (struct climber){node->function, i, growth}));
    }
    SPC_VEC_SORT(&explainer->climbers, by_function);
    struct climber *climbers = explainer->climbers.items;
    for (size_t first = 0, end = 0; first < explainer->climbers.count; first = end) {
        while (end < explainer->climbers.count &&
               climbers[end].function == climbers[first].function)
            end++;
        follow_callers(explainer, climbers + first, climbers + end);
    }
    return NULL;
}

static spc_error *add_leaf(struct explainer *explainer, size_t stack)
{
    const spc_comparer *comparer = explainer->comparer;
    const spc_view *view = comparer->view;
    const spc_view_frame *frame = &view->frames[view->nodes[stack].frame];
    const spc_view_line *leaf = &view->lines.items[frame->first_line + frame->line_count - 1];
    if (!leaf->line)
        return NULL;
    uint32_t function = comparer->functions[leaf->function];
    uint64_t key =
        spc_pair(function, leaf->line - view->functions.items[leaf->function].start_line);
    uint32_t index = spc_map_get(&explainer->line_index, key);
    if (index >= explainer->lines.count) {
        index = (uint32_t)explainer->lines.count;
        SPC_TRY(SPC_VEC_PUSH(&explainer->lines, (struct line){.function = function}));
        SPC_TRY(spc_map_add(&explainer->line_index, key, index));
    }
    struct line *line = &explainer->lines.items[index];
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        line->weights[side] += comparer->stack_weights[side][stack];
        if (comparer->stack_weights[side][stack] > 0)
            line->on_side[side] = leaf;
    }
    return NULL;
}

static unsigned heavier_side(const spc_diff_function *function)
{
    return spc_diff_growth(&function->self) > 0 ? SPC_NEW : SPC_BASE;
}

/* What a line has more of on the side where its function is heavier. */
static double gain_of(const spc_diff *diff, const struct line *line)
{
    unsigned side = heavier_side(&diff->functions.items[line->function]);
    return line->weights[side] - line->weights[!side];
}

/*
 * An edit within a function moves its later lines, each of which then seems to gain what another
 * loses. So the line is the one whose gain is nearest to the function's change, and nearer to that
 * than to the greatest loss.
 */
static void choose_lines(struct explainer *explainer, double *losses, double *misses)
{
    spc_diff *diff = explainer->diff;
    SPC_VEC_EACH (line, &explainer->lines)
        losses[line->function] = fmax(losses[line->function], -gain_of(diff, line));
    SPC_VEC_EACH (line, &explainer->lines) {
        spc_diff_function *function = &diff->functions.items[line->function];
        double change = fabs(spc_diff_growth(&function->self)), gain = gain_of(diff, line);
        double miss = fabs(gain - change);
        if (miss >= LEAST_PART * change || miss >= fabs(gain - losses[line->function]) ||
            (function->line && miss >= misses[line->function]))
            continue;
        misses[line->function] = miss;
        const spc_view_line *shown = line->on_side[heavier_side(function)];
        function->line = shown->line;
        function->line_file =
            spc_view_text(diff->view, diff->view->functions.items[shown->function].file);
        function->line_weight = line->weights[heavier_side(function)];
    }
}

static spc_error *explain(struct explainer *explainer)
{
    spc_comparer *comparer = explainer->comparer;
    size_t count = explainer->diff->functions.count;
    double *losses = spc_arena_alloc(&comparer->scratch, count, sizeof *losses);
    double *misses = spc_arena_alloc(&comparer->scratch, count, sizeof *misses);
    explainer->caller_growths = spc_arena_alloc(&comparer->scratch, count, sizeof(double));
    if (!losses || !misses || !explainer->caller_growths)
        return spc_no_memory();
    SPC_TRY(find_callers(explainer));
    for (size_t i = 0; i < comparer->view->node_count; i++)
        if (comparer->stack_weights[SPC_BASE][i] > 0 || comparer->stack_weights[SPC_NEW][i] > 0)
            SPC_TRY(add_leaf(explainer, i));
    choose_lines(explainer, losses, misses);
    return NULL;
}

spc_error *spc_compare_explain(spc_comparer *comparer)
{
    struct explainer explainer = {.comparer = comparer, .diff = comparer->diff};
    spc_error *error = explain(&explainer);
    SPC_VEC_FREE(&explainer.climbers);
    SPC_VEC_FREE(&explainer.lines);
    spc_map_free(&explainer.line_index);
    return error;
}
