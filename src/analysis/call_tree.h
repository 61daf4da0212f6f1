/*
 * The call tree: a view's stacks merged by function, with each inline frame as a node of its own.
 * Creating it gives its shape, which holds the stacks of all the selected events. Weighing fills in
 * the weights of nodes, functions and lines, and may be done again with other weights.
 *
 * A function is identified by its name, its module's base name without a version, and its source
 * file's base name. Code that has no file joins the function of the same name and module, if there
 * is just one.
 */
#ifndef SPC_ANALYSIS_CALL_TREE_H
#define SPC_ANALYSIS_CALL_TREE_H

#include "analysis/view.h"

/* A total counts a sample once, however often recursion puts the function in its stack. */
typedef struct spc_tree_function {
    const char *name; /* As shown. No string here is NULL. */
    const char *file; /* A path, or "". */

    /* Its identity, by which two profiles are compared. */
    const char *bare_name; /* `name`, without the file that some Python names carry. */
    const char *module;    /* "libc.so", "[jit]"; "" for markers and unmapped code. */
    const char *file_name; /* Or "". */

    uint32_t start_line;
    spc_frame_kind kind;
    bool is_inline; /* It was seen only inlined into others. */
    uint64_t self, total;
} spc_tree_function;

typedef struct spc_tree_node {
    uint32_t parent; /* A lower index, or SPC_NONE for a root. */
    uint32_t function;
} spc_tree_node;

typedef struct spc_tree_line {
    uint32_t function;
    uint32_t line;    /* Never 0. */
    const char *file; /* May differ from the function's. */
    uint64_t self, total;
} spc_tree_line;

/* All zeros can be freed. Strings last as long as both the tree and its view. */
typedef struct spc_call_tree {
    const spc_view *view;
    SPC_VEC(spc_tree_function) functions;
    SPC_VEC(spc_tree_node) nodes;
    uint64_t *self_weights;       /* For each node, once it has been weighed. */
    SPC_VEC(spc_tree_line) lines; /* Empty until spc_call_tree_weigh_lines(). */
    uint32_t *stack_nodes; /* For each of the view's used nodes, the node of its innermost frame. */
    uint32_t *view_functions; /* For each of the view's functions, one of `functions`. */
    uint64_t weight;          /* Of all the stacks. */
    spc_strings strings;
} spc_call_tree;

/* Names are short unless the view's options ask for full ones. On failure, still free the tree. */
spc_error *spc_call_tree_init(spc_call_tree *tree, const spc_view *view);

/* Likewise, but without nodes, which the weights of functions and lines do not need. */
spc_error *spc_call_tree_init_functions(spc_call_tree *tree, const spc_view *view);

void spc_call_tree_free(spc_call_tree *tree);

/*
 * Gives an array, for free(), of one event's weight at each of the view's nodes. It costs a pass
 * over the timeline.
 */
spc_error *spc_stack_weights(const spc_view *view, uint32_t event, uint64_t **out);

/* Sets the weights of the nodes and functions from an array like that. */
spc_error *spc_call_tree_weigh(spc_call_tree *tree, const uint64_t *stack_weights);

/* Lists the lines that have any weight, by function, file and line. */
spc_error *spc_call_tree_weigh_lines(spc_call_tree *tree, const uint64_t *stack_weights);

typedef SPC_VEC(uint32_t) spc_function_list;

/*
 * Fills an empty list with the functions that have any weight, markers aside, by falling self
 * weight. Ties go by total, then by identity.
 */
spc_error *spc_call_tree_rank(const spc_call_tree *tree, spc_function_list *ranked);

#endif
