#include "export/html/cells.h"

enum {
    MOST_BUCKETS = 256,
    FEWEST_BUCKETS = 8,
    MOST_SERIES = 1 << 24, /* With a bucket and a node, a series makes a key of 64 bits. */
    /* Buckets widen past this many cells, or twice the number of nodes. */
    CELL_BUDGET = 300000
};

struct gatherer {
    spc_cells *cells;
    const spc_call_tree *tree;
    const spc_graph *graph;
    spc_map series_index, cell_index;
    size_t budget;
};

static uint64_t key_of(const spc_cell *cell)
{
    return spc_pair(cell->series * MOST_BUCKETS + cell->bucket, cell->node);
}

static spc_error *add_cell(struct gatherer *gatherer, spc_cell cell)
{
    spc_cells *cells = gatherer->cells;
    uint32_t index = spc_map_get(&gatherer->cell_index, key_of(&cell));
    if (index != SPC_NONE) {
        cells->list.items[index].samples += cell.samples;
        spc_total_add(&cells->list.items[index].weight, cell.weight);
        return NULL;
    }
    if (cells->list.count >= SPC_NONE)
        return spc_no_memory();
    SPC_TRY(spc_map_add(&gatherer->cell_index, key_of(&cell), (uint32_t)cells->list.count));
    return SPC_VEC_PUSH(&cells->list, cell);
}

static void set_bucket_width(spc_cells *cells, uint64_t width)
{
    cells->bucket_width = width;
    cells->bucket_count = (uint32_t)((cells->duration - 1) / width + 1);
}

/* Merges the buckets in pairs, in place. */
static spc_error *widen_buckets(struct gatherer *gatherer)
{
    spc_cells *cells = gatherer->cells;
    size_t count = cells->list.count;
    set_bucket_width(cells, 2 * cells->bucket_width);
    spc_map_free(&gatherer->cell_index);
    gatherer->cell_index = (spc_map){0};
    cells->list.count = 0;
    for (size_t i = 0; i < count; i++) {
        spc_cell cell = cells->list.items[i];
        cell.bucket /= 2;
        SPC_TRY(add_cell(gatherer, cell));
    }
    return NULL;
}

static spc_error *find_series(struct gatherer *gatherer, const spc_entry *entry, uint32_t *index)
{
    spc_cells *cells = gatherer->cells;
    bool is_stitched = entry->flags & SPC_ENTRY_STITCHED;
    uint64_t key = spc_pair(entry->event * 2 + is_stitched, entry->task);
    *index = spc_map_get(&gatherer->series_index, key);
    if (*index != SPC_NONE)
        return NULL;
    if (cells->series.count >= MOST_SERIES)
        return spc_fail(SPC_ERROR_LIMIT, "a page cannot hold over 16 million threads; select fewer "
                                         "with --pid, --comm or --time");
    *index = (uint32_t)cells->series.count;
    SPC_TRY(spc_map_add(&gatherer->series_index, key, *index));
    return SPC_VEC_PUSH(&cells->series, (spc_series){entry->event, entry->task,
                                                     is_stitched ? SPC_SERIES_STITCHED : 0});
}

static spc_error *add_entry(void *context, const spc_entry *entry)
{
    struct gatherer *gatherer = context;
    spc_cells *cells = gatherer->cells;
    if (!spc_entry_has_stack(entry))
        return NULL;
    while (cells->list.count > gatherer->budget && cells->bucket_count >= 2 * FEWEST_BUCKETS)
        SPC_TRY(widen_buckets(gatherer));
    bool is_untimed = entry->flags & SPC_ENTRY_UNTIMED;
    cells->events.items[entry->event].is_untimed |= is_untimed;

    uint64_t start = gatherer->tree->view->start_time, time = SPC_MAX(entry->time, start) - start;
    uint32_t last = cells->bucket_count - 1;
    spc_cell cell = {.bucket = (uint32_t)SPC_MIN(time / cells->bucket_width, last),
                     .node =
                         gatherer->graph->places.items[gatherer->tree->stack_nodes[entry->stack]],
                     .samples = 1};
    SPC_TRY(find_series(gatherer, entry, &cell.series));
    bool is_spread = entry->kind == SPC_ENTRY_GAP && !is_untimed;
    for (uint64_t left = entry->weight; left || cell.samples; cell.bucket++, cell.samples = 0) {
        uint64_t room = (cell.bucket + UINT64_C(1)) * cells->bucket_width - time;
        cell.weight = is_spread && cell.bucket < last ? SPC_MIN(left, room) : left;
        SPC_TRY(add_cell(gatherer, cell));
        left -= cell.weight;
        time += cell.weight;
    }
    return NULL;
}

