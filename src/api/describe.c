/* Fills in the structs that the public accessors hand out. */
#include "analysis/diagnose.h"
#include "api/handle.h"
#include "base/text.h"

#include <inttypes.h>

static void describe_summary(spc_spool *spool, const spc_census *census)
{
    const spc_view *view = spool->view;
    const spc_recording_def *recording = &view->model->recording;
    bool is_timed = recording->flags & SPC_RECORDING_TIMED;
    spool->summary = (spc_summary){
        .command = recording->command,
        .hostname = recording->hostname,
        .os_release = recording->os_release,
        .architecture = recording->architecture,
        .cpu_name = recording->cpu_name,
        .perf_version = recording->perf_version,
        .cpu_count = recording->cpu_count,
        .main_event = view->main_event,
        .start_time = view->start_time,
        .duration = is_timed ? view->end_time - view->start_time : 0,
        .samples = census->samples,
        .lost_records = recording->lost_records,
        .frames = census->frames,
        .named_frames = census->named_frames,
        .stitched_stacks = view->stitched_stacks,
        .title = view->title,
    };
}

/* Gives each event its slice of one array of names, filling the slices from their ends. */
static spc_error *list_perf_names(spc_spool *spool)
{
    const spc_model *model = spool->view->model;
    size_t event_count = model->events.count;
    size_t *starts = spc_arena_alloc(&spool->arena, event_count, sizeof *starts);
    const char **names =
        spc_arena_alloc(&spool->arena, model->sources.count + event_count, sizeof *names);
    if (!starts || !names)
        return spc_no_memory();
    SPC_VEC_EACH (source, &model->sources)
        starts[source->event] += *source->perf_name != '\0';
    for (size_t i = 1; i < event_count; i++)
        starts[i] += starts[i - 1] + 1;
    for (size_t i = model->sources.count; i-- > 0;) {
        const spc_source_def *source = &model->sources.items[i];
        if (*source->perf_name)
            names[--starts[source->event]] = source->perf_name;
    }
    for (size_t i = 0; i < event_count; i++)
        spool->events[i].perf_names = names + starts[i];
    return NULL;
}

static spc_error *describe_events(spc_spool *spool)
{
    const spc_view *view = spool->view;
    size_t count = view->model->events.count;
    spool->events = spc_arena_alloc(&spool->arena, count, sizeof *spool->events);
    if (!spool->events)
        return spc_no_memory();
    for (size_t i = 0; i < count; i++) {
        const spc_event_def *event = &view->model->events.items[i];
        spool->events[i] = (spc_event){
            .name = event->name,
            .unit = event->flags & SPC_EVENT_IN_NANOSECONDS ? "nanoseconds" : "count",
            .samples = view->events[i].samples,
            .weight = view->events[i].weight,
        };
    }
    return list_perf_names(spool);
}

static const char *hexadecimal(spc_arena *arena, const spc_build_id *id)
{
    char *text = spc_arena_alloc(arena, 2 * (size_t)id->size + 1, 1);
    if (text)
        spc_text_hex(id->bytes, id->size, text);
    return text;
}

/* Anonymous memory goes by the name of its process's perf map, as it does in perf. */
static const char *path_of(spc_arena *arena, const spc_module_def *module)
{
    if (module->kind != SPC_MODULE_ANONYMOUS || module->pid < 0)
        return module->path;
    return spc_arena_printf(arena, "/tmp/perf-%" PRId32 ".map", module->pid);
}

static spc_error *describe_modules(spc_spool *spool, const spc_census *census)
{
    static const char *const nowhere[] = {NULL};
    static const char *const matches[] = {
        [SPC_MATCH_MISSING] = "missing",       [SPC_MATCH_MISMATCH] = "mismatch",
        [SPC_MATCH_UNVERIFIED] = "unverified", [SPC_MATCH_INODE] = "inode",
        [SPC_MATCH_BUILD_ID] = "build_id",
    };
    const spc_model *model = spool->view->model;
    spool->modules = spc_arena_alloc(&spool->arena, model->modules.count, sizeof *spool->modules);
    if (!spool->modules)
        return spc_no_memory();
    for (size_t i = 0; i < model->modules.count; i++) {
        const spc_module_def *module = &model->modules.items[i];
        const spc_module_status *status = &model->module_statuses.items[i];
        /* The file's own id has no padding, and stands in where the recording has none. */
        bool has_file_id = status->match >= SPC_MATCH_INODE && status->build_id.size;
        const spc_build_id *id = has_file_id ? &status->build_id : &module->build_id;
        spool->modules[i] = (spc_module){
            .path = path_of(&spool->arena, module),
            .build_id = hexadecimal(&spool->arena, id),
            .match = matches[status->was_sought ? status->match : SPC_MATCH_UNVERIFIED],
            .file = *status->file ? status->file : NULL,
            .searched = status->searched ? status->searched : nowhere,
            .samples = census->modules[i].samples,
        };
        if (!spool->modules[i].path || !spool->modules[i].build_id)
            return spc_no_memory();
    }
    return NULL;
}

