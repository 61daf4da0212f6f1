/* A comparison's functions. Only a change that stands out from the noise is listed as one. */
#include "export/text/sections.h"

enum {
    MOST_CALLERS = 3,
    MOST_UNPROVEN = 5
};

static const spc_column change_columns[] = {{"Change", SPC_COLUMN_FIGURE},
                                            {"Base", SPC_COLUMN_FIGURE},
                                            {"New", SPC_COLUMN_FIGURE},
                                            {"Function, and where it changed", SPC_COLUMN_PROSE},
                                            {NULL}};

/* The source folder is taken to be the new side's, so only that side's lines are quoted. */
static spc_error *explain_line(spc_report *report, const spc_diff_function *function,
                               const char **text)
{
    spc_document *document = &report->document;
    bool is_new = spc_diff_growth(&function->self) > 0;
    const char *source;
    SPC_TRY(spc_sources_line(&report->sources, function->line_file, is_new ? function->line : 0,
                             function->name, &source));
    *text = spc_phrase(document, "%s; at %s%s%s%s", *text, is_new ? "" : "the base's ",
                       spc_line_cell(report, function->line_file, function->line),
                       *source ? ": " : "", spc_literal(document, source));
    return NULL;
}

static spc_error *explain(spc_report *report, const spc_diff *diff,
                          const spc_diff_function *function, const char **text)
{
    spc_document *document = &report->document;
    *text = spc_literal(document, function->name);
    for (uint32_t i = 0; i < SPC_MIN(function->caller_count, MOST_CALLERS); i++)
        *text = spc_phrase(document, "%s" SPC_CALLED_BY "%s", *text,
                           spc_literal(document, diff->functions.items[function->callers[i]].name));
    return function->line ? explain_line(report, function, text) : NULL;
}

/* A function with a total on both sides was neither added nor removed, whatever its self weight. */
static const char *change_cell(spc_report *report, const spc_diff_function *function,
                               const spc_diff_weight *weight)
{
    double base = weight->mean[SPC_BASE], new = weight->mean[SPC_NEW];
    spc_figure change = spc_change_figure(base, new);
    if (function->total.mean[SPC_BASE] > 0 && function->total.mean[SPC_NEW] > 0)
        change = base > 0 ? spc_ratio_figure(new / base - 1) : (spc_figure){"from 0"};
    return spc_phrase(&report->document, "%s %7s",
                      spc_growth_figure(report->event, new - base).text, change.text);
}

static void add_row(spc_report *report, const char *change, const spc_diff_weight *weight,
                    const char *text)
{
    SPC_DOCUMENT_ROW(&report->document, change,
                     spc_weight_figure(report->event, weight->mean[SPC_BASE]).text,
                     spc_weight_figure(report->event, weight->mean[SPC_NEW]).text, text);
}

static spc_error *add_self_changes(spc_report *report, const spc_diff *diff, bool wants_growth,
                                   size_t *count)
{
    spc_document_table(&report->document,
                       wants_growth ? "Functions whose self weight grew"
                                    : "Functions whose self weight shrank",
                       change_columns);
    for (size_t i = 0; i < diff->functions.count; i++) {
        const spc_diff_function *function =
            &diff->functions.items[wants_growth ? i : diff->functions.count - 1 - i];
        if (!function->self.is_significant ||
            (spc_diff_growth(&function->self) > 0) != wants_growth)
            continue;
        const char *text;
        SPC_TRY(explain(report, diff, function, &text));
        add_row(report, change_cell(report, function, &function->self), &function->self, text);
        ++*count;
    }
    return NULL;
}

static void begin_plain_table(spc_report *report, const char *caption)
{
    spc_column columns[SPC_COUNT(change_columns)];
    memcpy(columns, change_columns, sizeof columns);
    columns[3] = (spc_column){"Function", SPC_COLUMN_NAME};
    spc_document_table(&report->document, caption, columns);
}

static spc_error *rank_by_size(spc_ranking *ranking, uint32_t index, const spc_diff_weight *weight)
{
    double growth = spc_diff_growth(weight), size = growth < 0 ? -growth : growth;
    /* Means have fractions, so the rank keeps some of them. */
    return SPC_VEC_PUSH(ranking, (spc_ranked){(uint64_t)SPC_MIN(size * 1024, 0x1p63), index});
}

/* When nothing stands out, these are where to look first. */
static spc_error *add_unproven(spc_report *report, const spc_diff *diff, spc_ranking *ranking)
{
    if (!diff->is_unsound)
        spc_document_add(&report->document, SPC_BLOCK_PARAGRAPH,
                         "No function's self weight changed by more than the noise.");
    if (diff->verdict == SPC_VERDICT_SAME || spc_empty_side(diff))
        return NULL;
    for (uint32_t i = 0; i < diff->functions.count; i++)
        if (spc_diff_growth(&diff->functions.items[i].self) != 0)
            SPC_TRY(rank_by_size(ranking, i, &diff->functions.items[i].self));
    spc_ranking_sort(ranking);
    ranking->count = SPC_MIN(ranking->count, MOST_UNPROVEN);
    begin_plain_table(report, "Largest differences in self weight, all unproven");
    SPC_VEC_EACH (item, ranking) {
        const spc_diff_function *function = &diff->functions.items[item->index];
        add_row(report, change_cell(report, function, &function->self), &function->self,
                spc_literal(&report->document, function->name));
    }
    return NULL;
}

/* A change that is spread over many small callees shows only in their caller's total. */
static spc_error *add_total_changes(spc_report *report, const spc_diff *diff, spc_ranking *ranking)
{
    ranking->count = 0;
    for (uint32_t i = 0; i < diff->functions.count; i++)
        if (diff->functions.items[i].total.is_significant)
            SPC_TRY(rank_by_size(ranking, i, &diff->functions.items[i].total));
    spc_ranking_sort(ranking);
    begin_plain_table(report, "Functions whose total weight changed");
    SPC_VEC_EACH (item, ranking) {
        const spc_diff_function *function = &diff->functions.items[item->index];
        add_row(report, change_cell(report, function, &function->total), &function->total,
                spc_literal(&report->document, function->name));
    }
    return NULL;
}

static spc_error *add_wanted(spc_report *report, const spc_diff *diff, bool wants_total)
{
    begin_plain_table(report, wants_total ? "Total weight of those that --function matches"
                                          : "Self weight of those that --function matches");
    SPC_VEC_EACH (function, &diff->functions) {
        bool matches;
        SPC_TRY(spc_patterns_match(report->wanted, function->name, &matches));
        if (!matches)
            continue;
        const spc_diff_weight *weight = wants_total ? &function->total : &function->self;
        const char *doubt = diff->is_unsound ? "unproven" : "within noise";
        add_row(report, weight->is_significant ? change_cell(report, function, weight) : doubt,
                weight, spc_literal(&report->document, function->name));
    }
    return NULL;
}

spc_error *spc_report_changes(spc_report *report, const spc_diff *diff)
{
    report->event = &diff->view->model->events.items[diff->event];
    size_t count = 0;
    SPC_TRY(add_self_changes(report, diff, true, &count));
    SPC_TRY(add_self_changes(report, diff, false, &count));
    spc_ranking ranking = {0};
    spc_error *error = count ? NULL : add_unproven(report, diff, &ranking);
    if (!error)
        error = add_total_changes(report, diff, &ranking);
    SPC_VEC_FREE(&ranking);
    SPC_TRY(error);
    SPC_TRY(add_wanted(report, diff, false));
    return add_wanted(report, diff, true);
}
