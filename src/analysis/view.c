#include "analysis/view_parts.h"

/* A selection of less than this part of the nodes gets a table of its own. */
enum {
    SPARSE_RATIO = 4
};

static void free_new_stacks(spc_new_stacks *stacks)
{
    spc_stack_tree_free(&stacks->tree);
    free(stacks->of_node);
    *stacks = (spc_new_stacks){0};
}

/* Takes over the stacks, if there are any, and counts the samples anew. */
static spc_error *adopt_stacks(spc_view *view, spc_new_stacks *stacks)
{
    if (!stacks->of_node)
        return NULL;
    if (view->shown_stacks) {
        for (size_t i = 0; i < view->model->nodes.count; i++)
            view->shown_stacks[i] = stacks->of_node[view->shown_stacks[i]];
    } else {
        view->shown_stacks = stacks->of_node;
        stacks->of_node = NULL;
    }
    free(view->own_nodes);
    view->nodes = view->own_nodes = stacks->tree.nodes.items;
    view->node_count = stacks->tree.nodes.count;
    stacks->tree.nodes.items = NULL;
    free_new_stacks(stacks);
    return spc_view_count(view);
}

/* Copies the used nodes, so that the writers' tables are no larger than a small selection needs. */
static spc_error *compact_stacks(const spc_view *view, spc_new_stacks *stacks)
{
    if (view->used_node_count >= view->node_count / SPARSE_RATIO)
        return NULL;
    uint32_t *of_node = stacks->of_node = calloc(view->node_count, sizeof *of_node);
    if (!of_node)
        return spc_no_memory();
    for (size_t i = 0; i < view->node_count; i++) {
        if (!view->node_is_used[i])
            continue;
        spc_node node = view->nodes[i];
        node.parent = node.parent == SPC_NONE ? SPC_NONE : of_node[node.parent];
        of_node[i] = (uint32_t)stacks->tree.nodes.count;
        SPC_TRY(SPC_VEC_PUSH(&stacks->tree.nodes, node));
    }
    return NULL;
}

/* A thread that has no stack left would still show when it ran, so it is dropped as a whole. */
static spc_error *drop_threads_without_stacks(spc_view *view)
{
    const spc_options *options = view->options;
    if (!options->focus.count && !options->ignore.count && !options->root.count)
        return NULL;
    view->dropped_threads = calloc(view->model->threads.count + 1, sizeof(bool));
    if (!view->dropped_threads)
        return spc_no_memory();
    bool has_any = false;
    for (size_t i = 0; i < view->model->threads.count; i++) {
        view->dropped_threads[i] = view->threads[i].is_selected && !view->threads[i].has_stacks;
        has_any |= view->dropped_threads[i];
    }
    return has_any ? spc_view_count(view) : NULL;
}

/* In `perf record -p PID sleep 10`, the command only says how long to record. */
static bool is_timer(const char *workload)
{
    size_t length = strcspn(workload, " ");
    const char *slash = memrchr(workload, '/', length);
    return strncmp(slash ? slash + 1 : workload, "sleep ", strlen("sleep ")) == 0;
}

/* Newer versions of perf store only their own path as the command line, which says nothing. */
static const char *choose_title(const spc_view *view)
{
    const spc_model *model = view->model;
    const char *workload = model->recording.workload;
    if (*workload && !is_timer(workload))
        return workload;
    if (!*workload && strchr(model->recording.command, ' '))
        return model->recording.command;
    return model->processes.items[model->threads.items[spc_view_busiest_thread(view)].process].name;
}

static spc_error *shape(spc_view *view, bool only_selects, spc_new_stacks *stacks)
{
    SPC_TRY(spc_view_shape(view, only_selects, stacks));
    if (!stacks->of_node)
        return NULL;
    SPC_TRY(adopt_stacks(view, stacks));
    SPC_TRY(drop_threads_without_stacks(view));
    return spc_view_prune(view);
}

static spc_error *fill(spc_view *view, bool only_selects, spc_new_stacks *stacks)
{
    const spc_model *model = view->model;
    SPC_TRY(spc_selection_init(&view->selection, model, view->options));
    view->events = calloc(model->events.count + 1, sizeof *view->events);
    view->threads = calloc(model->threads.count + 1, sizeof *view->threads);
    view->frames = calloc(model->frames.count + 1, sizeof *view->frames);
    if (!view->events || !view->threads || !view->frames)
        return spc_no_memory();
    SPC_TRY(spc_view_count(view));
    if (!view->options->python_native)
        SPC_TRY(spc_view_hide_interpreter(view, stacks));
    if (!stacks->of_node)
        SPC_TRY(compact_stacks(view, stacks));
    SPC_TRY(adopt_stacks(view, stacks));
    SPC_TRY(spc_view_name_frames(view));
    SPC_TRY(spc_view_qualify_python_names(view));
    SPC_TRY(shape(view, only_selects, stacks));
    view->title = choose_title(view);
    return NULL;
}

static spc_error *create(const spc_reader *reader, const spc_options *options, bool only_selects,
                         spc_view **out)
{
    spc_view *view = malloc(sizeof *view);
    if (!view)
        return spc_no_memory();
    *view = (spc_view){.reader = reader,
                       .model = &reader->model,
                       .options = options,
                       .nodes = reader->model.nodes.items,
                       .node_count = reader->model.nodes.count};
    spc_new_stacks stacks = {0};
    spc_error *error = fill(view, only_selects, &stacks);
    free_new_stacks(&stacks);
    if (error)
        spc_view_destroy(view);
    else
        *out = view;
    return error;
}

spc_error *spc_view_create(const spc_reader *reader, const spc_options *options, spc_view **out)
{
    return create(reader, options, false, out);
}

spc_error *spc_view_create_unshaped(const spc_reader *reader, const spc_options *options,
                                    spc_view **out)
{
    return create(reader, options, true, out);
}

void spc_view_free_census_data(spc_view *view)
{
    free(view->node_samples);
    view->node_samples = NULL;
    SPC_VEC_FREE(&view->cuts);
}

void spc_view_destroy(spc_view *view)
{
    if (!view)
        return;
    spc_selection_free(&view->selection);
    free(view->events);
    free(view->threads);
    free(view->frames);
    spc_view_free_census_data(view);
    free(view->leaf_bits);
    free(view->node_is_used);
    free(view->own_nodes);
    free(view->shown_stacks);
    free(view->dropped_threads);
    if (view->own_model) {
        SPC_VEC_FREE(&view->own_model->frames);
        SPC_VEC_FREE(&view->own_model->symbols);
        free(view->own_model);
    }
    SPC_VEC_FREE(&view->lines);
    SPC_VEC_FREE(&view->functions);
    spc_strings_free(&view->strings);
    free(view);
}
