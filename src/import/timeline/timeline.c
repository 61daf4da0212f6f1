/* Fills the batches and their slices. */
#include "import/timeline/flow.h"

#include "import/machine/jit.h"
#include "spool/format.h"

enum {
    SLICE_SAMPLES = 2048,
    SLICE_BYTES = 1024 * 1024,
    SLICE_BLOCKS = 16,
    /* What a hollow sample lacks takes no memory, but it does take time. */
    ABSENT_BYTES_DIVISOR = 4,
    BATCH_DEFINITIONS = 8192,
    /* Bounds what a batch keeps of its records: tracepoints' fields, and what stitching needs. */
    BATCH_BYTES = 128 * 1024 * 1024,
    TRACEPOINT_BYTES_FACTOR = 16,
    WRITE_LEAD = 16
};

struct spc_timeline {
    spc_flow flow;
    spc_batch *batch; /* The open one. */
    spc_slice *slice; /* Likewise, or NULL. */
    uint64_t slice_count;
    size_t batch_entries;
    uint32_t event_count, source_count, process_count, thread_count, task_count;
};

spc_error *spc_timeline_create(spc_replay *replay, spc_mappings *mappings, spc_store *store,
                               spc_timeline **out)
{
    spc_timeline *timeline = calloc(1, sizeof *timeline);
    if (!timeline)
        return spc_no_memory();
    /* Stitching looks one batch ahead and one back. Otherwise smaller ones save memory. */
    timeline->batch_entries = SPC_BATCH_ENTRIES / (replay->options->stitch ? 1 : 2);
    spc_error *error = spc_flow_init(&timeline->flow, replay, mappings, store);
    if (!error)
        error = spc_flow_open_batch(&timeline->flow, &timeline->batch);
    if (error)
        spc_timeline_destroy(timeline);
    else
        *out = timeline;
    return error;
}

void spc_timeline_destroy(spc_timeline *timeline)
{
    if (timeline)
        spc_flow_free(&timeline->flow);
    free(timeline);
}

static spc_error *close_slice(spc_timeline *timeline)
{
    spc_slice *slice = timeline->slice;
    timeline->slice = NULL;
    return slice ? spc_flow_close_slice(&timeline->flow, slice) : NULL;
}

static spc_error *close_batch(spc_timeline *timeline)
{
    SPC_VEC_EACH (carry, &timeline->batch->carries)
        carry->entry = carry->keeper->entry;
    SPC_TRY(close_slice(timeline));
    return spc_flow_close_batch(&timeline->flow);
}

static spc_error *next_batch(spc_timeline *timeline)
{
    SPC_TRY(close_batch(timeline));
    return spc_flow_open_batch(&timeline->flow, &timeline->batch);
}

static inline spc_error *make_room(spc_timeline *timeline, size_t entries)
{
    const spc_batch *batch = timeline->batch;
    /* Another core was the last to use this memory. */
    __builtin_prefetch(&batch->entries[(batch->count + WRITE_LEAD) % SPC_BATCH_ENTRIES], 1);
    return SPC_UNLIKELY(batch->count + entries > timeline->batch_entries ||
                        batch->record_bytes >= BATCH_BYTES)
               ? next_batch(timeline)
               : NULL;
}

/* A definition with an `id` supersedes that one. Any other takes the next of `count`. */
static spc_error *define(spc_timeline *timeline, spc_definition *definition, uint32_t *count,
                         uint32_t *id)
{
    if (timeline->batch->definitions.count == BATCH_DEFINITIONS)
        SPC_TRY(next_batch(timeline));
    *id = definition->id == SPC_NONE ? (*count)++ : definition->id;
    return SPC_VEC_PUSH(&timeline->batch->definitions, *definition);
}

spc_error *spc_timeline_define_recording(spc_timeline *timeline, const spc_recording_def *def)
{
    spc_recording_def *copy = spc_arena_alloc(&timeline->flow.replay->arena, 1, sizeof *copy);
    if (!copy)
        return spc_no_memory();
    *copy = *def;
    return SPC_VEC_PUSH(&timeline->batch->definitions,
                        (spc_definition){SPC_RECORD_RECORDING, .recording = copy});
}

spc_error *spc_timeline_define_event(spc_timeline *timeline, const spc_event_def *def, uint32_t *id)
{
    return define(timeline, &(spc_definition){SPC_RECORD_EVENT, SPC_NONE, .event = *def},
                  &timeline->event_count, id);
}

spc_error *spc_timeline_define_source(spc_timeline *timeline, const spc_source_def *def,
                                      uint32_t *id)
{
    return define(timeline, &(spc_definition){SPC_RECORD_SOURCE, SPC_NONE, .source = *def},
                  &timeline->source_count, id);
}

