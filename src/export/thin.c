/*
 * Thinning a timeline. A thread's consecutive samples of one event form groups of about equal
 * weight. One sample of each group is kept, with the weight of the whole group, so totals are
 * exact. It is drawn by weight with a fixed pseudo-random sequence: taking every nth sample would
 * fall into step with a loop in the program.
 */
#include "export/timeline.h"

struct group {
    spc_entry chosen;
    spc_buffer fields; /* The chosen sample's. */
    uint64_t count, weight;
    uint64_t start;
    uint64_t surplus; /* By how much the group before was too heavy. */
};

struct thinner {
    spc_timeline *timeline;
    uint64_t *steps;       /* For each event, the weight of a group; 0 keeps every sample. */
    uint64_t shortest_run; /* Of those that are kept. */
    uint64_t draws;
    SPC_VEC(struct group) groups;
    spc_map group_index;
};

/* A gap comes with the run before it. */
static uint64_t entries_of(const spc_view *view, uint32_t event)
{
    return view->events[event].samples * (event == view->off_cpu_event ? 2 : 1);
}

/* The entries that each event may have, when those with fewer leave the rest to the others. */
static uint64_t fair_share(const spc_view *view, uint64_t limit)
{
    for (uint64_t share = 0;;) {
        uint64_t left = limit, larger = 0;
        for (uint32_t i = 0; i < view->model->events.count; i++) {
            if (entries_of(view, i) > share)
                larger++;
            else
                left -= entries_of(view, i);
        }
        if (!larger)
            return UINT64_MAX;
        if (left / larger <= share)
            return SPC_MAX(share, 1);
        share = left / larger;
    }
}

static void choose_steps(struct thinner *thinner, uint64_t share)
{
    const spc_view *view = &thinner->timeline->view;
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (entries_of(view, i) > share)
            thinner->steps[i] = (SPC_MAX(view->events[i].weight, 1) - 1) / share + 1;
    if (view->off_cpu_event == SPC_NONE || !thinner->steps[view->off_cpu_event])
        return;
    uint64_t total = 0;
    for (size_t i = 0; i < view->model->threads.count; i++) {
        spc_total_add(&total, view->threads[i].on_cpu_time);
        spc_total_add(&total, view->threads[i].unknown_time);
    }
    /* Runs of this length add a quarter to the gaps at most. */
    thinner->shortest_run = total / SPC_MAX(share / 4, 1);
    thinner->timeline->lacks_runs = true;
}

static spc_error *keep(spc_timeline *timeline, spc_entry entry)
{
    if (entry.fields_size) {
        entry.fields =
            (const uint8_t *)spc_arena_text(&timeline->fields, entry.fields, entry.fields_size);
        if (!entry.fields)
            return spc_no_memory();
    }
    size_t number = timeline->kept.count;
    return SPC_VEC_PUSH(&timeline->kept, (spc_kept_entry){entry, number});
}

static spc_error *close_group(spc_timeline *timeline, struct group *group)
{
    if (!group->count)
        return NULL;
    spc_entry entry = group->chosen;
    entry.fields = group->fields.data;
    entry.weight = group->weight;
    if (group->count > 1 && spc_entry_is_span(&entry)) {
        entry.flags |= SPC_ENTRY_MERGED;
        entry.time = group->start;
        entry.weight = SPC_MIN(entry.weight, SPC_TIME_LIMIT - 1 - entry.time);
        entry.duration = 0;
    }
    group->count = group->weight = 0;
    return keep(timeline, entry);
}

static spc_error *find_group(struct thinner *thinner, const spc_entry *entry, struct group **out)
{
    uint32_t thread = thinner->timeline->view.model->tasks.items[entry->task].thread;
    uint64_t key = spc_pair(thread, 2 * entry->event + spc_entry_is_span(entry));
    uint32_t index = spc_map_get(&thinner->group_index, key);
    if (index == SPC_NONE) {
        index = (uint32_t)thinner->groups.count;
        SPC_TRY(SPC_VEC_RESIZE(&thinner->groups, thinner->groups.count + 1));
        SPC_TRY(spc_map_add(&thinner->group_index, key, index));
    }
    *out = &thinner->groups.items[index];
    return NULL;
}

static spc_error *join_group(struct thinner *thinner, struct group *group, const spc_entry *entry)
{
    if (!group->count++)
        group->start = entry->time;
    spc_total_add(&group->weight, entry->weight);
    if (group->weight != entry->weight &&
        spc_hash_u64(++thinner->draws) % group->weight >= entry->weight)
        return NULL;
    group->chosen = *entry;
    group->fields.size = 0;
    spc_buffer_append(&group->fields, entry->fields, entry->fields_size);
    return spc_buffer_check(&group->fields);
}

static spc_error *thin_entry(void *context, const spc_entry *entry)
{
    struct thinner *thinner = context;
    spc_timeline *timeline = thinner->timeline;
    if (!spc_entry_has_stack(entry))
        return entry->kind >= SPC_ENTRY_LOSS || entry->weight >= thinner->shortest_run
                   ? keep(timeline, *entry)
                   : NULL;
    uint64_t step = thinner->steps[entry->event];
    if (!step)
        return keep(timeline, *entry);
    struct group *group;
    SPC_TRY(find_group(thinner, entry, &group));
    if (entry->weight >= step) {
        /* Merged gaps must not reach into one that stays as it is. */
        if (spc_entry_is_span(entry))
            SPC_TRY(close_group(timeline, group));
        return keep(timeline, *entry);
    }
    SPC_TRY(join_group(thinner, group, entry));
    if (group->weight < step - group->surplus)
        return NULL;
    group->surplus = (group->weight - (step - group->surplus)) % step;
    return close_group(timeline, group);
}

static int compare_ends(const void *left, const void *right)
{
    const spc_kept_entry *a = left, *b = right;
    uint64_t a_end = spc_entry_end(&a->entry), b_end = spc_entry_end(&b->entry);
    if (a_end != b_end)
        return a_end < b_end ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

static spc_error *thin_all(struct thinner *thinner)
{
    spc_timeline *timeline = thinner->timeline;
    SPC_TRY(spc_view_each(&timeline->view, thin_entry, thinner));
    SPC_VEC_EACH (group, &thinner->groups)
        SPC_TRY(close_group(timeline, group));
    SPC_VEC_SORT(&timeline->kept, compare_ends);
    return NULL;
}

spc_error *spc_timeline_thin(spc_timeline *timeline, uint64_t limit)
{
    uint64_t share = fair_share(&timeline->view, limit);
    if (share == UINT64_MAX)
        return NULL;
    struct thinner thinner = {.timeline = timeline,
                              .steps =
                                  calloc(timeline->view.model->events.count, sizeof(uint64_t))};
    if (!thinner.steps)
        return spc_no_memory();
    timeline->is_thinned = true;
    choose_steps(&thinner, share);
    spc_error *error = thin_all(&thinner);
    SPC_VEC_EACH (group, &thinner.groups)
        spc_buffer_free(&group->fields);
    SPC_VEC_FREE(&thinner.groups);
    spc_map_free(&thinner.group_index);
    free(thinner.steps);
    return error;
}
