/* The steps of a batch that run on any core. */
#include "import/timeline/batch.h"

#include "import/stitch/stitch.h"
#include "import/tracepoints.h"
#include "perfdata/hollow.h"
#include "spool/encode.h"

enum {
    CACHE_LINE = 64,
    /* Unwinding reads the start of a stack copy first, and decoding reads its end. */
    PREFETCHED_BYTES = 4096,
    SMALL_RECORD = 2048,
    /* How many samples ahead a small record is fetched, and its leaf's bucket, and its leaf. */
    RECORD_LEAD = 10,
    BUCKET_LEAD = 6,
    FRAME_LEAD = 3,
    LISTED_BITS = 12
};

static inline void prefetch_record(const spc_sample_job *job)
{
    for (size_t offset = 0; offset < SPC_MIN(job->size, PREFETCHED_BYTES); offset += CACHE_LINE)
        __builtin_prefetch(job->bytes + offset);
    __builtin_prefetch(job->bytes + job->size - 1);
}

/* Sampled addresses are many, so a leaf's frame is seldom in the processor's cache. */
static inline const _Atomic uint32_t *prefetch_leaf_bucket(const spc_slice *slice,
                                                           const spc_sample_job *job,
                                                           const spc_stack_table *table)
{
    const spc_source *source = job->source;
    spc_cursor fields = spc_cursor_make(job->bytes, job->size, source->big_endian);
    spc_cursor_bytes(&fields, source->attr.sample_type & SPC_SAMPLE_IDENTIFIER ? 16 : 8);
    const uint64_t ip = spc_cursor_u64(&fields);
    const spc_snapshot *memory = &slice->snapshots.items[job->snapshot];
    const spc_mapping *mapping = source->tracepoint ? NULL : spc_space_find(memory->user.space, ip);
    return mapping ? spc_table_prefetch_bucket(
                         table, &(spc_frame_key){.offset = ip + mapping->offset - mapping->start,
                                                 .object = mapping->object,
                                                 .image = mapping->object->owner})
                   : NULL;
}

static void set_stack(spc_entry *entry, spc_built_stack stack)
{
    entry->stack = stack.node;
    entry->unwind = stack.unwind;
    entry->flags |= stack.flags;
}

spc_error *spc_gap_set_stack(spc_entry *gap, spc_built_stack stack, spc_table_writer *writer)
{
    spc_marker marker = gap->wait == SPC_WAIT_PREEMPTED ? SPC_MARKER_PREEMPTED : SPC_MARKER_BLOCKED;
    uint32_t leaf;
    SPC_TRY(spc_table_add_marker(writer, marker, &leaf));
    set_stack(gap, stack);
    return spc_table_add_node(writer, stack.node, leaf, &gap->stack);
}

static spc_error *unwind_sample(spc_slice *slice, const spc_sample_job *job,
                                spc_stack_builder *builder, const spc_session *session)
{
    const spc_source *source = job->source;
    spc_entry *entry = &slice->batch->entries[job->entry];
    spc_record record;
    record.header = (spc_record_header){SPC_PERF_SAMPLE, job->misc, job->size};
    record.bytes = spc_cursor_make(job->bytes, job->size, source->big_endian);
    record.absent_size = job->absent_size;
    if (SPC_UNLIKELY(!spc_sample_decode(&source->attr, &record))) {
        slice->malformed_samples++;
        entry->kind = SPC_ENTRY_DROPPED;
        set_stack(entry, (spc_built_stack){SPC_EMPTY_STACK, SPC_UNWIND_UNVERIFIED});
        return NULL;
    }
    if (job->absent_size)
        SPC_TRY(spc_sample_fetch_stack(session, &record.sample, builder->stack_copy));
    if (source->role != SPC_ROLE_BPF_OFF_CPU)
        entry->weight = record.sample.period;
    if (source->tracepoint) {
        size_t start = slice->fields.size;
        spc_tracepoint_encode(source->tracepoint, record.sample.raw, &slice->fields);
        entry->fields_size = slice->fields.size - start;
    }
    const spc_stack_request request = {.record = &record,
                                       .source = source,
                                       .memory = &slice->snapshots.items[job->snapshot],
                                       .user_chain = job->user_chain,
                                       .thread = job->thread,
                                       .flags = job->flags,
                                       .later =
                                           entry->kind == SPC_ENTRY_GAP ? NULL : &entry->stack};
    spc_built_stack stack;
    SPC_TRY(spc_stack_build(builder, &request, &stack));
    if (source->stack_method >= SPC_STACKS_DWARF)
        SPC_TRY(spc_walks_add(&slice->walks, builder, job->entry, session->options->stitch));
    if (entry->kind == SPC_ENTRY_GAP)
        return spc_gap_set_stack(entry, stack, &builder->sites.writer);
    set_stack(entry, stack);
    return NULL;
}