/* The smallest round width that makes few enough buckets, each with room for some samples. */
static uint64_t first_bucket_width(const spc_view *view, uint64_t duration)
{
    uint64_t interval = spc_event_interval(&view->model->events.items[view->main_event]);
    uint64_t least = SPC_MAX((duration - 1) / MOST_BUCKETS + 1,
                             4 * SPC_MIN(interval, duration / 4 / FEWEST_BUCKETS));
    uint64_t power = 1;
    while (5 * power < least)
        power *= 10;
    return power >= least ? power : 2 * power >= least ? 2 * power : 5 * power;
}

static int compare_cells(const void *left, const void *right)
{
    uint64_t a = key_of(left), b = key_of(right);
    return (a > b) - (a < b);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b && a != 1) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void finish(spc_cells *cells)
{
    SPC_VEC_SORT(&cells->list, compare_cells);
    SPC_VEC_EACH (cell, &cells->list) {
        spc_cell_event *event = &cells->events.items[cells->series.items[cell->series].event];
        event->divisor = common_divisor(event->divisor, cell->weight);
    }
}

spc_error *spc_cells_of_tree(spc_cells *cells, const spc_call_tree *tree, const spc_graph *graph)
{
    const spc_view *view = tree->view;
    SPC_TRY(SPC_VEC_RESIZE(&cells->events, view->model->events.count));
    cells->duration = SPC_MAX(view->end_time - view->start_time, 1);
    bool is_timed = view->model->recording.flags & SPC_RECORDING_TIMED;
    set_bucket_width(cells, is_timed ? first_bucket_width(view, cells->duration) : cells->duration);
    struct gatherer gatherer = {cells, tree, graph,
                                .budget = SPC_MAX(CELL_BUDGET, 2 * graph->nodes.count)};
    spc_error *error = spc_view_each(view, add_entry, &gatherer);
    spc_map_free(&gatherer.series_index);
    spc_map_free(&gatherer.cell_index);
    if (!error)
        finish(cells);
    return error;
}

spc_error *spc_cells_of_diff(spc_cells *cells, const spc_diff *diff, const spc_graph *graph)
{
    const spc_model *model = diff->view->model;
    SPC_TRY(SPC_VEC_RESIZE(&cells->events, model->events.count));
    cells->duration = cells->bucket_width = cells->bucket_count = 1;
    double parts =
        model->events.items[diff->event].flags & SPC_EVENT_IN_NANOSECONDS ? 1 : SPC_CELL_PARTS;
    for (uint32_t side = 0; side < SPC_SIDES; side++) {
        spc_series series = {diff->event, 0, side == SPC_BASE ? SPC_SERIES_BASE : 0};
        SPC_TRY(SPC_VEC_PUSH(&cells->series, series));
        for (size_t i = 0; i < diff->nodes.count; i++) {
            double weight = SPC_MIN(diff->nodes.items[i].self[side] * parts + 0.5, 0x1p63);
            spc_cell cell = {side, 0, graph->places.items[i], 0,
                             weight >= 1 ? (uint64_t)weight : 0};
            if (cell.weight)
                SPC_TRY(SPC_VEC_PUSH(&cells->list, cell));
        }
    }
    finish(cells);
    return NULL;
}

void spc_cells_free(spc_cells *cells)
{
    SPC_VEC_FREE(&cells->series);
    SPC_VEC_FREE(&cells->list);
    SPC_VEC_FREE(&cells->events);
}
