/* The interactive report: gathers what the page shows, and writes it into the page's own files. */
#include "analysis/waits.h"
#include "export/html/assets.h"
#include "export/html/payload.h"
#include "export/report/reports.h"
#include "export/report/source.h"

#include <zlib.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>Profile</title>\n<style>\n";

static spc_error *add_lines(spc_page *page, uint32_t event, spc_sources *sources)
{
    SPC_VEC_EACH (line, &page->tree.lines) {
        spc_page_line row = {event, line->function, .line = line->line, .self = line->self,
                             .total = line->total};
        const char *source;
        SPC_TRY(spc_sources_line(sources, line->file, line->line,
                                 page->tree.functions.items[line->function].bare_name, &source));
        SPC_TRY(spc_page_intern(page, source, &row.source));
        SPC_TRY(spc_page_intern(page, line->file, &row.file));
        SPC_TRY(SPC_VEC_PUSH(&page->lines, row));
    }
    return NULL;
}

static spc_error *add_waits(spc_page *page)
{
    SPC_TRY(spc_charge_waits(&page->tree, &page->charged));
    SPC_TRY(spc_wakes_find(&page->wakes, &page->tree, page->charged));
    for (size_t i = 0; i < page->tree.nodes.count; i++)
        if (!page->tree.self_weights[i])
            page->charged[i] = SPC_NONE;
    return NULL;
}

static spc_error *add_event(spc_page *page, uint32_t event, spc_sources *sources)
{
    SPC_TRY(spc_weigh_event(&page->tree, event, true));
    if (event == page->view->off_cpu_event)
        SPC_TRY(add_waits(page));
    if (event == page->view->main_event)
        SPC_TRY(spc_graph_of_tree(&page->graph, &page->tree));
    else
        SPC_TRY(spc_overview_rate(&page->overview, page->view, event));
    spc_graph_drop_totals(&page->graph);
    return add_lines(page, event, sources);
}

static spc_error *gather_profile(spc_page *page, spc_sources *sources)
{
    const spc_view *view = page->view;
    SPC_TRY(spc_sources_init(sources, view->options->source_dir));
    SPC_TRY(spc_call_tree_init(&page->tree, view));
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (i != view->off_cpu_event && (view->events[i].samples || i == view->main_event))
            SPC_TRY(add_event(page, i, sources));
    if (view->off_cpu_event != SPC_NONE)
        SPC_TRY(add_event(page, view->off_cpu_event, sources));
    return spc_cells_of_tree(&page->cells, &page->tree, &page->graph);
}

static spc_error *gather(spc_page *page)
{
    SPC_TRY(spc_overview_init(&page->overview, page->view, page->diff));
    if (page->diff) {
        SPC_TRY(spc_graph_of_diff(&page->graph, page->diff));
        return spc_cells_of_diff(&page->cells, page->diff, &page->graph);
    }
    spc_sources sources = {0};
    spc_error *error = gather_profile(page, &sources);
    spc_sources_free(&sources);
    return error;
}

static spc_error *write_base64(spc_sink *sink, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        size_t count = SPC_MIN(size - i, 3);
        uint32_t bits = 0;
        for (size_t j = 0; j < count; j++)
            bits |= (uint32_t)bytes[i + j] << (16 - 8 * j);
        char group[] = "====";
        for (size_t j = 0; j <= count; j++)
            group[j] = digits[bits >> (18 - 6 * j) & 63];
        spc_buffer_append(&sink->buffer, group, 4);
        SPC_TRY(spc_sink_poll(sink));
    }
    return NULL;
}

static spc_error *write_packed(spc_sink *sink, const spc_buffer *data)
{
    uLongf size = compressBound(data->size);
    uint8_t *packed = malloc(size);
    spc_error *error = packed && compress2(packed, &size, data->data, data->size, 5) == Z_OK
                           ? write_base64(sink, packed, size)
                           : spc_no_memory();
    free(packed);
    return error;
}

static spc_error *write_page(spc_sink *sink, const spc_buffer *data)
{
    spc_buffer *out = &sink->buffer;
    spc_buffer_text(out, head);
    spc_buffer_text(out, (const char *)spc_page_style);
    spc_buffer_text(out, "</style>\n");
    spc_buffer_text(out, (const char *)spc_page_body);
    spc_buffer_text(out, "<script type=\"module\">\n");
    spc_buffer_text(out, (const char *)spc_page_script);
    spc_buffer_text(out, "</script>\n<script id=\"profile\" type=\"application/octet-stream\">");
    SPC_TRY(write_packed(sink, data));
    spc_buffer_text(out, "</script>\n</body>\n</html>\n");
    return NULL;
}

static void free_page(spc_page *page)
{
    spc_overview_free(&page->overview);
    spc_call_tree_free(&page->tree);
    spc_graph_free(&page->graph);
    spc_strings_free(&page->strings);
    spc_cells_free(&page->cells);
    SPC_VEC_FREE(&page->lines);
    free(page->charged);
    spc_wakes_free(&page->wakes);
}

static spc_error *export_page(const spc_view *view, const spc_diff *diff, spc_sink *sink)
{
    spc_page page = {.view = view, .diff = diff};
    spc_buffer data = {0};
    spc_error *error = gather(&page);
    if (!error)
        error = spc_page_encode(&page, &data);
    free_page(&page);
    if (!error)
        error = write_page(sink, &data);
    spc_buffer_free(&data);
    return error;
}

spc_error *spc_export_html(const spc_view *view, spc_sink *sink)
{
    return export_page(view, NULL, sink);
}

spc_error *spc_compare_html(const spc_diff *diff, spc_sink *sink)
{
    return export_page(diff->view, diff, sink);
}
