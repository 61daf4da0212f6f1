#include "symbols/symbolize.h"

#include "base/parallel.h"
#include "binaries/spans.h"
#include "simpleperf/names.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/unit.h"
#include "symbols/go/go_levels.h"
#include "symbols/kernel/interrupts.h"

#include <stdatomic.h>

enum task_kind {
    NAME_MODULE,
    UNPACK_SECTION,
    LIST_UNITS
};

struct task {
    enum task_kind kind;
    spc_naming *naming; /* One ANONYMOUS module stands for them all. */
    spc_binary *debug_file;
    spc_dwarf_section_id section;
    uint64_t cost; /* A guess, in compressed bytes that take as long. */
};

struct job {
    const spc_model *model;
    spc_finder *finder;
    const spc_options *options;
    struct spc_simpleperf *simpleperf;
    spc_naming *namings; /* One for each module. */
    spc_site *sites;
    SPC_VEC(struct task) tasks;
    spc_arena *arenas; /* One for each job. */
    atomic_size_t tasks_done;
};

/* Leaves in `frames` those that have a module, by module and then by offset. */
static spc_error *sort_frames(const spc_model *model, spc_spans *frames)
{
    for (uint32_t i = 0; i < model->frames.count; i++) {
        const spc_frame_def *frame = &model->frames.items[i];
        if (!frame->is_marker && frame->module != SPC_NONE)
            SPC_TRY(SPC_VEC_PUSH(frames, (spc_span){spc_frame_lookup_offset(frame), 1, i}));
    }
    SPC_TRY(spc_spans_sort(frames));
    SPC_VEC_EACH (frame, frames)
        frame->start = model->frames.items[frame->value].module;
    return spc_spans_sort(frames);
}

static spc_error *place_sites(struct job *job, const spc_spans *frames)
{
    const spc_model *model = job->model;
    job->namings = calloc(model->modules.count + 1, sizeof *job->namings);
    job->sites = calloc(frames->count + 1, sizeof *job->sites);
    if (!job->namings || !job->sites)
        return spc_no_memory();
    size_t next = 0;
    for (uint32_t id = 0; id < model->modules.count; id++) {
        size_t first = next;
        for (; next < frames->count && frames->items[next].start == id; next++) {
            uint32_t frame = frames->items[next].value;
            job->sites[next] = (spc_site){
                .offset = spc_frame_lookup_offset(&model->frames.items[frame]), .frame = frame};
        }
        job->namings[id] = (spc_naming){job->finder, model, id, job->sites + first, next - first};
    }
    return NULL;
}

static spc_error *gather_sites(struct job *job)
{
    spc_spans frames = {0};
    spc_error *error = sort_frames(job->model, &frames);
    if (!error)
        error = place_sites(job, &frames);
    SPC_VEC_FREE(&frames);
    return error;
}

static bool needs_work(const struct job *job, spc_module_kind kind)
{
    /* Unwinding may have needed these, so their status matters even without names. */
    return job->options->symbols != SPC_SYMBOLS_NONE || kind == SPC_MODULE_FILE ||
           kind == SPC_MODULE_VDSO;
}

static spc_error *list_modules(struct job *job)
{
    enum {
        COST_OF_SITE = 64,
        COST_OF_KALLSYMS = 16 << 20
    };
    bool has_anonymous = false;
    for (size_t i = 0; i < job->model->modules.count; i++) {
        spc_naming *naming = &job->namings[i];
        spc_module_kind kind = job->model->modules.items[i].kind;
        if (!naming->site_count || !needs_work(job, kind) ||
            (kind == SPC_MODULE_ANONYMOUS && has_anonymous))
            continue;
        has_anonymous |= kind == SPC_MODULE_ANONYMOUS;
        uint64_t cost =
            kind == SPC_MODULE_KERNEL ? COST_OF_KALLSYMS : naming->site_count * COST_OF_SITE;
        SPC_TRY(SPC_VEC_PUSH(&job->tasks, (struct task){NAME_MODULE, naming, .cost = cost}));
    }
    return NULL;
}

