/* What the recording lacks: records, call graphs and mappings. */
#include "analysis/diagnose_parts.h"

#include "base/text.h"
#include "core/perf_command.h"

#include <inttypes.h>
#include <stdio.h>

#define MEGABYTE (UINT64_C(1) << 20)

static spc_phrase larger_buffers(const spc_diagnosis *diagnosis)
{
    const spc_recording_def *recording = &diagnosis->view->model->recording;
    if (spc_starts_with(recording->perf_version, "simpleperf"))
        return (spc_phrase){"larger buffers (-m and --user-buffer-size)"};
    if (!spc_diagnosis_was_given(diagnosis, " record "))
        return (spc_phrase){"larger buffers (-m 16M, or four times the size that was given)"};
    const uint64_t given = spc_perf_command_buffer_size(recording->command);
    uint64_t megabytes = 16;
    while (megabytes < given / (MEGABYTE / 4))
        megabytes *= 2;
    spc_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "larger buffers (-m %" PRIu64 "M)", megabytes);
    return phrase;
}

static spc_error *check_lost_records(const spc_diagnosis *diagnosis, const char *rate_flag)
{
    const spc_view *view = diagnosis->view;
    const uint64_t lost = view->model->recording.lost_records;
    if (!lost)
        return NULL;
    char kept[64] = ""; /* No filter applies to the losses, so a filtered count does not compare. */
    if (!spc_options_have_filters(view->options))
        snprintf(kept, sizeof kept, ", beside %" PRIu64 " sample%s kept",
                 diagnosis->census->samples, diagnosis->census->samples == 1 ? "" : "s");
    return spc_warn(diagnosis->warnings, SPC_WARN_LOST_RECORDS,
                    "%" PRIu64 " record%s lost while recording%s; record with %s or a lower rate "
                    "(%s)",
                    lost, lost == 1 ? " was" : "s were", kept, larger_buffers(diagnosis).text,
                    rate_flag);
}

spc_error *spc_check_losses(const spc_diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    const char *rate_flag =
        spc_starts_with(view->model->recording.perf_version, "simpleperf") ? "-f" : "-F";
    SPC_TRY(check_lost_records(diagnosis, rate_flag));
    if (!spc_reaches(view->throttled_time, view->end_time - view->start_time, 0.005))
        return NULL;
    uint64_t microseconds = view->throttled_time / 1000;
    return spc_warn(
        diagnosis->warnings, SPC_WARN_THROTTLED,
        "the kernel throttled sampling for %" PRIu64 ".%03u ms, summed over CPUs and "
        "events; record at a lower rate (%s), or raise kernel.perf_event_max_sample_rate",
        microseconds / 1000, (unsigned)(microseconds % 1000), rate_flag);
}

/* A gap does not say which event's stack it has. */
static spc_error *check_stacks_of_waits(const spc_diagnosis *diagnosis)
{
    const spc_census *census = diagnosis->census;
    if (census->stackless <= census->samples / 2)
        return NULL;
    return spc_diagnosis_warn(diagnosis, SPC_WARN_NO_CALL_GRAPH,
                              "%s of waits have no stack; record with -g -e sched:sched_switch, "
                              "and give a frequency to its own event, as in cpu-clock/freq=999/, "
                              "not with -F",
                              spc_share_of_samples(diagnosis, census->stackless).text);
}

spc_error *spc_check_call_graphs(const spc_diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    const spc_event_def *events = view->model->events.items;
    if (spc_diagnosis_counts_gaps(diagnosis))
        return check_stacks_of_waits(diagnosis);
    for (size_t i = 0; i < view->model->events.count; i++)
        if (events[i].kind != SPC_EVENT_OFF_CPU && spc_diagnosis_counts_event(diagnosis, i) &&
            events[i].stack_method != SPC_STACKS_NONE)
            return NULL;
    if (events[view->main_event].kind != SPC_EVENT_SAMPLED)
        return NULL;
    return spc_diagnosis_warn(diagnosis, SPC_WARN_NO_CALL_GRAPH,
                              "no call graphs were recorded, so functions have no callers; record "
                              "with --call-graph dwarf, or with %s if the program keeps frame "
                              "pointers",
                              spc_frame_pointer_flag(diagnosis));
}

spc_error *spc_check_mappings(const spc_diagnosis *diagnosis)
{
    const uint64_t unmapped = diagnosis->census->unmapped;
    if (unmapped < 5 || !spc_are_many_stacks(diagnosis, unmapped, 0.05))
        return NULL;
    const bool has_lost = diagnosis->view->model->recording.lost_records != 0;
    /* If the import has said why mappings are missing, its advice holds. */
    const char *advice = spc_diagnosis_has_warning(diagnosis, SPC_WARN_MISSING_MAPPINGS)
                             ? "record with a longer --proc-map-timeout"
                             : "with --overwrite or --switch-output, attach to the running program "
                               "with -p or -a";
    return spc_diagnosis_warn(
        diagnosis, SPC_WARN_MISSING_MAPPINGS,
        "%s of samples lie in code whose mapping it does not hold, so they have no names; %s%s",
        spc_share_of_samples(diagnosis, unmapped).text, has_lost ? "record with " : advice,
        has_lost ? larger_buffers(diagnosis).text : "");
}
