#include "analysis/diagnose.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LARGEST_STACK_COPY = 65528,
    MODULES_NAMED = 8 /* For each code. The rest share one warning. */
};

struct diagnosis {
    const spc_view *view;
    const spc_census *census;
    const spc_module *modules;
    const spc_input_origin *origin;
    spc_warnings *warnings;
    size_t settled;     /* The codes of this many warnings are not given again. */
    uint64_t explained; /* Truncated stacks that a module's warning accounts for. */
};

struct share {
    char text[32];
};

/* Rounds down, so that "100%" means all. Integers keep the locale out of it. */
static struct share share_of(uint64_t part, uint64_t whole)
{
    struct share share;
    unsigned tenths = part >= whole ? 1000 : (unsigned)((double)part * 1000 / (double)whole);
    if (tenths == 0)
        snprintf(share.text, sizeof share.text, "under 0.1%%");
    else if (tenths < 100 && tenths % 10)
        snprintf(share.text, sizeof share.text, "%u.%u%%", tenths / 10, tenths % 10);
    else
        snprintf(share.text, sizeof share.text, "%u%%", tenths / 10);
    return share;
}

static bool is_noticeable(uint64_t part, uint64_t whole)
{
    return part && (double)part * 200 >= (double)whole;
}

/* Every recording has a few cut stacks, from the start and end of its processes. */
static bool are_many_stacks(const struct diagnosis *diagnosis, uint64_t count, double least)
{
    double share = (double)count / (double)SPC_MAX(diagnosis->census->samples, 1);
    return (share >= 0.25 && diagnosis->census->event == SPC_NONE) ||
           (share >= least && count >= 5);
}

static bool has_warning(const struct diagnosis *diagnosis, const char *code)
{
    SPC_VEC_EACH (warning, &diagnosis->warnings->list)
        if (strcmp((*warning)->code, code) == 0)
            return true;
    return false;
}

