#include "export/report/wakes.h"

#include <inttypes.h>

/* The threads of one name that are at one end of a group of wakes. */
struct party {
    uint32_t task; /* The first, or SPC_NONE. */
    bool is_several;
};

struct group {
    uint32_t key[3]; /* The waker's name, the woken thread's name, and the function. */
    struct party waker, woken;
    uint64_t count, weight;
    size_t order;
};

struct finder {
    const spc_call_tree *tree;
    const spc_model *model;
    const uint32_t *charged;
    spc_strings names;
    spc_map index;
    SPC_VEC(struct group) groups;
};

static int32_t tid_of(const spc_model *model, uint32_t task)
{
    return task == SPC_NONE ? 0 : model->threads.items[model->tasks.items[task].thread].tid;
}

/* A wake has no waker when an interrupt did it, and in a spool of version 1. */
static const char *name_of(const spc_model *model, uint32_t task)
{
    return tid_of(model, task) ? model->tasks.items[task].thread_name : "[interrupt or unknown]";
}

static spc_error *intern_name(struct finder *finder, uint32_t task, uint32_t *id)
{
    const char *name = name_of(finder->model, task);
    return spc_strings_intern(&finder->names, name, strlen(name), id);
}

static void join(const spc_model *model, struct party *party, uint32_t task)
{
    if (party->task != SPC_NONE && task != SPC_NONE)
        party->is_several |=
            model->tasks.items[party->task].thread != model->tasks.items[task].thread;
}

static spc_error *add_gap(void *context, const spc_entry *entry)
{
    struct finder *finder = context;
    if (entry->kind != SPC_ENTRY_GAP || !(entry->waker || entry->duration) || !entry->weight)
        return NULL;
    struct group fresh = {
        .waker = {entry->waker - 1}, .woken = {entry->task}, .order = finder->groups.count};
    SPC_TRY(intern_name(finder, fresh.waker.task, &fresh.key[0]));
    SPC_TRY(intern_name(finder, fresh.woken.task, &fresh.key[1]));
    fresh.key[2] = finder->charged[finder->tree->stack_nodes[entry->stack]];
    uint64_t hash = spc_hash_bytes(fresh.key, sizeof fresh.key);
    spc_map_probe probe = spc_map_probe_for(hash);
    uint32_t index;
    while ((index = spc_map_next(&finder->index, &probe)) != SPC_NONE &&
           memcmp(finder->groups.items[index].key, fresh.key, sizeof fresh.key) != 0)
        continue;
    if (index == SPC_NONE) {
        index = (uint32_t)finder->groups.count;
        SPC_TRY(SPC_VEC_PUSH(&finder->groups, fresh));
        SPC_TRY(spc_map_add(&finder->index, hash, index));
    }
    struct group *group = &finder->groups.items[index];
    join(finder->model, &group->waker, fresh.waker.task);
    join(finder->model, &group->woken, fresh.woken.task);
    group->count++;
    spc_total_add(&group->weight, entry->weight);
    return NULL;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static const char *describe(const spc_model *model, struct party party, spc_arena *arena)
{
    const char *name = name_of(model, party.task);
    int32_t tid = tid_of(model, party.task);
    if (tid <= 0)
        return name;
    return party.is_several ? spc_arena_printf(arena, "%s (several)", name)
                            : spc_arena_printf(arena, "%s (tid %" PRId32 ")", name, tid);
}

static spc_error *list_wakes(struct finder *finder, spc_wakes *wakes)
{
    SPC_TRY(spc_view_each(finder->tree->view, add_gap, finder));
    SPC_VEC_SORT(&finder->groups, compare_groups);
    SPC_VEC_EACH (group, &finder->groups) {
        spc_wake wake = {describe(finder->model, group->waker, &wakes->arena),
                         describe(finder->model, group->woken, &wakes->arena), group->key[2],
                         group->count, group->weight};
        if (!wake.waker || !wake.woken)
            return spc_no_memory();
        SPC_TRY(SPC_VEC_PUSH(&wakes->list, wake));
    }
    return NULL;
}

spc_error *spc_wakes_find(spc_wakes *wakes, const spc_call_tree *tree, const uint32_t *charged)
{
    struct finder finder = {.tree = tree, .model = tree->view->model, .charged = charged};
    spc_error *error = list_wakes(&finder, wakes);
    spc_strings_free(&finder.names);
    spc_map_free(&finder.index);
    SPC_VEC_FREE(&finder.groups);
    return error;
}

void spc_wakes_free(spc_wakes *wakes)
{
    SPC_VEC_FREE(&wakes->list);
    spc_arena_free(&wakes->arena);
}