spc_error *spc_timeline_define_process(spc_timeline *timeline, const spc_process_def *def,
                                       spc_object *executable, uint32_t *id)
{
    if (executable && spc_objects_lack_build_ids(&timeline->flow.mappings->objects))
        SPC_TRY(spc_timeline_settle(timeline));
    if (executable)
        spc_object_use(executable);
    return define(timeline, &(spc_definition){SPC_RECORD_PROCESS, *id, executable, .process = *def},
                  &timeline->process_count, id);
}

spc_error *spc_timeline_define_thread(spc_timeline *timeline, const spc_thread_def *def,
                                      uint32_t *id)
{
    return define(timeline, &(spc_definition){SPC_RECORD_THREAD, *id, .thread = *def},
                  &timeline->thread_count, id);
}

spc_error *spc_timeline_define_task(spc_timeline *timeline, const spc_task_def *def, uint32_t *id)
{
    return define(timeline, &(spc_definition){SPC_RECORD_TASK, SPC_NONE, .task = *def},
                  &timeline->task_count, id);
}

/* Gives the open slice's snapshot of an image's present memory. */
static inline spc_error *find_snapshot(spc_timeline *timeline, spc_image *image, uint16_t *index)
{
    spc_mappings *mappings = timeline->flow.mappings;
    spc_slice *slice = timeline->slice;
    if (SPC_UNLIKELY(image->jit))
        SPC_TRY(spc_jit_catch_up(mappings, image));
    if (SPC_UNLIKELY(
            image->snapshot_slice != timeline->slice_count ||
            !spc_snapshot_is_current(&slice->snapshots.items[image->snapshot], mappings))) {
        SPC_TRY(SPC_VEC_RESERVE(&slice->snapshots, slice->snapshots.count + 1));
        SPC_TRY(
            spc_snapshot_take(mappings, image, &slice->snapshots.items[slice->snapshots.count]));
        image->snapshot = (uint32_t)slice->snapshots.count++;
        image->snapshot_slice = timeline->slice_count;
    }
    *index = (uint16_t)image->snapshot;
    return NULL;
}

/* Records of two buffers often alternate, so the last two blocks are looked at. */
static inline spc_error *hold_block(spc_slice *slice, spc_block *block)
{
    const size_t count = slice->blocks.count;
    if ((count > 0 && slice->blocks.items[count - 1] == block) ||
        (count > 1 && slice->blocks.items[count - 2] == block))
        return NULL;
    SPC_TRY(SPC_VEC_PUSH(&slice->blocks, block));
    spc_block_retain(block);
    /* Sparse samples would keep ever more blocks that the sorter has finished with. */
    if (count >= SLICE_BLOCKS && slice->blocks.items[count - SLICE_BLOCKS]->queued_runs == 0)
        slice->record_bytes += SLICE_BYTES / SLICE_BLOCKS;
    return NULL;
}

static spc_error *copy_parts(spc_slice *slice, const spc_raw_sample *sample, spc_sample_job *job)
{
    if (!sample->block && !(job->bytes = (const uint8_t *)spc_arena_text(
                                &slice->copies, sample->bytes, sample->size)))
        return spc_no_memory();
    if (!sample->user_chain)
        return NULL;
    const size_t size = spc_cursor_left(sample->user_chain);
    spc_cursor *chain = spc_arena_alloc(&slice->copies, 1, sizeof *chain);
    const char *addresses =
        size ? spc_arena_text(&slice->copies, sample->user_chain->at, size) : "";
    if (!chain || !addresses)
        return spc_no_memory();
    *chain = spc_cursor_make(addresses, size, sample->source->big_endian);
    job->user_chain = chain;
    slice->record_bytes += size;
    return NULL;
}

static inline spc_error *add_job(spc_timeline *timeline, const spc_raw_sample *sample)
{
    if (SPC_UNLIKELY(!timeline->slice)) {
        SPC_TRY(spc_flow_open_slice(&timeline->flow, &timeline->slice));
        timeline->slice_count++;
    }
    spc_slice *slice = timeline->slice;
    spc_sample_job job = {.bytes = sample->bytes,
                          .source = sample->source,
                          .thread = sample->thread,
                          .entry = (uint16_t)timeline->batch->count,
                          .size = sample->size,
                          .absent_size = sample->absent_size,
                          .misc = sample->misc,
                          .flags = sample->flags};
    SPC_TRY(find_snapshot(timeline, sample->image, &job.snapshot));
    if (sample->block)
        SPC_TRY(hold_block(slice, sample->block));
    if (SPC_UNLIKELY(!sample->block || sample->user_chain))
        SPC_TRY(copy_parts(slice, sample, &job));
    slice->record_bytes += sample->size + sample->absent_size / ABSENT_BYTES_DIVISOR;
    return SPC_VEC_PUSH(&slice->jobs, job);
}

