#include "analysis/stack_tree.h"

enum {
    NODES_PER_POLL = 65536
};

spc_error *spc_stack_tree_descend(spc_stack_tree *table, uint32_t key, uint32_t *node)
{
    uint32_t parent = *node, next = parent + 1;
    size_t count = table->nodes.count;
    if (next < count) {
        const spc_node *follower = &table->nodes.items[next];
        bool is_follower = follower->parent == parent && follower->frame == key;
        *node = is_follower ? next : spc_map_get(&table->index, spc_pair(parent, key));
        if (*node != SPC_NONE)
            return NULL;
    }
    if (count >= SPC_NONE - 1)
        return spc_fail(SPC_ERROR_LIMIT, "there are over 4 billion distinct calls; select fewer "
                                         "samples with the filters");
    *node = (uint32_t)count;
    SPC_TRY(SPC_VEC_PUSH(&table->nodes, (spc_node){parent, key}));
    return *node == next ? NULL : spc_map_add(&table->index, spc_pair(parent, key), *node);
}

void spc_stack_tree_free(spc_stack_tree *table)
{
    SPC_VEC_FREE(&table->nodes);
    spc_map_free(&table->index);
}

static spc_error *merge(const spc_view *view, const uint32_t *function_keys, spc_stack_tree *table,
                        uint32_t *stack_nodes)
{
    for (size_t i = 0; i < view->node_count; i++) {
        if (i % NODES_PER_POLL == 0)
            SPC_TRY(spc_check_cancel(view->options));
        if (!view->node_is_used[i])
            continue;
        spc_node stack = view->nodes[i];
        const spc_view_frame *frame = &view->frames[stack.frame];
        const spc_view_line *lines = &view->lines.items[frame->first_line];
        stack_nodes[i] = stack.parent == SPC_NONE ? SPC_NONE : stack_nodes[stack.parent];
        for (uint32_t level = 0; level < frame->line_count; level++)
            SPC_TRY(spc_stack_tree_descend(table, function_keys[lines[level].function],
                                           &stack_nodes[i]));
    }
    return NULL;
}

spc_error *spc_merge_stacks(const spc_view *view, const uint32_t *function_keys,
                            spc_stack_tree *table, uint32_t **stack_nodes)
{
    uint32_t *nodes = calloc(view->node_count + 1, sizeof *nodes);
    spc_error *error = nodes ? merge(view, function_keys, table, nodes) : spc_no_memory();
    spc_map_free(&table->index);
    if (error)
        free(nodes);
    else
        *stack_nodes = nodes;
    return error;
}

/* These are nodes plus one, so that zeros are no links. Item 0 stands above the roots. */
struct links {
    uint32_t first_child, next_sibling;
};

/*
 * A depth-first walk keeps a running sum of weights. What the sum gains between entering a key's
 * outermost frame and leaving it belongs to that key's total.
 */
struct walk {
    const spc_view *view;
    const uint32_t *line_keys;
    spc_key_sum *sums;
    uint64_t running;
};

static void enter(struct walk *walk, uint32_t node, uint64_t weight)
{
    const spc_view_frame *frame = &walk->view->frames[walk->view->nodes[node].frame];
    const uint32_t *keys = &walk->line_keys[frame->first_line];
    for (uint32_t i = 0; i < frame->line_count; i++)
        if (walk->sums[keys[i]].depth++ == 0)
            walk->sums[keys[i]].total -= walk->running;
    weight = SPC_MIN(weight, UINT64_MAX - walk->running);
    walk->sums[keys[frame->line_count - 1]].self += weight;
    walk->running += weight;
}

static void leave(struct walk *walk, uint32_t node)
{
    const spc_view_frame *frame = &walk->view->frames[walk->view->nodes[node].frame];
    const uint32_t *keys = &walk->line_keys[frame->first_line];
    for (uint32_t i = 0; i < frame->line_count; i++)
        if (--walk->sums[keys[i]].depth == 0)
            walk->sums[keys[i]].total += walk->running;
}

spc_error *spc_sum_stacks(const spc_view *view, const uint64_t *stack_weights,
                          const uint32_t *line_keys, spc_key_sum *sums)
{
    struct links *links = calloc(view->node_count + 1, sizeof *links);
    if (!links)
        return spc_no_memory();
    for (uint32_t at = (uint32_t)view->node_count; at; at--) {
        if (view->node_is_used[at - 1] && (stack_weights[at - 1] || links[at].first_child)) {
            struct links *parent = &links[view->nodes[at - 1].parent + 1];
            links[at].next_sibling = parent->first_child;
            parent->first_child = at;
        }
    }
    struct walk walk = {view, line_keys, sums};
    for (uint32_t at = links[0].first_child; at;) {
        enter(&walk, at - 1, stack_weights[at - 1]);
        uint32_t next = links[at].first_child;
        for (; !next && at; at = view->nodes[at - 1].parent + 1) {
            leave(&walk, at - 1);
            next = links[at].next_sibling;
        }
        at = next;
    }
    free(links);
    return spc_check_cancel(view->options);
}
