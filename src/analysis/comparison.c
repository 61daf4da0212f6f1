/* The steps of a comparison, and the mean weights of its functions and call tree. */
#include "analysis/comparison_state.h"

struct run_walk {
    const spc_comparer *comparer;
    spc_run_fn *visit;
    void *context;
    spc_run_weights current;
    uint64_t *stacks;
    spc_key_sum *functions;
};

static void charge_waiters(const struct run_walk *walk)
{
    const spc_comparer *comparer = walk->comparer;
    for (size_t i = 0; i < comparer->diff->functions.count; i++)
        walk->functions[i].self = 0;
    for (size_t i = 0; i < comparer->view->node_count; i++)
        if (walk->stacks[i])
            spc_total_add(&walk->functions[comparer->functions[comparer->waiters[i]]].self,
                          walk->stacks[i]);
}

static spc_error *end_run(struct run_walk *walk)
{
    const spc_comparer *comparer = walk->comparer;
    const spc_diff *diff = comparer->diff;
    spc_run_weights *run = &walk->current;
    memset(walk->functions, 0, diff->functions.count * sizeof *walk->functions);
    SPC_TRY(spc_sum_stacks(diff->view, walk->stacks, comparer->line_functions, walk->functions));
    if (comparer->waiters)
        charge_waiters(walk);
    run->side = spc_side_of(diff, run->run);
    run->scale = comparer->run_scales[run->run];
    run->stacks = walk->stacks;
    run->functions = walk->functions;
    SPC_TRY(walk->visit(walk->context, run));
    memset(walk->stacks, 0, diff->view->node_count * sizeof *walk->stacks);
    *run = (spc_run_weights){.run = run->run + 1};
    return NULL;
}

static spc_error *add_entry(void *context, const spc_entry *entry)
{
    struct run_walk *walk = context;
    const spc_diff *diff = walk->comparer->diff;
    if (!spc_entry_has_stack(entry) || entry->event != diff->event)
        return NULL;
    while (walk->current.run < spc_task_run(diff->view->model, entry->task))
        SPC_TRY(end_run(walk));
    walk->current.samples++;
    spc_series_add(&walk->current.weights, (double)entry->weight);
    spc_total_add(&walk->stacks[entry->stack], entry->weight);
    return NULL;
}

spc_error *spc_compare_each_run(const spc_comparer *comparer, spc_run_fn *visit, void *context)
{
    const spc_view *view = comparer->view;
    struct run_walk walk = {
        .comparer = comparer,
        .visit = visit,
        .context = context,
        .stacks = calloc(view->node_count + 1, sizeof *walk.stacks),
        .functions = calloc(comparer->diff->functions.count + 1, sizeof *walk.functions),
    };
    spc_error *error =
        walk.stacks && walk.functions ? spc_view_each(view, add_entry, &walk) : spc_no_memory();
    while (!error && walk.current.run < view->model->runs.count)
        error = end_run(&walk);
    free(walk.stacks);
    free(walk.functions);
    return error;
}

/* Adds up the sides. divide_by_runs() turns the sums into means, so whole numbers stay exact. */
static spc_error *add_run(void *context, const spc_run_weights *run)
{
    spc_comparer *comparer = context;
    spc_diff *diff = comparer->diff;
    comparer->run_weights[run->run] = run->weights.sum * run->scale;
    comparer->sample_weights[run->side] += run->weights.squares * run->scale * run->scale;
    diff->sides[run->side].weight += comparer->run_weights[run->run];
    diff->sides[run->side].samples += run->samples;
    for (size_t i = 0; i < diff->functions.count; i++) {
        spc_diff_function *function = &diff->functions.items[i];
        function->self.mean[run->side] += (double)run->functions[i].self * run->scale;
        function->total.mean[run->side] += (double)run->functions[i].total * run->scale;
    }
    for (size_t i = 0; i < diff->view->node_count; i++)
        comparer->stack_weights[run->side][i] += (double)run->stacks[i] * run->scale;
    return NULL;
}