spc_error *spc_slice_unwind(spc_slice *slice, spc_stack_builder *builder,
                            const spc_session *session)
{
    /* In a live recording, a process may have begun a perf map since the last slice. */
    builder->sites.heir = NULL;
    SPC_TRY(spc_sites_fit(&builder->sites));
    const spc_sample_job *jobs = slice->jobs.items;
    const size_t count = slice->jobs.count;
    spc_table_writer *writer = &builder->sites.writer;
    const _Atomic uint32_t *buckets[BUCKET_LEAD] = {0};
    for (size_t i = 0; i < count; i++) {
        const bool is_small = jobs[i].size < SMALL_RECORD;
        if (i + (is_small ? RECORD_LEAD : 1) < count)
            prefetch_record(&jobs[i + (is_small ? RECORD_LEAD : 1)]);
        if (is_small && i + BUCKET_LEAD < count) {
            __builtin_prefetch(&slice->batch->entries[jobs[i + BUCKET_LEAD].entry].stack, 1);
            buckets[i % BUCKET_LEAD] =
                prefetch_leaf_bucket(slice, &jobs[i + BUCKET_LEAD], writer->table);
            spc_table_prefetch_frame(writer->table, buckets[(i + FRAME_LEAD) % BUCKET_LEAD]);
        }
        SPC_TRY(unwind_sample(slice, &jobs[i], builder, session));
    }
    SPC_TRY(spc_table_flush(writer));
    SPC_TRY(spc_buffer_check(&slice->fields));
    for (size_t i = 0, offset = 0; offset < slice->fields.size; i++) {
        spc_entry *entry = &slice->batch->entries[jobs[i].entry];
        entry->fields = slice->fields.data + offset;
        offset += entry->fields_size;
    }
    return NULL;
}

static spc_error *follow_link(spc_batch *batch, spc_entry_link link, spc_table_writer *writer)
{
    spc_entry *entry = &batch->entries[link.entry];
    if (link.origin == SPC_NONE)
        return spc_gap_set_stack(entry, (spc_built_stack){SPC_EMPTY_STACK, SPC_UNWIND_UNVERIFIED},
                                 writer);
    const spc_entry *origin = &batch->entries[link.origin];
    spc_built_stack stack = {origin->stack, origin->unwind, origin->flags};
    if (entry->kind == SPC_ENTRY_GAP)
        return spc_gap_set_stack(entry, stack, writer);
    set_stack(entry, stack);
    if (entry->source == origin->source) {
        entry->fields = origin->fields;
        entry->fields_size = origin->fields_size;
    }
    return NULL;
}

