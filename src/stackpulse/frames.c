/* What the frames of a stackpulse spool mean in the process that was sampled. */
#include "stackpulse/file.h"

static spc_error *intern_use(spc_pulse_file *file, uint32_t image, uint32_t frame, uint32_t *id)
{
    spc_pulse_use use = {frame, SPC_NONE, SPC_NONE};
    if (frame != SPC_NONE) {
        const spc_pulse_frame *def = &file->frames.items[frame];
        use.module = def->module;
        if (def->module == SPC_NONE && !def->is_kernel && !def->is_marker)
            use.image = image;
    }
    uint64_t key = spc_pair(use.image, frame);
    *id = spc_map_get(&file->use_index, key);
    if (*id != SPC_NONE)
        return NULL;
    *id = (uint32_t)file->uses.count;
    SPC_TRY(SPC_VEC_PUSH(&file->uses, use));
    return spc_map_add(&file->use_index, key, *id);
}

/* Replaces a node by its child. */
static spc_error *descend(spc_pulse_file *file, uint32_t image, uint32_t frame, uint32_t *node)
{
    spc_node child = {.parent = *node};
    SPC_TRY(intern_use(file, image, frame, &child.frame));
    uint64_t key = spc_pair(child.parent, child.frame);
    *node = spc_map_get(&file->node_index, key);
    if (*node != SPC_NONE)
        return NULL;
    if (file->nodes.count >= SPC_NONE - 1)
        return spc_fail(SPC_ERROR_LIMIT, "it has over 4 billion distinct stacks; record less");
    *node = (uint32_t)file->nodes.count;
    SPC_TRY(SPC_VEC_PUSH(&file->nodes, child));
    return spc_map_add(&file->node_index, key, *node);
}

static uint64_t bound_key(const spc_pulse_file *file, uint32_t image, uint32_t stack)
{
    return spc_pair(file->stacks.items[stack].needs_image ? image : SPC_NONE, stack);
}

spc_error *spc_pulse_bind(spc_pulse_file *file, uint32_t image, uint32_t stack, uint32_t *node)
{
    *node = spc_map_get(&file->bound_stacks, bound_key(file, image, stack));
    if (*node != SPC_NONE)
        return NULL;

    /* A stack that loses its root end shares no nodes with its prefixes. */
    bool is_cut = file->stacks.items[stack].depth > SPC_MAX_FRAMES;
    size_t limit = is_cut ? SPC_MAX_FRAMES : SIZE_MAX;
    file->unbound.count = 0;
    for (uint32_t at = stack; at != SPC_NONE && *node == SPC_NONE && file->unbound.count < limit;) {
        SPC_TRY(SPC_VEC_PUSH(&file->unbound, at));
        at = file->stacks.items[at].prefix;
        if (at != SPC_NONE && !is_cut)
            *node = spc_map_get(&file->bound_stacks, bound_key(file, image, at));
    }
    if (is_cut)
        SPC_TRY(descend(file, image, SPC_NONE, node));
    while (file->unbound.count) {
        uint32_t at = file->unbound.items[--file->unbound.count];
        SPC_TRY(descend(file, image, file->stacks.items[at].frame, node));
        if (!is_cut || at == stack)
            SPC_TRY(spc_map_add(&file->bound_stacks, bound_key(file, image, at), *node));
    }
    return NULL;
}

/*
 * A bare address belongs to the newest module that holds it, of those that were defined before the
 * frame and were still active then. The sweep goes through each owner's addresses in order. A tree
 * of maxima over the module ids holds `active_until` for the modules that cover the address at
 * hand, and 0 for the rest, so each answer takes logarithmic time however the modules overlap.
 */
typedef enum step_kind {
    MODULE_ENDS,
    MODULE_STARTS,
    FRAME_LIES
} step_kind;

typedef struct step {
    int64_t owner;
    uint64_t address;
    step_kind kind;
    uint32_t index; /* Of the module or the use. */
} step;

typedef struct sweep {
    SPC_VEC(step) steps;
    SPC_VEC(uint32_t) tree; /* The children of n are 2n and 2n + 1. */
    size_t leaves;
} sweep;

static int compare_steps(const void *left, const void *right)
{
    const step *a = left, *b = right;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (int)a->kind - (int)b->kind;
}

/* A pid, or for the kernel a number that is none. */
static int64_t owner_of(const spc_pulse_file *file, uint32_t image)
{
    return image == SPC_NONE ? INT64_MAX : file->images.items[image].pid;
}

static spc_error *list_steps(const spc_pulse_file *file, sweep *s)
{
    for (uint32_t i = 0; i < file->uses.count; i++) {
        const spc_pulse_use *use = &file->uses.items[i];
        const spc_pulse_frame *frame =
            use->frame == SPC_NONE ? NULL : &file->frames.items[use->frame];
        if (frame && !frame->is_marker && use->module == SPC_NONE)
            SPC_TRY(SPC_VEC_PUSH(
                &s->steps, (step){owner_of(file, use->image), frame->address, FRAME_LIES, i}));
    }
    for (uint32_t i = 0; s->steps.count && i < file->modules.count; i++) {
        const spc_pulse_module *module = &file->modules.items[i];
        if (module->start >= module->end)
            continue;
        int64_t owner = owner_of(file, module->image);
        SPC_TRY(SPC_VEC_PUSH(&s->steps, (step){owner, module->start, MODULE_STARTS, i}));
        SPC_TRY(SPC_VEC_PUSH(&s->steps, (step){owner, module->end, MODULE_ENDS, i}));
    }
    SPC_VEC_SORT(&s->steps, compare_steps);
    return NULL;
}

static void set_leaf(sweep *s, uint32_t module, uint32_t value)
{
    uint32_t *tree = s->tree.items;
    size_t at = s->leaves + module;
    tree[at] = value;
    for (at /= 2; at; at /= 2)
        tree[at] = SPC_MAX(tree[2 * at], tree[2 * at + 1]);
}

/* The highest module below `count` whose leaf exceeds `frame`, or SPC_NONE. */
static uint32_t newest_active(const sweep *s, uint32_t count, uint32_t frame)
{
    const uint32_t *tree = s->tree.items;
    size_t at = s->leaves + count;
    while (at > 1 && !(at % 2 && tree[at - 1] > frame))
        at /= 2;
    if (at <= 1)
        return SPC_NONE;
    for (at--; at < s->leaves;)
        at = 2 * at + (tree[2 * at + 1] > frame);
    return (uint32_t)(at - s->leaves);
}

static spc_error *run_sweep(spc_pulse_file *file, sweep *s)
{
    SPC_TRY(list_steps(file, s));
    for (s->leaves = 1; s->leaves <= file->modules.count;)
        s->leaves *= 2;
    SPC_TRY(SPC_VEC_RESIZE(&s->tree, 2 * s->leaves));
    SPC_VEC_EACH (at, &s->steps) {
        if (at->kind == FRAME_LIES) {
            spc_pulse_use *use = &file->uses.items[at->index];
            use->module = newest_active(s, file->frames.items[use->frame].module_count, use->frame);
        } else {
            set_leaf(s, at->index,
                     at->kind == MODULE_STARTS ? file->modules.items[at->index].active_until : 0);
        }
    }
    return NULL;
}

spc_error *spc_pulse_place(spc_pulse_file *file)
{
    sweep s = {0};
    spc_error *error = run_sweep(file, &s);
    SPC_VEC_FREE(&s.steps);
    SPC_VEC_FREE(&s.tree);
    return error;
}
