/* What the timeline's steps hand on to each other. One thread at a time works on each part. */
#ifndef SPC_IMPORT_TIMELINE_BATCH_H
#define SPC_IMPORT_TIMELINE_BATCH_H

#include "import/stacks/builder.h"
#include "import/stitch/walks.h"
#include "import/timeline/timeline.h"
#include "spool/writer.h"

enum {
    SPC_BATCH_ENTRIES = 16 * 1024,
    /* The kind of an entry that is not written: it was malformed, or only lends its stack. */
    SPC_ENTRY_DROPPED = 0xff
};

/* What a worker is asked to do. It is the first member of the slice or batch to do it on. */
typedef enum spc_step {
    SPC_STEP_UNWIND,
    SPC_STEP_LINK,
    SPC_STEP_ENCODE
} spc_step;

typedef struct spc_sample_job {
    const uint8_t *bytes;
    const spc_source *source;
    const spc_cursor *user_chain;
    uint32_t thread;
    uint16_t entry, snapshot;
    uint16_t size, absent_size, misc;
    uint8_t flags;
} spc_sample_job;

/* Consecutive samples of a batch, few enough that their records do not tie up much memory. */
typedef struct spc_slice {
    spc_step step;
    struct spc_batch *batch;
    struct spc_slice *next;
    SPC_VEC(spc_sample_job) jobs;
    SPC_VEC(spc_snapshot) snapshots; /* These and the blocks are released once it is unwound. */
    SPC_VEC(spc_block *) blocks;
    size_t record_bytes;
    spc_arena copies;

    spc_buffer fields; /* The values that its entries point to. */
    spc_walks walks;
    uint64_t malformed_samples;
} spc_slice;

/* An entry that takes its stack from another of the batch, or from none. */
typedef struct spc_entry_link {
    uint32_t entry;
    uint32_t origin;
} spc_entry_link;

/* A stack that passes between an entry and a keeper, in the merge. */
typedef struct spc_kept_link {
    uint32_t entry;
    spc_kept_stack *keeper;
} spc_kept_link;

typedef struct spc_definition {
    unsigned record; /* Its kind in the spool. */
    uint32_t id;     /* Of the process or thread that it supersedes, or SPC_NONE. */
    spc_object *executable;
    union {
        const spc_recording_def *recording;
        spc_event_def event;
        spc_source_def source;
        spc_process_def process;
        spc_thread_def thread;
        spc_task_def task;
    };
} spc_definition;

/* A node of the table that had no id when the batch was linked. */
typedef struct spc_fresh_node {
    uint32_t index, parent, frame;
} spc_fresh_node;

typedef struct spc_batch {
    spc_step step;
    uint64_t number; /* From 1. */
    struct spc_batch *next;
    bool is_closed;
    unsigned busy_slices;
    unsigned holds; /* Its own steps, and the stitching of the batch after it. */
    size_t record_bytes;

    SPC_VEC(spc_definition) definitions;
    spc_slice *slices, *last_slice;
    SPC_VEC(spc_entry_link) links;
    SPC_VEC(spc_kept_link) fetches;   /* Gaps whose sample lies in an earlier batch. */
    SPC_VEC(spc_kept_link) carries;   /* Samples whose gap may end in a later one. */
    struct spc_batch *before, *after; /* For stitching, or NULL. */

    SPC_VEC(spc_fresh_node) fresh; /* In the order of first use, each after its parent. */
    spc_stack_depths depths;
    uint64_t samples;
    spc_buffer chunks; /* Its tables, and then its timeline. */

    /* An entry's stack is a node of the table until it is encoded. */
    size_t count;
    spc_entry entries[SPC_BATCH_ENTRIES];
} spc_batch;

spc_error *spc_slice_unwind(spc_slice *slice, spc_stack_builder *builder,
                            const spc_session *session);

spc_error *spc_batch_link(spc_batch *batch, spc_table_writer *writer, bool stitch);

/* Sets a gap's stack to its marker, below `stack`. */
spc_error *spc_gap_set_stack(spc_entry *gap, spc_built_stack stack, spc_table_writer *writer);

/* The merge's state. Set the first three members, or the table writer's table. */
typedef struct spc_merger {
    spc_writer *writer;
    const spc_replay *replay;
    spc_table_writer *table_writer;
    spc_map anonymous_modules;
    SPC_VEC(uint32_t) path;
} spc_merger;

spc_error *spc_batch_merge(spc_batch *batch, spc_merger *merger);

void spc_merger_free(spc_merger *merger);

spc_error *spc_batch_encode(spc_batch *batch, const spc_stack_table *table);

#endif