/* Warns of the samples of the census, which it names if they are one event's. */
SPC_PRINTF(3, 4)
static spc_error *warn(const struct diagnosis *diagnosis, const char *code, const char *format, ...)
{
    for (size_t i = 0; i < diagnosis->settled; i++)
        if (strcmp(diagnosis->warnings->list.items[i]->code, code) == 0)
            return NULL;
    char message[5 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const char *event = spc_view_event_name(diagnosis->view, diagnosis->census->event);
    return spc_warn(diagnosis->warnings, code, "%s%s%s", event, *event ? ": " : "", message);
}

static bool counts_event(const struct diagnosis *diagnosis, size_t event)
{
    uint32_t only = diagnosis->census->event;
    return only == SPC_NONE ? diagnosis->view->events[event].samples > 0 : only == event;
}

static spc_error *check_losses(const struct diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    uint64_t lost = view->model->recording.lost_records;
    char kept[64] = ""; /* No filter applies to the losses, so a filtered count does not compare. */
    if (!spc_options_have_filters(view->options))
        snprintf(kept, sizeof kept, ", beside %" PRIu64 " sample%s kept",
                 diagnosis->census->samples, diagnosis->census->samples == 1 ? "" : "s");
    if (lost)
        SPC_TRY(spc_warn(diagnosis->warnings, SPC_WARN_LOST_RECORDS,
                         "%" PRIu64 " record%s lost while recording%s; record with larger buffers "
                         "(-m 16M) or a lower rate (-F)",
                         lost, lost == 1 ? " was" : "s were", kept));
    if (!is_noticeable(view->throttled_time, view->end_time - view->start_time))
        return NULL;
    uint64_t microseconds = view->throttled_time / 1000;
    return spc_warn(
        diagnosis->warnings, SPC_WARN_THROTTLED,
        "the kernel throttled sampling for %" PRIu64 ".%03u ms, summed over CPUs and "
        "events; record at a lower rate (-F), or raise kernel.perf_event_max_sample_rate",
        microseconds / 1000, (unsigned)(microseconds % 1000));
}

static bool counts_gaps(const spc_view *view)
{
    return view->model->events.items[view->main_event].kind == SPC_EVENT_OFF_CPU;
}

static spc_error *check_call_graphs(const struct diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    const spc_event_def *events = view->model->events.items;
    const spc_census *census = diagnosis->census;
    if (counts_gaps(view)) /* A gap does not say which event's stack it has. */
        return census->stackless <= census->samples / 2
                   ? NULL
                   : warn(diagnosis, SPC_WARN_NO_CALL_GRAPH,
                          "%s of waits have no stack; record with -g -e sched:sched_switch, and "
                          "give a frequency to its own event, as in cpu-clock/freq=999/, not with "
                          "-F",
                          share_of(census->stackless, census->samples).text);
    bool has_call_graphs = false;
    uint64_t others = 0; /* Samples that were not walked by frame pointers. */
    for (size_t i = 0; i < view->model->events.count; i++) {
        if (events[i].kind == SPC_EVENT_OFF_CPU || !counts_event(diagnosis, i))
            continue;
        has_call_graphs |= events[i].stack_method != SPC_STACKS_NONE;
        if (events[i].stack_method != SPC_STACKS_FRAME_POINTERS)
            others += view->events[i].samples;
    }
    if (!has_call_graphs && events[view->main_event].kind == SPC_EVENT_SAMPLED)
        return warn(diagnosis, SPC_WARN_NO_CALL_GRAPH,
                    "no call graphs were recorded, so functions have no callers; record with "
                    "--call-graph dwarf, or with -g if the program keeps frame pointers");

    /*
     * Code without frame pointers gives the sampled address, then nothing or addresses that lie
     * in no mapping. Junk beyond real callers is ordinary: few C libraries keep frame pointers.
     */
    uint64_t broken = census->callerless - SPC_MIN(census->callerless, others);
    uint64_t walked = census->user_samples - SPC_MIN(census->user_samples, others);
    if (broken < 20 || broken < walked / 2 || broken < diagnosis->census->samples / 10)
        return NULL;
    return warn(diagnosis, SPC_WARN_BROKEN_FRAME_POINTERS,
                "%s of user stacks have no callers, as in code without frame pointers; record "
                "with --call-graph dwarf, or build with -fno-omit-frame-pointer",
                share_of(broken, walked).text);
}

static spc_error *check_mappings(const struct diagnosis *diagnosis)
{
    uint64_t unmapped = diagnosis->census->unmapped;
    if (unmapped < 5 || !are_many_stacks(diagnosis, unmapped, 0.05))
        return NULL;
    return warn(diagnosis, SPC_WARN_MISSING_MAPPINGS,
                "%s of samples lie in code whose mapping it does not hold, so they have no "
                "names; %s",
                share_of(unmapped, diagnosis->census->samples).text,
                diagnosis->view->model->recording.lost_records
                    ? "record with larger buffers (-m 16M)"
                    : "with --overwrite or --switch-output, attach to the running program "
                      "with -p or -a");
}

static uint64_t stacks_cut_by_full_copy(const spc_census *census)
{
    uint64_t count = census->unwind_counts[SPC_UNWIND_STACK_COPY_TOO_SMALL];
    return count - SPC_MIN(count, census->copies_that_had_room);
}

static spc_error *check_stack_copy(const struct diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    uint64_t cut = stacks_cut_by_full_copy(diagnosis->census);
    if (!are_many_stacks(diagnosis, cut, 0.02))
        return NULL;
    uint64_t size = 0;
    for (size_t i = 0; i < view->model->events.count; i++)
        if (counts_event(diagnosis, i) || counts_gaps(view))
            size = SPC_MAX(size, view->model->events.items[i].stack_copy_size);
    struct share share = share_of(cut, diagnosis->census->samples);
    if (size >= LARGEST_STACK_COPY)
        return warn(diagnosis, SPC_WARN_STACK_COPY_TOO_SMALL,
                    "%s of stacks were cut by the 64 kB stack copy, the largest there is; "
                    "build with -fno-omit-frame-pointer and record with -g",
                    share.text);
    bool is_round = size % 1024 == 0;
    return warn(diagnosis, SPC_WARN_STACK_COPY_TOO_SMALL,
                "%s of stacks were cut by the %" PRIu64 " %s stack copy; record with "
                "--call-graph dwarf,%" PRIu64,
                share.text, is_round ? size / 1024 : size, is_round ? "kB" : "byte",
                SPC_MIN(SPC_MAX(size * 4, 8192), LARGEST_STACK_COPY));
}

static const char *const truncation_reasons[] = {
    [SPC_UNWIND_STACK_COPY_TOO_SMALL] =
        "where the copied stack lacks the caller, and a larger copy will not help; for an "
        "alternate signal stack or an untouched page, build with -fno-omit-frame-pointer and "
        "record with -g; assembly that unwinds through the red zone has no remedy",
    [SPC_UNWIND_MISSING_BINARY] =
        "in code whose binary was not found; convert where the binaries are, or give --symfs",
    [SPC_UNWIND_NO_UNWIND_INFO] = "in code without unwind tables; build it with "
                                  "-fasynchronous-unwind-tables or -fno-omit-frame-pointer",
    [SPC_UNWIND_BAD_UNWIND_INFO] = "by unwind tables that could not be followed; build with "
                                   "-fno-omit-frame-pointer and record with -g",
    [SPC_UNWIND_NO_REGISTERS] = "for lack of user registers; record with --call-graph dwarf, and "
                                "leave no register out with --user-regs",
    [SPC_UNWIND_NO_PROGRESS] = "where unwinding led to no caller, as in hand-written assembly or "
                               "coroutines; their inner frames hold, under [truncated]",
    [SPC_UNWIND_TOO_DEEP] =
        "at the limit of 127 frames with -g, which the sysctl kernel.perf_event_max_stack raises, "
        "or otherwise of 8,192; their inner frames hold, under [truncated]",
    [SPC_UNWIND_BROKEN_CHAIN] =
        "where frame pointers led out of the code; record with --call-graph "
        "dwarf, or build with -fno-omit-frame-pointer",
    [SPC_UNWIND_STACK_SWITCH] = "where the runtime moved to another stack; record with -g",
};

/* Returns the module in which provably most of the stacks cut for one reason end, or NULL. */
static const char *find_culprit(const struct diagnosis *diagnosis, uint64_t count)
{
    const uint64_t *counts = diagnosis->census->unwind_counts;
    uint64_t others = diagnosis->census->samples - counts[SPC_UNWIND_COMPLETE] -
                      counts[SPC_UNWIND_UNVERIFIED] - count;
    for (size_t i = 0; i < diagnosis->view->model->modules.count; i++)
        if (diagnosis->census->modules[i].cut > others + count / 2)
            return diagnosis->modules[i].path;
    return NULL;
}

/* Stacks that were cut for reasons that no other warning gives. */
static spc_error *check_truncation(const struct diagnosis *diagnosis)
{
    if (has_warning(diagnosis, SPC_WARN_UNSUPPORTED_ARCHITECTURE))
        return NULL;
    uint64_t counts[SPC_COUNT(truncation_reasons)], total = 0;
    memcpy(counts, diagnosis->census->unwind_counts, sizeof counts);
    counts[SPC_UNWIND_STACK_COPY_TOO_SMALL] -= stacks_cut_by_full_copy(diagnosis->census);
    counts[SPC_UNWIND_MISSING_BINARY] -=
        SPC_MIN(counts[SPC_UNWIND_MISSING_BINARY], diagnosis->explained);
    if (has_warning(diagnosis, SPC_WARN_MISSING_MAPPINGS))
        counts[SPC_UNWIND_NO_UNWIND_INFO] = 0;
    size_t commonest = SPC_UNWIND_STACK_COPY_TOO_SMALL;
    for (size_t reason = commonest; reason < SPC_COUNT(counts); reason++) {
        total += counts[reason];
        if (counts[reason] > counts[commonest])
            commonest = reason;
    }
    if (!are_many_stacks(diagnosis, total, 0.05))
        return NULL;
    const char *culprit = find_culprit(diagnosis, counts[commonest]);
    return warn(diagnosis, SPC_WARN_TRUNCATED_STACKS, "%s of stacks were cut short%s%s%s%s %s",
                share_of(total, diagnosis->census->samples).text, culprit ? " (chiefly at " : "",
                culprit ? culprit : "", culprit ? ")" : "",
                counts[commonest] < total ? ", most often" : "", truncation_reasons[commonest]);
}

/* A module that has samples and a warning. */
struct complaint {
    size_t module;
    const char *path;
    const spc_module_status *status;
    uint64_t samples;
    uint64_t cut;
};

typedef SPC_VEC(struct complaint) complaint_list;

/* By code, then the most samples first. */
static int compare_complaints(const void *left, const void *right)
{
    const struct complaint *a = left, *b = right;
    int order = strcmp(a->status->warning_code, b->status->warning_code);
    if (order)
        return order;
    if (a->samples != b->samples)
        return a->samples > b->samples ? -1 : 1;
    return (a->module > b->module) - (a->module < b->module);
}

/*
 * Overwriting a file keeps its inode, and on overlayfs so may building it again. Only its time
 * tells, and since no output may depend on that, the spool does not hold this complaint.
 */
static const spc_module_status *current_status(const struct diagnosis *diagnosis, size_t index)
{
    static const spc_module_status changed = {
        .match = SPC_MATCH_UNVERIFIED,
        .warning_code = SPC_WARN_UNVERIFIED_BINARY,
        .cause = "the file was used, but has changed since the recording",
        .advice = SPC_UNVERIFIED_BINARY_ADVICE};
    const spc_module_def *module = &diagnosis->view->model->modules.items[index];
    const spc_module_status *status = &diagnosis->view->model->module_statuses.items[index];
    bool is_taken_for_the_original =
        status->match == SPC_MATCH_INODE ||
        (status->match == SPC_MATCH_UNVERIFIED && strcmp(status->file, module->path) == 0);
    struct stat file;
    bool has_changed = diagnosis->origin->is_file && module->kind == SPC_MODULE_FILE &&
                       is_taken_for_the_original && stat(status->file, &file) == 0 &&
                       spc_origin_predates(diagnosis->origin, file.st_mtim);
    return has_changed ? &changed : status;
}

static spc_error *gather_complaints(const struct diagnosis *diagnosis, complaint_list *list)
{
    const spc_view *view = diagnosis->view;
    for (size_t i = 0; i < view->model->modules.count; i++) {
        const spc_module_census *module = &diagnosis->census->modules[i];
        const spc_module_status *status = module->samples ? current_status(diagnosis, i) : NULL;
        if (!status || !*status->warning_code)
            continue;
        /* A stack may end in a module whose file was usable, but not for lack of it. */
        bool is_unusable = status->match <= SPC_MATCH_MISMATCH ||
                           strcmp(status->warning_code, SPC_WARN_BROKEN_BINARY) == 0;
        uint64_t most =
            is_unusable ? diagnosis->census->unwind_counts[SPC_UNWIND_MISSING_BINARY] : 0;
        uint64_t cut = SPC_MIN(module->cut, most);
        const char *path = diagnosis->modules[i].path;
        if (cut || view->options->symbols != SPC_SYMBOLS_NONE)
            SPC_TRY(SPC_VEC_PUSH(list, (struct complaint){i, path, status, module->samples, cut}));
    }
    SPC_VEC_SORT(list, compare_complaints);
    return NULL;
}

static spc_error *complain(struct diagnosis *diagnosis, const struct complaint *complaint)
{
    const spc_module_status *status = complaint->status;
    char cut[80] = "";
    if (complaint->cut)
        snprintf(cut, sizeof cut, ", cutting %s of stacks short",
                 share_of(complaint->cut, diagnosis->census->samples).text);
    diagnosis->explained += complaint->cut;
    return warn(diagnosis, status->warning_code, "%s (%s of samples%s): %s; %s", complaint->path,
                share_of(complaint->samples, diagnosis->census->samples).text, cut, status->cause,
                status->advice);
}

/* Names the largest of the modules that share a code, if together they matter. */
static spc_error *complain_of_group(struct diagnosis *diagnosis, const struct complaint *group,
                                    size_t count)
{
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++)
        rest += group[i].samples;
    size_t named = 0;
    for (; named < count && is_noticeable(rest, diagnosis->census->samples); named++) {
        if (named == MODULES_NAMED && count > named + 1)
            return warn(diagnosis, group->status->warning_code,
                        "%zu more files have the same trouble (%s), in up to %s of samples "
                        "each; --report lists them all",
                        count - named, group->status->warning_code,
                        share_of(group[named].samples, diagnosis->census->samples).text);
        SPC_TRY(complain(diagnosis, &group[named]));
        rest -= group[named].samples;
    }
    return NULL;
}

