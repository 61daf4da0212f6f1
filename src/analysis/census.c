/*
 * A depth-first walk keeps a running total of samples. What the total gains between entering a
 * node and leaving it is the samples whose stack runs through that node, so no stack is ever
 * followed to its root.
 */
#include "analysis/census.h"

#include <string.h>

struct links {
    uint32_t first_child;
    uint32_t next_sibling;
};

struct walk {
    const spc_view *view;
    spc_census *census;
    const uint64_t *node_samples;
    struct links *links;
    uint32_t *module_depths; /* These count frames on the path to the current node. */
    uint32_t depth, named_depth, user_depth;
    uint64_t samples;
};

static bool is_truncated_root(const spc_view *view, uint32_t node)
{
    const spc_frame_def *frame = &view->model->frames.items[view->nodes[node].frame];
    return frame->is_marker && frame->offset == SPC_MARKER_TRUNCATED;
}

/* Puts a node's frame on the path, with a step of 1, or takes it off, with -1. */
static inline void cross(struct walk *walk, uint32_t node, int step)
{
    const spc_view *view = walk->view;
    const spc_node *at = &view->nodes[node];
    const spc_frame_def *frame = &view->model->frames.items[at->frame];
    if (frame->is_marker)
        return;
    walk->depth += step;
    if (view->frames[at->frame].origin != SPC_ORIGIN_NONE)
        walk->named_depth += step;
    if (frame->module == SPC_NONE)
        return;
    if (frame->mode == SPC_MODE_USER)
        walk->user_depth += step;

    /* Only a module's outermost frame counts, and only that can follow "[truncated]". */
    uint32_t *module_depth = &walk->module_depths[frame->module];
    *module_depth += step;
    if (*module_depth != (step > 0))
        return;
    spc_module_census *module = &walk->census->modules[frame->module];
    uint64_t change = step > 0 ? -walk->samples : walk->samples;
    module->samples += change;
    if (at->parent != SPC_NONE && is_truncated_root(view, at->parent))
        module->cut += change;
}

static bool is_unmapped(const spc_view *view, uint32_t node)
{
    const spc_frame_def *frame = &view->model->frames.items[view->nodes[node].frame];
    return !frame->is_marker && frame->mode == SPC_MODE_USER && frame->module == SPC_NONE;
}

static void enter(struct walk *walk, uint32_t node)
{
    cross(walk, node, 1);
    uint64_t samples = walk->node_samples[node];
    walk->samples += samples;
    walk->census->stackless += walk->depth ? 0 : samples;
    walk->census->frames += samples * walk->depth;
    walk->census->named_frames += samples * walk->named_depth;
    walk->census->user_samples += walk->user_depth > 0 ? samples : 0;
    walk->census->callerless += walk->user_depth == 1 ? samples : 0;
    walk->census->unmapped += samples && is_unmapped(walk->view, node) ? samples : 0;
}

/* Leaves a node and each ancestor that it ends. Returns the next node to enter, or SPC_NONE. */
static uint32_t leave(struct walk *walk, uint32_t node)
{
    for (; node != SPC_NONE; node = walk->view->nodes[node].parent) {
        cross(walk, node, -1);
        if (walk->links[node].next_sibling != SPC_NONE)
            return walk->links[node].next_sibling;
    }
    return SPC_NONE;
}

/* Links the nodes that lead to a sample, and returns the first root. */
static uint32_t link_nodes(const struct walk *walk)
{
    const spc_view *view = walk->view;
    struct links *links = walk->links;
    uint32_t first_root = SPC_NONE;
    memset(links, 0xff, view->node_count * sizeof *links);
    for (size_t node = view->node_count; node-- > 0;) {
        if (!walk->node_samples[node] && links[node].first_child == SPC_NONE)
            continue;
        uint32_t parent = view->nodes[node].parent;
        uint32_t *first = parent == SPC_NONE ? &first_root : &links[parent].first_child;
        links[node].next_sibling = *first;
        *first = (uint32_t)node;
    }
    return first_root;
}

static spc_error *walk_stacks(const spc_view *view, const uint64_t *node_samples, spc_arena *arena,
                              spc_census *out)
{
    size_t module_count = view->model->modules.count;
    out->modules = spc_arena_alloc(arena, module_count, sizeof *out->modules);
    struct walk walk = {view, out, node_samples};
    walk.module_depths = spc_arena_alloc(arena, module_count, sizeof *walk.module_depths);
    if (!out->modules || !walk.module_depths)
        return spc_no_memory();
    walk.links = reallocarray(NULL, view->node_count + 1, sizeof *walk.links);
    if (!walk.links)
        return spc_no_memory();
    for (uint32_t node = link_nodes(&walk); node != SPC_NONE;) {
        enter(&walk, node);
        uint32_t child = walk.links[node].first_child;
        node = child != SPC_NONE ? child : leave(&walk, node);
    }
    free(walk.links);
    out->samples = walk.samples;
    return NULL;
}

static spc_error *count_event(const spc_view *view, spc_scan *scan, uint64_t *node_samples,
                              spc_census *census)
{
    for (;;) {
        const spc_entry *entry;
        SPC_TRY(spc_view_next(view, scan, &entry));
        if (!entry)
            return NULL;
        if (!spc_entry_has_stack(entry) || entry->event != census->event)
            continue;
        node_samples[entry->stack]++;
        census->unwind_counts[entry->unwind]++;
        census->copies_that_had_room += !!(entry->flags & SPC_ENTRY_COPY_HAD_ROOM);
    }
}

spc_error *spc_census_take(const spc_view *view, uint32_t event, spc_arena *arena, spc_census *out)
{
    *out = (spc_census){.event = event};
    if (event == SPC_NONE) {
        memcpy(out->unwind_counts, view->unwind_counts, sizeof out->unwind_counts);
        out->copies_that_had_room = view->copies_that_had_room;
        return walk_stacks(view, view->node_samples, arena, out);
    }
    spc_scan *scan;
    SPC_TRY(spc_scan_create(view->reader, view->options, "selecting", &scan));
    uint64_t *node_samples = calloc(view->node_count + 1, sizeof *node_samples);
    spc_error *error = node_samples ? count_event(view, scan, node_samples, out) : spc_no_memory();
    if (!error)
        error = walk_stacks(view, node_samples, arena, out);
    free(node_samples);
    spc_scan_destroy(scan);
    return error;
}
