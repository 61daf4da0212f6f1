/*
 * Folded stacks. Stacks that read the same are merged in a tree of names, and a walk of that tree
 * gives the lines in byte order without ever holding more than one.
 */
#include "analysis/tally.h"
#include "base/print.h"
#include "export/writers.h"

enum {
    TOP = 0, /* The branch that the threads' names hang from. */
    ROWS_PER_POLL = 4096
};

struct branch {
    uint32_t name;
    uint32_t first_child, next_sibling; /* TOP for none. */
    bool has_line;
    uint64_t weight;
};

/* The branch that a node of the view became under the thread name that last had it. */
struct memo {
    uint32_t thread;
    uint32_t branch;
};

/* What is left to write: a branch's own line, or all the lines below it. */
struct item {
    const spc_string *name;
    uint64_t weight;
    size_t prefix_size;
    uint32_t below; /* TOP for a line. */
};

struct folder {
    const spc_view *view;
    spc_sink *sink;
    spc_tally tally;
    spc_strings names;
    uint32_t *function_names; /* For each of the view's functions, or SPC_NONE. */
    struct memo *memos;
    SPC_VEC(struct branch) branches;
    spc_map later_children; /* By parent and name, for branches that have more than one. */
    SPC_VEC(uint32_t) path;
    SPC_VEC(struct item) pending;
    spc_buffer text;
};

/* A semicolon would part one name into two frames. */
static spc_error *intern_name(struct folder *folder, const char *name, uint32_t *id)
{
    folder->text.size = 0;
    spc_buffer_append(&folder->text, name, strlen(name) + 1);
    SPC_TRY(spc_buffer_check(&folder->text));
    char *text = (char *)folder->text.data;
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    return spc_strings_intern(&folder->names, text, folder->text.size - 1, id);
}

/* Steps from a branch to its child of that name. */
static spc_error *descend(struct folder *folder, uint32_t name, uint32_t *branch)
{
    uint32_t parent = *branch, first = folder->branches.items[parent].first_child;
    if (first != TOP) {
        bool is_first = folder->branches.items[first].name == name;
        *branch = is_first ? first : spc_map_get(&folder->later_children, spc_pair(parent, name));
        if (*branch != SPC_NONE)
            return NULL;
    }
    if (folder->branches.count >= SPC_NONE)
        return spc_no_memory();
    *branch = (uint32_t)folder->branches.count;
    SPC_TRY(SPC_VEC_PUSH(&folder->branches, (struct branch){.name = name}));
    struct branch *branches = folder->branches.items;
    if (first == TOP) {
        branches[parent].first_child = *branch;
        return NULL;
    }
    branches[*branch].next_sibling = branches[first].next_sibling;
    branches[first].next_sibling = *branch;
    return spc_map_add(&folder->later_children, spc_pair(parent, name), *branch);
}

static spc_error *descend_frame(struct folder *folder, uint32_t index, uint32_t *branch)
{
    const spc_view *view = folder->view;
    const spc_view_frame *frame = &view->frames[index];
    for (uint32_t i = 0; i < frame->line_count; i++) {
        uint32_t function = view->lines.items[frame->first_line + i].function;
        uint32_t *name = &folder->function_names[function];
        if (*name == SPC_NONE)
            SPC_TRY(intern_name(folder, spc_view_text(view, view->functions.items[function].name),
                                name));
        SPC_TRY(descend(folder, *name, branch));
    }
    return NULL;
}

static spc_error *add_stack(struct folder *folder, uint32_t thread, const spc_tally_row *row)
{
    const spc_node *nodes = folder->view->nodes;
    uint32_t node = row->stack;
    for (; node != SPC_NONE && folder->memos[node].thread != thread; node = nodes[node].parent)
        SPC_TRY(SPC_VEC_PUSH(&folder->path, node));
    uint32_t branch = node == SPC_NONE ? thread : folder->memos[node].branch;
    while (folder->path.count) {
        node = folder->path.items[--folder->path.count];
        SPC_TRY(descend_frame(folder, nodes[node].frame, &branch));
        folder->memos[node] = (struct memo){thread, branch};
    }
    folder->branches.items[branch].has_line = true;
    spc_total_add(&folder->branches.items[branch].weight, row->weight);
    return NULL;
}

