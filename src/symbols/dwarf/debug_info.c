#include "symbols/dwarf/debug_info.h"

#include "base/parallel.h"
#include "symbols/dwarf/folding.h"
#include "symbols/dwarf/unit.h"

#include <dwarf.h>
#include <stdatomic.h>

struct task {
    struct spc_debug_info *debug;
    spc_unit *unit;
    size_t first, count; /* Of debug->addresses. */
    spc_error *problem;
};

struct spc_debug_info {
    spc_naming *naming;
    const spc_unit_index *index, *supplement;
    spc_spans addresses; /* By unit, then by address. The value is a site. */
    SPC_VEC(struct task) tasks;
};

static spc_error *load(struct spc_debug_info *debug, spc_binary *file)
{
    if (file->supplement) {
        spc_binary *supplement;
        SPC_TRY(spc_finder_supplement(debug->naming->finder, file, &supplement));
        if (!supplement)
            return spc_fail(SPC_ERROR_EMPTY, "its dwz file %s was not found", file->supplement);
        SPC_TRY(spc_unit_index_of(supplement, &debug->supplement));
    }
    return spc_unit_index_of(file, &debug->index);
}

/* Leaves in debug->addresses the sites that have a unit, by unit, with the unit for a start. */
static spc_error *sort_by_unit(struct spc_debug_info *debug)
{
    const spc_naming *naming = debug->naming;
    spc_spans *addresses = &debug->addresses;
    for (uint32_t i = 0; i < naming->site_count; i++) {
        const spc_site *site = &naming->sites[i];
        const spc_span *range = site->is_in_elf && !site->symbol.level_count
                                    ? spc_spans_find(&debug->index->ranges, site->address)
                                    : NULL;
        if (range)
            SPC_TRY(SPC_VEC_PUSH(addresses, (spc_span){site->address, range->value, i}));
    }
    SPC_TRY(spc_spans_sort(addresses));
    SPC_VEC_EACH (address, addresses)
        address->start = address->size;
    return spc_spans_sort(addresses);
}

/* The largest first, so that no thread is left with one at the end. */
static int compare_tasks(const void *left, const void *right)
{
    const spc_unit *a = ((const struct task *)left)->unit, *b = ((const struct task *)right)->unit;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a > b) - (a < b);
}

static spc_error *plan(struct spc_debug_info *debug)
{
    SPC_TRY(sort_by_unit(debug));
    for (size_t i = 0; i < debug->addresses.count; i++) {
        spc_span *address = &debug->addresses.items[i];
        spc_unit *unit = &debug->index->units.items[address->start];
        if (!i || debug->tasks.items[debug->tasks.count - 1].unit != unit)
            SPC_TRY(SPC_VEC_PUSH(&debug->tasks, (struct task){debug, unit, i}));
        debug->tasks.items[debug->tasks.count - 1].count++;
        address->start = debug->naming->sites[address->value].address;
    }
    SPC_VEC_SORT(&debug->tasks, compare_tasks);
    return NULL;
}

spc_error *spc_debug_info_explain(const spc_binary *file, spc_error *error)
{
    if (spc_error_code(error) != SPC_ERROR_NO_MEMORY)
        return error;
    spc_error_destroy(error);
    return spc_fail(SPC_ERROR_NO_MEMORY,
                    "out of memory while reading the debug information of %s; --symbols names does "
                    "without it",
                    file->file->path);
}

/* SPC_ERROR_EMPTY stands for a further file that is missing, which has another remedy. */
static spc_error *blame(spc_naming *naming, spc_error *error)
{
    bool is_first_absence =
        spc_error_code(error) == SPC_ERROR_EMPTY && !naming->status.warning_code;
    SPC_TRY(
        spc_naming_blame(naming, naming->located->debug_file, SPC_WARN_BROKEN_DEBUG_INFO, error));
    if (is_first_absence)
        naming->status.advice = "for lines and inline frames, give its folder with --debug-dir";
    return NULL;
}

spc_error *spc_debug_info_file(spc_finder *finder, spc_located *located, spc_binary **out)
{
    SPC_TRY(spc_finder_debug_file(finder, located));
    spc_binary *file = located->debug_file;
    /* A kernel module's DWARF would have to be relocated first. */
    *out = file && spc_binary_has_dwarf(file) && file->type != ET_REL ? file : NULL;
    return NULL;
}

static spc_error *prepare(spc_naming *naming, spc_binary *file)
{
    struct spc_debug_info *debug = naming->debug = calloc(1, sizeof *debug);
    if (!debug)
        return spc_no_memory();
    debug->naming = naming;
    SPC_TRY(blame(naming, load(debug, file)));
    if (!debug->index)
        return NULL;
    if (debug->index->is_cut_short)
        SPC_TRY(blame(naming, spc_fail(SPC_ERROR_CORRUPT, "its debug information is damaged")));
    return plan(debug);
}

spc_error *spc_debug_info_prepare(spc_naming *naming)
{
    spc_binary *file;
    SPC_TRY(spc_debug_info_file(naming->finder, naming->located, &file));
    return file ? spc_debug_info_explain(file, prepare(naming, file)) : NULL;
}

