#include "export/report/graph.h"

/* A node of the tree, before it has its place. */
struct unplaced {
    spc_graph_node node;
    uint32_t parent; /* Or SPC_NONE. */
};

typedef SPC_VEC(struct unplaced) unplaced_list;

static spc_box_kind kind_of(spc_frame_kind kind, const char *name)
{
    switch (kind) {
    case SPC_FRAME_KERNEL:
        return SPC_BOX_KERNEL;
    case SPC_FRAME_JIT:
        return SPC_BOX_JIT;
    case SPC_FRAME_PYTHON:
        return SPC_BOX_PYTHON;
    case SPC_FRAME_MARKER:
        return strcmp(name, "[blocked]") == 0 || strcmp(name, "[preempted]") == 0 ? SPC_BOX_WAITING
                                                                                  : SPC_BOX_MARKER;
    default:
        return SPC_BOX_USER;
    }
}

/* Each of the view's frames is a chain of nodes, all of them inlined but the outermost. */
static void mark_calls(const spc_view *view, const uint32_t *stack_nodes, unplaced_list *list)
{
    for (size_t i = 0; i < view->node_count; i++) {
        if (!view->node_is_used[i] || stack_nodes[i] >= list->count)
            continue;
        uint32_t caller = view->nodes[i].parent, node = stack_nodes[i];
        uint32_t above = caller == SPC_NONE ? SPC_NONE : stack_nodes[caller];
        if (node == above)
            continue;
        while (list->items[node].parent != above && list->items[node].parent != SPC_NONE)
            node = list->items[node].parent;
        list->items[node].node.is_inlined = false;
    }
}

/* Parents come before their children, and siblings stand together. */
static int compare_unplaced(const void *left, const void *right)
{
    const struct unplaced *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent + 1 < b->parent + 1 ? -1 : 1;
    double a_weight = a->node.total[SPC_BASE] + a->node.total[SPC_NEW];
    double b_weight = b->node.total[SPC_BASE] + b->node.total[SPC_NEW];
    if (a_weight != b_weight)
        return a_weight > b_weight ? -1 : 1;
    return a->node.source < b->node.source ? -1 : 1;
}

/* `sizes` comes as zeros, one for each node. */
static void place_nodes(spc_graph *graph, unplaced_list *list, uint32_t *sizes)
{
    for (size_t i = list->count; i-- > 0;) {
        sizes[i]++;
        if (list->items[i].parent != SPC_NONE)
            sizes[list->items[i].parent] += sizes[i];
    }
    SPC_VEC_SORT(list, compare_unplaced);
    spc_graph_node *root = graph->nodes.items;
    *root = (spc_graph_node){.source = SPC_NONE, .function = SPC_NONE};
    uint32_t next = 0;
    SPC_VEC_EACH (item, list) {
        uint32_t above = item->parent == SPC_NONE ? 0 : graph->places.items[item->parent];
        if (item == list->items || item->parent != item[-1].parent)
            next = above + 1;
        item->node.depth = root[above].depth + 1;
        root[next] = item->node;
        graph->places.items[item->node.source] = next;
        next += sizes[item->node.source];
        for (int side = 0; !above && side < SPC_SIDES; side++)
            root->total[side] += item->node.total[side];
    }
}

/* Frees the list. */
static spc_error *arrange(spc_graph *graph, const spc_view *view, const uint32_t *stack_nodes,
                          unplaced_list *list)
{
    uint32_t *sizes = calloc(list->count + 1, sizeof *sizes);
    spc_error *error = sizes ? SPC_VEC_RESIZE(&graph->nodes, list->count + 1) : spc_no_memory();
    if (!error)
        error = SPC_VEC_RESIZE(&graph->places, list->count);
    if (!error) {
        mark_calls(view, stack_nodes, list);
        place_nodes(graph, list, sizes);
    }
    free(sizes);
    SPC_VEC_FREE(list);
    return error;
}

spc_error *spc_graph_of_tree(spc_graph *graph, const spc_call_tree *tree)
{
    SPC_VEC_EACH (at, &tree->functions)
        SPC_TRY(SPC_VEC_PUSH(&graph->functions, (spc_graph_function){at->name, at->module, at->file,
                                                                     kind_of(at->kind, at->name)}));
    unplaced_list list = {0};
    SPC_TRY(SPC_VEC_RESIZE(&list, tree->nodes.count));
    for (uint32_t i = 0; i < list.count; i++) {
        const spc_tree_node *node = &tree->nodes.items[i];
        list.items[i] = (struct unplaced){
            {{0, (double)node->total}, i, node->function, .is_inlined = true}, node->parent};
    }
    return arrange(graph, tree->view, tree->stack_nodes, &list);
}

spc_error *spc_graph_of_diff(spc_graph *graph, const spc_diff *diff)
{
    SPC_VEC_EACH (at, &diff->functions) {
        spc_graph_function function = {at->name, at->module, at->file, kind_of(at->kind, at->name),
                                       at->self.is_significant};
        SPC_TRY(SPC_VEC_PUSH(&graph->functions, function));
    }
    unplaced_list list = {0};
    SPC_TRY(SPC_VEC_RESIZE(&list, diff->nodes.count));
    for (uint32_t i = 0; i < list.count; i++) {
        const spc_diff_node *node = &diff->nodes.items[i];
        list.items[i] =
            (struct unplaced){{.total = {node->total.mean[SPC_BASE], node->total.mean[SPC_NEW]},
                               .source = i,
                               .function = node->function,
                               .is_significant = node->total.is_significant},
                              node->parent};
    }
    SPC_TRY(arrange(graph, diff->view, diff->stack_nodes, &list));
    graph->nodes.items[0].is_significant =
        diff->verdict == SPC_VERDICT_SLOWER || diff->verdict == SPC_VERDICT_FASTER;
    return NULL;
}

void spc_graph_free(spc_graph *graph)
{
    SPC_VEC_FREE(&graph->functions);
    SPC_VEC_FREE(&graph->nodes);
    SPC_VEC_FREE(&graph->places);
}

spc_error *spc_weigh_event(spc_call_tree *tree, uint32_t event, bool wants_lines)
{
    uint64_t *weights;
    SPC_TRY(spc_stack_weights(tree->view, event, &weights));
    spc_error *error = spc_call_tree_weigh(tree, weights);
    if (!error && wants_lines)
        error = spc_call_tree_weigh_lines(tree, weights);
    free(weights);
    return error;
}
