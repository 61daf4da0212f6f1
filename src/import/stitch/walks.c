#include "import/stitch/walks.h"

enum {
    /* An address further off than this is on another stack. */
    LARGEST_STACK = 8 * 1024 * 1024,
    LARGE_FRAME = 1024
};

/* Frames of the table have indexes below this. */
#define BY_SIZE UINT32_C(0x80000000)

/*
 * Few samples see past a large frame, and most of those stand at another of its calls, or in the
 * function itself. So such a frame is known by its binary and its size. Gives 0 for any other.
 */
static spc_error *identify_by_size(spc_stack_builder *builder, size_t level, uint32_t *identity)
{
    const spc_frame_trace *at = &builder->trace[level];
    *identity = 0;
    if (level + 1 < builder->count && at[1].sp - at->sp < LARGE_FRAME)
        return NULL;
    spc_site site;
    SPC_TRY(spc_site_find(
        &builder->sites, at->pc,
        SPC_SITE_WITH_RULE | (at->is_exact ? 0 : SPC_SITE_RETURN | SPC_SITE_CODE_ONLY), &site));
    const spc_rule *rule = site.rule;
    if (!rule || rule->kind != SPC_RULE_SIMPLE || rule->cfa_offset < LARGE_FRAME)
        return NULL;
    const char *path =
        spc_table_frame_at(builder->sites.writer.table, site.frame)->key.object->def.path;
    uint64_t shape = spc_pair((uint32_t)rule->cfa_offset, rule->save_count);
    *identity = BY_SIZE |
                (uint32_t)spc_hash_u64(spc_hash_combine(spc_hash_bytes(path, strlen(path)), shape));
    return NULL;
}

/*
 * Keeps the frames that lie on the sample's own stack. A signal handler may have another, so only
 * what is beyond the last interrupted frame counts.
 */
static spc_error *keep_frames(spc_walk *walk, spc_stack_builder *builder, spc_arena *arena)
{
    const spc_frame_trace *trace = builder->trace;
    size_t first = builder->count;
    while (first > builder->first_unwound && trace[first - 1].sp - walk->sp < LARGEST_STACK &&
           !trace[--first].is_exact)
        continue;
    spc_walk_frame *frames = spc_arena_alloc(arena, builder->count - first + 1, sizeof *frames);
    if (!frames)
        return spc_no_memory();
    walk->frames = frames;
    for (size_t level = first; level < builder->count; level++) {
        uint32_t by_size;
        SPC_TRY(identify_by_size(builder, level, &by_size));
        if (by_size || !trace[level].is_exact)
            frames[walk->frame_count++] =
                (spc_walk_frame){builder->frames[level], (uint32_t)(trace[level].sp - walk->sp),
                                 by_size ? by_size : builder->frames[level]};
    }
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

static spc_error *describe_copy(spc_walk *walk, spc_stack_builder *builder, spc_arena *arena,
                                bool will_stitch)
{
    const spc_cursor copy = builder->request->record->sample.stack;
    walk->sp = builder->trace[builder->first_unwound].sp;
    walk->size = (uint32_t)spc_cursor_left(&copy);
    walk->end = builder->unwind <= SPC_UNWIND_UNVERIFIED             ? SPC_WALK_AT_ROOT
                : builder->unwind == SPC_UNWIND_STACK_COPY_TOO_SMALL ? SPC_WALK_CUT
                                                                     : SPC_WALK_LOST;
    /* What lies above the outermost frame, such as the environment, need not be copied. */
    const uint64_t root = builder->trace[builder->count - 1].sp - walk->sp;
    walk->needed_size =
        walk->end == SPC_WALK_AT_ROOT ? (uint32_t)SPC_MIN(root, walk->size) : walk->size + 1;
    if (!will_stitch)
        return NULL;
    SPC_TRY(keep_frames(walk, builder, arena));
    return keep_digest(walk, copy, arena);
}

/* The stack ends in a frame for each branch. A walk that cannot be compared has no frames. */
static spc_error *describe_branches(spc_walk *walk, const spc_stack_builder *builder,
                                    spc_arena *arena)
{
    const spc_perf_sample *sample = &builder->request->record->sample;
    spc_cursor branches = sample->branches;
    const size_t count = spc_cursor_left(&branches) / SPC_BRANCH_ENTRY_SIZE;
    walk->is_branches = true;
    walk->sp = sample->branch_index;
    walk->size = builder->request->source->branch_limit;
    walk->end = builder->unwind == SPC_UNWIND_TOO_DEEP ? SPC_WALK_CUT : SPC_WALK_AT_ROOT;
    if (walk->sp >= walk->size || count > walk->size || count > builder->count ||
        builder->count == SPC_MAX_FRAMES)
        return NULL;
    spc_walk_frame *frames = spc_arena_alloc(arena, count + 1, sizeof *frames);
    if (!frames)
        return spc_no_memory();
    for (size_t i = 0; i < count; i++) {
        uint64_t from = spc_cursor_u64(&branches), to = spc_cursor_u64(&branches);
        spc_cursor_u64(&branches);
        if (!from)
            return NULL;
        uint32_t frame = builder->frames[builder->count - count + i];
        frames[i] = (spc_walk_frame){frame, (uint32_t)spc_hash_u64(to), frame};
    }
    walk->frames = frames;
    walk->frame_count = (uint32_t)count;
    return NULL;
}

spc_error *spc_walks_add(spc_walks *walks, spc_stack_builder *builder, uint16_t entry,
                         bool will_stitch)
{
    const spc_stack_request *request = builder->request;
    spc_walk walk = {.owner = spc_pair(request->thread, request->memory->image->serial),
                     .entry = entry};
    if (builder->first_unwound != SIZE_MAX)
        SPC_TRY(describe_copy(&walk, builder, &walks->arena, will_stitch));
    else if (will_stitch && request->source->stack_method == SPC_STACKS_LBR)
        SPC_TRY(describe_branches(&walk, builder, &walks->arena));
    else
        return NULL;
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
