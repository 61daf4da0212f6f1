/*
 * Interns stacks as a prefix tree. A node's slot follows from the frames on its path, not from its
 * parent's index, so all the slots of a stack can be fetched from memory at once.
 */
#include "base/memory.h"
#include "spool/writer_state.h"

struct spc_node_slot {
    uint32_t parent;
    uint32_t frame;
    uint32_t id_plus_one; /* 0 marks a free slot. */
};

struct spc_level {
    uint32_t frame;
    uint32_t node;
    uint32_t hash;
};

static inline uint32_t extend_hash(uint32_t path, uint32_t frame)
{
    return (uint32_t)((spc_pair(path, frame) + 1) * 0x9e3779b97f4a7c15U >> 32) ^ path >> 7;
}

static inline size_t home_of(const spc_node_table *table, uint32_t hash)
{
    return (size_t)((uint64_t)hash * table->size >> 32);
}

static inline size_t slot_after(const spc_node_table *table, size_t position)
{
    return position + 1 == table->size ? 0 : position + 1;
}

/* Makes room for `extra` more nodes. */
static spc_error *reserve(spc_node_table *table, size_t extra)
{
    size_t needed = table->hashes.count + extra;
    if (needed <= table->size / 4 * 3)
        return NULL;
    spc_node_table old = *table;
    table->size = SPC_MIN(SPC_MAX(3 * needed, 1024), UINT32_MAX);
    table->slots = spc_table_alloc(table->size, sizeof *table->slots);
    if (!table->slots) {
        *table = old;
        return spc_no_memory();
    }
    for (size_t i = 0; i < old.size; i++) {
        if (!old.slots[i].id_plus_one)
            continue;
        size_t position = home_of(table, table->hashes.items[old.slots[i].id_plus_one - 1]);
        while (table->slots[position].id_plus_one)
            position = slot_after(table, position);
        table->slots[position] = old.slots[i];
    }
    free(old.slots);
    return NULL;
}

spc_error *spc_write_new_node(spc_writer *writer, uint32_t parent, uint32_t frame, uint32_t *id)
{
    SPC_TRY(spc_writer_next_id(writer, SPC_TABLE_NODES, id));
    uint8_t *at = spc_buffer_room(&writer->nodes, 2 * SPC_VARINT_MAX);
    if (!at)
        return spc_no_memory();
    at = spc_varint_put(at, parent == SPC_NONE ? 0 : *id - parent);
    spc_buffer_commit(&writer->nodes, spc_varint_put(at, frame));
    return spc_writer_flush_full_tables(writer);
}

static spc_error *define(spc_writer *writer, struct spc_node_slot *slot, uint32_t parent,
                         struct spc_level *level)
{
    SPC_TRY(SPC_VEC_PUSH(&writer->node_table.hashes, level->hash));
    SPC_TRY(spc_write_new_node(writer, parent, level->frame, &level->node));
    *slot = (struct spc_node_slot){parent, level->frame, level->node + 1};
    return NULL;
}

/* Sets the node of a level from its frame and hash. The table must have room. */
static inline spc_error *intern(spc_writer *writer, uint32_t parent, struct spc_level *level)
{
    const spc_node_table *table = &writer->node_table;
    for (size_t position = home_of(table, level->hash);; position = slot_after(table, position)) {
        struct spc_node_slot *slot = &table->slots[position];
        if (!slot->id_plus_one)
            return define(writer, slot, parent, level);
        if (slot->parent == parent && slot->frame == level->frame) {
            level->node = slot->id_plus_one - 1;
            return NULL;
        }
    }
}

spc_error *spc_write_node(spc_writer *writer, uint32_t parent, uint32_t frame, uint32_t *id)
{
    spc_node_table *table = &writer->node_table;
    uint32_t path = parent == SPC_NONE ? 0 : table->hashes.items[parent];
    struct spc_level level = {frame, SPC_NONE, extend_hash(path, frame)};
    SPC_TRY(reserve(table, 1));
    SPC_TRY(intern(writer, parent, &level));
    *id = level.node;
    return NULL;
}

/* Cuts a recent stack to what it shares with this one, lays the rest after it, and prefetches. */
static spc_error *begin_stack(spc_node_table *table, spc_recent_stack *recent,
                              const uint32_t *frames, size_t count)
{
    SPC_TRY(SPC_VEC_RESERVE(recent, count));
    struct spc_level *levels = recent->items;
    size_t shared = 0;
    for (size_t most = SPC_MIN(recent->count, count);
         shared < most && levels[shared].frame == frames[count - 1 - shared];)
        shared++;
    recent->count = shared;
    SPC_TRY(reserve(table, count - shared));
    uint32_t hash = shared ? levels[shared - 1].hash : 0;
    for (size_t depth = shared; depth < count; depth++) {
        levels[depth].frame = frames[count - 1 - depth];
        levels[depth].hash = hash = extend_hash(hash, levels[depth].frame);
        __builtin_prefetch(&table->slots[home_of(table, hash)]);
    }
    return NULL;
}

static spc_error *end_stack(spc_writer *writer, spc_recent_stack *recent, size_t count,
                            uint32_t *id)
{
    for (size_t depth = recent->count; depth < count; depth++) {
        struct spc_level *level = &recent->items[depth];
        SPC_TRY(intern(writer, depth ? level[-1].node : SPC_NONE, level));
    }
    recent->count = count;
    *id = recent->items[count - 1].node;
    return NULL;
}

spc_error *spc_write_stack(spc_writer *writer, uint32_t thread, const uint32_t *frames,
                           size_t count, uint32_t *id)
{
    spc_recent_stack *recent = &writer->node_table.recent[thread % SPC_RECENT_STACKS];
    SPC_TRY(begin_stack(&writer->node_table, recent, frames, count));
    return end_stack(writer, recent, count, id);
}

void spc_node_table_free(spc_node_table *table)
{
    free(table->slots);
    SPC_VEC_FREE(&table->hashes);
    for (size_t i = 0; i < SPC_RECENT_STACKS; i++)
        SPC_VEC_FREE(&table->recent[i]);
}
