/* Building and summing trees of stacks, in which a parent comes before its children. */
#ifndef SPC_ANALYSIS_STACK_TREE_H
#define SPC_ANALYSIS_STACK_TREE_H

#include "analysis/view.h"

/* Nodes, each of which stands once. A node's `frame` may be any key. All zeros is an empty table.
 */
typedef struct spc_stack_tree {
    SPC_VEC(spc_node) nodes;
    spc_map index; /* Leaves out the nodes that directly follow their parent, which most do. */
} spc_stack_tree;

/* Moves `node`, which is SPC_NONE above the roots, to its child with that key, adding it if new. */
spc_error *spc_stack_tree_descend(spc_stack_tree *table, uint32_t key, uint32_t *node);

void spc_stack_tree_free(spc_stack_tree *table);

/*
 * Fills an empty table with the view's used stacks, with a node for each frame and inline frame,
 * keyed by `function_keys`. Gives an array, for free(), of the node that each of the view's became.
 */
spc_error *spc_merge_stacks(const spc_view *view, const uint32_t *function_keys,
                            spc_stack_tree *table, uint32_t **stack_nodes);

typedef struct spc_key_sum {
    uint64_t self, total;
    uint32_t depth; /* Used during the sum. */
} spc_key_sum;

/*
 * Adds the weight of each of the view's nodes to the self weight of its innermost line's key, and
 * once to the total of each key in its stack. `line_keys` has an index into `sums` for each of the
 * view's lines.
 */
spc_error *spc_sum_stacks(const spc_view *view, const uint64_t *stack_weights,
                          const uint32_t *line_keys, spc_key_sum *sums);

#endif
