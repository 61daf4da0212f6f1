/*
 * The way from the serial stage into the spool. That stage adds definitions and entries in order,
 * and samples undecoded. They gather in batches, each of which takes four steps:
 *
 *     unwind   every core   Decodes the samples and builds their stacks, a slice at a time.
 *     link     every core   Stitches stacks, and gives each gap the stack of the sample before it.
 *     merge    serial       Writes the definitions, and numbers the frames and stacks that are new.
 *     encode   every core   Turns the entries into chunks, which join the spool in order.
 *
 * Where a batch ends follows from the records alone, so no byte depends on the number of threads.
 */
#ifndef SPC_IMPORT_TIMELINE_TIMELINE_H
#define SPC_IMPORT_TIMELINE_TIMELINE_H

#include "base/store.h"
#include "import/events.h"
#include "import/machine/mappings.h"

typedef struct spc_timeline spc_timeline;

/* The arguments must outlive the timeline. */
spc_error *spc_timeline_create(spc_replay *replay, spc_mappings *mappings, spc_store *store,
                               spc_timeline **out);

/* Accepts NULL. */
void spc_timeline_destroy(spc_timeline *timeline);

/*
 * These are the spool writer's functions of like names, but what a definition points to must live
 * as long as the timeline. A process's executable may be NULL.
 */
spc_error *spc_timeline_define_recording(spc_timeline *timeline, const spc_recording_def *def);
spc_error *spc_timeline_define_event(spc_timeline *timeline, const spc_event_def *def,
                                     uint32_t *id);
spc_error *spc_timeline_define_source(spc_timeline *timeline, const spc_source_def *def,
                                      uint32_t *id);
spc_error *spc_timeline_define_process(spc_timeline *timeline, const spc_process_def *def,
                                       spc_object *executable, uint32_t *id);
spc_error *spc_timeline_define_thread(spc_timeline *timeline, const spc_thread_def *def,
                                      uint32_t *id);
spc_error *spc_timeline_define_task(spc_timeline *timeline, const spc_task_def *def, uint32_t *id);

/* An entry that refers to nothing yet. */
static inline spc_entry spc_entry_at(spc_entry_kind kind, uint64_t time)
{
    return (spc_entry){.time = time,
                       .source = SPC_NONE,
                       .task = SPC_NONE,
                       .stack = SPC_NONE,
                       .cpu = SPC_NONE,
                       .kind = (uint8_t)kind};
}

/* A sample's stack, kept for a gap that may end any number of batches later. It starts as zeros. */
typedef struct spc_kept_stack {
    uint64_t batch; /* The sample's, and its place there. */
    uint32_t entry;
    /* What the merge has carried over from the batches that it has passed. */
    uint32_t node;
    uint8_t unwind, flags;
} spc_kept_stack;

/* One counter's share of a sample that read several. */
typedef struct spc_counter_share {
    uint32_t source;
    uint64_t weight;
} spc_counter_share;

typedef struct spc_raw_sample {
    spc_entry entry; /* Without its stack and fields; and, but for --off-cpu, its weight. */
    const uint8_t *bytes;
    spc_block *block; /* Holds the bytes. If it is NULL, they are copied. */
    uint16_t size, absent_size, misc;
    uint8_t flags; /* As in spc_stack_request, like the next two. */
    uint32_t thread;
    const spc_cursor *user_chain; /* It is copied. */
    const spc_source *source;
    spc_image *image;
    spc_kept_stack *keeper; /* Or NULL. */
    /* If this is not NULL, these are the entries, each with the sample's stack. */
    const spc_counter_share *shares;
    size_t share_count;
} spc_raw_sample;

spc_error *spc_timeline_add_sample(spc_timeline *timeline, const spc_raw_sample *sample);

/* Adds an entry that has no stack. */
spc_error *spc_timeline_add(spc_timeline *timeline, const spc_entry *entry);

/* Adds a gap, whose stack is a marker below the kept one, or alone with NULL. */
spc_error *spc_timeline_add_gap(spc_timeline *timeline, const spc_entry *gap, spc_kept_stack *kept);

/* Returns once no worker is running. */
spc_error *spc_timeline_pause(spc_timeline *timeline);

/* Unwinds all the samples so far, and returns once no worker is running. */
spc_error *spc_timeline_settle(spc_timeline *timeline);

/* What the batches have shown. */
typedef struct spc_timeline_totals {
    uint64_t samples; /* With gaps. */
    uint64_t malformed_samples;
    unsigned foreign_word_size; /* As in spc_stack_builder. */
    uint32_t needed_copy_size;  /* As in spc_recording_def. */
} spc_timeline_totals;

/* Puts all the entries into the spool. Only definitions may follow. */
spc_error *spc_timeline_drain(spc_timeline *timeline, spc_timeline_totals *totals);

/* Writes the last definitions, and the warnings. */
spc_error *spc_timeline_finish(spc_timeline *timeline, const spc_warnings *warnings);

#endif