/* Lists the nodes of a stack that have no id. `listed` spares the list most of its repeats. */
static spc_error *list_fresh_nodes(spc_batch *batch, const spc_stack_table *table, uint32_t index,
                                   uint32_t *listed)
{
    size_t first = batch->fresh.count;
    while (index != SPC_EMPTY_STACK) {
        uint32_t *slot = &listed[index * 0x9e3779b1U >> (32 - LISTED_BITS)];
        if (*slot == index)
            break;
        *slot = index;
        if (spc_table_node_id(table, index) != SPC_NONE)
            break;
        const spc_table_node *node = spc_table_node_at(table, index);
        SPC_TRY(SPC_VEC_PUSH(&batch->fresh, (spc_fresh_node){index, node->parent, node->frame}));
        index = node->parent;
    }
    spc_fresh_node *fresh = batch->fresh.items;
    for (size_t end = batch->fresh.count; first + 1 < end; first++, end--) {
        spc_fresh_node inner = fresh[first];
        fresh[first] = fresh[end - 1];
        fresh[end - 1] = inner;
    }
    return NULL;
}

static inline bool has_node(const spc_entry *entry)
{
    return spc_entry_has_stack(entry) && entry->stack != SPC_NONE;
}

static inline void prefetch_node(const spc_batch *batch, const spc_stack_table *table, size_t index)
{
    const size_t ahead = index + 12;
    if (ahead < batch->count && has_node(&batch->entries[ahead]))
        __builtin_prefetch(spc_table_node_at(table, batch->entries[ahead].stack));
}

static spc_error *gather_walks(const spc_batch *batch, spc_walk_window *window)
{
    for (const spc_slice *slice = batch ? batch->slices : NULL; slice; slice = slice->next)
        SPC_VEC_EACH (walk, &slice->walks.list)
            SPC_TRY(SPC_VEC_PUSH(&window->walks, walk));
    return NULL;
}

static spc_error *study_walks(spc_batch *batch, spc_walk_window *window, spc_table_writer *writer,
                              bool stitch)
{
    SPC_TRY(gather_walks(batch->before, window));
    window->first_own = window->walks.count;
    SPC_TRY(gather_walks(batch, window));
    window->end_of_own = window->walks.count;
    SPC_TRY(gather_walks(batch->after, window));
    SPC_TRY(spc_stack_depths_measure(window, &batch->depths));
    return stitch ? spc_stitch(window, batch->entries, writer) : NULL;
}

spc_error *spc_batch_link(spc_batch *batch, spc_table_writer *writer, bool stitch)
{
    spc_walk_window window = {0};
    spc_error *error = study_walks(batch, &window, writer, stitch);
    SPC_VEC_FREE(&window.walks);
    SPC_TRY(error);
    SPC_VEC_EACH (link, &batch->links)
        SPC_TRY(follow_link(batch, *link, writer));
    uint32_t listed[1 << LISTED_BITS] = {0};
    for (size_t i = 0; i < batch->count; i++) {
        prefetch_node(batch, writer->table, i);
        if (has_node(&batch->entries[i]))
            SPC_TRY(list_fresh_nodes(batch, writer->table, batch->entries[i].stack, listed));
    }
    return NULL;
}

static spc_error *encode_entries(spc_batch *batch, const spc_stack_table *table,
                                 spc_entry_encoder *encoder)
{
    for (size_t i = 0; i < batch->count; i++) {
        prefetch_node(batch, table, i);
        spc_entry *entry = &batch->entries[i];
        if (entry->kind == SPC_ENTRY_DROPPED)
            continue;
        if (spc_entry_has_stack(entry)) {
            entry->stack = spc_table_node_id(table, entry->stack);
            batch->samples++;
        }
        SPC_TRY(spc_encode_entry(encoder, entry));
        if (spc_entry_encoder_is_full(encoder))
            SPC_TRY(spc_entry_encoder_end_chunk(encoder, &batch->chunks));
    }
    return spc_entry_encoder_end_chunk(encoder, &batch->chunks);
}

spc_error *spc_batch_encode(spc_batch *batch, const spc_stack_table *table)
{
    spc_entry_encoder encoder = {0};
    spc_error *error = encode_entries(batch, table, &encoder);
    spc_buffer_free(&encoder.records);
    return error;
}
