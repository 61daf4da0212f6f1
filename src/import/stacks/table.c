#include "import/stacks/table.h"

enum {
    MAX_PAGES = 1 << (31 - SPC_TABLE_PAGE_BITS),
    BUCKET_BITS = 16
};

struct spc_path_step {
    uint32_t frame;
    uint32_t node;
};

/* Gives the index of a new page's first usable item. */
static spc_error *add_page(spc_pages *pages, size_t item_size, uint32_t *first)
{
    unsigned page = atomic_load(&pages->count);
    do {
        if (page == MAX_PAGES)
            return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of 2^31 distinct stacks, frames "
                                             "or threads; record for less time");
    } while (!atomic_compare_exchange_weak(&pages->count, &page, page + 1));
    pages->list[page] = malloc(SPC_TABLE_PAGE_ITEMS * item_size);
    if (!pages->list[page])
        return spc_no_memory();
    *first = page ? page << SPC_TABLE_PAGE_BITS : 1;
    return NULL;
}

static void free_pages(spc_pages *pages)
{
    for (unsigned page = atomic_load(&pages->count); page--;)
        free(pages->list[page]);
    free((void *)pages->list);
}

spc_error *spc_stack_table_init(spc_stack_table *table)
{
    table->frames.list = (void **)malloc(MAX_PAGES * sizeof(void *));
    table->nodes.list = (void **)malloc(MAX_PAGES * sizeof(void *));
    table->buckets = calloc((size_t)1 << BUCKET_BITS, sizeof *table->buckets);
    if (!table->frames.list || !table->nodes.list || !table->buckets)
        return spc_no_memory();
    uint32_t unused;
    SPC_TRY(add_page(&table->nodes, sizeof(spc_table_node), &unused));
    *spc_table_node_at(table, SPC_EMPTY_STACK) = (spc_table_node){.id = SPC_NONE};
    return NULL;
}

void spc_stack_table_free(spc_stack_table *table)
{
    free_pages(&table->frames);
    free_pages(&table->nodes);
    free((void *)table->buckets);
    *table = (spc_stack_table){0};
}

void spc_table_writer_free(spc_table_writer *writer)
{
    for (size_t i = 0; i < SPC_RECENT_STACKS_PER_WRITER; i++)
        SPC_VEC_FREE(&writer->recent[i]);
}

/* Puts the item `*next` at an empty link. Returns what the link holds, which may be another's. */
static inline uint32_t publish(_Atomic uint32_t *link, uint32_t *next)
{
    uint32_t found = 0;
    return atomic_compare_exchange_strong_explicit(link, &found, *next, memory_order_acq_rel,
                                                   memory_order_acquire)
               ? (*next)++
               : found;
}

static inline bool is_same_frame(const spc_frame_key *a, const spc_frame_key *b)
{
    return a->offset == b->offset && a->object == b->object && a->image == b->image &&
           a->mode == b->mode && a->is_return_address == b->is_return_address &&
           a->is_marker == b->is_marker;
}

spc_error *spc_table_add_frame(spc_table_writer *writer, const spc_frame_key *key, uint32_t *frame)
{
    spc_stack_table *table = writer->table;
    uint64_t hash = spc_hash_u64(key->offset ^ ((uintptr_t)key->object + (uintptr_t)key->image) *
                                                   0x9e3779b97f4a7c15U);
    _Atomic uint32_t *link = &table->buckets[hash >> (64 - BUCKET_BITS)];
    for (;; hash >>= 1) {
        uint32_t index = atomic_load_explicit(link, memory_order_acquire);
        if (!index) {
            if (writer->next_frame % SPC_TABLE_PAGE_ITEMS == 0)
                SPC_TRY(add_page(&table->frames, sizeof(spc_table_frame), &writer->next_frame));
            *spc_table_frame_at(table, writer->next_frame) =
                (spc_table_frame){.key = *key, .id = SPC_NONE};
            if (key->object)
                spc_object_use(key->object);
            index = publish(link, &writer->next_frame);
        }
        spc_table_frame *known = spc_table_frame_at(table, index);
        if (is_same_frame(&known->key, key)) {
            *frame = index;
            return NULL;
        }
        link = &known->below[hash & 1];
    }
}

spc_error *spc_table_add_marker(spc_table_writer *writer, spc_marker marker, uint32_t *frame)
{
    return spc_table_add_frame(writer, &(spc_frame_key){.offset = marker, .is_marker = true},
                               frame);
}

static inline spc_error *add_node(spc_table_writer *writer, uint32_t parent, uint32_t frame,
                                  uint32_t *node)
{
    spc_stack_table *table = writer->table;
    _Atomic uint32_t *link = &spc_table_node_at(table, parent)->children;
    for (uint32_t hash = frame * 0x9e3779b1U;; hash <<= 1) {
        uint32_t index = atomic_load_explicit(link, memory_order_acquire);
        if (!index) {
            if (SPC_UNLIKELY(writer->next_node % SPC_TABLE_PAGE_ITEMS == 0))
                SPC_TRY(add_page(&table->nodes, sizeof(spc_table_node), &writer->next_node));
            *spc_table_node_at(table, writer->next_node) =
                (spc_table_node){.frame = frame, .parent = parent, .id = SPC_NONE};
            index = publish(link, &writer->next_node);
        }
        spc_table_node *known = spc_table_node_at(table, index);
        if (known->frame == frame) {
            *node = index;
            return NULL;
        }
        link = &known->below[hash >> 31];
    }
}

spc_error *spc_table_add_node(spc_table_writer *writer, uint32_t parent, uint32_t frame,
                              uint32_t *node)
{
    return add_node(writer, parent, frame, node);
}

spc_error *spc_table_add_stack(spc_table_writer *writer, uint32_t thread, const uint32_t *frames,
                               size_t count, uint32_t *node)
{
    __typeof__(*writer->recent) *recent = &writer->recent[thread % SPC_RECENT_STACKS_PER_WRITER];
    SPC_TRY(SPC_VEC_RESERVE(recent, count));
    struct spc_path_step *path = recent->items;
    size_t depth = 0;
    for (size_t most = SPC_MIN(recent->count, count);
         depth < most && path[depth].frame == frames[count - 1 - depth];)
        depth++;
    recent->count = depth;
    for (uint32_t parent = depth ? path[depth - 1].node : SPC_EMPTY_STACK; depth < count; depth++) {
        path[depth].frame = frames[count - 1 - depth];
        SPC_TRY(add_node(writer, parent, path[depth].frame, &parent));
        path[depth].node = parent;
    }
    recent->count = count;
    *node = path[count - 1].node;
    return NULL;
}