static spc_error *add_shares(spc_batch *batch, uint32_t origin, const spc_raw_sample *sample)
{
    batch->entries[origin].kind = SPC_ENTRY_DROPPED;
    for (size_t i = 0; i < sample->share_count; i++) {
        SPC_TRY(SPC_VEC_PUSH(&batch->links, (spc_entry_link){(uint32_t)batch->count, origin}));
        spc_entry *entry = &batch->entries[batch->count++];
        *entry = sample->entry;
        entry->source = sample->shares[i].source;
        entry->weight = sample->shares[i].weight;
    }
    return NULL;
}

static inline spc_error *keep_stack(spc_batch *batch, uint32_t entry, spc_kept_stack *keeper)
{
    keeper->entry = entry;
    if (keeper->batch == batch->number)
        return NULL;
    keeper->batch = batch->number;
    return SPC_VEC_PUSH(&batch->carries, (spc_kept_link){entry, keeper});
}

spc_error *spc_timeline_add_sample(spc_timeline *timeline, const spc_raw_sample *sample)
{
    if (SPC_UNLIKELY(spc_objects_lack_build_ids(&timeline->flow.mappings->objects)))
        SPC_TRY(spc_timeline_settle(timeline));
    SPC_TRY(make_room(timeline, 1 + sample->share_count));
    SPC_TRY(add_job(timeline, sample));
    spc_batch *batch = timeline->batch;
    const uint32_t entry = (uint32_t)batch->count++;
    batch->entries[entry] = sample->entry;
    batch->record_bytes += ((size_t)sample->size + sample->absent_size) *
                           (sample->source->tracepoint ? TRACEPOINT_BYTES_FACTOR : 1);
    if (SPC_UNLIKELY(sample->shares))
        SPC_TRY(add_shares(batch, entry, sample));
    if (sample->keeper)
        SPC_TRY(keep_stack(batch, entry, sample->keeper));
    const spc_slice *slice = timeline->slice;
    return SPC_UNLIKELY(slice->jobs.count == SLICE_SAMPLES || slice->record_bytes >= SLICE_BYTES)
               ? close_slice(timeline)
               : NULL;
}

spc_error *spc_timeline_add(spc_timeline *timeline, const spc_entry *entry)
{
    SPC_TRY(make_room(timeline, 1));
    timeline->batch->entries[timeline->batch->count++] = *entry;
    return NULL;
}

spc_error *spc_timeline_add_gap(spc_timeline *timeline, const spc_entry *gap, spc_kept_stack *kept)
{
    SPC_TRY(spc_timeline_add(timeline, gap));
    spc_batch *batch = timeline->batch;
    const uint32_t entry = (uint32_t)batch->count - 1;
    if (kept && kept->batch != batch->number)
        return SPC_VEC_PUSH(&batch->fetches, (spc_kept_link){entry, kept});
    return SPC_VEC_PUSH(&batch->links, (spc_entry_link){entry, kept ? kept->entry : SPC_NONE});
}

spc_error *spc_timeline_pause(spc_timeline *timeline)
{
    return spc_pipeline_drain(timeline->flow.pipeline);
}

spc_error *spc_timeline_settle(spc_timeline *timeline)
{
    SPC_TRY(close_slice(timeline));
    SPC_TRY(spc_flow_settle(&timeline->flow));
    spc_objects *objects = &timeline->flow.mappings->objects;
    if (spc_objects_lack_build_ids(objects))
        spc_objects_update_build_ids(objects);
    return NULL;
}

static spc_error *flush(spc_timeline *timeline)
{
    timeline->flow.is_at_end = true;
    SPC_TRY(close_batch(timeline));
    return spc_flow_settle(&timeline->flow);
}

spc_error *spc_timeline_drain(spc_timeline *timeline, spc_timeline_totals *totals)
{
    spc_flow *flow = &timeline->flow;
    SPC_TRY(flush(timeline));
    *totals =
        (spc_timeline_totals){.samples = flow->samples,
                              .malformed_samples = flow->malformed_samples,
                              .needed_copy_size = spc_stack_depths_needed_size(&flow->depths)};
    for (unsigned i = 0; i < flow->replay->options->jobs; i++)
        if (flow->builders[i])
            totals->foreign_word_size =
                SPC_MAX(totals->foreign_word_size, flow->builders[i]->foreign_word_size);
    return spc_flow_open_batch(flow, &timeline->batch);
}

spc_error *spc_timeline_finish(spc_timeline *timeline, const spc_warnings *warnings)
{
    SPC_TRY(flush(timeline));
    SPC_TRY(spc_write_warnings(timeline->flow.merger.writer, warnings));
    return spc_writer_flush(timeline->flow.merger.writer);
}
