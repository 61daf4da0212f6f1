/* Text and Markdown: one document, laid out in two ways. */
#include "base/text.h"
#include "export/report/overview.h"
#include "export/report/reports.h"
#include "export/text/sections.h"

#include <inttypes.h>

const char *spc_weight_cell(spc_report *report, uint64_t weight)
{
    return spc_phrase(&report->document, "%s %6s",
                      spc_weight_figure(report->event, (double)weight).text,
                      spc_share_figure((double)weight, (double)report->tree.weight).text);
}

const char *spc_line_cell(spc_report *report, const char *file, uint32_t line)
{
    spc_document *document = &report->document;
    return spc_literal(document, spc_phrase(document, "%s:%" PRIu32, spc_base_name(file), line));
}

static int compare_ranked(const void *left, const void *right)
{
    const spc_ranked *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void spc_ranking_sort(spc_ranking *ranking)
{
    SPC_VEC_SORT(ranking, compare_ranked);
}

static const char *describe_means(spc_document *document, const spc_diff *diff)
{
    const spc_event_def *event = &diff->view->model->events.items[diff->event];
    return spc_phrase(document, "A run's mean %s went from %s to %s.",
                      spc_literal(document, event->name),
                      spc_weight_figure(event, diff->sides[SPC_BASE].weight).text,
                      spc_weight_figure(event, diff->sides[SPC_NEW].weight).text);
}

static void add_overview(spc_document *document, const spc_overview *overview, const spc_diff *diff)
{
    const char *title = spc_literal(document, overview->title);
    spc_document_add(document, SPC_BLOCK_TITLE, diff ? overview->verdict : title);
    spc_document_add(document, SPC_BLOCK_PARAGRAPH, overview->gate);
    if (diff)
        spc_document_add(document, SPC_BLOCK_PARAGRAPH, describe_means(document, diff));
    const char *summary = overview->subtitle;
    SPC_VEC_EACH (quality, &overview->quality)
        summary = spc_phrase(document, "%s%s %s", summary,
                             quality == overview->quality.items ? ";" : ",", quality->text);
    spc_document_add(document, SPC_BLOCK_PARAGRAPH, spc_phrase(document, "%s.", summary));
    SPC_VEC_EACH (fact, &overview->facts)
        if (fact->is_key)
            spc_document_add(
                document, SPC_BLOCK_ITEM,
                spc_literal(document, spc_phrase(document, "%s: %s", fact->name, fact->value)));
    SPC_VEC_EACH (warning, &overview->warnings)
        spc_document_add(
            document, SPC_BLOCK_ITEM,
            spc_phrase(document, "Warning: %s", spc_literal(document, (*warning)->message)));
}

static void add_other_events(spc_report *report)
{
    const spc_view *view = report->view;
    spc_document *document = &report->document;
    static const spc_column columns[] = {
        {"Samples", SPC_COLUMN_FIGURE}, {"Event", SPC_COLUMN_NAME}, {NULL}};
    spc_document_table(document, "Other events, which --event selects", columns);
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (i != view->main_event && i != view->off_cpu_event && view->events[i].samples)
            SPC_DOCUMENT_ROW(document, spc_count_figure(view->events[i].samples).text,
                             spc_literal(document, spc_view_event_name(view, i)));
}

static spc_error *add_profile(spc_report *report)
{
    const spc_view *view = report->view;
    SPC_TRY(spc_call_tree_init(&report->tree, view));
    SPC_TRY(spc_report_event(report, view->main_event));
    if (view->off_cpu_event != SPC_NONE && view->off_cpu_event != view->main_event)
        SPC_TRY(spc_report_event(report, view->off_cpu_event));
    add_other_events(report);
    return NULL;
}

static spc_error *compose(spc_report *report, const spc_diff *diff)
{
    const spc_options *options = report->view->options;
    report->document.most_rows = options->top;
    SPC_TRY(spc_sources_init(&report->sources, options->source_dir));
    SPC_TRY(spc_patterns_create(&options->functions, "function", &report->wanted));
    spc_overview overview;
    spc_error *error = spc_overview_init(&overview, report->view, diff);
    if (!error)
        add_overview(&report->document, &overview, diff);
    spc_overview_free(&overview);
    SPC_TRY(error);
    SPC_TRY(diff ? spc_report_changes(report, diff) : add_profile(report));
    return report->document.failed ? spc_no_memory() : NULL;
}

static spc_error *export_report(const spc_view *view, const spc_diff *diff, bool is_markdown,
                                spc_sink *sink)
{
    spc_report report = {.view = view};
    spc_error *error = compose(&report, diff);
    if (!error && is_markdown)
        spc_document_as_markdown(&report.document, &sink->buffer);
    else if (!error)
        spc_document_as_text(&report.document, view->options->columns, &sink->buffer);
    spc_document_free(&report.document);
    spc_call_tree_free(&report.tree);
    spc_sources_free(&report.sources);
    spc_patterns_destroy(report.wanted);
    return error;
}

spc_error *spc_export_text(const spc_view *view, spc_sink *sink)
{
    return export_report(view, NULL, false, sink);
}

spc_error *spc_export_markdown(const spc_view *view, spc_sink *sink)
{
    return export_report(view, NULL, true, sink);
}

spc_error *spc_compare_text(const spc_diff *diff, spc_sink *sink)
{
    return export_report(diff->view, diff, false, sink);
}

spc_error *spc_compare_markdown(const spc_diff *diff, spc_sink *sink)
{
    return export_report(diff->view, diff, true, sink);
}
