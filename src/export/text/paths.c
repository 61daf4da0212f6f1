/*
 * The hottest call paths. Whole stacks are too many and too long to read, so a path is a stack's
 * innermost functions, and its weight is that of all the stacks that end in them.
 */
#include "export/text/sections.h"

enum {
    PATH_LENGTH = 6
};

struct path {
    uint32_t functions[PATH_LENGTH]; /* Innermost first; SPC_NONE past the root. */
    uint32_t goes_on;
};

struct paths {
    SPC_VEC(struct path) list;
    spc_map index;
    spc_ranking ranking; /* One for each of `list`. */
};

static struct path path_of(const spc_call_tree *tree, uint32_t node)
{
    struct path path;
    for (size_t i = 0; i < PATH_LENGTH; i++) {
        path.functions[i] = node == SPC_NONE ? SPC_NONE : tree->nodes.items[node].function;
        node = node == SPC_NONE ? SPC_NONE : tree->nodes.items[node].parent;
    }
    path.goes_on = node != SPC_NONE;
    return path;
}

static spc_error *count_path(struct paths *paths, const struct path *path, uint64_t weight)
{
    uint64_t hash = spc_hash_bytes(path, sizeof *path);
    spc_map_probe probe = spc_map_probe_for(hash);
    uint32_t index;
    while ((index = spc_map_next(&paths->index, &probe)) < paths->list.count) {
        if (memcmp(&paths->list.items[index], path, sizeof *path) == 0) {
            spc_total_add(&paths->ranking.items[index].weight, weight);
            return NULL;
        }
    }
    index = (uint32_t)paths->list.count;
    SPC_TRY(SPC_VEC_PUSH(&paths->ranking, (spc_ranked){weight, index}));
    SPC_TRY(SPC_VEC_PUSH(&paths->list, *path));
    return spc_map_add(&paths->index, hash, index);
}

static const char *describe_path(spc_report *report, const struct path *path)
{
    const char *text = spc_function_cell(report, path->functions[0]);
    for (size_t i = 1; i < PATH_LENGTH && path->functions[i] != SPC_NONE; i++)
        text = spc_phrase(&report->document, "%s" SPC_CALLED_BY "%s", text,
                          spc_function_cell(report, path->functions[i]));
    return path->goes_on ? spc_phrase(&report->document, "%s" SPC_CALLED_BY "…", text) : text;
}

static spc_error *add_paths(spc_report *report, struct paths *paths)
{
    static const spc_column columns[] = {{"Self", SPC_COLUMN_FIGURE},
                                         {"Function" SPC_CALLED_BY "callers", SPC_COLUMN_PROSE},
                                         {NULL}};
    const spc_call_tree *tree = &report->tree;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        if (tree->self_weights[node]) {
            struct path path = path_of(tree, node);
            SPC_TRY(count_path(paths, &path, tree->self_weights[node]));
        }
    }
    spc_ranking_sort(&paths->ranking);
    /* A path takes several lines, so this table has half as many rows as the others. */
    spc_document *document = &report->document;
    size_t most_rows = document->most_rows;
    document->most_rows -= most_rows / 2;
    spc_document_table(document, "Hottest call paths", columns);
    SPC_VEC_EACH (item, &paths->ranking)
        SPC_DOCUMENT_ROW(document, spc_weight_cell(report, item->weight),
                         describe_path(report, &paths->list.items[item->index]));
    document->most_rows = most_rows;
    return NULL;
}

spc_error *spc_report_hot_paths(spc_report *report)
{
    struct paths paths = {0};
    spc_error *error = add_paths(report, &paths);
    SPC_VEC_FREE(&paths.list);
    spc_map_free(&paths.index);
    SPC_VEC_FREE(&paths.ranking);
    return error;
}
