/* What the writer's files share. */
#ifndef SPC_SPOOL_WRITER_STATE_H
#define SPC_SPOOL_WRITER_STATE_H

#include "base/intern.h"
#include "spool/encode.h"
#include "spool/format.h"

enum {
    SPC_RECENT_STACKS = 64
};

/* A thread's last stack, root first. Its next one mostly shares the root. */
typedef SPC_VEC(struct spc_level) spc_recent_stack;

typedef struct spc_node_table {
    struct spc_node_slot *slots;
    size_t size;
    SPC_VEC(uint32_t) hashes; /* Of each node's path. */
    spc_recent_stack recent[SPC_RECENT_STACKS];
} spc_node_table;

void spc_node_table_free(spc_node_table *table);

struct spc_large_frame {
    spc_frame_def def;
    uint32_t id;
};

struct spc_writer {
    spc_store *store;
    uint32_t counts[SPC_TABLE_COUNT];

    spc_buffer record; /* The fields of the definition being encoded. */
    spc_buffer tables; /* The open chunk of definitions. Its nodes join it last, as one record. */
    spc_buffer nodes;
    size_t empty_tables_size;
    /* Events and sources, which the last chunk repeats: no sample is of use without them. */
    spc_buffer vital;

    spc_entry_encoder timeline;
    spc_buffer chunks;     /* On their way to the store. */
    spc_buffer *diversion; /* Or NULL. */

    /* What this writer has interned. Most frames fit a map's key; the others need comparing. */
    spc_map frame_index;
    SPC_VEC(struct spc_large_frame) large_frames;
    spc_map large_frame_index;
    spc_node_table node_table;
    spc_strings strings;
    uint32_t first_string; /* The index of the first of those. */
};

/* Moves writer->record into the open chunk, as a record of that kind. */
spc_error *spc_writer_end_record(spc_writer *writer, unsigned kind);

/* Stores the open chunk of definitions, if it is full. */
spc_error *spc_writer_flush_full_tables(spc_writer *writer);

/* Gives a table's next index. */
spc_error *spc_writer_next_id(spc_writer *writer, unsigned table, uint32_t *id);

#endif