static spc_error *check_modules(struct diagnosis *diagnosis)
{
    complaint_list list = {0};
    spc_error *error = gather_complaints(diagnosis, &list);
    for (size_t first = 0, end = 0; !error && first < list.count; first = end) {
        const char *code = list.items[first].status->warning_code;
        while (end < list.count && strcmp(list.items[end].status->warning_code, code) == 0)
            end++;
        error = complain_of_group(diagnosis, &list.items[first], end - first);
    }
    SPC_VEC_FREE(&list);
    return error;
}

static spc_error *check_stacks(struct diagnosis diagnosis)
{
    SPC_TRY(check_call_graphs(&diagnosis));
    SPC_TRY(check_mappings(&diagnosis));
    SPC_TRY(check_modules(&diagnosis));
    SPC_TRY(check_stack_copy(&diagnosis));
    return check_truncation(&diagnosis);
}

/* A busy tracepoint's hits would hide what is wrong with the event that viewers open on. */
static spc_error *check_main_event(struct diagnosis diagnosis)
{
    spc_arena arena = {0};
    spc_census census;
    diagnosis.census = &census;
    spc_error *error = spc_census_take(diagnosis.view, diagnosis.view->main_event, &arena, &census);
    if (!error)
        error = check_stacks(diagnosis);
    spc_arena_free(&arena);
    return error;
}

spc_error *spc_diagnose(const spc_view *view, const spc_census *census, const spc_module *modules,
                        const spc_input_origin *origin, spc_warnings *warnings)
{
    struct diagnosis diagnosis = {view, census, modules, origin, warnings};
    SPC_VEC_EACH (warning, &view->model->warnings.list)
        SPC_TRY(spc_warn(warnings, (*warning)->code, "%s", (*warning)->message));
    SPC_TRY(check_losses(&diagnosis));
    if (view->events[view->main_event].samples < census->samples) {
        SPC_TRY(check_main_event(diagnosis));
        diagnosis.settled = warnings->list.count;
    }
    return check_stacks(diagnosis);
}
