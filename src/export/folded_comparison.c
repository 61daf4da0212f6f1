/*
 * A comparison as folded stacks with two columns, "THREAD;CALLER;CALLEE BASE NEW", which
 * flamegraph.pl and inferno draw as a differential flame graph.
 */
#include "analysis/stack_tree.h"
#include "base/print.h"
#include "export/comparison.h"

/* The kernel cuts a thread's name to this many bytes. */
#define COMM_LENGTH 15

struct weights {
    double mean[SPC_SIDES];
};

/* Where a node of the comparison lies in the tree, under the thread that last had it. */
struct memo {
    uint32_t thread_plus_one;
    uint32_t branch;
};

/* Stacks that read the same are one branch of a tree whose keys are `names`. */
struct folder {
    const spc_diff *diff;
    spc_sink *sink;
    spc_strings names;
    uint32_t *function_names, *task_names;
    struct memo *memos;
    spc_stack_tree tree;
    SPC_VEC(struct weights) weights; /* For each branch. */
    SPC_VEC(uint32_t) path;
    spc_map spellings; /* For a name without its numbers: the one name it stands for, or itself. */
    spc_buffer text;
    spc_arena arena;
};

/* A semicolon would part one name into two frames. */
static spc_error *intern_name(struct folder *folder, const char *name, bool masks_numbers,
                              uint32_t *id)
{
    folder->text.size = 0;
    while (*name) {
        size_t digits = masks_numbers ? strspn(name, "0123456789") : 0;
        spc_buffer_byte(&folder->text, digits ? 'N' : *name == ';' ? ':' : (uint8_t)*name);
        name += digits ? digits : 1;
    }
    spc_buffer_byte(&folder->text, 0);
    SPC_TRY(spc_buffer_check(&folder->text));
    return spc_strings_intern(&folder->names, (char *)folder->text.data, folder->text.size - 1, id);
}

/* A thread that is named after the base's program takes the new program's name. */
static spc_error *intern_thread(struct folder *folder, uint32_t task, bool masks_numbers,
                                uint32_t *id)
{
    const spc_diff *diff = folder->diff;
    const char *name = diff->view->model->tasks.items[task].thread_name;
    char renamed[COMM_LENGTH + 1] = "";
    if (diff->is_program_renamed && strncmp(name, diff->sides[SPC_BASE].program, COMM_LENGTH) == 0)
        name = strncat(renamed, diff->sides[SPC_NEW].program, COMM_LENGTH);
    return intern_name(folder, name, masks_numbers, id);
}

/* Threads that differ only in their numbers, as worker-1 and worker-12 do, become worker-N. */
static spc_error *name_threads(struct folder *folder)
{
    size_t count = folder->diff->view->model->tasks.count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t name, *masked = &folder->task_names[i];
        SPC_TRY(intern_thread(folder, i, false, &name));
        SPC_TRY(intern_thread(folder, i, true, masked));
        uint32_t known = spc_map_get(&folder->spellings, *masked);
        SPC_TRY(spc_map_set(&folder->spellings, *masked,
                            known == SPC_NONE || known == name ? name : *masked));
    }
    for (size_t i = 0; i < count; i++)
        folder->task_names[i] = spc_map_get(&folder->spellings, folder->task_names[i]);
    return NULL;
}

static spc_error *find_branch(struct folder *folder, uint32_t thread, uint32_t node,
                              uint32_t *branch)
{
    const spc_diff_node *nodes = folder->diff->nodes.items;
    struct memo *memos = folder->memos;
    for (; node != SPC_NONE && memos[node].thread_plus_one != thread + 1; node = nodes[node].parent)
        SPC_TRY(SPC_VEC_PUSH(&folder->path, node));
    *branch = node == SPC_NONE ? SPC_NONE : memos[node].branch;
    if (node == SPC_NONE)
        SPC_TRY(spc_stack_tree_descend(&folder->tree, thread, branch));
    while (folder->path.count) {
        node = folder->path.items[--folder->path.count];
        SPC_TRY(spc_stack_tree_descend(&folder->tree, folder->function_names[nodes[node].function],
                                       branch));
        memos[node] = (struct memo){thread + 1, *branch};
    }
    return SPC_VEC_RESIZE(&folder->weights, folder->tree.nodes.count);
}

static spc_error *add_entry(void *context, const spc_entry *entry)
{
    struct folder *folder = context;
    const spc_diff *diff = folder->diff;
    if (!spc_entry_has_stack(entry) || entry->event != diff->event || !entry->weight)
        return NULL;
    uint32_t branch, run = spc_task_run(diff->view->model, entry->task);
    SPC_TRY(find_branch(folder, folder->task_names[entry->task], diff->stack_nodes[entry->stack],
                        &branch));
    const spc_diff_side *side = &diff->sides[spc_side_of(diff, run)];
    folder->weights.items[branch].mean[side - diff->sides] +=
        (double)entry->weight * side->run_scales[run - side->first_run] / side->run_count;
    return NULL;
}

