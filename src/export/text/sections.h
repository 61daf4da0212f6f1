/* The parts of a report in text or Markdown. */
#ifndef SPC_EXPORT_TEXT_SECTIONS_H
#define SPC_EXPORT_TEXT_SECTIONS_H

#include "analysis/call_tree.h"
#include "analysis/comparison.h"
#include "core/patterns.h"
#include "export/report/figures.h"
#include "export/report/source.h"
#include "export/text/document.h"

#define SPC_CALLED_BY " ← "

typedef struct spc_report {
    spc_document document;
    const spc_view *view;
    const spc_event_def *event; /* That of the section being written. */
    spc_call_tree tree;         /* Weighed by that event. Empty in a comparison. */
    spc_sources sources;
    spc_patterns *wanted; /* By --function. */
} spc_report;

spc_error *spc_report_event(spc_report *report, uint32_t event);
spc_error *spc_report_hot_paths(spc_report *report);
spc_error *spc_report_changes(spc_report *report, const spc_diff *diff);

/* The callers, callees and lines of the functions that --function names. */
spc_error *spc_report_wanted(spc_report *report, const spc_function_list *ranked);

/* The heaviest lines of all functions. */
spc_error *spc_report_hot_lines(spc_report *report);

/* A table's cell: a weight and its share of the tree's, aligned with others like it. */
const char *spc_weight_cell(spc_report *report, uint64_t weight);

static inline const char *spc_function_cell(spc_report *report, uint32_t function)
{
    return spc_literal(&report->document, report->tree.functions.items[function].name);
}

/* All of a process's JIT code is one module, so a script's name says more. */
static inline const char *spc_module_cell(spc_report *report, uint32_t index)
{
    const spc_tree_function *function = &report->tree.functions.items[index];
    bool is_script = strcmp(function->module, "[jit]") == 0 && *function->file_name;
    return spc_literal(&report->document, is_script ? function->file_name : function->module);
}

/* "parse.c:12" */
const char *spc_line_cell(spc_report *report, const char *file, uint32_t line);

/* Something with a weight. A list of them sorts by falling weight, then by index. */
typedef struct spc_ranked {
    uint64_t weight;
    uint32_t index;
} spc_ranked;

typedef SPC_VEC(spc_ranked) spc_ranking;

void spc_ranking_sort(spc_ranking *ranking);

#endif
