/*
 * Matches perf maps to processes by their addresses. A process in a container names its map by its
 * pid inside, which the recording does not hold.
 */
#ifndef SPC_SYMBOLS_JIT_MAP_COPIES_H
#define SPC_SYMBOLS_JIT_MAP_COPIES_H

#include "binaries/spans.h"
#include "core/options.h"

/* A process whose code no map of a recorded pid names. */
typedef struct spc_map_seeker {
    int32_t pid;
    int32_t first_pid; /* Of the earliest process that it inherited memory from, or its own. */
    uint32_t ancestor; /* The nearest seeker that it was forked from, or SPC_NONE. */
    /* The rest is the result. */
    uint32_t fit_count;
    const char *fits[2]; /* The first maps that hold much of its sampled code. */
    bool is_shared;      /* One of them fits another process too, and no common ancestor. */
} spc_map_seeker;

/* The value of each of the sorted `addresses` is the index of its seeker. */
spc_error *spc_match_map_copies(const spc_text_list *paths, const spc_spans *addresses,
                                spc_map_seeker *seekers, size_t count, const spc_options *options);

static inline bool spc_map_seeker_has_match(const spc_map_seeker *seeker)
{
    return seeker->fit_count == 1 && !seeker->is_shared;
}

#endif