static spc_error *find_debug_file(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    struct task *task = &job->tasks.items[index];
    if (spc_naming_module(task->naming)->kind != SPC_MODULE_FILE)
        return NULL;
    spc_located *located;
    SPC_TRY(spc_naming_locate(task->naming, &located));
    return located->binary ? spc_debug_info_file(job->finder, located, &task->debug_file) : NULL;
}

/* A large section takes longer than all else, so it must not wait for its module's turn. */
static spc_error *list_debug_files(struct job *job)
{
    size_t module_count = job->tasks.count;
    SPC_TRY(spc_parallel_for(job->options->jobs, module_count, find_debug_file, job));
    for (size_t i = 0; i < module_count; i++) {
        spc_binary *file = job->tasks.items[i].debug_file;
        for (spc_dwarf_section_id id = 0; file && id < SPC_DEBUG_SECTION_COUNT; id++) {
            uint64_t size = spc_dwarf_section_packed_size(file, id);
            if (size)
                SPC_TRY(
                    SPC_VEC_PUSH(&job->tasks, (struct task){UNPACK_SECTION, NULL, file, id, size}));
        }
        /* At no cost it comes last, when the sections that it waits for are under way. */
        if (file)
            SPC_TRY(SPC_VEC_PUSH(&job->tasks, (struct task){LIST_UNITS, NULL, file}));
    }
    return NULL;
}

/* The longest first, so that no thread is left with one at the end. */
static int compare_tasks(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    return (a->cost < b->cost) - (a->cost > b->cost);
}

static void name_kernel_symbol(spc_naming *naming)
{
    const spc_module_def *module = spc_naming_module(naming);
    for (size_t i = 0; *module->path && i < naming->site_count; i++)
        spc_site_set_function(&naming->sites[i], module->path, SPC_ORIGIN_RECORDING,
                              naming->sites[i].offset, module->map_size);
    naming->status = (spc_module_status){.was_sought = true, .match = SPC_MATCH_UNVERIFIED};
}

static spc_error *name_module(struct job *job, spc_naming *naming)
{
    switch (spc_naming_module(naming)->kind) {
    case SPC_MODULE_FILE:
    case SPC_MODULE_VDSO:
        return spc_name_file(naming);
    case SPC_MODULE_KERNEL:
        return spc_name_kernel(naming);
    case SPC_MODULE_KERNEL_MODULE:
        return spc_name_kernel_module(naming);
    case SPC_MODULE_KERNEL_SYMBOL:
        name_kernel_symbol(naming);
        break;
    case SPC_MODULE_ANONYMOUS:
        return spc_name_anonymous(job->namings, job->model->modules.count);
    case SPC_MODULE_JITDUMP:
        return spc_name_jitdump(naming);
    }
    return NULL;
}

static spc_error *name_module_again(struct job *job, spc_naming *naming)
{
    naming->located = NULL;
    naming->status = (spc_module_status){0};
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++)
        *site = (spc_site){.offset = site->offset, .frame = site->frame};
    return name_module(job, naming);
}

/* Fills the cache. Damage is reported later, for each module that needs the file. */
static spc_error *load_debug_file(const struct job *job, const struct task *task)
{
    const spc_dwarf_section *section;
    const spc_unit_index *units;
    spc_error *error =
        task->kind == LIST_UNITS
            ? spc_unit_index_of(task->debug_file, &units)
            : spc_dwarf_section_load(task->debug_file, task->section, job->options->jobs, &section);
    return spc_debug_info_explain(task->debug_file, spc_error_keep_fatal(error));
}

static spc_error *run_task(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    const struct task *task = &job->tasks.items[index];
    SPC_TRY(task->kind == NAME_MODULE ? name_module(job, task->naming)
                                      : load_debug_file(job, task));
    return spc_progress(job->options, "naming", atomic_fetch_add(&job->tasks_done, 1) + 1,
                        job->tasks.count);
}

