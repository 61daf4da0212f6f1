/* What --function and --source add: a function's callers, callees and lines. */
#include "export/report/graph.h"
#include "export/text/sections.h"

/* For each function: its weight, and whether the path to the current node has counted it. */
struct call {
    uint64_t weight;
    bool is_open;
};

struct step {
    uint32_t function;
    uint32_t opened; /* The call that it counted, or SPC_NONE. */
};

struct walk {
    spc_report *report;
    spc_graph graph;
    SPC_VEC(struct call) calls;
    SPC_VEC(struct step) path; /* From the root to the current node. */
    spc_ranking ranking;
};

static void rise_to(struct walk *walk, size_t depth)
{
    while (walk->path.count > depth) {
        uint32_t opened = walk->path.items[--walk->path.count].opened;
        if (opened != SPC_NONE)
            walk->calls.items[opened].is_open = false;
    }
}

/* A call that recursion repeats in a stack counts once. */
static spc_error *weigh_calls(struct walk *walk, uint32_t function, bool wants_callers)
{
    const spc_call_tree *tree = &walk->report->tree;
    walk->calls.count = walk->ranking.count = 0;
    SPC_TRY(SPC_VEC_RESIZE(&walk->calls, tree->functions.count));
    for (size_t i = 0; i < walk->graph.nodes.count; i++) {
        const spc_graph_node node = spc_graph_node_at(&walk->graph, i);
        rise_to(walk, node.depth);
        uint32_t above =
            walk->path.count ? walk->path.items[walk->path.count - 1].function : SPC_NONE;
        uint32_t own = wants_callers ? node.function : above;
        uint32_t other = wants_callers ? above : node.function;
        bool opens = own == function && other != SPC_NONE && !walk->calls.items[other].is_open;
        if (opens) {
            walk->calls.items[other].is_open = true;
            spc_total_add(&walk->calls.items[other].weight, walk->graph.totals[node.source]);
        }
        SPC_TRY(SPC_VEC_PUSH(&walk->path, (struct step){node.function, opens ? other : SPC_NONE}));
    }
    rise_to(walk, 0);
    for (uint32_t i = 0; i < walk->calls.count; i++)
        if (walk->calls.items[i].weight)
            SPC_TRY(SPC_VEC_PUSH(&walk->ranking, (spc_ranked){walk->calls.items[i].weight, i}));
    spc_ranking_sort(&walk->ranking);
    return NULL;
}

static spc_error *add_calls(struct walk *walk, uint32_t function, bool wants_callers)
{
    static const spc_column columns[] = {{"Total", SPC_COLUMN_FIGURE},
                                         {"Function", SPC_COLUMN_NAME},
                                         {"Module", SPC_COLUMN_NAME},
                                         {NULL}};
    spc_report *report = walk->report;
    spc_document *document = &report->document;
    SPC_TRY(weigh_calls(walk, function, wants_callers));
    spc_document_table(document, wants_callers ? "Callers" : "Callees", columns);
    SPC_VEC_EACH (item, &walk->ranking)
        SPC_DOCUMENT_ROW(document, spc_weight_cell(report, item->weight),
                         spc_function_cell(report, item->index),
                         spc_module_cell(report, item->index));
    return NULL;
}

static spc_error *add_line(spc_report *report, const spc_tree_line *line, bool names_function)
{
    spc_document *document = &report->document;
    if (!spc_document_wants_row(document))
        return NULL;
    const char *source;
    SPC_TRY(spc_sources_line(&report->sources, line->file, line->line,
                             report->tree.functions.items[line->function].bare_name, &source));
    const char *cells[] = {spc_weight_cell(report, line->self),
                           names_function ? "" : spc_weight_cell(report, line->total),
                           names_function ? spc_function_cell(report, line->function) : "",
                           spc_line_cell(report, line->file, line->line),
                           spc_literal(document, source)};
    spc_document_row(document, cells);
    return NULL;
}

