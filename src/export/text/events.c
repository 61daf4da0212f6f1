/* One event's section: its functions, or for off-CPU time who waited and who woke them. */
#include "analysis/waits.h"
#include "export/report/graph.h"
#include "export/report/wakes.h"
#include "export/text/sections.h"

static void begin_functions(spc_report *report, const char *caption)
{
    static const spc_column columns[] = {{"Self", SPC_COLUMN_FIGURE},
                                         {"Total", SPC_COLUMN_FIGURE},
                                         {"Function", SPC_COLUMN_NAME},
                                         {"Module", SPC_COLUMN_NAME},
                                         {NULL}};
    spc_document_table(&report->document, caption, columns);
}

static void add_function(spc_report *report, uint32_t index)
{
    const spc_tree_function *function = &report->tree.functions.items[index];
    SPC_DOCUMENT_ROW(&report->document, spc_weight_cell(report, function->self),
                     spc_weight_cell(report, function->total), spc_function_cell(report, index),
                     spc_module_cell(report, index));
}

static spc_error *add_functions(spc_report *report, const spc_function_list *ranked)
{
    const spc_tree_function *functions = report->tree.functions.items;
    spc_ranking by_total = {0};
    SPC_TRY(SPC_VEC_RESIZE(&by_total, ranked->count));
    begin_functions(report, "Functions by self weight");
    for (uint32_t i = 0; i < ranked->count; i++) {
        by_total.items[i] = (spc_ranked){functions[ranked->items[i]].total, i};
        if (functions[ranked->items[i]].self)
            add_function(report, ranked->items[i]);
    }
    spc_ranking_sort(&by_total);
    begin_functions(report, "Functions by total weight, with what they call");
    SPC_VEC_EACH (item, &by_total)
        add_function(report, ranked->items[item->index]);
    SPC_VEC_FREE(&by_total);
    return NULL;
}

static const char *describe_waiter(spc_report *report, const spc_waiter *waiter)
{
    const char *text = spc_function_cell(report, waiter->function);
    for (size_t i = 0; i < SPC_WAIT_CALLERS && waiter->callers[i] != SPC_NONE; i++)
        text = spc_phrase(&report->document, "%s" SPC_CALLED_BY "%s", text,
                          spc_function_cell(report, waiter->callers[i]));
    if (waiter->call != SPC_NONE && waiter->preempted < waiter->weight)
        text = spc_phrase(&report->document, "%s; waits in %s", text,
                          spc_function_cell(report, waiter->call));
    return text;
}

static spc_error *add_waiters(spc_report *report)
{
    static const spc_column columns[] = {{"Waited", SPC_COLUMN_FIGURE},
                                         {"Preempted", SPC_COLUMN_FIGURE},
                                         {"Function, and its heaviest stack", SPC_COLUMN_PROSE},
                                         {NULL}};
    spc_waiters waiters = {0};
    spc_error *error = spc_find_waiters(&report->tree, &waiters);
    spc_document_table(&report->document, "Functions that waited", columns);
    for (const spc_waiter *at = waiters.items; !error && at != waiters.items + waiters.count; at++)
        SPC_DOCUMENT_ROW(&report->document, spc_weight_cell(report, at->weight),
                         at->preempted ? spc_time_figure((double)at->preempted).text : "",
                         describe_waiter(report, at));
    SPC_VEC_FREE(&waiters);
    return error;
}

static spc_error *add_wakes(spc_report *report)
{
    static const spc_column columns[] = {
        {"Waited", SPC_COLUMN_FIGURE}, {"Wakes", SPC_COLUMN_FIGURE},    {"Waker", SPC_COLUMN_NAME},
        {"Woken", SPC_COLUMN_NAME},    {"Waiting in", SPC_COLUMN_NAME}, {NULL}};
    spc_document *document = &report->document;
    uint32_t *charged;
    SPC_TRY(spc_charge_waits(&report->tree, &charged));
    spc_wakes wakes = {0};
    spc_error *error = spc_wakes_find(&wakes, &report->tree, charged);
    spc_document_table(document, "Who woke whom", columns);
    SPC_VEC_EACH (wake, &wakes.list)
        SPC_DOCUMENT_ROW(document, spc_weight_cell(report, wake->weight),
                         spc_count_figure(wake->count).text, spc_literal(document, wake->waker),
                         spc_literal(document, wake->woken),
                         spc_function_cell(report, wake->function));
    spc_wakes_free(&wakes);
    free(charged);
    return error;
}

static spc_error *add_tables(spc_report *report, spc_function_list *ranked)
{
    SPC_TRY(spc_call_tree_rank(&report->tree, ranked));
    if (report->event->kind == SPC_EVENT_OFF_CPU) {
        SPC_TRY(add_waiters(report));
        SPC_TRY(add_wakes(report));
    } else {
        SPC_TRY(add_functions(report, ranked));
        SPC_TRY(spc_report_hot_paths(report));
        if (report->sources.folder)
            SPC_TRY(spc_report_hot_lines(report));
    }
    return report->wanted ? spc_report_wanted(report, ranked) : NULL;
}

spc_error *spc_report_event(spc_report *report, uint32_t event)
{
    spc_document *document = &report->document;
    uint64_t samples = report->view->events[event].samples;
    report->event = &report->view->model->events.items[event];
    SPC_TRY(spc_weigh_event(&report->tree, event, report->wanted || report->sources.folder));
    spc_document_add(document, SPC_BLOCK_HEADING,
                     spc_phrase(document, "%s: %s in %s %s%s",
                                spc_literal(document, report->event->name),
                                spc_weight_figure(report->event, (double)report->tree.weight).text,
                                spc_count_figure(samples).text,
                                report->event->kind == SPC_EVENT_OFF_CPU ? "wait" : "sample",
                                spc_plural(samples)));
    spc_function_list ranked = {0};
    spc_error *error = add_tables(report, &ranked);
    SPC_VEC_FREE(&ranked);
    return error;
}
