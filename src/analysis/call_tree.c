#include "analysis/call_tree.h"

#include "analysis/identity.h"
#include "analysis/stack_tree.h"

spc_error *spc_call_tree_init_functions(spc_call_tree *tree, const spc_view *view)
{
    *tree = (spc_call_tree){.view = view};
    return spc_identify_functions(tree);
}

/* Takes over the table's memory, and gives back what is spare. */
static void adopt_nodes(spc_call_tree *tree, spc_stack_tree *table)
{
    _Static_assert(sizeof(spc_tree_node) == sizeof(spc_node), "a node's frame is its function");
    SPC_VEC_TRIM(&table->nodes);
    tree->nodes.items = (void *)table->nodes.items;
    tree->nodes.count = tree->nodes.capacity = table->nodes.count;
    table->nodes.items = NULL;
}

spc_error *spc_call_tree_init(spc_call_tree *tree, const spc_view *view)
{
    SPC_TRY(spc_call_tree_init_functions(tree, view));
    spc_stack_tree table = {0};
    spc_error *error = spc_merge_stacks(view, tree->view_functions, &table, &tree->stack_nodes);
    if (!error)
        adopt_nodes(tree, &table);
    spc_stack_tree_free(&table);
    return error;
}

void spc_call_tree_free(spc_call_tree *tree)
{
    SPC_VEC_FREE(&tree->functions);
    SPC_VEC_FREE(&tree->nodes);
    SPC_VEC_FREE(&tree->lines);
    free(tree->self_weights);
    free(tree->stack_nodes);
    free(tree->view_functions);
    spc_strings_free(&tree->strings);
    *tree = (spc_call_tree){0};
}

static spc_error *weigh_nodes(spc_call_tree *tree, const uint64_t *stack_weights)
{
    const spc_view *view = tree->view;
    if (!(tree->self_weights = calloc(tree->nodes.count + 1, sizeof *tree->self_weights)))
        return spc_no_memory();
    for (size_t i = 0; i < view->node_count; i++)
        if (view->node_is_used[i])
            spc_total_add(&tree->self_weights[tree->stack_nodes[i]], stack_weights[i]);
    return NULL;
}

static spc_error *weigh_functions(spc_call_tree *tree, const uint64_t *stack_weights,
                                  uint32_t *keys, spc_key_sum *sums)
{
    const spc_view *view = tree->view;
    for (size_t i = 0; i < view->lines.count; i++)
        keys[i] = tree->view_functions[view->lines.items[i].function];
    SPC_TRY(spc_sum_stacks(view, stack_weights, keys, sums));
    tree->weight = 0;
    for (size_t i = 0; i < tree->functions.count; i++) {
        tree->functions.items[i].self = sums[i].self;
        tree->functions.items[i].total = sums[i].total;
        tree->weight += sums[i].self;
    }
    return NULL;
}

spc_error *spc_call_tree_weigh(spc_call_tree *tree, const uint64_t *stack_weights)
{
    free(tree->self_weights);
    tree->self_weights = NULL;
    uint32_t *keys = calloc(tree->view->lines.count + 1, sizeof *keys);
    spc_key_sum *sums = calloc(tree->functions.count + 1, sizeof *sums);
    spc_error *error =
        keys && sums ? weigh_functions(tree, stack_weights, keys, sums) : spc_no_memory();
    free(keys);
    free(sums);
    return error || !tree->stack_nodes ? error : weigh_nodes(tree, stack_weights);
}

