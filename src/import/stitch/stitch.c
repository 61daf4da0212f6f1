#include "import/stitch/stitch.h"

#include "import/stitch/evidence.h"

/* A walk of the window, by whose it is. */
struct place {
    uint64_t owner;
    bool is_branches;
    uint32_t index;
};

/* A frame of an LBR stack that lies beyond the ring. */
struct outer_branch {
    uint32_t frame;
    uint32_t caller; /* Another of these, or one of the two ends below. */
};

#define ENDS_AT_ROOT (SPC_NONE - 1)
#define ENDS_CUT SPC_NONE

struct stitcher {
    const spc_walk_window *window;
    spc_entry *entries;
    spc_table_writer *writer;
    SPC_VEC(struct place) places;
    spc_walk_index index;
    SPC_VEC(uint32_t) positions;
    SPC_VEC(uint32_t) added; /* The frames that the present stack gains, inner first. */
    SPC_VEC(uint32_t) frames;
    SPC_VEC(struct outer_branch) outer_branches;
};

/* Puts the added frames in the place of the "[truncated]" that an entry's stack ends in. */
static spc_error *extend_entry(struct stitcher *stitcher, const spc_walk *walk, bool reaches_root)
{
    const spc_stack_table *table = stitcher->writer->table;
    spc_entry *entry = &stitcher->entries[walk->entry];
    stitcher->frames.count = 0;
    for (uint32_t node = entry->stack; node != SPC_EMPTY_STACK;
         node = spc_table_node_at(table, node)->parent)
        SPC_TRY(SPC_VEC_PUSH(&stitcher->frames, spc_table_node_at(table, node)->frame));
    const uint32_t marker = stitcher->frames.items[--stitcher->frames.count];
    if (stitcher->frames.count + stitcher->added.count > SPC_MAX_FRAMES) {
        stitcher->added.count = SPC_MAX_FRAMES - SPC_MIN(stitcher->frames.count, SPC_MAX_FRAMES);
        entry->unwind = SPC_UNWIND_TOO_DEEP;
        reaches_root = false;
    }
    SPC_VEC_EACH (frame, &stitcher->added)
        SPC_TRY(SPC_VEC_PUSH(&stitcher->frames, *frame));
    if (reaches_root) {
        entry->unwind = SPC_UNWIND_UNVERIFIED;
        entry->flags &= (uint8_t)~SPC_ENTRY_COPY_HAD_ROOM;
    } else {
        SPC_TRY(SPC_VEC_PUSH(&stitcher->frames, marker));
    }
    entry->flags |= SPC_ENTRY_STITCHED;
    return spc_table_add_stack(stitcher->writer, (uint32_t)(walk->owner >> 32),
                               stitcher->frames.items, stitcher->frames.count, &entry->stack);
}

static spc_error *stitch_copy(struct stitcher *stitcher, uint32_t number)
{
    const spc_walk_index *index = &stitcher->index;
    const spc_walk *walk = index->walks.items[number].walk;
    SPC_TRY(SPC_VEC_RESERVE(&stitcher->positions, (size_t)walk->frame_count + SPC_MAX_FRAMES));
    uint32_t *positions = memcpy(stitcher->positions.items, spc_walk_positions(index, number),
                                 walk->frame_count * sizeof *positions);
    spc_cut_stack stack = {number, {number, number}, positions, walk->frame_count};
    stitcher->added.count = 0;
    for (const spc_sighting *donor;
         stitcher->added.count < SPC_MAX_FRAMES && (donor = spc_find_donor(index, &stack));) {
        positions[stack.count++] = spc_walk_positions(index, donor->walk)[donor->level + 1];
        SPC_TRY(SPC_VEC_PUSH(&stitcher->added, donor->caller));
    }
    const spc_position *last = &index->positions.items[positions[stack.count - 1]];
    return stitcher->added.count
               ? extend_entry(stitcher, walk, last->is_root && !last->sighting_count)
               : NULL;
}

static bool is_own_and_cut(const struct stitcher *stitcher, const struct place *place)
{
    const spc_walk_window *window = stitcher->window;
    const spc_walk *walk = window->walks.items[place->index];
    return place->index >= window->first_own && place->index < window->end_of_own &&
           walk->end == SPC_WALK_CUT && walk->frame_count;
}

