/*
 * The serial step of a batch. It gives ids in the recording's order, and touches only what is new:
 * definitions, and the frames and stacks that no earlier batch had.
 */
#include "import/timeline/batch.h"

#include "spool/encode.h"
#include "spool/format.h"

enum {
    /* How many forks back a perf map is sought. */
    MAX_INHERITANCE = 32,
    PREFETCH_DISTANCE = 8
};

/*
 * Each process has a perf map of its own, and a forked one also needs its ancestors', back to the
 * one that mapped the memory. So anonymous memory is a module for each image along that line.
 */
static spc_error *anonymous_module(spc_merger *merger, const spc_object *object,
                                   const spc_image *image, uint32_t *out)
{
    const spc_image *line[MAX_INHERITANCE + 1];
    const uint32_t owner = object->owner->serial;
    size_t count = 0;
    *out = SPC_NONE;
    for (; image && count < SPC_COUNT(line); image = image->forked_from) {
        *out = spc_map_get(&merger->anonymous_modules, spc_pair(owner, image->serial));
        if (*out != SPC_NONE)
            break;
        line[count++] = image;
        if (image == object->owner)
            break;
    }
    while (count) {
        image = line[--count];
        spc_module_def def = object->def;
        def.pid = image->pid;
        def.image = image->serial;
        def.inherited_from = *out;
        SPC_TRY(spc_write_module(merger->writer, &def, out));
        SPC_TRY(spc_map_add(&merger->anonymous_modules, spc_pair(owner, image->serial), *out));
    }
    return NULL;
}

/* Gives an object's module, as `image` sees it, and defines it on first use. */
static spc_error *module_of(spc_merger *merger, spc_object *object, const spc_image *image,
                            uint32_t *out)
{
    if (object && object->owner)
        return anonymous_module(merger, object, image, out);
    if (object && object->module == SPC_NONE) {
        spc_module_def def;
        SPC_TRY(spc_object_describe(object, merger->replay->finder, &def));
        SPC_TRY(spc_write_module(merger->writer, &def, &object->module));
    }
    *out = object ? object->module : SPC_NONE;
    return NULL;
}

static spc_error *write_definition(spc_merger *merger, spc_definition *def)
{
    spc_writer *writer = merger->writer;
    switch (def->record) {
    case SPC_RECORD_RECORDING:
        return spc_write_recording(writer, def->recording);
    case SPC_RECORD_EVENT:
        return spc_write_event(writer, &def->event, &def->id);
    case SPC_RECORD_SOURCE:
        return spc_write_source(writer, &def->source, &def->id);
    case SPC_RECORD_PROCESS:
        SPC_TRY(module_of(merger, def->executable, NULL, &def->process.executable));
        return spc_write_process(writer, &def->process, &def->id);
    case SPC_RECORD_THREAD:
        return spc_write_thread(writer, &def->thread, &def->id);
    default:
        return spc_write_task(writer, &def->task, &def->id);
    }
}

static spc_error *announce(const spc_replay *replay, spc_object *object)
{
    object->has_frames = true;
    if (object->owner || !replay->listener.hear)
        return NULL;
    spc_module_def def;
    SPC_TRY(spc_object_describe(object, replay->finder, &def));
    return replay->listener.hear(replay->listener.context, &def);
}

static spc_error *define_frame(spc_merger *merger, spc_table_frame *frame)
{
    const spc_frame_key *key = &frame->key;
    spc_frame_def def = {key->offset, SPC_NONE, key->mode, key->is_return_address, key->is_marker};
    SPC_TRY(module_of(merger, key->object, key->image, &def.module));
    if (key->object && !key->object->has_frames)
        SPC_TRY(announce(merger->replay, key->object));
    return spc_write_new_frame(merger->writer, &def, &frame->id);
}

/* The node's parent has an id. The empty stack's stays SPC_NONE, as a root's parent should. */
static inline spc_error *define_node(spc_merger *merger, const spc_stack_table *table,
                                     spc_fresh_node fresh)
{
    spc_table_node *node = spc_table_node_at(table, fresh.index);
    if (atomic_load_explicit(&node->id, memory_order_relaxed) != SPC_NONE)
        return NULL;
    spc_table_frame *frame = spc_table_frame_at(table, fresh.frame);
    if (frame->id == SPC_NONE)
        SPC_TRY(define_frame(merger, frame));
    uint32_t id;
    SPC_TRY(
        spc_write_new_node(merger->writer, spc_table_node_id(table, fresh.parent), frame->id, &id));
    atomic_store_explicit(&node->id, id, memory_order_relaxed);
    return NULL;
}

static spc_error *define_fresh_nodes(spc_merger *merger, const spc_batch *batch)
{
    const spc_stack_table *table = merger->table_writer->table;
    const spc_fresh_node *fresh = batch->fresh.items;
    for (size_t i = 0; i < batch->fresh.count; i++) {
        if (i + PREFETCH_DISTANCE < batch->fresh.count) {
            const spc_fresh_node *ahead = &fresh[i + PREFETCH_DISTANCE];
            __builtin_prefetch(&spc_table_node_at(table, ahead->index)->id, 1);
            __builtin_prefetch(&spc_table_node_at(table, ahead->parent)->id);
            __builtin_prefetch(&spc_table_frame_at(table, ahead->frame)->id);
        }
        SPC_TRY(define_node(merger, table, fresh[i]));
    }
    return NULL;
}

static spc_error *define_stack(spc_merger *merger, uint32_t index)
{
    const spc_stack_table *table = merger->table_writer->table;
    for (; index != SPC_EMPTY_STACK && spc_table_node_id(table, index) == SPC_NONE;
         index = spc_table_node_at(table, index)->parent)
        SPC_TRY(SPC_VEC_PUSH(&merger->path, index));
    while (merger->path.count) {
        index = merger->path.items[--merger->path.count];
        const spc_table_node *node = spc_table_node_at(table, index);
        SPC_TRY(define_node(merger, table, (spc_fresh_node){index, node->parent, node->frame}));
    }
    return NULL;
}

static spc_error *pass_kept_stacks(spc_merger *merger, spc_batch *batch)
{
    SPC_VEC_EACH (fetch, &batch->fetches) {
        const spc_kept_stack *kept = fetch->keeper;
        spc_entry *gap = &batch->entries[fetch->entry];
        SPC_TRY(spc_gap_set_stack(gap, (spc_built_stack){kept->node, kept->unwind, kept->flags},
                                  merger->table_writer));
        SPC_TRY(define_stack(merger, gap->stack));
    }
    SPC_VEC_EACH (carry, &batch->carries) {
        const spc_entry *sample = &batch->entries[carry->entry];
        carry->keeper->node = sample->stack;
        carry->keeper->unwind = sample->unwind;
        carry->keeper->flags = sample->flags;
    }
    return NULL;
}

spc_error *spc_batch_merge(spc_batch *batch, spc_merger *merger)
{
    spc_writer_divert(merger->writer, &batch->chunks);
    SPC_VEC_EACH (definition, &batch->definitions)
        SPC_TRY(write_definition(merger, definition));
    SPC_TRY(define_fresh_nodes(merger, batch));
    SPC_TRY(pass_kept_stacks(merger, batch));
    return spc_writer_end_diversion(merger->writer);
}

void spc_merger_free(spc_merger *merger)
{
    spc_writer_destroy(merger->writer);
    spc_map_free(&merger->anonymous_modules);
    SPC_VEC_FREE(&merger->path);
}
