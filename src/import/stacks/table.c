#include "import/stacks/table.h"

#include "base/memory.h"
#include "base/parallel.h"

enum {
    MAX_PAGES = 1 << (31 - SPC_TABLE_PAGE_BITS),
    FIRST_BUCKET_BITS = 16,
    MOST_BUCKET_BITS = 30,
    /* Enough misses to overlap, and few enough that what they fetch stays in the nearest cache. */
    QUEUED_LOOKUPS = 96,
    REHASH_LEAD = 16
};

/* A node that is still to be looked up is this plus its index in the writer's `lookups`. */
#define QUEUED UINT32_C(0x80000000)

struct spc_path_step {
    uint32_t frame, hash, node;
};

struct spc_lookup {
    uint32_t frame, hash, parent;
    uint32_t node; /* The result. */
};

struct spc_queued_stack {
    uint32_t *out;
    uint32_t node;
    uint32_t recent;
};

static inline spc_chain_link *link_at(const spc_item_set *set, uint32_t index)
{
    char *page = set->pages[index >> SPC_TABLE_PAGE_BITS];
    return (spc_chain_link *)(void *)(page + index % SPC_TABLE_PAGE_ITEMS * set->item_size);
}

static inline _Atomic uint32_t *bucket_of(const spc_item_set *set, uint32_t hash)
{
    return &set->buckets[hash >> set->shift];
}

/* Gives the index of a new page's first usable item. An item with the hash 0 is unused. */
static spc_error *add_page(spc_item_set *set, uint32_t *first)
{
    unsigned page = atomic_load(&set->page_count);
    do {
        if (page == MAX_PAGES)
            return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of 2^31 distinct stacks, frames "
                                             "or threads; record for less time");
    } while (!atomic_compare_exchange_weak(&set->page_count, &page, page + 1));
    set->pages[page] = calloc(SPC_TABLE_PAGE_ITEMS, set->item_size);
    if (!set->pages[page])
        return spc_no_memory();
    *first = page ? page << SPC_TABLE_PAGE_BITS : 1;
    return NULL;
}

static spc_error *init_set(spc_item_set *set, size_t item_size)
{
    set->item_size = item_size;
    set->shift = 32 - FIRST_BUCKET_BITS;
    set->pages = (void **)malloc(MAX_PAGES * sizeof(void *));
    set->buckets = calloc((size_t)1 << FIRST_BUCKET_BITS, sizeof *set->buckets);
    return set->pages && set->buckets ? NULL : spc_no_memory();
}

static void free_set(spc_item_set *set)
{
    for (unsigned page = atomic_load(&set->page_count); page--;)
        free(set->pages[page]);
    free((void *)set->pages);
    free((void *)set->buckets);
}

spc_error *spc_stack_table_init(spc_stack_table *table)
{
    SPC_TRY(init_set(&table->frames, sizeof(spc_table_frame)));
    SPC_TRY(init_set(&table->nodes, sizeof(spc_table_node)));
    uint32_t unused;
    SPC_TRY(add_page(&table->nodes, &unused));
    atomic_init(&spc_table_node_at(table, SPC_EMPTY_STACK)->id, SPC_NONE);
    return NULL;
}

void spc_stack_table_free(spc_stack_table *table)
{
    free_set(&table->frames);
    free_set(&table->nodes);
    *table = (spc_stack_table){0};
}

/* A table has more buckets than items. */
static bool is_crowded(const spc_item_set *set)
{
    return set->shift > 32 - MOST_BUCKET_BITS &&
           atomic_load_explicit(&set->page_count, memory_order_relaxed) >
               1U << (32 - set->shift - SPC_TABLE_PAGE_BITS);
}

bool spc_stack_table_is_crowded(const spc_stack_table *table)
{
    return is_crowded(&table->frames) || is_crowded(&table->nodes);
}

static spc_error *rehash_page(void *context, size_t page, unsigned worker)
{
    (void)worker;
    const spc_item_set *set = context;
    const uint32_t first = (uint32_t)page << SPC_TABLE_PAGE_BITS,
                   end = first + SPC_TABLE_PAGE_ITEMS;
    for (uint32_t index = first; index < end; index++) {
        if (index + REHASH_LEAD < end)
            __builtin_prefetch(bucket_of(set, link_at(set, index + REHASH_LEAD)->hash), 1);
        spc_chain_link *item = link_at(set, index);
        if (item->hash)
            atomic_store_explicit(
                &item->next,
                atomic_exchange_explicit(bucket_of(set, item->hash), index, memory_order_relaxed),
                memory_order_relaxed);
    }
    return NULL;
}

