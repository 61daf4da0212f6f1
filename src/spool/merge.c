/* Merges an input's events, threads and timeline. */
#include "spool/merge_state.h"

spc_error *spc_merge_create(spc_reader *into, const spc_options *options, spc_merge **out)
{
    spc_merge *merge = calloc(1, sizeof *merge);
    if (!merge)
        return spc_no_memory();
    merge->into = into;
    merge->options = options;
    merge->symbol_level = SPC_SYMBOLS_FULL;
    spc_error *error = spc_writer_create(&into->store, &merge->writer);
    if (error)
        spc_merge_destroy(merge);
    else
        *out = merge;
    return error;
}

void spc_merge_destroy(spc_merge *merge)
{
    if (!merge)
        return;
    spc_writer_destroy(merge->writer);
    spc_merged_code_free(&merge->code);
    SPC_VEC_FREE(&merge->events);
    SPC_VEC_FREE(&merge->sources);
    SPC_VEC_FREE(&merge->runs);
    spc_strings_free(&merge->run_names);
    SPC_VEC_FREE(&merge->name_uses);
    SPC_VEC_FREE(&merge->warnings);
    spc_arena_free(&merge->arena);
    free(merge);
}

uint32_t spc_merge_run_count(const spc_merge *merge)
{
    return (uint32_t)merge->runs.count;
}

spc_error *spc_merge_keep(spc_merge *merge, const char **text)
{
    *text = spc_arena_text(&merge->arena, *text, strlen(*text));
    return *text ? NULL : spc_no_memory();
}

/* The rate does not matter, since weights are periods. */
static bool is_same_event(const spc_event_def *a, const spc_event_def *b)
{
    return a->kind == b->kind && !((a->flags ^ b->flags) & SPC_EVENT_IN_NANOSECONDS) &&
           strcmp(a->name, b->name) == 0;
}

static bool has_same_fields(const spc_event_def *a, const spc_event_def *b)
{
    if (a->field_count != b->field_count)
        return false;
    for (uint32_t i = 0; i < a->field_count; i++)
        if (a->fields[i].type != b->fields[i].type ||
            strcmp(a->fields[i].name, b->fields[i].name) != 0)
            return false;
    return true;
}

static spc_error *define_event(spc_merge *merge, spc_event_def event, uint32_t *id)
{
    SPC_TRY(spc_write_event(merge->writer, &event, id));
    spc_field_def *fields = spc_arena_alloc(&merge->arena, event.field_count, sizeof *fields);
    if (!fields)
        return spc_no_memory();
    for (uint32_t i = 0; i < event.field_count; i++) {
        fields[i] = event.fields[i];
        SPC_TRY(spc_merge_keep(merge, &fields[i].name));
    }
    event.fields = fields;
    SPC_TRY(spc_merge_keep(merge, &event.name));
    return SPC_VEC_PUSH(&merge->events, event);
}

