#include "import/timeline/flow.h"

#include <stddef.h>

enum {
    /* Enough that a worker finds the next item ready. Each may hold a megabyte of records. */
    ITEMS_PER_WORKER = 2
};

static spc_error *get_builder(spc_flow *flow, unsigned worker, spc_stack_builder **out)
{
    if (!flow->builders[worker])
        SPC_TRY(
            spc_stack_builder_create(&flow->table, flow->replay->finder, &flow->builders[worker]));
    *out = flow->builders[worker];
    return NULL;
}

static spc_error *work(void *context, void *item, unsigned worker)
{
    spc_flow *flow = context;
    const spc_step step = *(const spc_step *)item;
    const bool stitch = flow->replay->options->stitch;
    if (step == SPC_STEP_ENCODE)
        return spc_batch_encode(item, &flow->table);
    spc_stack_builder *builder;
    SPC_TRY(get_builder(flow, worker, &builder));
    return step == SPC_STEP_UNWIND ? spc_slice_unwind(item, builder, &flow->replay->session)
                                   : spc_batch_link(item, &builder->sites.writer, stitch);
}

static void release_records(spc_flow *flow, spc_slice *slice)
{
    SPC_VEC_EACH (block, &slice->blocks)
        spc_block_release(*block);
    SPC_VEC_EACH (snapshot, &slice->snapshots)
        spc_snapshot_release(flow->mappings, snapshot);
    slice->blocks.count = slice->snapshots.count = slice->jobs.count = 0;
    spc_arena_free(&slice->copies);
}

static void retire_oldest(spc_flow *flow)
{
    spc_batch *batch = flow->oldest;
    flow->oldest = batch->next;
    if (flow->newest == batch)
        flow->newest = NULL;
    while (batch->slices) {
        spc_slice *slice = batch->slices;
        batch->slices = slice->next;
        release_records(flow, slice);
        spc_walks_free(&slice->walks);
        slice->next = flow->spare_slices;
        flow->spare_slices = slice;
    }
    batch->next = flow->spare_batches;
    flow->spare_batches = batch;
}

static void let_go(spc_flow *flow, spc_batch *batch)
{
    batch->holds--;
    while (flow->oldest && flow->oldest->holds == 0)
        retire_oldest(flow);
}

static spc_error *collect(void *context, void *item)
{
    spc_flow *flow = context;
    const spc_step step = *(const spc_step *)item;
    if (step == SPC_STEP_UNWIND) {
        spc_slice *slice = item;
        release_records(flow, slice);
        flow->malformed_samples += slice->malformed_samples;
        slice->batch->busy_slices--;
        return NULL;
    }
    spc_batch *batch = item;
    if (step == SPC_STEP_LINK) {
        flow->to_merge = batch->next;
        if (batch->before)
            let_go(flow, batch->before);
        spc_stack_depths_add(&flow->depths, &batch->depths);
        return spc_batch_merge(batch, &flow->merger);
    }
    flow->samples += batch->samples;
    SPC_TRY(spc_store_append(flow->store, batch->chunks.data, batch->chunks.size));
    let_go(flow, batch);
    return NULL;
}

spc_error *spc_flow_init(spc_flow *flow, spc_replay *replay, spc_mappings *mappings,
                         spc_store *store)
{
    const unsigned jobs = replay->options->jobs;
    *flow = (spc_flow){.replay = replay,
                       .mappings = mappings,
                       .store = store,
                       .builders = (spc_stack_builder **)calloc(jobs, sizeof(spc_stack_builder *)),
                       .merger = {.replay = replay}};
    if (!flow->builders)
        return spc_no_memory();
    SPC_TRY(spc_stack_table_init(&flow->table));
    spc_stack_builder *own;
    SPC_TRY(get_builder(flow, 0, &own));
    flow->merger.table_writer = &own->sites.writer;
    SPC_TRY(spc_writer_create(store, &flow->merger.writer));
    return spc_pipeline_create(jobs, jobs == 1 ? 1 : (size_t)ITEMS_PER_WORKER * jobs,
                               (spc_pipeline_steps){work, collect, flow}, &flow->pipeline);
}

static void destroy_slice(spc_slice *slice)
{
    SPC_VEC_FREE(&slice->jobs);
    SPC_VEC_FREE(&slice->snapshots);
    SPC_VEC_FREE(&slice->blocks);
    spc_buffer_free(&slice->fields);
    free(slice);
}

static void destroy_batch(spc_batch *batch)
{
    SPC_VEC_FREE(&batch->definitions);
    SPC_VEC_FREE(&batch->links);
    SPC_VEC_FREE(&batch->fetches);
    SPC_VEC_FREE(&batch->carries);
    SPC_VEC_FREE(&batch->fresh);
    spc_buffer_free(&batch->chunks);
    free(batch);
}

