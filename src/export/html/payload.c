#include "export/html/payload.h"

#include "export/encode/json.h"

enum {
    FLAG_SIGNIFICANT = 1 << 0,
    FLAG_INLINED = 1 << 1,
    MOST_WAKES = 200
};

/* Appends a column: `value` for each `row` of a vector. */
#define PUT_COLUMN(out, row, vec, value)                                                           \
    SPC_VEC_EACH (row, vec)                                                                        \
    spc_buffer_varint(out, value)

static void put_flag(spc_buffer *out, const char *lead, bool value)
{
    spc_buffer_text(out, lead);
    spc_buffer_text(out, value ? "true" : "false");
}

static void put_unsigned(spc_buffer *out, const char *lead, uint64_t value)
{
    spc_buffer_text(out, lead);
    spc_buffer_decimal(out, value);
}

/* Items end in a comma, which the end of their list takes back. */
static void end_list(spc_buffer *out)
{
    if (out->size && out->data[out->size - 1] == ',')
        out->size--;
    spc_buffer_byte(out, ']');
}

static void put_overview(spc_buffer *out, const spc_overview *overview)
{
    spc_json_string(out, "{\"title\":", overview->title);
    spc_json_string(out, ",\"subtitle\":", overview->subtitle);
    spc_json_string(out, ",\"verdict\":", overview->verdict);
    spc_json_string(out, ",\"gate\":", overview->gate);
    spc_buffer_text(out, ",\"facts\":[");
    SPC_VEC_EACH (fact, &overview->facts) {
        spc_json_string(out, "{\"name\":", fact->name);
        spc_json_string(out, ",\"value\":", fact->value);
        put_flag(out, ",\"isKey\":", fact->is_key);
        spc_buffer_text(out, "},");
    }
    end_list(out);
    spc_buffer_text(out, ",\"quality\":[");
    SPC_VEC_EACH (quality, &overview->quality) {
        put_unsigned(out, "{\"event\":", quality->event);
        spc_json_string(out, ",\"text\":", quality->text);
        put_flag(out, ",\"isPoor\":", quality->is_poor);
        spc_buffer_text(out, "},");
    }
    end_list(out);
    spc_buffer_text(out, ",\"warnings\":[");
    SPC_VEC_EACH (warning, &overview->warnings) {
        spc_json_string(out, "{\"code\":", (*warning)->code);
        spc_json_string(out, ",\"message\":", (*warning)->message);
        spc_buffer_text(out, "},");
    }
    end_list(out);
}

static void put_events(spc_buffer *out, const spc_page *page)
{
    const spc_view *view = page->view;
    put_unsigned(out, ",\"mainEvent\":", page->diff ? page->diff->event : view->main_event);
    spc_buffer_text(out, ",\"events\":[");
    for (size_t i = 0; i < view->model->events.count; i++) {
        const spc_event_def *event = &view->model->events.items[i];
        const spc_cell_event *cells = &page->cells.events.items[i];
        bool is_time = event->flags & SPC_EVENT_IN_NANOSECONDS;
        spc_json_string(out, "{\"name\":", event->name);
        put_unsigned(out, ",\"scale\":", SPC_MAX(cells->divisor, 1));
        _Static_assert(SPC_CELL_PARTS == 1000, "the exponent below");
        spc_buffer_text(out, page->diff && !is_time ? "e-3" : "");
        put_flag(out, ",\"isTime\":", is_time);
        put_flag(out, ",\"isOffCpu\":", event->kind == SPC_EVENT_OFF_CPU);
        put_flag(out, ",\"isTimed\":", page->cells.bucket_count > 1 && !cells->is_untimed);
        spc_buffer_text(out, "},");
    }
    end_list(out);
}

static void put_series(spc_buffer *out, const spc_page *page)
{
    const spc_model *model = page->view->model;
    spc_buffer_text(out, ",\"series\":[");
    SPC_VEC_EACH (series, &page->cells.series) {
        put_unsigned(out, "{\"event\":", series->event);
        put_flag(out, ",\"isStitched\":", series->flags & SPC_SERIES_STITCHED);
        put_flag(out, ",\"isBase\":", series->flags & SPC_SERIES_BASE);
        const spc_task_def *task = &model->tasks.items[series->task];
        const spc_thread_def *thread = &model->threads.items[task->thread];
        const spc_process_def *process = &model->processes.items[thread->process];
        spc_json_string(out, ",\"name\":", task->thread_name);
        spc_json_string(out, ",\"processName\":", process->name);
        spc_json_string(out,
                        ",\"run\":", model->runs.count ? model->runs.items[process->run].name : "");
        spc_json_integer(out, ",\"tid\":", thread->tid);
        spc_json_integer(out, ",\"pid\":", process->pid);
        put_unsigned(out, ",\"thread\":", task->thread);
        put_unsigned(out, ",\"process\":", thread->process);
        spc_buffer_text(out, "},");
    }
    end_list(out);
}

static void put_wakes(spc_buffer *out, const spc_wakes *wakes)
{
    spc_buffer_text(out, ",\"wakes\":[");
    for (size_t i = 0; i < SPC_MIN(wakes->list.count, MOST_WAKES); i++) {
        const spc_wake *wake = &wakes->list.items[i];
        spc_json_string(out, "{\"waker\":", wake->waker);
        spc_json_string(out, ",\"woken\":", wake->woken);
        put_unsigned(out, ",\"func\":", wake->function);
        put_unsigned(out, ",\"count\":", wake->count);
        put_unsigned(out, ",\"weight\":", wake->weight);
        spc_buffer_text(out, "},");
    }
    end_list(out);
}

