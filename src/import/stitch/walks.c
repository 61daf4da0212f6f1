#include "import/stitch/walks.h"

enum {
    /* An address further off than this is on another stack. */
    LARGEST_STACK = 8 * 1024 * 1024
};

/*
 * Keeps the callers that lie on the sample's own stack. A signal handler may have another, so only
 * what is beyond the last interrupted frame counts, and only if the copy reached that.
 */
static spc_error *keep_frames(spc_walk *walk, const spc_stack_builder *builder, spc_arena *arena)
{
    const spc_frame_trace *trace = builder->trace;
    size_t first = builder->count;
    while (first > builder->first_unwound && !trace[first - 1].is_exact &&
           trace[first - 1].sp - walk->sp <= walk->size)
        first--;
    spc_walk_frame *frames = spc_arena_alloc(arena, builder->count - first + 1, sizeof *frames);
    if (!frames)
        return spc_no_memory();
    for (size_t i = first; i < builder->count; i++)
        frames[walk->frame_count++] =
            (spc_walk_frame){builder->frames[i], (uint32_t)(trace[i].sp - walk->sp)};
    walk->frames = frames;
    return NULL;
}

static spc_error *keep_digest(spc_walk *walk, spc_cursor copy, spc_arena *arena)
{
    spc_cursor_bytes(&copy, -walk->sp % 8);
    const size_t count = spc_cursor_left(&copy) / 8;
    uint8_t *digest = spc_arena_alloc(arena, count + 1, 1);
    if (!digest)
        return spc_no_memory();
    for (size_t i = 0; i < count; i++)
        digest[i] = (uint8_t)(spc_cursor_u64(&copy) * 0x9e3779b97f4a7c15U >> 56);
    walk->digest = digest;
    return NULL;
}

spc_error *spc_walks_add(spc_walks *walks, const spc_stack_builder *builder, uint16_t entry,
                         bool will_stitch)
{
    const spc_stack_request *request = builder->request;
    const spc_cursor copy = request->record->sample.stack;
    spc_walk walk = {.owner = spc_pair(request->thread, request->memory->image->serial),
                     .sp = builder->trace[builder->first_unwound].sp,
                     .size = (uint32_t)spc_cursor_left(&copy),
                     .entry = entry,
                     .end = builder->unwind <= SPC_UNWIND_UNVERIFIED             ? SPC_WALK_AT_ROOT
                            : builder->unwind == SPC_UNWIND_STACK_COPY_TOO_SMALL ? SPC_WALK_CUT
                                                                                 : SPC_WALK_LOST};
    if (will_stitch) {
        SPC_TRY(keep_frames(&walk, builder, &walks->arena));
        SPC_TRY(keep_digest(&walk, copy, &walks->arena));
    }
    /* What lies above the outermost frame, such as the environment, need not be copied. */
    const uint64_t root = builder->trace[builder->count - 1].sp - walk.sp;
    walk.needed_size =
        walk.end == SPC_WALK_AT_ROOT ? (uint32_t)SPC_MIN(root, walk.size) : walk.size + 1;
    return SPC_VEC_PUSH(&walks->list, walk);
}

void spc_walks_free(spc_walks *walks)
{
    SPC_VEC_FREE(&walks->list);
    spc_arena_free(&walks->arena);
}

static spc_error *measure(const spc_walk_window *window, spc_map *highest, spc_stack_depths *depths)
{
    const spc_walk *const *walks = window->walks.items;
    for (size_t i = window->first_own; i < window->end_of_own; i++) {
        uint32_t known = spc_map_get(highest, walks[i]->owner);
        if (walks[i]->end != SPC_WALK_LOST && !walks[i]->is_branches &&
            (known == SPC_NONE ||
             walks[i]->sp + walks[i]->needed_size > walks[known]->sp + walks[known]->needed_size))
            SPC_TRY(spc_map_set(highest, walks[i]->owner, (uint32_t)i));
    }
    for (size_t i = window->first_own; i < window->end_of_own; i++) {
        if (walks[i]->end == SPC_WALK_LOST || walks[i]->is_branches)
            continue;
        const spc_walk *top = walks[spc_map_get(highest, walks[i]->owner)];
        uint64_t size = top->sp + top->needed_size - walks[i]->sp;
        if (walks[i]->end == SPC_WALK_AT_ROOT || size >= LARGEST_STACK)
            size = walks[i]->needed_size;
        depths->counts[SPC_MIN(size / SPC_DEPTH_STEP, SPC_COUNT(depths->counts) - 1)]++;
    }
    return NULL;
}

spc_error *spc_stack_depths_measure(const spc_walk_window *window, spc_stack_depths *depths)
{
    spc_map highest = {0};
    spc_error *error = measure(window, &highest, depths);
    spc_map_free(&highest);
    return error;
}

void spc_stack_depths_add(spc_stack_depths *depths, const spc_stack_depths *more)
{
    for (size_t i = 0; i < SPC_COUNT(depths->counts); i++)
        depths->counts[i] += more->counts[i];
}

uint32_t spc_stack_depths_needed_size(const spc_stack_depths *depths)
{
    uint64_t total = 0, held = 0;
    for (size_t i = 0; i < SPC_COUNT(depths->counts); i++)
        total += depths->counts[i];
    uint32_t steps = 0;
    while (held < total - total / 100)
        held += depths->counts[steps++];
    return SPC_MIN(steps * SPC_DEPTH_STEP, SPC_LARGEST_COPY);
}
