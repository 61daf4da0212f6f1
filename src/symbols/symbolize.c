#include "symbols/symbolize.h"

#include "base/parallel.h"
#include "binaries/spans.h"
#include "simpleperf/names.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/go/go_levels.h"
#include "symbols/kernel/interrupts.h"

#include <stdatomic.h>

struct job {
    const spc_model *model;
    spc_finder *finder;
    const spc_options *options;
    struct spc_simpleperf *simpleperf;
    spc_naming *namings; /* One for each module. */
    spc_site *sites;
    SPC_VEC(spc_naming *) tasks; /* One ANONYMOUS module stands for them all. */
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

/* The kernel goes first: /proc/kallsyms is slow to produce, and others can be named meanwhile. */
static spc_error *list_tasks(struct job *job)
{
    bool has_anonymous = false;
    for (size_t i = 0; i < job->model->modules.count; i++) {
        spc_naming *naming = &job->namings[i];
        spc_module_kind kind = job->model->modules.items[i].kind;
        if (!naming->site_count || !needs_work(job, kind) ||
            (kind == SPC_MODULE_ANONYMOUS && has_anonymous))
            continue;
        has_anonymous |= kind == SPC_MODULE_ANONYMOUS;
        SPC_TRY(SPC_VEC_PUSH(&job->tasks, naming));
        if (kind == SPC_MODULE_KERNEL) {
            job->tasks.items[job->tasks.count - 1] = job->tasks.items[0];
            job->tasks.items[0] = naming;
        }
    }
    return NULL;
}

static void name_kernel_symbol(spc_naming *naming)
{
    const spc_module_def *module = spc_naming_module(naming);
    for (size_t i = 0; *module->path && i < naming->site_count; i++)
        spc_site_set_function(&naming->sites[i], module->path, SPC_ORIGIN_RECORDING,
                              naming->sites[i].offset, module->map_size);
    naming->status = (spc_module_status){.was_sought = true, .match = SPC_MATCH_UNVERIFIED};
}

static spc_error *name_by_kind(struct job *job, spc_naming *naming)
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

static spc_error *name_module(struct job *job, spc_naming *naming)
{
    SPC_TRY(name_by_kind(job, naming));
    if (!naming->located || job->options->symbols != SPC_SYMBOLS_FULL)
        return NULL;
    SPC_TRY(spc_debug_info_prepare(naming));
    return naming->debug ? NULL : spc_go_set_levels(naming);
}

static spc_error *name_module_again(struct job *job, spc_naming *naming)
{
    spc_debug_info_destroy(naming->debug);
    naming->debug = NULL;
    naming->located = NULL;
    naming->status = (spc_module_status){0};
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++)
        *site = (spc_site){.offset = site->offset, .frame = site->frame};
    return name_module(job, naming);
}

static spc_error *run_task(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    SPC_TRY(name_module(job, job->tasks.items[index]));
    return spc_progress(job->options, "naming", atomic_fetch_add(&job->tasks_done, 1) + 1,
                        job->tasks.count);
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
    SPC_TRY(list_tasks(job));
    SPC_TRY(spc_parallel_for(job->options->jobs, job->tasks.count, run_task, job));
    SPC_TRY(spc_move_interrupted_sites(job->model, job->namings));
    SPC_VEC_EACH (task, &job->tasks)
        if ((*task)->has_moved_sites)
            SPC_TRY(name_module_again(job, *task));
    for (size_t i = 0; job->simpleperf && i < count; i++)
        if (job->namings[i].site_count)
            spc_simpleperf_name(job->simpleperf, job->options, &job->namings[i]);
    SPC_TRY(spc_debug_info_resolve(job->namings, count, job->options));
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
    free(job.namings);
    free(job.sites);
    SPC_VEC_FREE(&job.tasks);
    return error;
}