static void put_description(spc_buffer *out, const spc_page *page)
{
    put_overview(out, &page->overview);
    put_events(out, page);
    put_series(out, page);
    put_wakes(out, &page->wakes);
    put_unsigned(out, ",\"duration\":", page->cells.duration);
    put_unsigned(out, ",\"bucketWidth\":", page->cells.bucket_width);
    put_unsigned(out, ",\"bucketCount\":", page->cells.bucket_count);
    spc_buffer_text(out, ",\"strings\":[");
    SPC_VEC_EACH (string, &page->strings.list) {
        spc_json_bytes(out, string->text, string->length);
        spc_buffer_byte(out, ',');
    }
    end_list(out);
    spc_buffer_byte(out, '}');
}

static spc_error *put_string(spc_buffer *out, spc_page *page, const char *text)
{
    uint32_t id;
    SPC_TRY(spc_page_intern(page, text, &id));
    spc_buffer_varint(out, id);
    return NULL;
}

static spc_error *put_functions(spc_buffer *out, spc_page *page)
{
    const spc_graph *graph = &page->graph;
    spc_buffer_varint(out, graph->functions.count);
    SPC_VEC_EACH (function, &graph->functions)
        SPC_TRY(put_string(out, page, function->name));
    SPC_VEC_EACH (function, &graph->functions)
        SPC_TRY(put_string(out, page, function->module));
    SPC_VEC_EACH (function, &graph->functions)
        SPC_TRY(put_string(out, page, function->file));
    PUT_COLUMN(out, function, &graph->functions, function->kind);
    PUT_COLUMN(out, function, &graph->functions, function->is_significant ? FLAG_SIGNIFICANT : 0);
    return NULL;
}

static unsigned flags_of(spc_graph_node node)
{
    return (node.is_significant ? FLAG_SIGNIFICANT : 0) | (node.is_inlined ? FLAG_INLINED : 0);
}

static void put_nodes(spc_buffer *out, const spc_page *page)
{
    const spc_graph *graph = &page->graph;
    const spc_graph_slot *root = graph->nodes.items;
    spc_buffer_varint(out, graph->nodes.count);
    PUT_COLUMN(out, node, &graph->nodes, node->depth ? node[-1].depth + 1U - node->depth : 0);
    PUT_COLUMN(out, node, &graph->nodes,
               node->depth ? spc_graph_node_at(graph, (size_t)(node - root)).function : 0);
    PUT_COLUMN(out, node, &graph->nodes, flags_of(spc_graph_node_at(graph, (size_t)(node - root))));
    PUT_COLUMN(out, node, &graph->nodes,
               page->charged && node->depth ? page->charged[node->source] + 1 : 0);
}

static spc_cell difference(const spc_cells *cells, const spc_cell *cell)
{
    spc_cell before = cell == cells->list.items ? (spc_cell){0} : cell[-1], result = *cell;
    result.series -= before.series;
    result.bucket -= result.series ? 0 : before.bucket;
    result.node -= result.series || result.bucket ? 0 : before.node;
    return result;
}

static uint64_t divided_weight(const spc_cells *cells, const spc_cell *cell)
{
    uint64_t divisor = cells->events.items[cells->series.items[cell->series].event].divisor;
    return divisor ? cell->weight / divisor : 0;
}

static void put_cells(spc_buffer *out, const spc_cells *cells)
{
    spc_buffer_varint(out, cells->list.count);
    PUT_COLUMN(out, cell, &cells->list, difference(cells, cell).series);
    PUT_COLUMN(out, cell, &cells->list, difference(cells, cell).bucket);
    PUT_COLUMN(out, cell, &cells->list, difference(cells, cell).node);
    PUT_COLUMN(out, cell, &cells->list, cell->samples);
    PUT_COLUMN(out, cell, &cells->list, divided_weight(cells, cell));
}

static void put_lines(spc_buffer *out, const spc_page *page)
{
    spc_buffer_varint(out, page->lines.count);
    PUT_COLUMN(out, line, &page->lines, line->event);
    PUT_COLUMN(out, line, &page->lines, line->function);
    PUT_COLUMN(out, line, &page->lines, line->file);
    PUT_COLUMN(out, line, &page->lines, line->line);
    PUT_COLUMN(out, line, &page->lines, line->self);
    PUT_COLUMN(out, line, &page->lines, line->total);
    PUT_COLUMN(out, line, &page->lines, line->source);
}

static spc_error *encode(spc_page *page, spc_buffer *functions, spc_buffer *json, spc_buffer *out)
{
    SPC_TRY(put_functions(functions, page));
    SPC_TRY(spc_buffer_check(functions));
    put_description(json, page);
    SPC_TRY(spc_buffer_check(json));
    spc_buffer_sized(out, json->data, json->size);
    spc_buffer_append(out, functions->data, functions->size);
    put_nodes(out, page);
    put_cells(out, &page->cells);
    put_lines(out, page);
    return spc_buffer_check(out);
}

spc_error *spc_page_encode(spc_page *page, spc_buffer *out)
{
    spc_buffer functions = {0}, json = {0};
    spc_error *error = encode(page, &functions, &json, out);
    spc_buffer_free(&functions);
    spc_buffer_free(&json);
    return error;
}
