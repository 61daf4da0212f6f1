/* Runs the checks, and holds what they share. */
#include "analysis/diagnose_parts.h"

#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

/* Integers keep the locale out of it. */
spc_phrase spc_share_of(uint64_t part, uint64_t whole)
{
    spc_phrase share;
    unsigned tenths = part >= whole ? 1000 : (unsigned)((double)part * 1000 / (double)whole);
    if (tenths == 0)
        snprintf(share.text, sizeof share.text, "under 0.1%%");
    else if (tenths < 100 && tenths % 10)
        snprintf(share.text, sizeof share.text, "%u.%u%%", tenths / 10, tenths % 10);
    else
        snprintf(share.text, sizeof share.text, "%u%%", tenths / 10);
    return share;
}

bool spc_are_many_stacks(const spc_diagnosis *diagnosis, uint64_t count, double least)
{
    double share = (double)count / (double)SPC_MAX(diagnosis->census->samples, 1);
    return (share >= 0.25 && diagnosis->census->event == SPC_NONE) ||
           (share >= least && count >= 5);
}

bool spc_diagnosis_has_warning(const spc_diagnosis *diagnosis, const char *code)
{
    SPC_VEC_EACH (warning, &diagnosis->warnings->list)
        if (strcmp((*warning)->code, code) == 0)
            return true;
    return false;
}

spc_error *spc_diagnosis_warn(const spc_diagnosis *diagnosis, const char *code, const char *format,
                              ...)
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

bool spc_diagnosis_counts_event(const spc_diagnosis *diagnosis, size_t event)
{
    uint32_t only = diagnosis->census->event;
    return only == SPC_NONE ? diagnosis->view->events[event].samples > 0 : only == event;
}

bool spc_diagnosis_was_given(const spc_diagnosis *diagnosis, const char *flag)
{
    return strstr(diagnosis->view->model->recording.command, flag) != NULL;
}

/* simpleperf's -g stands for DWARF. */
const char *spc_frame_pointer_flag(const spc_diagnosis *diagnosis)
{
    const char *version = diagnosis->view->model->recording.perf_version;
    return spc_starts_with(version, "simpleperf") ? "--call-graph fp" : "-g";
}

static spc_error *check_samples(spc_diagnosis diagnosis)
{
    SPC_TRY(spc_check_call_graphs(&diagnosis));
    SPC_TRY(spc_check_frame_pointers(&diagnosis));
    SPC_TRY(spc_check_java_frames(&diagnosis));
    SPC_TRY(spc_check_mappings(&diagnosis));
    SPC_TRY(spc_check_files(&diagnosis));
    SPC_TRY(spc_check_unnamed_code(&diagnosis));
    SPC_TRY(spc_check_interpreters(&diagnosis));
    return spc_check_cuts(&diagnosis);
}

/* A busy tracepoint's hits would hide what is wrong with the event that viewers open on. */
static spc_error *check_main_event_first(spc_diagnosis all, const spc_input_origin *origin,
                                         spc_arena *arena)
{
    const spc_view *view = all.view;
    spc_census census;
    spc_diagnosis main_event = all;
    main_event.census = &census;
    const bool has_others = view->events[view->main_event].samples < all.census->samples;
    if (has_others) {
        SPC_TRY(spc_census_take(view, view->main_event, arena, &census));
        SPC_TRY(check_samples(main_event));
        all.settled = all.warnings->list.count;
    }
    SPC_TRY(check_samples(all));
    all.warnings->fleeting_start = all.warnings->list.count;
    if (has_others) {
        SPC_TRY(spc_check_file_times(&main_event, origin));
        all.settled = all.warnings->list.count;
    }
    SPC_TRY(spc_check_file_times(&all, origin));
    all.warnings->fleeting_end = all.warnings->list.count;
    return NULL;
}

spc_error *spc_diagnose(const spc_view *view, const spc_census *census, const spc_module *modules,
                        const spc_input_origin *origin, spc_warnings *warnings)
{
    const spc_diagnosis diagnosis = {view, census, modules, warnings};
    SPC_VEC_EACH (warning, &view->model->warnings.list)
        SPC_TRY(spc_warn(warnings, (*warning)->code, "%s", (*warning)->message));
    SPC_TRY(spc_check_losses(&diagnosis));
    spc_arena arena = {0};
    spc_error *error = check_main_event_first(diagnosis, origin, &arena);
    spc_arena_free(&arena);
    return error;
}