static void divide_by_runs(spc_comparer *comparer, unsigned index)
{
    spc_diff *diff = comparer->diff;
    spc_diff_side *side = &diff->sides[index];
    if (side->weight > 0)
        comparer->sample_weights[index] /= side->weight;
    side->weight /= side->run_count;
    SPC_VEC_EACH (function, &diff->functions) {
        function->self.mean[index] /= side->run_count;
        function->total.mean[index] /= side->run_count;
    }
    for (size_t i = 0; i < diff->view->node_count; i++)
        comparer->stack_weights[index][i] /= side->run_count;
}

static spc_error *weigh(spc_comparer *comparer)
{
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        comparer->stack_weights[side] =
            spc_arena_alloc(&comparer->scratch, comparer->view->node_count, sizeof(double));
        if (!comparer->stack_weights[side])
            return spc_no_memory();
    }
    SPC_TRY(spc_compare_each_run(comparer, add_run, comparer));
    divide_by_runs(comparer, SPC_BASE);
    divide_by_runs(comparer, SPC_NEW);
    double *grains = comparer->sample_weights;
    /* Waits and tracepoints are not sampled: each one is counted. */
    if (comparer->view->model->events.items[comparer->diff->event].kind != SPC_EVENT_SAMPLED)
        grains[SPC_BASE] = grains[SPC_NEW] = 1;
    for (unsigned side = 0; side < SPC_SIDES; side++)
        grains[side] = grains[side] > 0 ? grains[side] : SPC_MAX(grains[!side], 1);
    return NULL;
}

static int by_growth(const void *left, const void *right, void *context)
{
    const spc_diff_function *functions = context;
    const spc_diff_function *a = &functions[*(const uint32_t *)left];
    const spc_diff_function *b = &functions[*(const uint32_t *)right];
    const double keys[][2] = {{spc_diff_growth(&a->self), spc_diff_growth(&b->self)},
                              {spc_diff_growth(&a->total), spc_diff_growth(&b->total)}};
    for (size_t i = 0; i < SPC_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] > keys[i][1] ? -1 : 1;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->module, b->module);
    return order ? order : (a > b) - (a < b);
}

/* Sorts the functions, and leaves out those that only other events have. */
static spc_error *rank_functions(spc_comparer *comparer)
{
    spc_diff *diff = comparer->diff;
    size_t count = diff->functions.count;
    uint32_t *order = spc_arena_alloc(&comparer->scratch, count, sizeof *order);
    uint32_t *ranks = spc_arena_alloc(&comparer->scratch, count, sizeof *ranks);
    spc_diff_function *unsorted = spc_arena_alloc(&comparer->scratch, count, sizeof *unsorted);
    if (!order || !ranks || !unsorted)
        return spc_no_memory();
    diff->functions.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        unsorted[i] = diff->functions.items[i];
        if (unsorted[i].total.mean[SPC_BASE] > 0 || unsorted[i].total.mean[SPC_NEW] > 0)
            order[diff->functions.count++] = i;
    }
    qsort_r(order, diff->functions.count, sizeof *order, by_growth, unsorted);
    for (uint32_t i = 0; i < diff->functions.count; i++) {
        diff->functions.items[i] = unsorted[order[i]];
        ranks[order[i]] = i;
    }
    for (size_t i = 0; i < diff->view->functions.count; i++)
        comparer->functions[i] = ranks[comparer->functions[i]];
    for (size_t i = 0; i < diff->view->lines.count; i++)
        comparer->line_functions[i] = ranks[comparer->line_functions[i]];
    return NULL;
}

/* GCC may split a function into a head and a ".part" that the head calls. */
static bool is_part(const spc_view *view, uint32_t frame)
{
    return strstr(view->model->strings.items[spc_view_symbol(view, frame)->name], ".part.");
}

/* Pieces of one function, or of one library's unnamed code, are one node. */
static spc_error *descend_frame(const spc_comparer *comparer, spc_stack_tree *table, uint32_t index,
                                uint32_t *node)
{
    const spc_view_frame *frame = &comparer->view->frames[index];
    for (uint32_t level = 0; level < frame->line_count; level++) {
        uint32_t shown = comparer->view->lines.items[frame->first_line + level].function;
        uint32_t function = comparer->functions[shown];
        bool has_caller = *node < table->nodes.count;
        if (!has_caller || table->nodes.items[*node].frame != function ||
            !(comparer->is_unnamed[shown] || (level == 0 && is_part(comparer->view, index))))
            SPC_TRY(spc_stack_tree_descend(table, function, node));
    }
    return NULL;
}