/* One function's lines go by their total weight; with SPC_NONE, all go by their self weight. */
static spc_error *add_lines(spc_report *report, uint32_t function, spc_ranking *ranking)
{
    static const spc_column columns[] = {
        {"Self", SPC_COLUMN_FIGURE}, {"Total", SPC_COLUMN_FIGURE}, {"Function", SPC_COLUMN_NAME},
        {"Line", SPC_COLUMN_NAME},   {"Source", SPC_COLUMN_CODE},  {NULL}};
    const spc_tree_line *lines = report->tree.lines.items;
    bool is_all = function == SPC_NONE;
    ranking->count = 0;
    for (uint32_t i = 0; i < report->tree.lines.count; i++)
        if (is_all ? lines[i].self > 0 : lines[i].function == function)
            SPC_TRY(
                SPC_VEC_PUSH(ranking, (spc_ranked){is_all ? lines[i].self : lines[i].total, i}));
    spc_ranking_sort(ranking);
    spc_document_table(&report->document, is_all ? "Hottest lines" : "Lines", columns);
    SPC_VEC_EACH (item, ranking)
        SPC_TRY(add_line(report, &lines[item->index], is_all));
    return NULL;
}

spc_error *spc_report_hot_lines(spc_report *report)
{
    spc_ranking ranking = {0};
    spc_error *error = add_lines(report, SPC_NONE, &ranking);
    SPC_VEC_FREE(&ranking);
    return error;
}

static const char *describe_weight(spc_report *report, uint64_t weight)
{
    return spc_phrase(&report->document, "%s (%s)",
                      spc_weight_figure(report->event, (double)weight).text,
                      spc_share_figure((double)weight, (double)report->tree.weight).text);
}

static spc_error *add_function(struct walk *walk, uint32_t index)
{
    spc_report *report = walk->report;
    spc_document *document = &report->document;
    const spc_tree_function *function = &report->tree.functions.items[index];
    SPC_TRY(spc_check_cancel(report->view->options));
    spc_document_add(document, SPC_BLOCK_HEADING, spc_function_cell(report, index));
    spc_document_add(
        document, SPC_BLOCK_PARAGRAPH,
        spc_phrase(
            document, "Self %s and total %s of %s%s%s%s%s", describe_weight(report, function->self),
            describe_weight(report, function->total), spc_literal(document, report->event->name),
            *function->module ? ", in " : "", spc_literal(document, function->module),
            *function->file ? ", " : "", spc_literal(document, function->file)));
    SPC_TRY(add_calls(walk, index, true));
    SPC_TRY(add_calls(walk, index, false));
    return add_lines(report, index, &walk->ranking);
}

static spc_error *add_matches(struct walk *walk, const spc_function_list *ranked)
{
    spc_report *report = walk->report;
    spc_document *document = &report->document;
    SPC_TRY(spc_graph_of_tree(&walk->graph, &report->tree));
    size_t count = 0, most = document->most_rows ? document->most_rows : SIZE_MAX;
    SPC_VEC_EACH (index, ranked) {
        bool matches;
        SPC_TRY(spc_patterns_match(report->wanted, report->tree.functions.items[*index].name,
                                   &matches));
        if (matches && count++ < most)
            SPC_TRY(add_function(walk, *index));
    }
    if (!count)
        spc_document_add(document, SPC_BLOCK_PARAGRAPH,
                         spc_phrase(document, "No function with any %s matches --function.",
                                    spc_literal(document, report->event->name)));
    else if (count > most)
        spc_document_add(document, SPC_BLOCK_PARAGRAPH,
                         spc_phrase(document, "--function matches %s more; --top 0 shows all.",
                                    spc_count_figure(count - most).text));
    return NULL;
}

spc_error *spc_report_wanted(spc_report *report, const spc_function_list *ranked)
{
    struct walk walk = {.report = report};
    spc_error *error = add_matches(&walk, ranked);
    spc_graph_free(&walk.graph);
    SPC_VEC_FREE(&walk.calls);
    SPC_VEC_FREE(&walk.path);
    SPC_VEC_FREE(&walk.ranking);
    return error;
}