static spc_error *enlarge(spc_item_set *set, unsigned jobs)
{
    if (!is_crowded(set))
        return NULL;
    while (is_crowded(set))
        set->shift -= 2;
    free((void *)set->buckets);
    set->buckets = spc_table_alloc((size_t)1 << (32 - set->shift), sizeof *set->buckets);
    return set->buckets ? spc_parallel_for(jobs, atomic_load(&set->page_count), rehash_page, set)
                        : spc_no_memory();
}

spc_error *spc_stack_table_enlarge(spc_stack_table *table, unsigned jobs)
{
    SPC_TRY(enlarge(&table->frames, jobs));
    return enlarge(&table->nodes, jobs);
}

void spc_table_writer_free(spc_table_writer *writer)
{
    for (size_t i = 0; i < SPC_RECENT_STACKS_PER_WRITER; i++)
        SPC_VEC_FREE(&writer->recent[i]);
    SPC_VEC_FREE(&writer->queue);
    SPC_VEC_FREE(&writer->lookups);
}

/*
 * Puts the item `*next` at an empty link, or leaves it unused if another thread was first. Returns
 * what the link holds.
 */
static inline uint32_t publish(const spc_item_set *set, _Atomic uint32_t *link, uint32_t *next)
{
    uint32_t found = 0;
    if (atomic_compare_exchange_strong_explicit(link, &found, *next, memory_order_acq_rel,
                                                memory_order_acquire))
        return (*next)++;
    link_at(set, *next)->hash = 0;
    return found;
}

static inline bool is_same_frame(const spc_frame_key *a, const spc_frame_key *b)
{
    return a->offset == b->offset && a->object == b->object && a->image == b->image &&
           a->mode == b->mode && a->is_return_address == b->is_return_address &&
           a->is_marker == b->is_marker;
}

static inline uint32_t hash_frame(const spc_frame_key *key)
{
    const uint64_t place = (uintptr_t)key->object + (uintptr_t)key->image;
    return (uint32_t)spc_hash_u64(key->offset ^ place * 0x9e3779b97f4a7c15U) | 1;
}

const _Atomic uint32_t *spc_table_prefetch_bucket(const spc_stack_table *table,
                                                  const spc_frame_key *key)
{
    const _Atomic uint32_t *bucket = bucket_of(&table->frames, hash_frame(key));
    __builtin_prefetch((const void *)bucket);
    return bucket;
}

void spc_table_prefetch_frame(const spc_stack_table *table, const _Atomic uint32_t *bucket)
{
    uint32_t index = bucket ? atomic_load_explicit(bucket, memory_order_acquire) : 0;
    if (index)
        __builtin_prefetch(&spc_table_frame_at(table, index)->key.object);
}

spc_error *spc_table_add_frame(spc_table_writer *writer, const spc_frame_key *key, uint32_t *frame)
{
    spc_stack_table *table = writer->table;
    const uint32_t hash = hash_frame(key);
    for (_Atomic uint32_t *link = bucket_of(&table->frames, hash);;) {
        uint32_t index = atomic_load_explicit(link, memory_order_acquire);
        if (!index) {
            if (writer->next_frame % SPC_TABLE_PAGE_ITEMS == 0)
                SPC_TRY(add_page(&table->frames, &writer->next_frame));
            *spc_table_frame_at(table, writer->next_frame) =
                (spc_table_frame){{hash}, *key, SPC_NONE};
            if (key->object)
                spc_object_use(key->object);
            index = publish(&table->frames, link, &writer->next_frame);
        }
        spc_table_frame *known = spc_table_frame_at(table, index);
        if (is_same_frame(&known->key, key)) {
            *frame = index;
            return NULL;
        }
        link = &known->link.next;
    }
}

spc_error *spc_table_add_marker(spc_table_writer *writer, spc_marker marker, uint32_t *frame)
{
    return spc_table_add_frame(writer, &(spc_frame_key){.offset = marker, .is_marker = true},
                               frame);
}

static inline uint32_t extend_hash(uint32_t path, uint32_t frame)
{
    return ((uint32_t)((spc_pair(path, frame) + 1) * 0x9e3779b97f4a7c15U >> 32) ^ path >> 7) | 1;
}

