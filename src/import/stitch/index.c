#include "import/stitch/index.h"

/* The key gives the identity once the address is known, so only that is compared. */
static inline spc_error *find_position(spc_walk_index *index, spc_map *known, uint32_t identity,
                                       uint64_t sp, uint32_t *out)
{
    spc_map_probe probe = spc_map_probe_for(sp ^ (uint64_t)identity << 32);
    while ((*out = spc_map_next(known, &probe)) != SPC_NONE)
        if (index->positions.items[*out].sp == sp)
            return NULL;
    *out = (uint32_t)index->positions.count;
    SPC_TRY(SPC_VEC_PUSH(&index->positions, (spc_position){sp}));
    return spc_map_add(known, probe.key, *out);
}

static spc_error *list_positions(spc_walk_index *index, spc_map *known)
{
    SPC_VEC_EACH (indexed, &index->walks) {
        const spc_walk *walk = indexed->walk;
        indexed->first_frame = (uint32_t)index->frames.count;
        indexed->top =
            walk->sp + (walk->frame_count ? walk->frames[walk->frame_count - 1].height : 0);
        SPC_TRY(SPC_VEC_RESERVE(&index->frames, index->frames.count + walk->frame_count + 1));
        for (uint32_t level = 0; level < walk->frame_count; level++) {
            const spc_walk_frame *frame = &walk->frames[level];
            uint32_t *found = &index->frames.items[index->frames.count++];
            SPC_TRY(find_position(index, known, frame->identity, walk->sp + frame->height, found));
            spc_position *position = &index->positions.items[*found];
            if (level + 1 < walk->frame_count)
                position->sighting_count++;
            else
                position->is_root |= walk->end == SPC_WALK_AT_ROOT;
        }
    }
    return NULL;
}

static void link_higher_walks(spc_walk_index *index)
{
    spc_indexed_walk *walks = index->walks.items;
    const uint32_t count = (uint32_t)index->walks.count;
    for (uint32_t i = 0; i < count; i++)
        walks[i].higher[SPC_BEFORE] = spc_find_witness(index, i - 1, SPC_BEFORE, walks[i].top);
    for (uint32_t i = count; i--;)
        walks[i].higher[SPC_AFTER] =
            spc_find_witness(index, i + 1 < count ? i + 1 : SPC_NONE, SPC_AFTER, walks[i].top);
}

static spc_error *list_sightings(spc_walk_index *index)
{
    uint32_t total = 0;
    SPC_VEC_EACH (position, &index->positions) {
        position->first_sighting = total;
        total += position->sighting_count;
        position->sighting_count = 0;
    }
    SPC_TRY(SPC_VEC_RESERVE(&index->sightings, total + 1));
    for (uint32_t i = 0; i < index->walks.count; i++) {
        const spc_walk *walk = index->walks.items[i].walk;
        const uint32_t *held = spc_walk_positions(index, i);
        for (uint32_t level = 0; level + 1 < walk->frame_count; level++) {
            spc_position *position = &index->positions.items[held[level]];
            spc_sighting *first = &index->sightings.items[position->first_sighting];
            const uint32_t caller = walk->frames[level + 1].frame;
            first[position->sighting_count++] = (spc_sighting){i, level, caller};
            position->has_rivals |= caller != first->caller;
        }
    }
    return NULL;
}

static spc_error *keep_track_record(spc_walk_index *index, spc_position *position)
{
    const spc_sighting *seen = &index->sightings.items[position->first_sighting];
    position->first_record = (uint32_t)index->records.count;
    spc_track_record total = {0};
    SPC_TRY(SPC_VEC_PUSH(&index->records, total));
    bool was_pair = false;
    for (uint32_t i = 1; i < position->sighting_count; i++) {
        const bool is_pair =
            spc_find_witness(index, seen[i - 1].walk + 1, SPC_AFTER, position->sp) == seen[i].walk;
        const bool is_triple = is_pair && was_pair && seen[i].caller == seen[i - 2].caller;
        const bool is_unlike = seen[i].caller != seen[i - 1].caller;
        total.pairs += is_pair;
        total.unlike_pairs += is_pair && is_unlike;
        total.triples += is_triple;
        total.unlike_triples += is_triple && is_unlike;
        SPC_TRY(SPC_VEC_PUSH(&index->records, total));
        was_pair = is_pair;
    }
    return NULL;
}

spc_error *spc_walk_index_build(spc_walk_index *index)
{
    index->positions.count = index->frames.count = index->records.count = 0;
    spc_map known = {0};
    spc_error *error = list_positions(index, &known);
    spc_map_free(&known);
    SPC_TRY(error);
    link_higher_walks(index);
    SPC_TRY(list_sightings(index));
    SPC_VEC_EACH (position, &index->positions)
        if (position->has_rivals)
            SPC_TRY(keep_track_record(index, position));
    return NULL;
}

void spc_walk_index_free(spc_walk_index *index)
{
    SPC_VEC_FREE(&index->walks);
    SPC_VEC_FREE(&index->positions);
    SPC_VEC_FREE(&index->sightings);
    SPC_VEC_FREE(&index->records);
    SPC_VEC_FREE(&index->frames);
}
