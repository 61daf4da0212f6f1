/* What the writer's two halves share: writer.c makes chunks, and write_tables.c definitions. */
#ifndef SPC_SPOOL_WRITER_STATE_H
#define SPC_SPOOL_WRITER_STATE_H

#include "base/intern.h"
#include "spool/format.h"
#include "spool/writer.h"

struct spc_writer {
    spc_store *store;
    uint32_t counts[SPC_TABLE_COUNT];

    spc_buffer record; /* The fields of the definition being encoded. */
    spc_buffer tables; /* The open chunk of definitions. Its nodes join it last, as one record. */
    spc_buffer nodes;
    size_t empty_tables_size;
    /* Events and sources, which the last chunk repeats: no sample is of use without them. */
    spc_buffer vital;

    spc_buffer timeline;
    uint64_t last_time;
    uint64_t last_weight;

    /* What this writer has interned; a resumed one numbers them on from the first_ members. */
    SPC_VEC(spc_frame_def) frames;
    spc_map frame_index;
    spc_map node_index;
    spc_strings strings;
    uint32_t first_frame;
    uint32_t first_string;
};

/* Moves writer->record into the open chunk, as a record of that kind. */
spc_error *spc_writer_end_record(spc_writer *writer, unsigned kind);

/* Gives a table's next index. */
spc_error *spc_writer_next_id(spc_writer *writer, unsigned table, uint32_t *id);

#endif
