/* A call tree or a comparison's, in the order and with the kinds that flame graphs draw it in. */
#ifndef SPC_EXPORT_REPORT_GRAPH_H
#define SPC_EXPORT_REPORT_GRAPH_H

#include "analysis/call_tree.h"
#include "analysis/comparison.h"

/* What a box's colour tells. The page's script has these in the same order. */
typedef enum spc_box_kind {
    SPC_BOX_USER,
    SPC_BOX_KERNEL,
    SPC_BOX_JIT,
    SPC_BOX_PYTHON,
    SPC_BOX_MARKER,
    SPC_BOX_WAITING,
    SPC_BOX_INLINED, /* Of a node, never of a function. */
    SPC_BOX_KINDS
} spc_box_kind;

typedef struct spc_graph_function {
    const char *name, *module, *file;
    spc_box_kind kind;
    bool is_significant; /* The change in its self weight. */
} spc_graph_function;

/* A single profile has only the side SPC_NEW. */
typedef struct spc_graph_node {
    double total[SPC_SIDES];
    uint32_t source; /* Its index in the tree. This and `function` are SPC_NONE for the root. */
    uint32_t function;
    uint32_t depth;
    bool is_inlined; /* In every stack that runs through it. */
    bool is_significant;
} spc_graph_node;

/* What is stored of a node. There may be tens of millions. */
typedef struct spc_graph_slot {
    uint32_t source;
    unsigned depth : 31;
    unsigned is_inlined : 1;
} spc_graph_slot;

/* All zeros can be freed. */
typedef struct spc_graph {
    const spc_call_tree *tree; /* One of these two is NULL. */
    const spc_diff *diff;
    SPC_VEC(spc_graph_function) functions; /* Numbered as in the tree. */
    /* Depth first, from one root that stands for everything; the heavier sibling comes first. */
    SPC_VEC(spc_graph_slot) nodes;
    SPC_VEC(uint32_t) places; /* For each of the tree's nodes, one of `nodes`. */
    uint64_t *totals;         /* Likewise, its weight; NULL in a comparison. */
    double total[SPC_SIDES];  /* The root's. */
} spc_graph;

/*
 * The tree or the comparison must outlive the graph. A tree gives up its nodes' weights, until it
 * is weighed again. On failure, still free the graph.
 */
spc_error *spc_graph_of_tree(spc_graph *graph, spc_call_tree *tree);
spc_error *spc_graph_of_diff(spc_graph *graph, const spc_diff *diff);

spc_graph_node spc_graph_node_at(const spc_graph *graph, size_t place);

/* For a caller that needs only the order. The totals of a tree's nodes are 0 from then on. */
void spc_graph_drop_totals(spc_graph *graph);

void spc_graph_free(spc_graph *graph);

/* Weighs a tree's nodes and functions by one event, and its lines too if asked. */
spc_error *spc_weigh_event(spc_call_tree *tree, uint32_t event, bool wants_lines);

#endif