void spc_flow_free(spc_flow *flow)
{
    spc_pipeline_destroy(flow->pipeline);
    while (flow->oldest)
        retire_oldest(flow);
    for (spc_slice *slice; (slice = flow->spare_slices); destroy_slice(slice))
        flow->spare_slices = slice->next;
    for (spc_batch *batch; (batch = flow->spare_batches); destroy_batch(batch))
        flow->spare_batches = batch->next;
    for (unsigned i = 0; flow->builders && i < flow->replay->options->jobs; i++)
        spc_stack_builder_destroy(flow->builders[i]);
    free((void *)flow->builders);
    spc_merger_free(&flow->merger);
    spc_stack_table_free(&flow->table);
}

spc_error *spc_flow_open_batch(spc_flow *flow, spc_batch **out)
{
    spc_batch *batch = flow->spare_batches;
    if (batch)
        flow->spare_batches = batch->next;
    else if ((batch = malloc(sizeof *batch)))
        memset(batch, 0, offsetof(spc_batch, entries));
    else
        return spc_no_memory();
    batch->number = ++flow->batch_count;
    batch->next = batch->before = batch->after = NULL;
    batch->is_closed = false;
    batch->holds = flow->replay->options->stitch ? 2 : 1;
    batch->record_bytes = batch->count = batch->samples = batch->chunks.size = 0;
    batch->definitions.count = batch->links.count = batch->fresh.count = 0;
    batch->fetches.count = batch->carries.count = 0;
    batch->depths = (spc_stack_depths){0};

    *(flow->newest ? &flow->newest->next : &flow->oldest) = batch;
    flow->newest = *out = batch;
    spc_batch **const waiting[] = {&flow->to_link, &flow->to_merge, &flow->to_encode};
    for (size_t i = 0; i < SPC_COUNT(waiting); i++)
        if (!*waiting[i])
            *waiting[i] = batch;
    return NULL;
}

spc_error *spc_flow_open_slice(spc_flow *flow, spc_slice **out)
{
    spc_slice *slice = flow->spare_slices;
    if (slice)
        flow->spare_slices = slice->next;
    else if (!(slice = calloc(1, sizeof *slice)))
        return spc_no_memory();
    spc_batch *batch = slice->batch = flow->newest;
    slice->step = SPC_STEP_UNWIND;
    slice->next = NULL;
    slice->record_bytes = slice->malformed_samples = slice->fields.size = 0;
    *(batch->slices ? &batch->last_slice->next : &batch->slices) = slice;
    batch->last_slice = *out = slice;
    batch->busy_slices++;
    return NULL;
}

static bool is_unwound(const spc_batch *batch)
{
    return batch && batch->is_closed && batch->busy_slices == 0;
}

/* Stitching looks ahead, at the next batch. */
static bool can_link(const spc_flow *flow, const spc_batch *batch)
{
    return is_unwound(batch) && (!flow->replay->options->stitch ||
                                 (batch->next ? is_unwound(batch->next) : flow->is_at_end));
}

/* Returns a batch that is ready for its next step, or NULL. */
static spc_batch *take_ready_batch(spc_flow *flow)
{
    spc_batch *batch = flow->to_encode;
    if (batch != flow->to_merge) {
        flow->to_encode = batch->next;
        batch->step = SPC_STEP_ENCODE;
        return batch;
    }
    batch = flow->to_link;
    if (!can_link(flow, batch))
        return NULL;
    if (flow->replay->options->stitch) {
        batch->before = flow->last_linked;
        batch->after = batch->next;
        flow->last_linked = batch;
    }
    flow->to_link = batch->next;
    batch->step = SPC_STEP_LINK;
    return batch;
}

static spc_error *submit_ready_batches(spc_flow *flow, bool *found_any)
{
    *found_any = false;
    for (spc_batch *batch; (batch = take_ready_batch(flow)); *found_any = true)
        SPC_TRY(spc_pipeline_submit(flow->pipeline, batch));
    return NULL;
}

spc_error *spc_flow_close_slice(spc_flow *flow, spc_slice *slice)
{
    bool found_any;
    if (spc_stack_table_is_crowded(&flow->table)) {
        SPC_TRY(spc_pipeline_drain(flow->pipeline));
        SPC_TRY(spc_stack_table_enlarge(&flow->table, flow->replay->options->jobs));
    }
    SPC_TRY(spc_pipeline_submit(flow->pipeline, slice));
    return submit_ready_batches(flow, &found_any);
}

spc_error *spc_flow_close_batch(spc_flow *flow)
{
    bool found_any;
    flow->newest->is_closed = true;
    return submit_ready_batches(flow, &found_any);
}

spc_error *spc_flow_settle(spc_flow *flow)
{
    for (bool found_any = true; found_any;) {
        SPC_TRY(spc_pipeline_drain(flow->pipeline));
        SPC_TRY(submit_ready_batches(flow, &found_any));
    }
    return NULL;
}
