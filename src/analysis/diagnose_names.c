/* Code that lacks names though its file was found, and interpreters that hide what they run. */
#include "analysis/diagnose_parts.h"

#include "spool/paths.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MODULES_NAMED = 4
};

struct unnamed {
    uint64_t frames, leaves;
};

static struct unnamed count_unnamed(const spc_diagnosis *diagnosis, size_t index)
{
    const spc_module_def *module = &diagnosis->view->model->modules.items[index];
    const spc_module_status *status = &diagnosis->view->model->module_statuses.items[index];
    const spc_module_census *counts = &diagnosis->census->modules[index];
    if ((module->kind != SPC_MODULE_FILE && module->kind != SPC_MODULE_ANONYMOUS) ||
        *status->warning_code || !*status->file)
        return (struct unnamed){0};
    /* Without debug symbols, the two functions that start each thread have no names. */
    uint64_t ordinary = spc_path_is_c_library(module->path) ? 2 * counts->samples : 0;
    return (struct unnamed){counts->unnamed_frames - SPC_MIN(counts->unnamed_frames, ordinary),
                            counts->unnamed_leaves};
}

static double weigh(const spc_census *census, struct unnamed unnamed)
{
    return SPC_MAX((double)unnamed.frames / (double)SPC_MAX(census->frames, 1),
                   (double)unnamed.leaves / (double)SPC_MAX(census->samples, 1));
}

struct advice {
    char text[2 * NAME_MAX + 128];
};

/* The result may lie in `room`. */
static const char *advice_for_stripped(const spc_diagnosis *diagnosis, size_t index,
                                       struct advice *room)
{
    const char *path = diagnosis->modules[index].path, *name = spc_base_name(path);
    const bool is_packaged =
        (spc_starts_with(path, "/usr/") && !spc_starts_with(path, "/usr/local/")) ||
        spc_starts_with(path, "/lib") || spc_starts_with(path, "/bin/") ||
        spc_starts_with(path, "/sbin/");
    if (!diagnosis->view->model->module_statuses.items[index].build_id.size)
        return "record a build that is not stripped";
    if (is_packaged)
        return "install its debug package (-dbgsym or -debuginfo), or use --debuginfod with your "
               "distribution's server in DEBUGINFOD_URLS";
    snprintf(room->text, sizeof room->text,
             "put the same build unstripped, named %s, or its debug file, named %s.debug, in a "
             "folder and give that with --debug-dir",
             name, name);
    return room->text;
}

static spc_error *warn_of_unnamed(const spc_diagnosis *diagnosis, size_t index)
{
    const spc_census *census = diagnosis->census;
    const spc_module_census *counts = &census->modules[index];
    const bool is_file = diagnosis->view->model->modules.items[index].kind == SPC_MODULE_FILE;
    struct advice room;
    const char *advice = is_file ? advice_for_stripped(diagnosis, index, &room)
                         : spc_diagnosis_was_given(diagnosis, "-only-functions")
                             ? "run node with --perf-basic-prof, without -only-functions"
                             : "use a map that was written, or copied, after the recording ended";
    return spc_diagnosis_warn(
        diagnosis, is_file ? SPC_WARN_STRIPPED_BINARY : SPC_WARN_MISSING_JIT_SYMBOLS,
        "%s has no symbols for %s of all frames, in %s of samples; %s",
        diagnosis->modules[index].path, spc_share_of(counts->unnamed_frames, census->frames).text,
        spc_share_of_samples(diagnosis, counts->samples).text, advice);
}

/* Returns the module with the most unnamed code that is not among the first `count` named. */
static size_t next_largest(const spc_diagnosis *diagnosis, const size_t *named, size_t count)
{
    size_t largest = 0;
    double most = -1;
    for (size_t i = 0; i < diagnosis->view->model->modules.count; i++) {
        double weight = weigh(diagnosis->census, count_unnamed(diagnosis, i));
        for (size_t j = 0; j < count; j++)
            weight = named[j] == i ? -1 : weight;
        if (weight > most) {
            most = weight;
            largest = i;
        }
    }
    return largest;
}

spc_error *spc_check_unnamed_code(const spc_diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    if (view->options->symbols == SPC_SYMBOLS_NONE || view->model->symbol_level == SPC_SYMBOLS_NONE)
        return NULL;
    struct unnamed rest = {0};
    for (size_t i = 0; i < view->model->modules.count; i++) {
        struct unnamed own = count_unnamed(diagnosis, i);
        rest = (struct unnamed){rest.frames + own.frames, rest.leaves + own.leaves};
    }
    size_t named[MODULES_NAMED];
    for (size_t count = 0; count < MODULES_NAMED; count++) {
        if (weigh(diagnosis->census, rest) < 0.1 || SPC_MAX(rest.frames, rest.leaves) < 20)
            break;
        named[count] = next_largest(diagnosis, named, count);
        SPC_TRY(warn_of_unnamed(diagnosis, named[count]));
        struct unnamed own = count_unnamed(diagnosis, named[count]);
        rest = (struct unnamed){rest.frames - own.frames, rest.leaves - own.leaves};
    }
    return NULL;
}

/* -X perf came with Python 3.12. Its trampolines are anonymous code, named or not. */
static bool is_python_without_trampolines(const spc_diagnosis *diagnosis)
{
    const spc_model *model = diagnosis->view->model;
    bool has_the_flag = false;
    for (size_t i = 0; i < model->modules.count; i++) {
        const spc_module_def *module = &model->modules.items[i];
        const char *name = spc_base_name(module->path), *version = strstr(name, "python3.");
        if (!diagnosis->census->modules[i].samples)
            continue;
        if (module->kind >= SPC_MODULE_ANONYMOUS || spc_starts_with(name, "jitted-"))
            return false;
        has_the_flag |= version && strtol(version + strlen("python3."), NULL, 10) >= 12;
    }
    return has_the_flag;
}

static bool has_call_graphs(const spc_view *view)
{
    return view->model->events.items[view->main_event].stack_method != SPC_STACKS_NONE;
}

spc_error *spc_check_interpreters(const spc_diagnosis *diagnosis)
{
    const spc_census *census = diagnosis->census;
    if (census->samples < 20 || !has_call_graphs(diagnosis->view))
        return NULL;
    if (spc_reaches(census->in_v8_interpreter, census->samples, 0.25) &&
        !spc_diagnosis_was_given(diagnosis, "--interpreted-frames-native-stack"))
        SPC_TRY(spc_diagnosis_warn(
            diagnosis, SPC_WARN_INTERPRETED_CODE,
            "%s of stacks hold V8's InterpreterEntryTrampoline in place of a JavaScript function; "
            "run node with --interpreted-frames-native-stack",
            spc_share_of_samples(diagnosis, census->in_v8_interpreter).text));
    if (!spc_reaches(census->in_python_interpreter, census->samples, 0.25) ||
        spc_diagnosis_was_given(diagnosis, "-X perf") || !is_python_without_trampolines(diagnosis))
        return NULL;
    return spc_diagnosis_warn(
        diagnosis, SPC_WARN_INTERPRETED_CODE,
        "%s of stacks hold Python's interpreter in place of its functions; run python with -X perf",
        spc_share_of_samples(diagnosis, census->in_python_interpreter).text);
}