static spc_error *stitch_copies(struct stitcher *stitcher, const struct place *places,
                                uint32_t count)
{
    spc_walk_index *index = &stitcher->index;
    bool has_work = false;
    SPC_TRY(SPC_VEC_RESIZE(&index->walks, count));
    for (uint32_t i = 0; i < count; i++) {
        index->walks.items[i].walk = stitcher->window->walks.items[places[i].index];
        has_work |= is_own_and_cut(stitcher, &places[i]);
    }
    if (has_work)
        SPC_TRY(spc_walk_index_build(index));
    for (uint32_t i = 0; has_work && i < count; i++)
        if (is_own_and_cut(stitcher, &places[i]))
            SPC_TRY(stitch_copy(stitcher, i));
    return NULL;
}

/*
 * The ring drops its oldest calls. If the previous sample has the oldest one that is left, in the
 * same slot, the calls below it there are taken to be this stack's too. `outer` holds what lay
 * beyond the previous sample's ring, and then what lies beyond this one's.
 */
static spc_error *join_branches(struct stitcher *stitcher, const spc_walk *previous,
                                const spc_walk *walk, uint32_t *outer)
{
    const uint32_t known = *outer;
    *outer = walk->end == SPC_WALK_CUT ? ENDS_CUT : ENDS_AT_ROOT;
    if (walk->end != SPC_WALK_CUT || !walk->frame_count || !previous ||
        previous->size != walk->size)
        return NULL;
    const uint64_t oldest_slot = (walk->sp + walk->size - (walk->frame_count - 1)) % walk->size;
    const uint32_t level = (uint32_t)((previous->sp + walk->size - oldest_slot) % walk->size);
    if (level >= previous->frame_count ||
        memcmp(&previous->frames[level], &walk->frames[walk->frame_count - 1],
               sizeof *walk->frames) != 0)
        return NULL;
    *outer = known;
    for (uint32_t i = previous->frame_count; --i > level;) {
        SPC_TRY(SPC_VEC_PUSH(&stitcher->outer_branches,
                             (struct outer_branch){previous->frames[i].frame, *outer}));
        *outer = (uint32_t)stitcher->outer_branches.count - 1;
    }
    return NULL;
}

static spc_error *stitch_branches(struct stitcher *stitcher, const struct place *places,
                                  uint32_t count)
{
    const spc_walk *previous = NULL;
    uint32_t outer = ENDS_CUT;
    stitcher->outer_branches.count = 0;
    for (const struct place *place = places; place < places + count; place++) {
        const spc_walk *walk = stitcher->window->walks.items[place->index];
        SPC_TRY(join_branches(stitcher, previous, walk, &outer));
        previous = walk;
        if (outer == ENDS_CUT || !is_own_and_cut(stitcher, place))
            continue;
        uint32_t at = outer;
        for (stitcher->added.count = 0; at < ENDS_AT_ROOT && stitcher->added.count < SPC_MAX_FRAMES;
             at = stitcher->outer_branches.items[at].caller)
            SPC_TRY(SPC_VEC_PUSH(&stitcher->added, stitcher->outer_branches.items[at].frame));
        SPC_TRY(extend_entry(stitcher, walk, at == ENDS_AT_ROOT));
    }
    return NULL;
}

static int by_owner(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    if (a->is_branches != b->is_branches)
        return a->is_branches - b->is_branches;
    return a->index < b->index ? -1 : a->index > b->index;
}

static spc_error *stitch_each_thread(struct stitcher *stitcher)
{
    SPC_VEC_EACH (walk, &stitcher->window->walks)
        SPC_TRY(SPC_VEC_PUSH(&stitcher->places, (struct place){(*walk)->owner, (*walk)->is_branches,
                                                               (uint32_t)stitcher->places.count}));
    SPC_VEC_SORT(&stitcher->places, by_owner);
    for (uint32_t start = 0, count; start < stitcher->places.count; start += count) {
        const struct place *places = &stitcher->places.items[start];
        for (count = 1; start + count < stitcher->places.count &&
                        places[count].owner == places->owner &&
                        places[count].is_branches == places->is_branches;)
            count++;
        SPC_TRY(places->is_branches ? stitch_branches(stitcher, places, count)
                                    : stitch_copies(stitcher, places, count));
    }
    return NULL;
}

spc_error *spc_stitch(const spc_walk_window *window, spc_entry *entries, spc_table_writer *writer)
{
    struct stitcher stitcher = {window, entries, writer};
    spc_error *error = stitch_each_thread(&stitcher);
    SPC_VEC_FREE(&stitcher.places);
    spc_walk_index_free(&stitcher.index);
    SPC_VEC_FREE(&stitcher.positions);
    SPC_VEC_FREE(&stitcher.added);
    SPC_VEC_FREE(&stitcher.frames);
    SPC_VEC_FREE(&stitcher.outer_branches);
    return error;
}