static spc_error *grow_tree(struct folder *folder)
{
    SPC_TRY(SPC_VEC_PUSH(&folder->branches, (struct branch){0}));
    uint32_t task = SPC_NONE, thread = TOP;
    for (size_t i = 0; i < folder->tally.count; i++) {
        const spc_tally_row *row = &folder->tally.items[i];
        if (i % ROWS_PER_POLL == 0)
            SPC_TRY(spc_check_cancel(folder->view->options));
        if (row->task != task) {
            task = row->task;
            thread = TOP;
            uint32_t name;
            SPC_TRY(intern_name(folder, folder->view->model->tasks.items[task].thread_name, &name));
            SPC_TRY(descend(folder, name, &thread));
        }
        SPC_TRY(add_stack(folder, thread, row));
    }
    return NULL;
}

/* Writes what follows an item's name, with a terminator. */
static void put_ending(const struct item *item, uint8_t ending[static SPC_DECIMAL_MAX + 2])
{
    ending[0] = item->below == TOP ? ' ' : ';';
    *(item->below == TOP ? spc_decimal_put(ending + 1, item->weight) : ending + 1) = '\0';
}

/* Orders items by their text, the last first. */
static int compare_items(const void *left, const void *right)
{
    const struct item *a = right, *b = left;
    size_t common = SPC_MIN(a->name->length, b->name->length);
    int order = memcmp(a->name->text, b->name->text, common);
    if (order)
        return order;
    uint8_t a_ending[SPC_DECIMAL_MAX + 2], b_ending[SPC_DECIMAL_MAX + 2];
    put_ending(a, a_ending);
    put_ending(b, b_ending);
    for (size_t i = common;; i++) {
        int a_byte =
            i < a->name->length ? (uint8_t)a->name->text[i] : a_ending[i - a->name->length];
        int b_byte =
            i < b->name->length ? (uint8_t)b->name->text[i] : b_ending[i - b->name->length];
        if (a_byte != b_byte || !a_byte)
            return a_byte - b_byte;
    }
}

static spc_error *push_children(struct folder *folder, uint32_t parent)
{
    const struct branch *branches = folder->branches.items;
    size_t first = folder->pending.count;
    for (uint32_t i = branches[parent].first_child; i != TOP; i = branches[i].next_sibling) {
        struct item item = {&folder->names.list.items[branches[i].name], branches[i].weight,
                            folder->text.size, TOP};
        if (branches[i].has_line)
            SPC_TRY(SPC_VEC_PUSH(&folder->pending, item));
        item.below = i;
        if (branches[i].first_child != TOP)
            SPC_TRY(SPC_VEC_PUSH(&folder->pending, item));
    }
    if (folder->pending.count - first > 1)
        qsort(folder->pending.items + first, folder->pending.count - first, sizeof(struct item),
              compare_items);
    return NULL;
}

static spc_error *write_lines(struct folder *folder)
{
    spc_buffer *text = &folder->text;
    text->size = 0;
    SPC_TRY(push_children(folder, TOP));
    while (folder->pending.count) {
        struct item item = folder->pending.items[--folder->pending.count];
        text->size = item.prefix_size;
        spc_buffer_append(text, item.name->text, item.name->length);
        spc_buffer_byte(text, item.below == TOP ? ' ' : ';');
        if (item.below == TOP) {
            spc_buffer_decimal(text, item.weight);
            spc_buffer_byte(text, '\n');
        }
        SPC_TRY(spc_buffer_check(text));
        SPC_TRY(item.below == TOP ? spc_sink_write(folder->sink, text->data, text->size)
                                  : push_children(folder, item.below));
    }
    return NULL;
}

static spc_error *fold(struct folder *folder)
{
    const spc_view *view = folder->view;
    SPC_TRY(spc_tally_count(view, view->main_event, &folder->tally));
    folder->function_names = calloc(view->functions.count, sizeof *folder->function_names);
    folder->memos = calloc(view->node_count, sizeof *folder->memos);
    if (!folder->function_names || !folder->memos)
        return spc_no_memory();
    for (size_t i = 0; i < view->functions.count; i++)
        folder->function_names[i] = SPC_NONE;
    SPC_TRY(grow_tree(folder));
    return write_lines(folder);
}

spc_error *spc_export_folded(const spc_view *view, spc_sink *sink)
{
    struct folder folder = {.view = view, .sink = sink};
    spc_error *error = fold(&folder);
    SPC_VEC_FREE(&folder.tally);
    spc_strings_free(&folder.names);
    free(folder.function_names);
    free(folder.memos);
    SPC_VEC_FREE(&folder.branches);
    spc_map_free(&folder.later_children);
    SPC_VEC_FREE(&folder.path);
    SPC_VEC_FREE(&folder.pending);
    spc_buffer_free(&folder.text);
    return error;
}