static inline spc_error *look_up(spc_table_writer *writer, struct spc_lookup *lookup)
{
    spc_stack_table *table = writer->table;
    for (_Atomic uint32_t *link = bucket_of(&table->nodes, lookup->hash);;) {
        uint32_t index = atomic_load_explicit(link, memory_order_acquire);
        if (!index) {
            if (SPC_UNLIKELY(writer->next_node % SPC_TABLE_PAGE_ITEMS == 0))
                SPC_TRY(add_page(&table->nodes, &writer->next_node));
            *spc_table_node_at(table, writer->next_node) =
                (spc_table_node){{lookup->hash}, lookup->frame, lookup->parent, SPC_NONE};
            index = publish(&table->nodes, link, &writer->next_node);
        }
        spc_table_node *known = spc_table_node_at(table, index);
        if (known->frame == lookup->frame && known->parent == lookup->parent) {
            lookup->node = index;
            return NULL;
        }
        link = &known->link.next;
    }
}

spc_error *spc_table_add_node(spc_table_writer *writer, uint32_t parent, uint32_t frame,
                              uint32_t *node)
{
    const uint32_t path = spc_table_node_at(writer->table, parent)->link.hash;
    struct spc_lookup lookup = {frame, extend_hash(path, frame), parent};
    SPC_TRY(look_up(writer, &lookup));
    *node = lookup.node;
    return NULL;
}

static inline uint32_t resolve(const spc_table_writer *writer, uint32_t node)
{
    return node & QUEUED ? writer->lookups.items[node - QUEUED].node : node;
}

spc_error *spc_table_flush(spc_table_writer *writer)
{
    const spc_stack_table *table = writer->table;
    SPC_VEC_EACH (lookup, &writer->lookups)
        __builtin_prefetch(
            &spc_table_node_at(table, atomic_load_explicit(bucket_of(&table->nodes, lookup->hash),
                                                           memory_order_acquire))
                 ->frame);
    SPC_VEC_EACH (lookup, &writer->lookups) {
        lookup->parent = resolve(writer, lookup->parent);
        SPC_TRY(look_up(writer, lookup));
    }
    SPC_VEC_EACH (stack, &writer->queue) {
        *stack->out = resolve(writer, stack->node);
        struct spc_path_step *path = writer->recent[stack->recent].items;
        for (size_t depth = writer->recent[stack->recent].count;
             depth-- && path[depth].node & QUEUED;)
            path[depth].node = resolve(writer, path[depth].node);
    }
    writer->queue.count = writer->lookups.count = 0;
    return NULL;
}

spc_error *spc_table_queue_stack(spc_table_writer *writer, uint32_t thread, const uint32_t *frames,
                                 size_t count, uint32_t *node)
{
    if (writer->lookups.count + writer->queue.count >= QUEUED_LOOKUPS)
        SPC_TRY(spc_table_flush(writer));
    const uint32_t slot = thread % SPC_RECENT_STACKS_PER_WRITER;
    SPC_TRY(SPC_VEC_RESERVE(&writer->recent[slot], count));
    SPC_TRY(SPC_VEC_RESERVE(&writer->lookups, writer->lookups.count + count));
    struct spc_path_step *path = writer->recent[slot].items;
    size_t depth = 0;
    for (size_t most = SPC_MIN(writer->recent[slot].count, count);
         depth < most && path[depth].frame == frames[count - 1 - depth];)
        depth++;
    struct spc_path_step step =
        depth ? path[depth - 1] : (struct spc_path_step){.node = SPC_EMPTY_STACK};
    for (; depth < count; depth++) {
        const uint32_t frame = frames[count - 1 - depth], hash = extend_hash(step.hash, frame);
        __builtin_prefetch((const void *)bucket_of(&writer->table->nodes, hash));
        writer->lookups.items[writer->lookups.count] = (struct spc_lookup){frame, hash, step.node};
        path[depth] = step =
            (struct spc_path_step){frame, hash, QUEUED + (uint32_t)writer->lookups.count++};
    }
    writer->recent[slot].count = count;
    return SPC_VEC_PUSH(&writer->queue, (struct spc_queued_stack){node, step.node, slot});
}

spc_error *spc_table_add_stack(spc_table_writer *writer, uint32_t thread, const uint32_t *frames,
                               size_t count, uint32_t *node)
{
    SPC_TRY(spc_table_queue_stack(writer, thread, frames, count, node));
    return spc_table_flush(writer);
}