static spc_error *name_functions(struct job *job)
{
    SPC_TRY(list_modules(job));
    if (job->options->symbols == SPC_SYMBOLS_FULL)
        SPC_TRY(list_debug_files(job));
    SPC_VEC_SORT(&job->tasks, compare_tasks);
    SPC_TRY(spc_parallel_for(job->options->jobs, job->tasks.count, run_task, job));
    SPC_TRY(spc_move_interrupted_sites(job->model, job->namings));
    for (size_t i = 0; i < job->model->modules.count; i++)
        if (job->namings[i].has_moved_sites)
            SPC_TRY(name_module_again(job, &job->namings[i]));
    return NULL;
}

static spc_error *prepare_dwarf(void *context, size_t index, unsigned worker)
{
    (void)worker;
    spc_naming *naming = ((struct job *)context)->tasks.items[index].naming;
    return naming && naming->located ? spc_debug_info_prepare(naming) : NULL;
}

static spc_error *complete_levels(void *context, size_t index, unsigned worker)
{
    (void)worker;
    spc_naming *naming = ((struct job *)context)->tasks.items[index].naming;
    if (!naming || !naming->located)
        return NULL;
    SPC_TRY(spc_debug_info_settle(naming));
    return spc_go_set_levels(naming);
}

static spc_error *find_levels(struct job *job)
{
    unsigned jobs = job->options->jobs;
    if (!(job->arenas = calloc(jobs, sizeof *job->arenas)))
        return spc_no_memory();
    SPC_TRY(spc_parallel_for(jobs, job->tasks.count, prepare_dwarf, job));
    SPC_TRY(
        spc_debug_info_resolve(job->namings, job->model->modules.count, job->options, job->arenas));
    return spc_parallel_for(jobs, job->tasks.count, complete_levels, job);
}

static spc_error *write_finder_warnings(const spc_finder *finder, spc_writer *writer)
{
    spc_warnings warnings = {0};
    spc_error *error = spc_finder_warn(finder, &warnings);
    if (!error)
        error = spc_write_warnings(writer, &warnings);
    spc_warnings_free(&warnings);
    return error;
}

static spc_error *run(struct job *job, spc_writer *writer)
{
    size_t count = job->model->modules.count;
    SPC_TRY(gather_sites(job));
    SPC_TRY(name_functions(job));
    for (size_t i = 0; job->simpleperf && i < count; i++)
        if (job->namings[i].site_count)
            spc_simpleperf_name(job->simpleperf, job->options, &job->namings[i]);
    if (job->options->symbols == SPC_SYMBOLS_FULL)
        SPC_TRY(find_levels(job));
    for (size_t i = 0; i < count; i++)
        if (job->namings[i].site_count)
            SPC_TRY(spc_naming_write(&job->namings[i], writer));
    SPC_TRY(write_finder_warnings(job->finder, writer));
    return spc_write_symbol_level(writer, SPC_MAX(job->model->symbol_level, job->options->symbols));
}

spc_error *spc_symbolize(const spc_model *model, spc_finder *finder, const spc_options *options,
                         spc_writer *writer)
{
    return spc_symbolize_recording(model, finder, NULL, options, writer);
}

spc_error *spc_symbolize_recording(const spc_model *model, spc_finder *finder,
                                   struct spc_simpleperf *simpleperf, const spc_options *options,
                                   spc_writer *writer)
{
    struct job job = {model, finder, options, simpleperf};
    spc_error *error = run(&job, writer);
    for (size_t i = 0; job.namings && i < model->modules.count; i++) {
        spc_debug_info_destroy(job.namings[i].debug);
        spc_arena_free(&job.namings[i].arena);
    }
    for (size_t i = 0; job.arenas && i < options->jobs; i++)
        spc_arena_free(&job.arenas[i]);
    free(job.arenas);
    free(job.namings);
    free(job.sites);
    SPC_VEC_FREE(&job.tasks);
    return error;
}
