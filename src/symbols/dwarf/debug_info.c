#include "symbols/dwarf/debug_info.h"

#include "base/parallel.h"
#include "symbols/dwarf/folding.h"
#include "symbols/dwarf/unit.h"

#include <dwarf.h>
#include <stdatomic.h>

/* Cached with the debug file. */
struct unit_index {
    SPC_VEC(spc_unit) units; /* Those that have code. */
    spc_spans ranges;        /* The value is a unit. */
    bool is_cut_short;
    bool may_be_folded; /* By the linker, which left ranges outside the code or on each other. */
};

struct task {
    struct spc_debug_info *debug;
    spc_unit *unit;
    size_t first, count; /* Of debug->addresses. */
    spc_arena arena;
    spc_error *problem;
};

struct spc_debug_info {
    spc_naming *naming;
    const spc_dwarf_image *image, *supplement;
    struct unit_index *index;
    spc_spans addresses; /* By unit, then by address. The value is a site. */
    SPC_VEC(struct task) tasks;
};

/* A thread's handles on the module that it last worked on. */
struct reader {
    const struct spc_debug_info *debug;
    spc_dwarf_handle main, supplement;
};

static void close_reader(struct reader *reader)
{
    spc_dwarf_close(&reader->main);
    spc_dwarf_close(&reader->supplement);
    reader->debug = NULL;
}

static spc_error *open_reader(struct reader *reader, const struct spc_debug_info *debug)
{
    if (reader->debug == debug)
        return NULL;
    close_reader(reader);
    SPC_TRY(spc_dwarf_open(debug->image, &reader->main));
    if (debug->supplement) {
        SPC_TRY(spc_dwarf_open(debug->supplement, &reader->supplement));
        dwarf_setalt(reader->main.dwarf, reader->supplement.dwarf);
    }
    reader->debug = debug;
    return NULL;
}

struct indexing {
    struct unit_index *index;
    struct reader reader;
    spc_unit_lookup lookup;
};

static spc_error *add_unit(struct indexing *indexing, Dwarf_Off offset, Dwarf_Off end)
{
    struct unit_index *index = indexing->index;
    Dwarf_Die die;
    if (!dwarf_offdie(indexing->reader.main.dwarf, offset, &die) || dwarf_tag(&die) <= 0)
        return spc_dwarf_failure("debug information");
    SPC_TRY(spc_unit_ranges(&indexing->lookup, &die));
    if (!indexing->lookup.ranges.count)
        return NULL;
    SPC_VEC_EACH (range, &indexing->lookup.ranges)
        SPC_TRY(SPC_VEC_PUSH(&index->ranges,
                             (spc_span){range->start, range->size, (uint32_t)index->units.count}));
    return SPC_VEC_PUSH(&index->units, (spc_unit){offset, end - offset});
}

/* Not from .debug_aranges, which clang leaves out and mixed links have in part. */
static spc_error *list_units(void *context)
{
    struct indexing *indexing = context;
    Dwarf_Off at = 0, next;
    size_t header_size;
    int result;
    while ((result = dwarf_next_unit(indexing->reader.main.dwarf, at, &next, &header_size, NULL,
                                     NULL, NULL, NULL, NULL, NULL)) == 0) {
        spc_error *error = add_unit(indexing, at + header_size, next);
        indexing->index->is_cut_short |= error != NULL;
        SPC_TRY(spc_error_keep_fatal(error));
        at = next;
    }
    indexing->index->is_cut_short |= result < 0;
    spc_spans *ranges = &indexing->index->ranges;
    SPC_TRY(spc_spans_sort(ranges));
    indexing->index->may_be_folded = indexing->lookup.saw_discarded;
    for (size_t i = 1; i < ranges->count; i++)
        indexing->index->may_be_folded |= ranges->items[i - 1].start == ranges->items[i].start;
    return NULL;
}

static spc_error *build_index(void *data, void *context, size_t *size)
{
    const struct spc_debug_info *debug = context;
    struct unit_index *index = data;
    struct indexing indexing = {index, .lookup = {.image = debug->image}};
    spc_error *error = open_reader(&indexing.reader, debug);
    if (!error)
        error = spc_dwarf_guard(list_units, &indexing);
    close_reader(&indexing.reader);
    SPC_VEC_FREE(&indexing.lookup.ranges);
    SPC_VEC_EACH (unit, &index->units)
        pthread_mutex_init(&unit->lock, NULL);
    *size = index->units.capacity * sizeof(spc_unit) + spc_spans_memory(&index->ranges);
    return error;
}

static void destroy_index(void *data)
{
    struct unit_index *index = data;
    SPC_VEC_EACH (unit, &index->units) {
        spc_line_table_free(&unit->lines);
        SPC_VEC_FREE(&unit->outer.functions);
        SPC_VEC_FREE(&unit->nested.functions);
        pthread_mutex_destroy(&unit->lock);
    }
    SPC_VEC_FREE(&index->units);
    SPC_VEC_FREE(&index->ranges);
    free(index);
}