static int by_name(const void *left, const void *right, void *context)
{
    const struct folder *folder = context;
    const spc_node *branches = folder->tree.nodes.items;
    const spc_string *names = folder->names.list.items;
    return strcmp(names[branches[*(const uint32_t *)left].frame].text,
                  names[branches[*(const uint32_t *)right].frame].text);
}

/* Each is a branch plus one, so that 0 is none. Item 0 stands above the threads. */
struct links {
    uint32_t first_child, next_sibling;
};

/* Links each branch's children in the order of their names. */
static spc_error *link_branches(struct folder *folder, struct links *links)
{
    uint32_t count = (uint32_t)folder->tree.nodes.count;
    uint32_t *order = spc_arena_alloc(&folder->arena, count, sizeof *order);
    if (!order)
        return spc_no_memory();
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_name, folder);
    while (count--) {
        struct links *parent = &links[folder->tree.nodes.items[order[count]].parent + 1];
        links[order[count] + 1].next_sibling = parent->first_child;
        parent->first_child = order[count] + 1;
    }
    return NULL;
}

/* `text` holds the branch's path, with a semicolon after each name. */
static spc_error *write_line(struct folder *folder, uint32_t branch, double carries[SPC_SIDES])
{
    const double *means = folder->weights.items[branch].mean;
    spc_buffer *out = &folder->sink->buffer;
    SPC_TRY(spc_buffer_check(&folder->text));
    if (means[SPC_BASE] <= 0 && means[SPC_NEW] <= 0)
        return NULL;
    spc_buffer_append(out, folder->text.data, folder->text.size - 1);
    for (unsigned side = 0; side < SPC_SIDES; side++) {
        spc_buffer_byte(out, ' ');
        spc_buffer_decimal(out, spc_round_mean(means[side], &carries[side]));
    }
    spc_buffer_byte(out, '\n');
    return spc_sink_poll(folder->sink);
}

static spc_error *write_lines(struct folder *folder)
{
    const spc_node *branches = folder->tree.nodes.items;
    const spc_string *names = folder->names.list.items;
    struct links *links =
        spc_arena_alloc(&folder->arena, folder->tree.nodes.count + 1, sizeof *links);
    if (!links)
        return spc_no_memory();
    SPC_TRY(link_branches(folder, links));
    double carries[SPC_SIDES] = {0};
    folder->text.size = 0;
    for (uint32_t at = links[0].first_child; at;) {
        spc_buffer_text(&folder->text, names[branches[at - 1].frame].text);
        spc_buffer_byte(&folder->text, ';');
        SPC_TRY(write_line(folder, at - 1, carries));
        uint32_t next = links[at].first_child;
        for (; !next && at; at = branches[at - 1].parent + 1) {
            folder->text.size -= names[branches[at - 1].frame].length + 1;
            next = links[at].next_sibling;
        }
        at = next;
    }
    return NULL;
}

static spc_error *fold(struct folder *folder)
{
    const spc_diff *diff = folder->diff;
    spc_arena *arena = &folder->arena;
    folder->function_names = spc_arena_alloc(arena, diff->functions.count, sizeof(uint32_t));
    folder->task_names = spc_arena_alloc(arena, diff->view->model->tasks.count, sizeof(uint32_t));
    folder->memos = spc_arena_alloc(arena, diff->nodes.count, sizeof *folder->memos);
    if (!folder->function_names || !folder->task_names || !folder->memos)
        return spc_no_memory();
    for (size_t i = 0; i < diff->functions.count; i++)
        SPC_TRY(
            intern_name(folder, diff->functions.items[i].name, false, &folder->function_names[i]));
    SPC_TRY(name_threads(folder));
    SPC_TRY(spc_view_each(diff->view, add_entry, folder));
    return write_lines(folder);
}

spc_error *spc_compare_folded(const spc_diff *diff, spc_sink *sink)
{
    struct folder folder = {.diff = diff, .sink = sink};
    spc_error *error = fold(&folder);
    spc_strings_free(&folder.names);
    spc_stack_tree_free(&folder.tree);
    SPC_VEC_FREE(&folder.weights);
    SPC_VEC_FREE(&folder.path);
    spc_map_free(&folder.spellings);
    spc_buffer_free(&folder.text);
    spc_arena_free(&folder.arena);
    return error;
}
