/*
 * The page's samples. A cell adds up those of one series at one node within one bucket of time,
 * and a series is one event of one task. Buckets get wider when there would be too many cells.
 */
#ifndef SPC_EXPORT_HTML_CELLS_H
#define SPC_EXPORT_HTML_CELLS_H

#include "export/report/graph.h"

enum {
    SPC_SERIES_STITCHED = 1 << 0,
    SPC_SERIES_BASE = 1 << 1
};

typedef struct spc_series {
    uint32_t event;
    uint32_t task; /* 0 in a comparison, where a series is a side. */
    uint32_t flags;
} spc_series;

typedef struct spc_cell {
    uint32_t series;
    uint32_t bucket;
    uint32_t node;    /* Of the graph. */
    uint64_t samples; /* A wait's weight is spread over its buckets, but it counts in the first. */
    uint64_t weight;
} spc_cell;

typedef struct spc_cell_event {
    uint64_t divisor; /* Of all its cells' weights; 0 when none has any. */
    bool is_untimed;
} spc_cell_event;

/* All zeros can be freed. */
typedef struct spc_cells {
    SPC_VEC(spc_series) series;
    SPC_VEC(spc_cell) list;         /* By series, bucket and node. */
    SPC_VEC(spc_cell_event) events; /* One for each of the model's. */
    uint64_t duration, bucket_width;
    uint32_t bucket_count;
} spc_cells;

/* A comparison's weights are means, so its cells hold thousandths of a count. */
#define SPC_CELL_PARTS 1000

spc_error *spc_cells_of_tree(spc_cells *cells, const spc_call_tree *tree, const spc_graph *graph);
spc_error *spc_cells_of_diff(spc_cells *cells, const spc_diff *diff, const spc_graph *graph);

void spc_cells_free(spc_cells *cells);

#endif