static spc_error *look_up(spc_unit_lookup *lookup)
{
    spc_dwarf_unit *own = &lookup->own;
    *own = (spc_dwarf_unit){&lookup->work->reader, lookup->index->sections,
                            lookup->supplement ? lookup->supplement->sections.of[SPC_DEBUG_STR]
                                               : NULL};
    spc_abbreviations_trim(own->reader);
    if (!spc_dwarf_unit_open(own, lookup->unit->offset, 0))
        return spc_dwarf_check(own->reader);
    lookup->entries = *own;
    /* Lines without the inline frames would put a callee's line in its caller. */
    if (own->type == DW_UT_skeleton || own->values.of[SPC_AT_DWO_NAME].form)
        SPC_TRY(spc_split_open(lookup));
    SPC_TRY(spc_unit_find_scopes(lookup));
    /* The inline frames are of use without the lines. */
    spc_error *lines = spc_line_table_read(&lookup->unit->lines, own, &lookup->work->lines);
    spc_error *error = spc_unit_set_levels(lookup);
    spc_error_destroy(error ? lines : NULL);
    return error ? error : lines;
}

static size_t memory_of(const spc_unit *unit)
{
    return spc_line_table_memory(&unit->lines) + spc_spans_memory(&unit->outer.functions) +
           spc_spans_memory(&unit->nested.functions);
}

static spc_error *work_on_unit(const struct task *task, spc_unit_workspace *work)
{
    const struct spc_debug_info *debug = task->debug;
    spc_unit_lookup lookup = {debug->naming,
                              debug->index,
                              debug->supplement,
                              task->unit,
                              debug->addresses.items + task->first,
                              task->count,
                              work};
    pthread_mutex_lock(&task->unit->lock);
    size_t before = memory_of(task->unit);
    spc_error *error = look_up(&lookup);
    size_t growth = memory_of(task->unit) - before;
    pthread_mutex_unlock(&task->unit->lock);
    spc_cached_file_charge(debug->naming->located->debug_file->file, SPC_INDEX_UNITS, growth);
    spc_error_destroy(spc_dwarf_check(&work->reader));
    return error;
}

struct crew {
    const spc_options *options;
    SPC_VEC(struct task *) tasks;
    SPC_VEC(spc_unit_workspace) workspaces;
    atomic_size_t tasks_done;
};

static spc_error *run_task(void *context, size_t index, unsigned worker)
{
    struct crew *crew = context;
    struct task *task = crew->tasks.items[index];
    spc_error *error = work_on_unit(task, &crew->workspaces.items[worker]);
    if (spc_error_code(error) == SPC_ERROR_NO_MEMORY)
        return spc_debug_info_explain(task->debug->naming->located->debug_file, error);
    task->problem = error;
    return spc_progress(crew->options, "finding lines", atomic_fetch_add(&crew->tasks_done, 1) + 1,
                        crew->tasks.count);
}

static spc_error *run_tasks(struct crew *crew, spc_naming *namings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; namings[i].debug && j < namings[i].debug->tasks.count; j++)
            SPC_TRY(SPC_VEC_PUSH(&crew->tasks, &namings[i].debug->tasks.items[j]));
    SPC_TRY(SPC_VEC_RESIZE(&crew->workspaces, SPC_MIN(crew->options->jobs, crew->tasks.count)));
    return spc_parallel_for((unsigned)crew->workspaces.count, crew->tasks.count, run_task, crew);
}

void spc_unit_workspace_free(spc_unit_workspace *work)
{
    spc_dwarf_reader_free(&work->reader);
    SPC_VEC_FREE(&work->ranges);
    SPC_VEC_FREE(&work->scopes);
    SPC_VEC_FREE(&work->innermost);
    spc_forget_outlines(work);
    spc_buffer_free(&work->lines.program);
    spc_buffer_free(&work->lines.path);
}

spc_error *spc_debug_info_resolve(spc_naming *namings, size_t count, const spc_options *options,
                                  spc_arena *arenas)
{
    struct crew crew = {options};
    spc_error *error = run_tasks(&crew, namings, count);
    for (size_t i = 0; i < crew.workspaces.count; i++) {
        arenas[i] = crew.workspaces.items[i].arena;
        spc_unit_workspace_free(&crew.workspaces.items[i]);
    }
    SPC_VEC_FREE(&crew.workspaces);
    SPC_VEC_FREE(&crew.tasks);
    return error;
}

spc_error *spc_debug_info_settle(spc_naming *naming)
{
    struct spc_debug_info *debug = naming->debug;
    if (!debug || !debug->index)
        return NULL;
    SPC_VEC_EACH (task, &debug->tasks) {
        spc_error *problem = task->problem;
        task->problem = NULL;
        SPC_TRY(blame(naming, problem));
    }
    return spc_settle_folded_functions(naming, debug->index->may_be_folded);
}

void spc_debug_info_destroy(struct spc_debug_info *debug)
{
    if (!debug)
        return;
    SPC_VEC_EACH (task, &debug->tasks)
        spc_error_destroy(task->problem);
    SPC_VEC_FREE(&debug->tasks);
    SPC_VEC_FREE(&debug->addresses);
    free(debug);
}