static spc_error *load(struct spc_debug_info *debug, spc_binary *file)
{
    static const spc_index_type type = {SPC_INDEX_UNITS, sizeof(struct unit_index), build_index,
                                        destroy_index};
    if (file->supplement) {
        spc_binary *supplement;
        SPC_TRY(spc_finder_supplement(debug->naming->finder, file, &supplement));
        if (!supplement)
            return spc_fail(SPC_ERROR_EMPTY, "its dwz file %s was not found", file->supplement);
        SPC_TRY(spc_binary_dwarf_image(supplement, &debug->supplement));
    }
    SPC_TRY(spc_binary_dwarf_image(file, &debug->image));
    void *index;
    SPC_TRY(spc_cached_file_index(file->file, &type, debug, &index));
    debug->index = index;
    return NULL;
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

spc_error *spc_debug_info_prepare(spc_naming *naming)
{
    SPC_TRY(spc_finder_debug_file(naming->finder, naming->located));
    spc_binary *file = naming->located->debug_file;
    /* A kernel module's DWARF would have to be relocated first. */
    if (!file || !spc_binary_has_dwarf(file) || file->type == ET_REL)
        return NULL;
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

struct attempt {
    struct task *task;
    Dwarf *dwarf;
    spc_unit_lookup lookup;
};

static spc_error *look_up(void *context)
{
    struct attempt *attempt = context;
    spc_unit_lookup *lookup = &attempt->lookup;
    uint8_t type;
    if (!dwarf_offdie(attempt->dwarf, lookup->unit->offset, &lookup->die) ||
        dwarf_cu_info(lookup->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) != 0)
        return spc_dwarf_failure("debug information");
    lookup->root = lookup->die;
    /* Lines without the inline frames would put a callee's line in its caller. */
    if (type == DW_UT_skeleton || dwarf_hasattr(&lookup->die, DW_AT_GNU_dwo_name))
        SPC_TRY(spc_split_open(lookup));
    SPC_TRY(spc_unit_find_scopes(lookup));
    attempt->task->problem = spc_unit_read_lines(lookup);
    return spc_unit_set_levels(lookup);
}

static size_t memory_of(const spc_unit *unit)
{
    return spc_spans_memory(&unit->lines.rows) + spc_spans_memory(&unit->lines.sequences) +
           unit->lines.row_ends.capacity * sizeof(size_t) + unit->lines.arena.total +
           spc_spans_memory(&unit->outer.functions) + spc_spans_memory(&unit->nested.functions);
}

static spc_error *work_on_unit(struct task *task, Dwarf *dwarf)
{
    const struct spc_debug_info *debug = task->debug;
    struct attempt attempt = {task,
                              dwarf,
                              {debug->naming, debug->image, task->unit,
                               debug->addresses.items + task->first, task->count, &task->arena}};
    pthread_mutex_lock(&task->unit->lock);
    size_t before = memory_of(task->unit);
    spc_error *error = spc_dwarf_guard(look_up, &attempt);
    size_t growth = memory_of(task->unit) - before;
    pthread_mutex_unlock(&task->unit->lock);
    spc_cached_file_charge(debug->image->binary->file, SPC_INDEX_UNITS, growth);
    spc_split_close(&attempt.lookup.split);
    SPC_VEC_FREE(&attempt.lookup.ranges);
    SPC_VEC_FREE(&attempt.lookup.scopes);
    SPC_VEC_FREE(&attempt.lookup.innermost);
    spc_buffer_free(&attempt.lookup.path);
    return error;
}

struct crew {
    const spc_options *options;
    SPC_VEC(struct task *) tasks;
    SPC_VEC(struct reader) readers;
    atomic_size_t tasks_done;
};

static spc_error *run_task(void *context, size_t index, unsigned worker)
{
    struct crew *crew = context;
    struct task *task = crew->tasks.items[index];
    struct reader *reader = &crew->readers.items[worker];
    spc_error *error = open_reader(reader, task->debug);
    if (!error)
        error = work_on_unit(task, reader->main.dwarf);
    if (spc_error_code(error) == SPC_ERROR_NO_MEMORY)
        return error;
    if (error)
        task->problem = error;
    return spc_progress(crew->options, "finding lines", atomic_fetch_add(&crew->tasks_done, 1) + 1,
                        crew->tasks.count);
}

static spc_error *run_tasks(struct crew *crew, spc_naming *namings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; namings[i].debug && j < namings[i].debug->tasks.count; j++)
            SPC_TRY(SPC_VEC_PUSH(&crew->tasks, &namings[i].debug->tasks.items[j]));
    SPC_TRY(SPC_VEC_RESIZE(&crew->readers, crew->options->jobs));
    SPC_TRY(spc_parallel_for(crew->options->jobs, crew->tasks.count, run_task, crew));
    SPC_VEC_EACH (task, &crew->tasks) {
        spc_error *problem = (*task)->problem;
        (*task)->problem = NULL;
        SPC_TRY(blame((*task)->debug->naming, problem));
    }
    for (size_t i = 0; i < count; i++)
        if (namings[i].debug && namings[i].debug->index)
            SPC_TRY(
                spc_settle_folded_functions(&namings[i], namings[i].debug->index->may_be_folded));
    return NULL;
}

spc_error *spc_debug_info_resolve(spc_naming *namings, size_t count, const spc_options *options)
{
    struct crew crew = {options};
    spc_error *error = run_tasks(&crew, namings, count);
    SPC_VEC_EACH (reader, &crew.readers)
        close_reader(reader);
    SPC_VEC_FREE(&crew.readers);
    SPC_VEC_FREE(&crew.tasks);
    return error;
}

void spc_debug_info_destroy(struct spc_debug_info *debug)
{
    if (!debug)
        return;
    SPC_VEC_EACH (task, &debug->tasks) {
        spc_arena_free(&task->arena);
        spc_error_destroy(task->problem);
    }
    SPC_VEC_FREE(&debug->tasks);
    SPC_VEC_FREE(&debug->addresses);
    free(debug);
}
