/*
 * Stand-ins for the definitions of damaged chunks. They keep later indexes right, and show as
 * "[damaged]" rather than as some other frame or thread.
 */
#include "spool/read_tables.h"

#include "spool/format.h"

const char spc_damaged_name[] = "[damaged]";

static const char *const nowhere[] = {NULL};

static const spc_frame_def damaged_frame = {
    .offset = SPC_MARKER_DAMAGED, .module = SPC_NONE, .is_marker = true};

static spc_error *pad_one(spc_model *model, unsigned table)
{
    const char *name = spc_damaged_name;
    switch (table) {
    case SPC_TABLE_EVENTS:
        return SPC_VEC_PUSH(&model->events, (spc_event_def){.name = name});
    case SPC_TABLE_SOURCES:
        return SPC_VEC_PUSH(&model->sources, (spc_source_def){.perf_name = name});
    case SPC_TABLE_MODULES:
        SPC_TRY(SPC_VEC_PUSH(
            &model->module_statuses,
            (spc_module_status){
                .file = "", .searched = nowhere, .warning_code = "", .cause = "", .advice = ""}));
        return SPC_VEC_PUSH(
            &model->modules,
            (spc_module_def){.path = name, .reference_symbol = "", .inherited_from = SPC_NONE});
    case SPC_TABLE_FRAMES:
        SPC_TRY(SPC_VEC_PUSH(&model->symbols, (spc_symbol_def){0}));
        return SPC_VEC_PUSH(&model->frames, damaged_frame);
    case SPC_TABLE_STRINGS:
        return SPC_VEC_PUSH(&model->strings, name);
    case SPC_TABLE_NODES:
        SPC_TRY(SPC_VEC_PUSH(&model->depths, 1));
        return SPC_VEC_PUSH(&model->nodes, (spc_node){SPC_NONE, SPC_NONE});
    case SPC_TABLE_PROCESSES:
        return SPC_VEC_PUSH(&model->processes, (spc_process_def){-1, -1, name, SPC_NONE, 0});
    case SPC_TABLE_THREADS:
        return SPC_VEC_PUSH(&model->threads, (spc_thread_def){SPC_NONE, -1, name, 0, 0, 0});
    default:
        return SPC_VEC_PUSH(&model->tasks, (spc_task_def){SPC_NONE, name, name, ""});
    }
}

spc_error *spc_tables_pad(spc_reader *reader, unsigned table, uint64_t count)
{
    spc_model *model = &reader->model;
    if (table <= SPC_TABLE_SOURCES && count > SPC_MAX_EVENTS + 1)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d events", SPC_MAX_EVENTS);
    while (spc_table_size(model, table) < count)
        SPC_TRY(pad_one(model, table));
    return NULL;
}

spc_error *spc_tables_pad_runs(spc_model *model, uint32_t count)
{
    const spc_run_def lost = {.name = spc_damaged_name, .recording = spc_blank_recording()};
    while (model->runs.count < count)
        SPC_TRY(SPC_VEC_PUSH(&model->runs, lost));
    return NULL;
}

static spc_error *settle_threads(spc_model *model)
{
    uint32_t thread = SPC_NONE, process = SPC_NONE;
    SPC_VEC_EACH (task, &model->tasks) {
        if (task->thread != SPC_NONE)
            continue;
        if (thread == SPC_NONE) {
            thread = (uint32_t)model->threads.count;
            SPC_TRY(pad_one(model, SPC_TABLE_THREADS));
        }
        task->thread = thread;
    }
    SPC_VEC_EACH (lost, &model->threads) {
        if (lost->process != SPC_NONE)
            continue;
        if (process == SPC_NONE) {
            process = (uint32_t)model->processes.count;
            SPC_TRY(pad_one(model, SPC_TABLE_PROCESSES));
        }
        lost->process = process;
        lost->start_time = lost->end_time = model->recording.start_time;
    }
    return NULL;
}

spc_error *spc_tables_end(spc_reader *reader)
{
    spc_model *model = &reader->model;
    if (!reader->placeholders)
        return NULL;
    if (model->sources.count)
        SPC_TRY(spc_tables_pad(reader, SPC_TABLE_EVENTS, 1));
    uint32_t frame = SPC_NONE;
    SPC_VEC_EACH (node, &model->nodes) {
        if (node->frame != SPC_NONE)
            continue;
        if (frame == SPC_NONE) {
            frame = (uint32_t)model->frames.count;
            SPC_TRY(pad_one(model, SPC_TABLE_FRAMES));
        }
        node->frame = frame;
    }
    return settle_threads(model);
}
