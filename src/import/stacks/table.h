/*
 * The distinct frames and stacks of an import, which all workers add to at once, without a lock.
 *
 * Stacks form a prefix tree. Frames and nodes each lie in a chained hash table that only ever gains
 * items, so an insertion is one compare-and-swap on the empty link that ends a chain. Such a table
 * is never full: it only slows down until its buckets are enlarged, while no worker is running.
 *
 * A node's hash follows from the frames on its path, not from its parent's index, so the buckets of
 * many stacks can be fetched from memory at once.
 *
 * The indexes here depend on timing. The merge gives each item its id in the spool later, in the
 * order of first use, and only those ids reach an output.
 */
#ifndef SPC_IMPORT_STACKS_TABLE_H
#define SPC_IMPORT_STACKS_TABLE_H

#include "import/machine/mappings.h"

enum {
    SPC_TABLE_PAGE_BITS = 14,
    SPC_TABLE_PAGE_ITEMS = 1 << SPC_TABLE_PAGE_BITS,
    SPC_RECENT_STACKS_PER_WRITER = 64,
    /* The empty stack, which is the parent of every root. No link leads to index 0. */
    SPC_EMPTY_STACK = 0
};

/* What makes a frame distinct. The members are those of spc_frame_def, before modules have ids. */
typedef struct spc_frame_key {
    uint64_t offset;
    spc_object *object;     /* Or NULL. */
    const spc_image *image; /* In anonymous memory, whose perf map names it; otherwise NULL. */
    uint8_t mode;
    bool is_return_address;
    bool is_marker;
} spc_frame_key;

/* The start of a frame or a node. */
typedef struct spc_chain_link {
    uint32_t hash;
    _Atomic uint32_t next;
} spc_chain_link;

typedef struct spc_table_frame {
    spc_chain_link link;
    spc_frame_key key;
    uint32_t id;                           /* The merge's, or SPC_NONE. */
    _Atomic(const struct spc_rule *) rule; /* In a binary, once a worker has found it; or NULL. */
} spc_table_frame;

typedef struct spc_table_node {
    spc_chain_link link;
    uint32_t frame, parent;
    _Atomic uint32_t id; /* The merge sets it; until then it is SPC_NONE. */
} spc_table_node;

/* Items lie in pages, each of which one writer fills. They never move. */
typedef struct spc_item_set {
    size_t item_size;
    void **pages;
    atomic_uint page_count;
    _Atomic uint32_t *buckets;
    unsigned shift; /* A hash shifted down by this is its bucket. */
} spc_item_set;

/* All zeros can be freed. */
typedef struct spc_stack_table {
    spc_item_set frames, nodes;
} spc_stack_table;

spc_error *spc_stack_table_init(spc_stack_table *table);
void spc_stack_table_free(spc_stack_table *table);

/* Whether it is time for spc_stack_table_enlarge(), which needs the table to itself. */
bool spc_stack_table_is_crowded(const spc_stack_table *table);
spc_error *spc_stack_table_enlarge(spc_stack_table *table, unsigned jobs);

static inline spc_table_frame *spc_table_frame_at(const spc_stack_table *table, uint32_t index)
{
    return (spc_table_frame *)table->frames.pages[index >> SPC_TABLE_PAGE_BITS] +
           index % SPC_TABLE_PAGE_ITEMS;
}

static inline spc_table_node *spc_table_node_at(const spc_stack_table *table, uint32_t index)
{
    return (spc_table_node *)table->nodes.pages[index >> SPC_TABLE_PAGE_BITS] +
           index % SPC_TABLE_PAGE_ITEMS;
}

static inline uint32_t spc_table_node_id(const spc_stack_table *table, uint32_t index)
{
    return atomic_load_explicit(&spc_table_node_at(table, index)->id, memory_order_relaxed);
}

/* One thread's means of adding to a table. Set `table`; the rest starts as zeros. */
typedef struct spc_table_writer {
    spc_stack_table *table;
    uint32_t next_frame, next_node; /* In its own pages, unless at the start of one. */
    /* The last stack of each of some threads, root first. The next mostly shares its root. */
    SPC_VEC(struct spc_path_step) recent[SPC_RECENT_STACKS_PER_WRITER];
    /* The stacks that are queued, and the nodes that they have to look up. */
    SPC_VEC(struct spc_queued_stack) queue;
    SPC_VEC(struct spc_lookup) lookups;
} spc_table_writer;

void spc_table_writer_free(spc_table_writer *writer);

/* Each of these gives the one index of its item. */
spc_error *spc_table_add_frame(spc_table_writer *writer, const spc_frame_key *key, uint32_t *frame);
spc_error *spc_table_add_marker(spc_table_writer *writer, spc_marker marker, uint32_t *frame);
spc_error *spc_table_add_node(spc_table_writer *writer, uint32_t parent, uint32_t frame,
                              uint32_t *node);

/* At least one frame, leaf first. `thread` is any number that stays with a thread, for speed. */
spc_error *spc_table_add_stack(spc_table_writer *writer, uint32_t thread, const uint32_t *frames,
                               size_t count, uint32_t *node);

/* Likewise, but `*node` may be set as late as the next spc_table_flush(). That is much faster. */
spc_error *spc_table_queue_stack(spc_table_writer *writer, uint32_t thread, const uint32_t *frames,
                                 size_t count, uint32_t *node);

spc_error *spc_table_flush(spc_table_writer *writer);

/* These two start fetching a frame that will be added soon: first its bucket, and later itself. */
const _Atomic uint32_t *spc_table_prefetch_bucket(const spc_stack_table *table,
                                                  const spc_frame_key *key);
void spc_table_prefetch_frame(const spc_stack_table *table, const _Atomic uint32_t *bucket);

#endif