static spc_error *merge_stacks(const spc_comparer *comparer, spc_stack_tree *table)
{
    const spc_view *view = comparer->view;
    uint32_t *nodes = comparer->diff->stack_nodes;
    /* First 1 marks the nodes that are part of a stack that has weight. */
    for (size_t i = view->node_count; i--;) {
        nodes[i] |=
            comparer->stack_weights[SPC_BASE][i] > 0 || comparer->stack_weights[SPC_NEW][i] > 0;
        if (nodes[i] && view->nodes[i].parent != SPC_NONE)
            nodes[view->nodes[i].parent] = 1;
    }
    for (size_t i = 0; i < view->node_count; i++) {
        bool has_weight = nodes[i];
        uint32_t parent = view->nodes[i].parent;
        nodes[i] = has_weight && parent != SPC_NONE ? nodes[parent] : SPC_NONE;
        if (has_weight)
            SPC_TRY(descend_frame(comparer, table, view->nodes[i].frame, &nodes[i]));
    }
    return NULL;
}

static void weigh_nodes(const spc_comparer *comparer, unsigned side)
{
    const spc_diff *diff = comparer->diff;
    spc_diff_node *nodes = diff->nodes.items;
    for (size_t i = 0; i < diff->view->node_count; i++)
        if (diff->stack_nodes[i] != SPC_NONE)
            nodes[diff->stack_nodes[i]].self[side] += comparer->stack_weights[side][i];
    for (size_t i = diff->nodes.count; i--;) {
        nodes[i].total.mean[side] += nodes[i].self[side];
        if (nodes[i].parent != SPC_NONE)
            nodes[nodes[i].parent].total.mean[side] += nodes[i].total.mean[side];
    }
}

static spc_error *grow_tree(spc_comparer *comparer, spc_stack_tree *table)
{
    spc_diff *diff = comparer->diff;
    diff->stack_nodes = spc_arena_alloc(&diff->arena, diff->view->node_count, sizeof(uint32_t));
    if (!diff->stack_nodes)
        return spc_no_memory();
    SPC_TRY(merge_stacks(comparer, table));
    spc_map_free(&table->index);
    SPC_TRY(SPC_VEC_RESERVE(&diff->nodes, table->nodes.count));
    SPC_VEC_EACH (node, &table->nodes)
        SPC_TRY(SPC_VEC_PUSH(&diff->nodes, (spc_diff_node){node->parent, node->frame}));
    weigh_nodes(comparer, SPC_BASE);
    weigh_nodes(comparer, SPC_NEW);
    return NULL;
}

static spc_error *compare(spc_comparer *comparer, uint32_t base_runs, spc_warnings *warnings)
{
    SPC_TRY(spc_compare_sides(comparer, base_runs));
    SPC_TRY(spc_compare_match_functions(comparer));
    SPC_TRY(weigh(comparer));
    SPC_TRY(rank_functions(comparer));
    spc_stack_tree table = {0};
    spc_error *error = grow_tree(comparer, &table);
    spc_stack_tree_free(&table);
    SPC_TRY(error);
    SPC_TRY(spc_compare_test(comparer));
    SPC_TRY(spc_compare_explain(comparer));
    SPC_TRY(spc_compare_conditions(comparer, warnings));
    return spc_compare_judge(comparer, warnings);
}

spc_error *spc_diff_create(const spc_view *view, uint32_t base_runs, spc_warnings *warnings,
                           spc_diff **out)
{
    spc_diff *diff = calloc(1, sizeof *diff);
    if (!diff)
        return spc_no_memory();
    diff->view = view;
    diff->is_normalized = view->options->normalize;
    spc_comparer comparer = {.diff = diff, .view = view};
    spc_error *error = compare(&comparer, base_runs, warnings);
    spc_arena_free(&comparer.scratch);
    if (error)
        spc_diff_destroy(diff);
    else
        *out = diff;
    return error;
}

void spc_diff_destroy(spc_diff *diff)
{
    if (!diff)
        return;
    SPC_VEC_FREE(&diff->functions);
    SPC_VEC_FREE(&diff->nodes);
    spc_arena_free(&diff->arena);
    free(diff);
}