static int compare_lines(const void *left, const void *right)
{
    const spc_tree_line *a = left, *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    int order = a->file == b->file ? 0 : strcmp(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static spc_tree_line line_of(const spc_call_tree *tree, const spc_view_line *line)
{
    const spc_view *view = tree->view;
    return (spc_tree_line){tree->view_functions[line->function], line->line,
                           spc_view_text(view, view->functions.items[line->function].file)};
}

/* Lists each distinct line, and gives the view's lines their indexes in that list. */
static spc_error *list_lines(spc_call_tree *tree, uint32_t *keys)
{
    const spc_view *view = tree->view;
    SPC_TRY(SPC_VEC_RESIZE(&tree->lines, view->lines.count));
    spc_tree_line *lines = tree->lines.items;
    for (size_t i = 0; i < view->lines.count; i++) {
        lines[i] = line_of(tree, &view->lines.items[i]);
        lines[i].self = i; /* Until it is weighed. */
    }
    SPC_VEC_SORT(&tree->lines, compare_lines);
    tree->lines.count = 0;
    for (size_t i = 0; i < view->lines.count; i++) {
        if (i == 0 || compare_lines(&lines[tree->lines.count - 1], &lines[i]) != 0)
            lines[tree->lines.count++] = lines[i];
        keys[lines[i].self] = (uint32_t)tree->lines.count - 1;
    }
    return NULL;
}

static spc_error *weigh_lines(spc_call_tree *tree, const uint64_t *stack_weights, uint32_t *keys,
                              spc_key_sum *sums)
{
    SPC_TRY(list_lines(tree, keys));
    SPC_TRY(spc_sum_stacks(tree->view, stack_weights, keys, sums));
    size_t kept = 0;
    for (size_t i = 0; i < tree->lines.count; i++) {
        spc_tree_line line = tree->lines.items[i];
        line.self = sums[i].self;
        line.total = sums[i].total;
        if (line.line && line.total)
            tree->lines.items[kept++] = line;
    }
    tree->lines.count = kept;
    return NULL;
}

spc_error *spc_call_tree_weigh_lines(spc_call_tree *tree, const uint64_t *stack_weights)
{
    uint32_t *keys = calloc(tree->view->lines.count + 1, sizeof *keys);
    spc_key_sum *sums = calloc(tree->view->lines.count + 1, sizeof *sums);
    spc_error *error =
        keys && sums ? weigh_lines(tree, stack_weights, keys, sums) : spc_no_memory();
    free(keys);
    free(sums);
    return error;
}

static int compare_ranks(const void *left, const void *right, void *context)
{
    const spc_tree_function *functions = context;
    const spc_tree_function *a = &functions[*(const uint32_t *)left];
    const spc_tree_function *b = &functions[*(const uint32_t *)right];
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->module, b->module);
    return order ? order : strcmp(a->file_name, b->file_name);
}

spc_error *spc_call_tree_rank(const spc_call_tree *tree, spc_function_list *ranked)
{
    for (uint32_t i = 0; i < tree->functions.count; i++) {
        const spc_tree_function *function = &tree->functions.items[i];
        if (function->total && function->kind != SPC_FRAME_MARKER)
            SPC_TRY(SPC_VEC_PUSH(ranked, i));
    }
    if (ranked->count > 1)
        qsort_r(ranked->items, ranked->count, sizeof *ranked->items, compare_ranks,
                tree->functions.items);
    return NULL;
}

struct weighed_stack {
    uint32_t stack;
    uint64_t weight;
};

typedef SPC_VEC(struct weighed_stack) weighed_stacks;

struct weigher {
    const spc_view *view;
    uint32_t event;
    uint64_t *weights;
};

static spc_error *list_stacks(void *context, void *state, spc_scan *scan, size_t chunk,
                              unsigned worker)
{
    (void)chunk, (void)worker;
    const struct weigher *weigher = context;
    weighed_stacks *stacks = state;
    stacks->count = 0;
    for (;;) {
        const spc_entry *entry;
        SPC_TRY(spc_view_next(weigher->view, scan, &entry));
        if (!entry)
            return NULL;
        if (spc_entry_has_stack(entry) && entry->event == weigher->event)
            SPC_TRY(SPC_VEC_PUSH(stacks, (struct weighed_stack){entry->stack, entry->weight}));
    }
}

static spc_error *add_stacks(void *context, void *state)
{
    const struct weigher *weigher = context;
    SPC_VEC_EACH (item, (weighed_stacks *)state)
        spc_total_add(&weigher->weights[item->stack], item->weight);
    return NULL;
}

static void free_stacks(void *state)
{
    SPC_VEC_FREE((weighed_stacks *)state);
}

spc_error *spc_stack_weights(const spc_view *view, uint32_t event, uint64_t **out)
{
    struct weigher weigher = {view, event, calloc(view->node_count + 1, sizeof(uint64_t))};
    if (!weigher.weights)
        return spc_no_memory();
    spc_chunk_walk walk = {"summing",   &weigher,    sizeof(weighed_stacks),
                           free_stacks, list_stacks, add_stacks};
    spc_error *error = spc_view_walk_chunks(view, &walk);
    if (error)
        free(weigher.weights);
    else
        *out = weigher.weights;
    return error;
}
