#include "export/report/graph.h"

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

static uint32_t parent_of(const spc_graph *graph, uint32_t source)
{
    return graph->diff ? graph->diff->nodes.items[source].parent
                       : graph->tree->nodes.items[source].parent;
}

static double total_of(const spc_graph *graph, uint32_t source, int side)
{
    if (graph->diff)
        return graph->diff->nodes.items[source].total.mean[side];
    return side == SPC_NEW && graph->totals ? (double)graph->totals[source] : 0;
}

spc_graph_node spc_graph_node_at(const spc_graph *graph, size_t place)
{
    const spc_graph_slot slot = graph->nodes.items[place];
    const spc_diff *diff = graph->diff;
    if (place == 0)
        return (spc_graph_node){{graph->total[SPC_BASE], graph->total[SPC_NEW]},
                                SPC_NONE,
                                SPC_NONE,
                                .is_significant = diff && (diff->verdict == SPC_VERDICT_SLOWER ||
                                                           diff->verdict == SPC_VERDICT_FASTER)};
    return (spc_graph_node){
        .total = {total_of(graph, slot.source, SPC_BASE), total_of(graph, slot.source, SPC_NEW)},
        .source = slot.source,
        .function = diff ? diff->nodes.items[slot.source].function
                         : graph->tree->nodes.items[slot.source].function,
        .depth = slot.depth,
        .is_inlined = slot.is_inlined,
        .is_significant = diff && diff->nodes.items[slot.source].total.is_significant};
}

/* Each of the view's frames is a chain of nodes, all of them inlined but the outermost. */
static void mark_calls(spc_graph *graph)
{
    const spc_view *view = graph->tree->view;
    const uint32_t *stack_nodes = graph->tree->stack_nodes;
    for (size_t i = 0; i < view->node_count; i++) {
        if (!view->node_is_used[i])
            continue;
        uint32_t caller = view->nodes[i].parent, node = stack_nodes[i];
        uint32_t above = caller == SPC_NONE ? SPC_NONE : stack_nodes[caller];
        if (node == above)
            continue;
        while (parent_of(graph, node) != above && parent_of(graph, node) != SPC_NONE)
            node = parent_of(graph, node);
        graph->nodes.items[graph->places.items[node]].is_inlined = false;
    }
}

static int compare_siblings(const void *left, const void *right, void *graph)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    double a_weight = total_of(graph, a, SPC_BASE) + total_of(graph, a, SPC_NEW);
    double b_weight = total_of(graph, b, SPC_BASE) + total_of(graph, b, SPC_NEW);
    if (a_weight != b_weight)
        return a_weight > b_weight ? -1 : 1;
    return a < b ? -1 : 1;
}

/* A counting sort, which puts the roots first. It uses `places` for the counts. */
static void sort_by_parent(spc_graph *graph, uint32_t *sorted)
{
    const uint32_t count = (uint32_t)graph->places.count;
    uint32_t *next = graph->places.items;
    for (uint32_t i = 0; i < count; i++)
        next[parent_of(graph, i) + 1]++;
    for (uint32_t i = 0, total = 0; i < count; i++) {
        uint32_t children = next[i];
        next[i] = total;
        total += children;
    }
    for (uint32_t i = 0; i < count; i++)
        sorted[next[parent_of(graph, i) + 1]++] = i;
}

/* Until a node has its place, `places` holds the size of its subtree. */
static void find_places(spc_graph *graph, uint32_t *sorted)
{
    const uint32_t count = (uint32_t)graph->places.count;
    uint32_t *places = graph->places.items;
    sort_by_parent(graph, sorted);
    for (uint32_t i = 0; i < count; i++)
        places[i] = 1;
    for (uint32_t i = count; i--;)
        if (parent_of(graph, i) != SPC_NONE)
            places[parent_of(graph, i)] += places[i];
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        const uint32_t parent = parent_of(graph, sorted[first]);
        while (end < count && parent_of(graph, sorted[end]) == parent)
            end++;
        qsort_r(sorted + first, end - first, sizeof *sorted, compare_siblings, graph);
        uint32_t next = parent == SPC_NONE ? 1 : places[parent] + 1;
        for (const uint32_t *child = sorted + first; child < sorted + end; child++) {
            const uint32_t size = places[*child];
            places[*child] = next;
            next += size;
            for (int side = 0; parent == SPC_NONE && side < SPC_SIDES; side++)
                graph->total[side] += total_of(graph, *child, side);
        }
    }
}

static spc_error *arrange(spc_graph *graph, size_t count)
{
    SPC_TRY(SPC_VEC_RESIZE(&graph->places, count));
    uint32_t *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return spc_no_memory();
    find_places(graph, sorted);
    free(sorted);
    SPC_TRY(SPC_VEC_RESIZE(&graph->nodes, count + 1));
    spc_graph_slot *slots = graph->nodes.items;
    const uint32_t *places = graph->places.items;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t parent = parent_of(graph, i);
        slots[places[i]] = (spc_graph_slot){
            i, slots[parent == SPC_NONE ? 0 : places[parent]].depth + 1U, !graph->diff};
    }
    return NULL;
}

spc_error *spc_graph_of_tree(spc_graph *graph, spc_call_tree *tree)
{
    graph->tree = tree;
    graph->totals = tree->self_weights;
    tree->self_weights = NULL;
    for (uint32_t i = (uint32_t)tree->nodes.count; i--;)
        if (parent_of(graph, i) != SPC_NONE)
            spc_total_add(&graph->totals[parent_of(graph, i)], graph->totals[i]);
    SPC_VEC_EACH (at, &tree->functions)
        SPC_TRY(SPC_VEC_PUSH(&graph->functions, (spc_graph_function){at->name, at->module, at->file,
                                                                     kind_of(at->kind, at->name)}));
    SPC_TRY(arrange(graph, tree->nodes.count));
    mark_calls(graph);
    return NULL;
}

spc_error *spc_graph_of_diff(spc_graph *graph, const spc_diff *diff)
{
    graph->diff = diff;
    SPC_VEC_EACH (at, &diff->functions) {
        spc_graph_function function = {at->name, at->module, at->file, kind_of(at->kind, at->name),
                                       at->self.is_significant};
        SPC_TRY(SPC_VEC_PUSH(&graph->functions, function));
    }
    return arrange(graph, diff->nodes.count);
}

void spc_graph_drop_totals(spc_graph *graph)
{
    free(graph->totals);
    graph->totals = NULL;
}

void spc_graph_free(spc_graph *graph)
{
    SPC_VEC_FREE(&graph->functions);
    SPC_VEC_FREE(&graph->nodes);
    SPC_VEC_FREE(&graph->places);
    free(graph->totals);
}

spc_error *spc_weigh_event(spc_call_tree *tree, uint32_t event, bool wants_lines)
{
    uint64_t *weights;
    SPC_TRY(spc_stack_weights(tree->view, event, &weights));
    /* The lines come first, while the nodes' weights take no memory. */
    spc_error *error = wants_lines ? spc_call_tree_weigh_lines(tree, weights) : NULL;
    if (!error)
        error = spc_call_tree_weigh(tree, weights);
    free(weights);
    return error;
}