static bool is_taken(const uint32_t *ids, size_t count, uint32_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

/* Two events of one input stay two, even if they have one name. */
static spc_error *merge_event(spc_merge *merge, spc_merge_input *input, size_t index)
{
    const spc_event_def *event = &input->model->events.items[index];
    uint32_t id = 0;
    while (id < merge->events.count &&
           (!is_same_event(&merge->events.items[id], event) || is_taken(input->events, index, id)))
        id++;
    if (id == merge->events.count)
        SPC_TRY(define_event(merge, *event, &id));
    merge->has_mixed_copies |= merge->events.items[id].stack_copy_size != event->stack_copy_size ||
                               input->model->recording.flags & SPC_RECORDING_MIXED_COPIES;
    input->events[index] = id;
    input->keeps_fields[index] = has_same_fields(&merge->events.items[id], event);
    if (!input->keeps_fields[index] && event->field_count)
        spc_log(merge->options, SPC_LOG_NOTE,
                "%s has other fields in %s than in an earlier run, so its samples are kept "
                "without their values",
                event->name, input->name);
    return NULL;
}

static spc_error *merge_source(spc_merge *merge, spc_source_def source, uint32_t *id)
{
    for (*id = 0; *id < merge->sources.count; ++*id) {
        const spc_source_def *known = &merge->sources.items[*id];
        if (known->event == source.event && strcmp(known->perf_name, source.perf_name) == 0)
            return NULL;
    }
    SPC_TRY(spc_write_source(merge->writer, &source, id));
    SPC_TRY(spc_merge_keep(merge, &source.perf_name));
    return SPC_VEC_PUSH(&merge->sources, source);
}

static spc_error *merge_events(spc_merge *merge, spc_merge_input *input)
{
    const spc_model *model = input->model;
    input->events = spc_arena_alloc(&input->arena, model->events.count, sizeof(uint32_t));
    input->keeps_fields = spc_arena_alloc(&input->arena, model->events.count, sizeof(bool));
    input->sources = spc_arena_alloc(&input->arena, model->sources.count, sizeof(uint32_t));
    if (!input->events || !input->keeps_fields || !input->sources)
        return spc_no_memory();
    for (size_t i = 0; i < model->events.count; i++)
        SPC_TRY(merge_event(merge, input, i));
    for (size_t i = 0; i < model->sources.count; i++) {
        spc_source_def source = model->sources.items[i];
        source.event = input->events[source.event];
        SPC_TRY(merge_source(merge, source, &input->sources[i]));
    }
    return NULL;
}

static spc_error *copy_tasks(spc_merge *merge, spc_merge_input *input)
{
    const spc_model *model = input->model;
    uint32_t *processes = spc_arena_alloc(&input->arena, model->processes.count, sizeof(uint32_t));
    uint32_t *threads = spc_arena_alloc(&input->arena, model->threads.count, sizeof(uint32_t));
    input->tasks = spc_arena_alloc(&input->arena, model->tasks.count, sizeof(uint32_t));
    if (!processes || !threads || !input->tasks)
        return spc_no_memory();
    for (size_t i = 0; i < model->processes.count; i++) {
        spc_process_def process = model->processes.items[i];
        process.run += input->first_run;
        if (process.executable != SPC_NONE)
            process.executable = input->modules[process.executable];
        processes[i] = SPC_NONE;
        SPC_TRY(spc_write_process(merge->writer, &process, &processes[i]));
    }
    for (size_t i = 0; i < model->threads.count; i++) {
        spc_thread_def thread = model->threads.items[i];
        thread.process = processes[thread.process];
        threads[i] = SPC_NONE;
        SPC_TRY(spc_write_thread(merge->writer, &thread, &threads[i]));
    }
    for (size_t i = 0; i < model->tasks.count; i++) {
        spc_task_def task = model->tasks.items[i];
        task.thread = threads[task.thread];
        SPC_TRY(spc_write_task(merge->writer, &task, &input->tasks[i]));
    }
    return NULL;
}

static void translate(const spc_merge_input *input, spc_entry *entry)
{
    if (entry->source != SPC_NONE) {
        entry->source = input->sources[entry->source];
        if (!input->keeps_fields[entry->event])
            entry->fields_size = 0;
    }
    if (entry->task != SPC_NONE)
        entry->task = input->tasks[entry->task];
    if (entry->waker)
        entry->waker = input->tasks[entry->waker - 1] + 1;
    if (entry->stack != SPC_NONE)
        entry->stack = input->nodes[entry->stack];
}

typedef SPC_VEC(spc_entry) entry_list;

/* Losses and throttles take their run from the entry before them, so none may come first. */
static spc_error *copy_entries(spc_merge *merge, const spc_merge_input *input, spc_scan *scan,
                               entry_list *held)
{
    for (bool has_begun = false;;) {
        spc_entry *entry;
        SPC_TRY(spc_scan_next(scan, &entry));
        if (!entry)
            return NULL;
        translate(input, entry);
        if (!has_begun && entry->task == SPC_NONE) {
            entry->fields_size = 0;
            SPC_TRY(SPC_VEC_PUSH(held, *entry));
            continue;
        }
        SPC_TRY(spc_write_entry(merge->writer, entry));
        for (size_t i = 0; !has_begun && i < held->count; i++)
            SPC_TRY(spc_write_entry(merge->writer, &held->items[i]));
        has_begun = true;
    }
}

static spc_error *copy_timeline(spc_merge *merge, const spc_merge_input *input)
{
    spc_scan *scan;
    SPC_TRY(spc_scan_create(input->reader, merge->options, NULL, &scan));
    entry_list held = {0};
    spc_error *error = copy_entries(merge, input, scan, &held);
    SPC_VEC_FREE(&held);
    spc_scan_destroy(scan);
    return error;
}

static spc_error *add_input(spc_merge *merge, spc_merge_input *input)
{
    merge->symbol_level = SPC_MIN(merge->symbol_level, input->model->symbol_level);
    SPC_TRY(merge_events(merge, input));
    SPC_TRY(spc_merge_code(merge, input));
    SPC_TRY(copy_tasks(merge, input));
    SPC_TRY(copy_timeline(merge, input));
    return spc_merge_note_runs(merge, input);
}

spc_error *spc_merge_add(spc_merge *merge, const spc_reader *input, const char *name)
{
    spc_merge_input state = {.reader = input,
                             .model = &input->model,
                             .name = name,
                             .first_run = spc_merge_run_count(merge)};
    spc_error *error = add_input(merge, &state);
    spc_arena_free(&state.arena);
    return error;
}

spc_error *spc_merge_finish(spc_merge *merge, bool at_zero)
{
    spc_reader *into = merge->into;
    SPC_TRY(spc_writer_flush(merge->writer));
    /* What was interned is freed before the tables are loaded, which keeps the peak lower. */
    spc_writer_destroy(merge->writer);
    merge->writer = NULL;
    spc_merged_code_free(&merge->code);
    SPC_TRY(spc_reader_load_written(into, merge->options));

    SPC_TRY(spc_writer_resume(&into->store, &into->model, &merge->writer));
    spc_recording_def timeline = spc_blank_recording();
    SPC_TRY(spc_merge_align(merge, at_zero, &timeline));
    SPC_TRY(spc_merge_write_runs(merge, &timeline));
    SPC_TRY(spc_write_symbol_level(merge->writer, merge->symbol_level));
    SPC_TRY(spc_writer_flush(merge->writer));
    return spc_reader_load_written(into, merge->options);
}
