/*
 * A JavaScript function without a name goes by its line and column, so a line added above it gives
 * it another name. Those that only one side has are paired by script, column and order.
 */
#include "analysis/comparison_state.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* A function this much lighter than another may have had no sample on the other side. */
#define LIGHT_SHARE 0.05

struct nameless {
    uint32_t function; /* The tree's. */
    const char *script, *column;
    uint32_t line;
    double weights[SPC_SIDES];
};

struct pairer {
    const spc_diff *diff;
    struct nameless *list;
    size_t count;
    uint32_t *places;           /* For each of the tree's functions, one of `list` or SPC_NONE. */
    double *weights[SPC_SIDES]; /* For each of the view's nodes. */
    uint32_t *counts_as;
};

static bool is_nameless(const spc_tree_function *function)
{
    return function->kind == SPC_FRAME_JIT && function->start_line &&
           spc_starts_with(function->name, "(anonymous) ");
}

static const char *column_of(const spc_tree_function *function)
{
    char line[16];
    snprintf(line, sizeof line, ":%" PRIu32 ":", function->start_line);
    return strstr(function->name, line) ? strrchr(function->name, ':') : "";
}

static spc_error *add_entry(void *context, const spc_entry *entry)
{
    const struct pairer *pairer = context;
    const spc_diff *diff = pairer->diff;
    if (spc_entry_has_stack(entry) && entry->event == diff->event) {
        unsigned side = spc_side_of(diff, spc_task_run(diff->view->model, entry->task));
        pairer->weights[side][entry->stack] += (double)entry->weight;
    }
    return NULL;
}

static void weigh_side(const struct pairer *pairer, const spc_call_tree *tree, unsigned side)
{
    const spc_view *view = tree->view;
    double *weights = pairer->weights[side];
    spc_add_to_callers(view->nodes, view->node_count, weights);
    for (size_t i = 0; i < view->node_count; i++) {
        const spc_view_frame *frame = &view->frames[view->nodes[i].frame];
        for (uint32_t level = 0; weights[i] > 0 && level < frame->line_count; level++) {
            uint32_t shown = view->lines.items[frame->first_line + level].function;
            uint32_t place = pairer->places[tree->view_functions[shown]];
            if (place != SPC_NONE)
                pairer->list[place].weights[side] += weights[i];
        }
    }
}

static int by_place(const void *left, const void *right)
{
    const struct nameless *a = left, *b = right;
    int order = strcmp(a->script, b->script);
    order = order ? order : strcmp(a->column, b->column);
    if (order || a->line != b->line)
        return order ? order : a->line < b->line ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

/* The functions of one script and column, by line. Only those after line `fixed` may have moved. */
struct group {
    const struct nameless *first, *end;
    uint32_t fixed;
    double floors[SPC_SIDES]; /* Those that weigh no more are passed over. */
};

static const struct nameless *next_of_side(const struct group *group, const struct nameless *at,
                                           unsigned side)
{
    while (at < group->end && (at->line <= group->fixed || at->weights[!side] > 0 ||
                               at->weights[side] <= group->floors[side]))
        at++;
    return at;
}

/* Unless both sides have equally many, there is no telling which was added or removed. */
static bool pair_in_order(const struct group *group, uint32_t *counts_as)
{
    size_t counts[SPC_SIDES] = {0};
    for (unsigned side = 0; side < SPC_SIDES; side++)
        for (const struct nameless *at = group->first;
             (at = next_of_side(group, at, side)) < group->end; at++)
            counts[side]++;
    if (counts[SPC_BASE] != counts[SPC_NEW])
        return false;
    const struct nameless *base = group->first, *new = group->first;
    for (size_t i = 0; i < counts[SPC_BASE]; i++, base++, new ++) {
        base = next_of_side(group, base, SPC_BASE);
        new = next_of_side(group, new, SPC_NEW);
        counts_as[base->function] = new->function;
    }
    return true;
}

static void pair_group(const struct group *all, uint32_t *counts_as)
{
    struct group heavy = *all;
    for (unsigned side = 0; side < SPC_SIDES; side++)
        for (const struct nameless *at = all->first; (at = next_of_side(all, at, side)) < all->end;
             at++)
            heavy.floors[side] = SPC_MAX(heavy.floors[side], LIGHT_SHARE * at->weights[side]);
    if (!pair_in_order(&heavy, counts_as))
        pair_in_order(all, counts_as);
}

/* A function that both sides have in one place shows that nothing above it has moved. */
static void pair_script(const struct nameless *first, const struct nameless *end,
                        uint32_t *counts_as)
{
    struct group group = {.end = first};
    for (const struct nameless *at = first; at < end; at++)
        if (at->weights[SPC_BASE] > 0 && at->weights[SPC_NEW] > 0)
            group.fixed = SPC_MAX(group.fixed, at->line);
    while (group.end < end) {
        group.first = group.end;
        while (group.end < end && strcmp(group.end->column, group.first->column) == 0)
            group.end++;
        pair_group(&group, counts_as);
    }
}

static spc_error *pair(struct pairer *pairer, const spc_call_tree *tree, spc_arena *scratch)
{
    pairer->list = spc_arena_alloc(scratch, pairer->count, sizeof *pairer->list);
    for (unsigned side = 0; side < SPC_SIDES; side++)
        pairer->weights[side] = spc_arena_alloc(scratch, tree->view->node_count, sizeof(double));
    if (!pairer->list || !pairer->weights[SPC_BASE] || !pairer->weights[SPC_NEW])
        return spc_no_memory();
    for (uint32_t i = 0; i < tree->functions.count; i++) {
        const spc_tree_function *function = &tree->functions.items[i];
        if (pairer->places[i] != SPC_NONE)
            pairer->list[pairer->places[i]] = (struct nameless){
                i, function->file_name, column_of(function), function->start_line};
    }
    SPC_TRY(spc_view_each(tree->view, add_entry, pairer));
    weigh_side(pairer, tree, SPC_BASE);
    weigh_side(pairer, tree, SPC_NEW);
    qsort(pairer->list, pairer->count, sizeof *pairer->list, by_place);
    const struct nameless *end = pairer->list + pairer->count;
    for (const struct nameless *first = pairer->list, *next = first; first < end; first = next) {
        while (next < end && strcmp(next->script, first->script) == 0)
            next++;
        pair_script(first, next, pairer->counts_as);
    }
    return NULL;
}

spc_error *spc_compare_pair_nameless(spc_comparer *comparer, const spc_call_tree *tree,
                                     uint32_t **out)
{
    spc_arena *scratch = &comparer->scratch;
    struct pairer pairer = {
        .diff = comparer->diff,
        .places = spc_arena_alloc(scratch, tree->functions.count, sizeof(uint32_t)),
        .counts_as = spc_arena_alloc(scratch, tree->functions.count, sizeof(uint32_t)),
    };
    if (!pairer.places || !pairer.counts_as)
        return spc_no_memory();
    for (uint32_t i = 0; i < tree->functions.count; i++) {
        pairer.counts_as[i] = i;
        pairer.places[i] =
            is_nameless(&tree->functions.items[i]) ? (uint32_t)pairer.count++ : SPC_NONE;
    }
    *out = pairer.counts_as;
    return pairer.count ? pair(&pairer, tree, scratch) : NULL;
}
