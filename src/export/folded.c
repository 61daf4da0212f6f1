/*
 * Folded stacks. Stacks that read the same are merged in a tree of names. For each thread name in
 * turn, the nodes that it reaches are linked, and a walk along the links gives its lines in byte
 * order without ever holding more than one.
 */
#include "analysis/stack_tree.h"
#include "analysis/tally.h"
#include "base/print.h"
#include "export/writers.h"

/* Links are indexes plus one, so that 0 is none. Link 0 itself stands above the roots. */
struct links {
    uint32_t first_child, next_sibling;
    uint32_t row; /* The row of the tally that holds the weight of the node's own line. */
};

/* What is left to write: a node's own line, or all the lines below it. */
struct item {
    const spc_string *name;
    uint64_t weight;
    size_t prefix_size;
    uint32_t below; /* 0 for a line. For a thread name, its first row plus one. */
};

struct folder {
    const spc_view *view;
    spc_sink *sink;
    spc_tally tally;
    spc_strings names;
    spc_stack_tree tree;
    struct links *links;
    uint32_t *next_rows; /* For each row, another of the same thread name, plus one. */
    SPC_VEC(struct item) threads;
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

/* Gives each row its node in the tree of names, in place of its stack. */
static spc_error *merge_stacks(struct folder *folder, uint32_t *function_names)
{
    const spc_view *view = folder->view;
    for (size_t i = 0; i < view->functions.count; i++)
        SPC_TRY(intern_name(folder, spc_view_text(view, view->functions.items[i].name),
                            &function_names[i]));
    uint32_t *stack_nodes;
    SPC_TRY(spc_merge_stacks(view, function_names, &folder->tree, &stack_nodes));
    SPC_VEC_EACH (row, &folder->tally)
        row->stack = stack_nodes[row->stack];
    free(stack_nodes);
    return NULL;
}

/* Chains the rows of each thread name. These must be the first names to be interned. */
static spc_error *group_rows(struct folder *folder)
{
    uint32_t task = SPC_NONE, name = 0;
    for (uint32_t i = 0; i < folder->tally.count; i++) {
        if (folder->tally.items[i].task != task) {
            task = folder->tally.items[i].task;
            SPC_TRY(intern_name(folder, folder->view->model->tasks.items[task].thread_name, &name));
            if (name == folder->threads.count)
                SPC_TRY(SPC_VEC_PUSH(&folder->threads, (struct item){0}));
        }
        folder->next_rows[i] = folder->threads.items[name].below;
        folder->threads.items[name].below = i + 1;
    }
    return NULL;
}

static void link_row(struct folder *folder, uint32_t row)
{
    struct links *links = folder->links;
    spc_tally_row *rows = folder->tally.items;
    uint32_t at = rows[row - 1].stack + 1;
    if (links[at].row) {
        spc_total_add(&rows[links[at].row - 1].weight, rows[row - 1].weight);
        return;
    }
    links[at].row = row;
    for (bool is_linked = links[at].first_child; !is_linked;) {
        uint32_t parent = folder->tree.nodes.items[at - 1].parent + 1;
        is_linked = !parent || links[parent].row || links[parent].first_child;
        links[at].next_sibling = links[parent].first_child;
        links[parent].first_child = at;
        at = parent;
    }
}

/* Writes what follows an item's name, with a terminator. */
static void put_ending(const struct item *item, uint8_t ending[static SPC_DECIMAL_MAX + 2])
{
    ending[0] = item->below ? ';' : ' ';
    *(item->below ? ending + 1 : spc_decimal_put(ending + 1, item->weight)) = '\0';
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

/* Undoes the links as it follows them, which readies them for the next thread name. */
static spc_error *push_children(struct folder *folder, uint32_t parent)
{
    struct links *links = folder->links;
    size_t first = folder->pending.count;
    for (uint32_t at = links[parent].first_child; at; at = links[at].next_sibling) {
        struct item item = {&folder->names.list.items[folder->tree.nodes.items[at - 1].frame],
                            .prefix_size = folder->text.size};
        if (links[at].row) {
            item.weight = folder->tally.items[links[at].row - 1].weight;
            links[at].row = 0;
            SPC_TRY(SPC_VEC_PUSH(&folder->pending, item));
        }
        item.below = at;
        if (links[at].first_child)
            SPC_TRY(SPC_VEC_PUSH(&folder->pending, item));
    }
    links[parent].first_child = 0;
    if (folder->pending.count - first > 1)
        qsort(folder->pending.items + first, folder->pending.count - first, sizeof(struct item),
              compare_items);
    return NULL;
}

static spc_error *append_item(spc_buffer *text, const struct item *item)
{
    text->size = item->prefix_size;
    spc_buffer_append(text, item->name->text, item->name->length);
    spc_buffer_byte(text, item->below ? ';' : ' ');
    if (!item->below) {
        spc_buffer_decimal(text, item->weight);
        spc_buffer_byte(text, '\n');
    }
    return spc_buffer_check(text);
}

static spc_error *write_thread(struct folder *folder, const struct item *thread)
{
    SPC_TRY(spc_check_cancel(folder->view->options));
    for (uint32_t row = thread->below; row; row = folder->next_rows[row - 1])
        link_row(folder, row);
    spc_buffer *text = &folder->text;
    SPC_TRY(append_item(text, thread));
    SPC_TRY(push_children(folder, 0));
    while (folder->pending.count) {
        struct item item = folder->pending.items[--folder->pending.count];
        SPC_TRY(append_item(text, &item));
        SPC_TRY(item.below ? push_children(folder, item.below)
                           : spc_sink_write(folder->sink, text->data, text->size));
    }
    return NULL;
}

static spc_error *fold(struct folder *folder)
{
    const spc_view *view = folder->view;
    SPC_TRY(spc_tally_count(view, view->main_event, &folder->tally));
    folder->next_rows = calloc(folder->tally.count, sizeof *folder->next_rows);
    if (!folder->next_rows)
        return spc_no_memory();
    SPC_TRY(group_rows(folder));
    uint32_t *function_names = calloc(view->functions.count, sizeof *function_names);
    spc_error *error = function_names ? merge_stacks(folder, function_names) : spc_no_memory();
    free(function_names);
    SPC_TRY(error);
    if (!(folder->links = calloc(folder->tree.nodes.count + 1, sizeof *folder->links)))
        return spc_no_memory();
    for (size_t i = 0; i < folder->threads.count; i++)
        folder->threads.items[i].name = &folder->names.list.items[i];
    SPC_VEC_SORT(&folder->threads, compare_items);
    for (size_t i = folder->threads.count; i--;)
        SPC_TRY(write_thread(folder, &folder->threads.items[i]));
    return NULL;
}

spc_error *spc_export_folded(const spc_view *view, spc_sink *sink)
{
    struct folder folder = {.view = view, .sink = sink};
    spc_error *error = fold(&folder);
    SPC_VEC_FREE(&folder.tally);
    spc_strings_free(&folder.names);
    spc_stack_tree_free(&folder.tree);
    free(folder.links);
    free(folder.next_rows);
    SPC_VEC_FREE(&folder.threads);
    SPC_VEC_FREE(&folder.pending);
    spc_buffer_free(&folder.text);
    return error;
}