static spc_error *describe_threads(spc_spool *spool)
{
    const spc_model *model = spool->view->model;
    spool->threads = spc_arena_alloc(&spool->arena, model->threads.count, sizeof *spool->threads);
    if (!spool->threads)
        return spc_no_memory();
    for (size_t i = 0; i < model->threads.count; i++) {
        const spc_thread_def *thread = &model->threads.items[i];
        const spc_process_def *process = &model->processes.items[thread->process];
        const spc_view_thread *seen = &spool->view->threads[i];
        spool->threads[i] = (spc_thread){
            .pid = process->pid,
            .tid = thread->tid,
            .name = thread->name,
            .process_name = process->name,
            .start_time = seen->start_time,
            .end_time = seen->end_time,
            .samples = seen->samples,
            .on_cpu_time = seen->on_cpu_time,
            .off_cpu_time = seen->off_cpu_time,
            .unknown_time = seen->unknown_time,
            .run = model->runs.count ? process->run : SPC_NONE,
        };
    }
    return NULL;
}

static spc_error *describe_frames(spc_spool *spool)
{
    const spc_model *model = spool->view->model;
    spool->frames = spc_arena_alloc(&spool->arena, model->frames.count, sizeof *spool->frames);
    if (!spool->frames)
        return spc_no_memory();
    for (size_t i = 0; i < model->frames.count; i++) {
        const spc_frame_def *frame = &model->frames.items[i];
        const spc_view_frame *seen = &spool->view->frames[i];
        spool->frames[i] = (spc_frame){
            .offset = frame->is_marker ? 0 : frame->offset,
            .module = frame->module,
            .mode = (spc_mode)frame->mode,
            .is_return_address = frame->is_return_address,
            .kind = seen->kind,
            .origin = seen->origin,
            .location_count = seen->line_count,
        };
    }
    return NULL;
}

static spc_error *describe_locations(spc_spool *spool)
{
    const spc_view *view = spool->view;
    spool->locations = spc_arena_alloc(&spool->arena, view->lines.count, sizeof *spool->locations);
    if (!spool->locations)
        return spc_no_memory();
    for (size_t i = 0; i < view->lines.count; i++) {
        const spc_view_function *function = &view->functions.items[view->lines.items[i].function];
        spool->locations[i] = (spc_location){
            .name = spc_view_text(view, function->name),
            .system_name = spc_view_text(view, function->system_name),
            .file = spc_view_text(view, function->file),
            .line = view->lines.items[i].line,
            .start_line = function->start_line,
            .function = view->lines.items[i].function,
        };
    }
    return NULL;
}

static spc_error *describe_labels(spc_arena *arena, const spc_label_def *labels, size_t count,
                                  spc_label **out)
{
    if (!(*out = spc_arena_alloc(arena, count, sizeof **out)))
        return spc_no_memory();
    for (size_t i = 0; i < count; i++)
        (*out)[i] = (spc_label){labels[i].key, labels[i].value};
    return NULL;
}

static spc_error *describe_runs(spc_spool *spool)
{
    const spc_model *model = spool->view->model;
    spool->runs = spc_arena_alloc(&spool->arena, model->runs.count, sizeof *spool->runs);
    spool->labels =
        (spc_label **)spc_arena_alloc(&spool->arena, model->runs.count + 1, sizeof(spc_label *));
    if (!spool->runs || !spool->labels)
        return spc_no_memory();
    for (size_t i = 0; i < model->runs.count; i++) {
        const spc_run_def *run = &model->runs.items[i];
        spool->runs[i] =
            (spc_merged_run){run->name, run->recording.command, run->recording.hostname};
        SPC_TRY(
            describe_labels(&spool->arena, run->labels, run->label_count, &spool->labels[i + 1]));
    }
    return describe_labels(&spool->arena, model->labels.items, model->labels.count,
                           &spool->labels[0]);
}

static spc_error *judge(spc_spool *spool, const spc_view *view)
{
    spc_census census;
    SPC_TRY(spc_census_take(view, SPC_NONE, &spool->arena, &census));
    describe_summary(spool, &census);
    SPC_TRY(describe_modules(spool, &census));
    return spc_diagnose(view, &census, spool->modules, &spool->recording_origin, &spool->warnings);
}

/* Stacks that the user has cut short would be mistaken for those of a poor recording. */
static spc_error *judge_whole_stacks(spc_spool *spool)
{
    const spc_options *options = spool->options;
    if (!options->root.count && !options->hide.count && !options->collapse_recursion)
        return judge(spool, spool->view);
    spc_view *whole;
    spc_view_free_census_data(spool->view);
    SPC_TRY(spc_view_create_unshaped(spool->view->reader, options, &whole));
    spc_error *error = judge(spool, whole);
    spc_view_destroy(whole);
    return error;
}

spc_error *spc_describe(spc_spool *spool)
{
    SPC_TRY(describe_events(spool));
    SPC_TRY(describe_threads(spool));
    SPC_TRY(describe_frames(spool));
    SPC_TRY(describe_locations(spool));
    SPC_TRY(describe_runs(spool));
    SPC_TRY(judge_whole_stacks(spool));
    spc_view_free_census_data(spool->view);
    spool->view->warnings = &spool->warnings;
    return NULL;
}
