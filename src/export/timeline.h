/* The entries that a timeline viewer gets: all of a view's, or fewer under --max-samples. */
#ifndef SPC_EXPORT_TIMELINE_H
#define SPC_EXPORT_TIMELINE_H

#include "analysis/view.h"

/* A flag of a gap that stands for several. Its length is their sum, from the first one's start. */
#define SPC_ENTRY_MERGED (1 << 7)

typedef struct spc_kept_entry {
    spc_entry entry;
    size_t number; /* Orders entries that end at the same time. */
} spc_kept_entry;

typedef struct spc_timeline {
    /* The view that was given. If thinned, only the stacks of kept entries count as used. */
    spc_view view;
    bool is_thinned;
    bool lacks_runs; /* Thinning has left out the short ones. */
    SPC_VEC(spc_kept_entry) kept;
    spc_arena fields;
} spc_timeline;

/* Whether this succeeds or not, free the timeline. It must not outlive the view. */
spc_error *spc_timeline_init(spc_timeline *timeline, const spc_view *view);
void spc_timeline_free(spc_timeline *timeline);

/* Visits the entries in order, on the caller's thread. */
spc_error *spc_timeline_each(const spc_timeline *timeline, spc_prefetch_fn *prefetch,
                             spc_entry_fn *visit, void *context);

/* The entries of one chunk. */
typedef struct spc_entries {
    const spc_view *view;
    spc_scan *scan; /* Or NULL, for those from `next` to `end`. */
    const spc_kept_entry *next, *end;
} spc_entries;

/* Gives the next entry, or NULL. */
static inline spc_error *spc_entries_next(spc_entries *entries, const spc_entry **out)
{
    if (entries->scan)
        return spc_view_next(entries->view, entries->scan, out);
    *out = entries->next < entries->end ? &entries->next++->entry : NULL;
    return NULL;
}

/* The members mean what those of spc_chunk_walk do. */
typedef struct spc_timeline_walk {
    const char *stage;
    void *context;
    size_t state_size;
    void (*free_state)(void *state);
    spc_error *(*work)(void *context, void *state, spc_entries *entries);
    spc_error *(*collect)(void *context, void *state); /* Or NULL. */
} spc_timeline_walk;

spc_error *spc_timeline_walk_chunks(const spc_timeline *timeline, const spc_timeline_walk *walk);

/* A --max-samples that brings an output of `size` bytes well below `size_limit`. */
uint64_t spc_timeline_advised_limit(const spc_view *view, uint64_t size, uint64_t size_limit);

/* thin.c: fills `kept` and sets `is_thinned`, unless the view has few enough entries. */
spc_error *spc_timeline_thin(spc_timeline *timeline, uint64_t limit);

#endif
