/*
 * One thread's walks, indexed by position. A position is a frame at an address on the stack. The
 * index lists each time that a position was seen together with its caller.
 *
 * Time is counted in the thread's walks, since a stack changes only while its thread runs.
 */
#ifndef SPC_IMPORT_STITCH_INDEX_H
#define SPC_IMPORT_STITCH_INDEX_H

#include "import/stitch/walks.h"

typedef struct spc_sighting {
    uint32_t walk;
    uint32_t level;  /* Of the position, among the walk's frames. */
    uint32_t caller; /* The frame at the next level. */
} spc_sighting;

/*
 * How well a position's sightings predict each other. Only neighbours count that no walk between
 * them shows to be different calls.
 */
typedef struct spc_track_record {
    uint32_t pairs, unlike_pairs;
    uint32_t triples;        /* Whose first and last have one caller. */
    uint32_t unlike_triples; /* Those of them whose middle one has another. */
} spc_track_record;

typedef struct spc_position {
    uint64_t sp;
    uint32_t first_sighting, sighting_count; /* In the order of time. */
    /* If it has rivals: the running totals up to each sighting start here in `records`. */
    uint32_t first_record;
    bool has_rivals; /* It was seen with different callers. */
    bool is_root;
} spc_position;

typedef struct spc_indexed_walk {
    const spc_walk *walk;
    uint64_t top;         /* The highest address that it knows a frame at. */
    uint32_t first_frame; /* In the index's `frames`. */
    uint32_t higher[2];   /* The nearest walk before and after it with a higher top, or SPC_NONE. */
} spc_indexed_walk;

/* All zeros is an empty index. Fill in the `walk` of each of `walks`, then build it. */
typedef struct spc_walk_index {
    SPC_VEC(spc_indexed_walk) walks;
    SPC_VEC(spc_position) positions;
    SPC_VEC(spc_sighting) sightings;
    SPC_VEC(spc_track_record) records;
    SPC_VEC(uint32_t) frames; /* The position of each frame of each walk. */
} spc_walk_index;

/* An index can be built again, for other walks. */
spc_error *spc_walk_index_build(spc_walk_index *index);

void spc_walk_index_free(spc_walk_index *index);

static inline const uint32_t *spc_walk_positions(const spc_walk_index *index, uint32_t walk)
{
    return index->frames.items + index->walks.items[walk].first_frame;
}

/* Directions in time. */
enum {
    SPC_BEFORE,
    SPC_AFTER
};

/*
 * Returns the first walk, from this one on in a direction, that saw the stack above an address; or
 * SPC_NONE. It either holds the frame at that address, or shows that the frame was not there.
 */
static inline uint32_t spc_find_witness(const spc_walk_index *index, uint32_t walk,
                                        unsigned direction, uint64_t address)
{
    while (walk != SPC_NONE && index->walks.items[walk].top <= address)
        walk = index->walks.items[walk].higher[direction];
    return walk;
}

#endif
