/* Stacks that were cut, and the advice that fits their cause and the code that they end in. */
#include "analysis/diagnose_makers.h"
#include "analysis/diagnose_parts.h"

#include "base/text.h"
#include "core/perf_command.h"
#include "symbols/jit/runtime.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_STACK_COPY = 65528,
    SAMPLES_IN_A_BUFFER = 256
};

struct advice {
    char text[320];
};

/* The cuts, by cause and by what made the code that they end in. */
struct cuts {
    const spc_diagnosis *diagnosis;
    uint8_t *makers;
    uint64_t counts[SPC_CUT_COUNT][SPC_MAKER_COUNT];
};

static uint64_t total_of(const uint64_t counts[SPC_MAKER_COUNT])
{
    uint64_t total = 0;
    for (size_t maker = 0; maker < SPC_MAKER_COUNT; maker++)
        total += counts[maker];
    return total;
}

static spc_maker commonest_maker(const uint64_t counts[SPC_MAKER_COUNT])
{
    spc_maker commonest = SPC_MAKER_COMPILER;
    for (spc_maker maker = 0; maker < SPC_MAKER_COUNT; maker++)
        commonest = counts[maker] > counts[commonest] ? maker : commonest;
    return commonest;
}

/* The compiler's option for frames that can be walked. NULL on POWER, which always has them. */
static const char *frame_option(const spc_diagnosis *diagnosis, spc_maker maker)
{
    const char *architecture = diagnosis->view->model->recording.architecture;
    if (spc_starts_with(architecture, "ppc"))
        return NULL;
    if (spc_starts_with(architecture, "s390"))
        return maker == SPC_MAKER_RUST ? "-C target-feature=+backchain" : "-mbackchain";
    return maker == SPC_MAKER_RUST ? "-C force-frame-pointers=yes" : "-fno-omit-frame-pointer";
}

/* `first`, then `link` and `option` if there is such an option. */
static struct advice offer(const char *first, const char *link, const char *option)
{
    struct advice advice;
    snprintf(advice.text, sizeof advice.text, "%s%s%s", first, option ? link : "",
             option ? option : "");
    return advice;
}

/* How to get whole stacks by frame pointers. */
static struct advice use_frame_pointers(const spc_diagnosis *diagnosis, spc_maker maker)
{
    const char *flag = spc_frame_pointer_flag(diagnosis), *option = frame_option(diagnosis, maker);
    struct advice advice;
    if (maker == SPC_MAKER_GO)
        snprintf(advice.text, sizeof advice.text,
                 "record with %s, though a leaf function without a frame then loses its caller",
                 flag);
    else if (maker == SPC_MAKER_JAVA &&
             !spc_diagnosis_was_given(diagnosis, "+PreserveFramePointer"))
        snprintf(advice.text, sizeof advice.text,
                 "run java with -XX:+PreserveFramePointer and record with %s", flag);
    else if (maker == SPC_MAKER_JAVA || maker == SPC_MAKER_JIT || !option)
        snprintf(advice.text, sizeof advice.text, "record with %s", flag);
    else
        snprintf(advice.text, sizeof advice.text, "build %swith %s and record with %s",
                 maker == SPC_MAKER_MUSL ? "it and the program " : "", option, flag);
    return advice;
}

/* What to do when they were walked, and led nowhere. */
static struct advice mend_frame_pointers(const spc_diagnosis *diagnosis, spc_maker maker)
{
    const char *option = frame_option(diagnosis, maker);
    if (maker == SPC_MAKER_JAVA && !spc_diagnosis_was_given(diagnosis, "+PreserveFramePointer"))
        return (struct advice){"run java with -XX:+PreserveFramePointer"};
    if (maker == SPC_MAKER_JAVA || maker == SPC_MAKER_JIT)
        return (struct advice){
            "the generated code there keeps no frame pointer, so only its own frame is known"};
    if (maker == SPC_MAKER_MUSL)
        return offer("musl has no unwind tables either: profile a build with glibc",
                     ", or build musl with ", option);
    return offer("record with --call-graph dwarf", ", or build with ", option);
}

struct place {
    char text[PATH_MAX + 32];
};

/* Names the module in which most of `total` stacks end, if there is one. */
static struct place chief_place(const spc_diagnosis *diagnosis, size_t cause, uint64_t total)
{
    struct place place = {""};
    for (size_t i = 0; i < diagnosis->view->model->modules.count; i++)
        if (diagnosis->census->modules[i].cuts[cause] > total / 2)
            snprintf(place.text, sizeof place.text, " (chiefly at %s)", diagnosis->modules[i].path);
    return place;
}

static spc_error *warn_of_frame_pointers(const spc_diagnosis *diagnosis, uint64_t callerless,
                                         uint64_t walked)
{
    const spc_census *census = diagnosis->census;
    uint8_t *makers;
    SPC_TRY(spc_find_makers(diagnosis->view, &makers));
    uint64_t counts[SPC_MAKER_COUNT] = {0};
    for (size_t i = 0; i < diagnosis->view->model->modules.count; i++)
        counts[makers[i]] += callerless ? census->modules[i].callerless
                                        : census->modules[i].cuts[SPC_UNWIND_BROKEN_CHAIN];
    free(makers);
    const struct advice advice = mend_frame_pointers(diagnosis, commonest_maker(counts));
    const uint64_t broken = census->cuts[SPC_UNWIND_BROKEN_CHAIN];
    if (callerless)
        return spc_diagnosis_warn(
            diagnosis, SPC_WARN_BROKEN_FRAME_POINTERS,
            "%s of user stacks have no callers, as in code without frame pointers; %s",
            spc_share_of(callerless, walked).text, advice.text);
    return spc_diagnosis_warn(diagnosis, SPC_WARN_BROKEN_FRAME_POINTERS,
                              "%s of stacks were cut short%s in code without frame pointers; %s",
                              spc_share_of_samples(diagnosis, broken).text,
                              chief_place(diagnosis, SPC_UNWIND_BROKEN_CHAIN, broken).text,
                              advice.text);
}

/* Code without frame pointers gives the sampled address, then nothing, or what is no code. */
spc_error *spc_check_frame_pointers(const spc_diagnosis *diagnosis)
{
    const spc_view *view = diagnosis->view;
    const spc_census *census = diagnosis->census;
    const spc_event_def *events = view->model->events.items;
    uint64_t others = spc_diagnosis_counts_gaps(diagnosis) ? census->samples : 0;
    for (size_t i = 0; i < view->model->events.count; i++)
        if (events[i].kind != SPC_EVENT_OFF_CPU && spc_diagnosis_counts_event(diagnosis, i) &&
            events[i].stack_method != SPC_STACKS_FRAME_POINTERS)
            others += view->events[i].samples;
    uint64_t callerless = census->callerless - SPC_MIN(census->callerless, others);
    uint64_t walked = census->user_samples - SPC_MIN(census->user_samples, others);
    if (callerless >= 20 && callerless >= walked / 2 && callerless >= census->samples / 10)
        return warn_of_frame_pointers(diagnosis, callerless, walked);
    if (spc_are_many_stacks(diagnosis, census->cuts[SPC_UNWIND_BROKEN_CHAIN], 0.05))
        return warn_of_frame_pointers(diagnosis, 0, 0);
    return NULL;
}

struct generated_code {
    uint64_t samples, roots;
};

/* Counts Java's alone if `makers` is given. */
static struct generated_code count_generated_code(const spc_diagnosis *diagnosis,
                                                  const uint8_t *makers)
{
    const spc_model *model = diagnosis->view->model;
    struct generated_code code = {0};
    for (size_t i = 0; i < model->modules.count; i++) {
        if (model->modules.items[i].kind < SPC_MODULE_ANONYMOUS ||
            (makers && makers[i] != SPC_MAKER_JAVA))
            continue;
        code.samples += diagnosis->census->modules[i].samples;
        code.roots += diagnosis->census->modules[i].roots;
    }
    return code;
}

/*
 * No thread starts in Java code, so chains that do have lost their callers. Others reach their
 * root, and then nothing but the command shows that they have holes.
 */
spc_error *spc_check_java_frames(const spc_diagnosis *diagnosis)
{
    const spc_model *model = diagnosis->view->model;
    const spc_stack_method method = model->events.items[diagnosis->view->main_event].stack_method;
    if (method == SPC_STACKS_NONE || method == SPC_STACKS_LBR ||
        spc_diagnosis_has_warning(diagnosis, SPC_WARN_BROKEN_FRAME_POINTERS))
        return NULL;
    /* Finding the makers reads every frame's name, so most recordings are ruled out before. */
    const bool is_told = spc_java_was_run_without_frame_pointers(&model->recording);
    if (!is_told &&
        (method != SPC_STACKS_FRAME_POINTERS ||
         !spc_are_many_stacks(diagnosis, count_generated_code(diagnosis, NULL).roots, 0.05)))
        return NULL;
    uint8_t *makers;
    SPC_TRY(spc_find_makers(diagnosis->view, &makers));
    const struct generated_code java = count_generated_code(diagnosis, makers);
    free(makers);
    if (!spc_are_many_stacks(diagnosis, is_told ? java.samples : java.roots, 0.05))
        return NULL;
    return spc_diagnosis_warn(diagnosis, SPC_WARN_BROKEN_FRAME_POINTERS,
                              "%s of stacks hold Java code, whose callers are skipped unless it "
                              "keeps frame pointers; run java with -XX:+PreserveFramePointer",
                              spc_share_of_samples(diagnosis, java.samples).text);
}

static const char *offer_stitching(const spc_diagnosis *diagnosis)
{
    const bool was_stitched = diagnosis->view->model->recording.flags & SPC_RECORDING_STITCHED;
    if (was_stitched)
        return "";
    return diagnosis->view->options->stitch
               ? "a spool cannot be stitched, so give --stitch when converting the recording, or "
               : "convert the recording with --stitch, or ";
}

static uint64_t recorded_copy_size(const spc_diagnosis *diagnosis)
{
    const spc_model *model = diagnosis->view->model;
    uint64_t size = 0;
    for (size_t i = 0; i < model->events.count; i++)
        if (spc_diagnosis_counts_event(diagnosis, i) || spc_diagnosis_counts_gaps(diagnosis))
            size = SPC_MAX(size, model->events.items[i].stack_copy_size);
    return size;
}

/*
 * The stack pointers show only how deep the stacks go at least, since the root of a cut one is
 * out of sight, so this adds a half; and much more if next to no sample reached a root. Larger
 * samples need larger buffers, or records are lost.
 */
static struct advice use_larger_copy(const spc_diagnosis *diagnosis, uint64_t size)
{
    const spc_recording_def *recording = &diagnosis->view->model->recording;
    const uint64_t needed = recording->needed_copy_size;
    const uint64_t *outcomes = diagnosis->census->unwind_counts;
    const uint64_t whole = outcomes[SPC_UNWIND_COMPLETE] + outcomes[SPC_UNWIND_UNVERIFIED];
    uint64_t larger = needed > size && spc_reaches(whole, diagnosis->census->samples, 0.05)
                          ? SPC_MAX(needed + needed / 2, 2 * size)
                          : 4 * SPC_MAX(needed, size);
    larger = SPC_MIN((SPC_MAX(larger, 8192) + 4095) / 4096 * 4096, LARGEST_STACK_COPY);
    const uint64_t least =
        SPC_MAX(larger * SAMPLES_IN_A_BUFFER, spc_perf_command_buffer_size(recording->command));
    uint64_t megabytes = 1;
    while (megabytes < 1024 && megabytes << 20 < least)
        megabytes *= 2;
    struct advice advice;
    snprintf(advice.text, sizeof advice.text,
             "record with --call-graph dwarf,%" PRIu64 " -m %" PRIu64 "M", larger, megabytes);
    return advice;
}

static spc_error *check_stack_copy(const struct cuts *cuts)
{
    const spc_diagnosis *diagnosis = cuts->diagnosis;
    const uint64_t *counts = cuts->counts[SPC_UNWIND_STACK_COPY_TOO_SMALL];
    if (!spc_are_many_stacks(diagnosis, total_of(counts), 0.02))
        return NULL;
    if (diagnosis->view->model->recording.flags & SPC_RECORDING_MIXED_COPIES)
        return spc_diagnosis_warn(diagnosis, SPC_WARN_STACK_COPY_TOO_SMALL,
                                  "%s of stacks were cut by the stack copy, whose size differs "
                                  "between the runs; -v gives the advice for each input",
                                  spc_share_of_samples(diagnosis, total_of(counts)).text);
    const uint64_t size = recorded_copy_size(diagnosis);
    const spc_maker maker = commonest_maker(counts);
    const bool is_largest = size >= LARGEST_STACK_COPY, is_round = size % 1024 == 0;
    /* Frame pointers serve these as well as any copy, at no cost. */
    const bool needs_no_copy = maker == SPC_MAKER_JAVA || maker == SPC_MAKER_GO;
    spc_phrase copy = {"64 kB stack copy, the largest there is"};
    if (!is_largest)
        snprintf(copy.text, sizeof copy.text, "%" PRIu64 " %s stack copy",
                 is_round ? size / 1024 : size, is_round ? "kB" : "byte");
    const struct advice advice = is_largest || needs_no_copy ? use_frame_pointers(diagnosis, maker)
                                                             : use_larger_copy(diagnosis, size);
    return spc_diagnosis_warn(diagnosis, SPC_WARN_STACK_COPY_TOO_SMALL,
                              "%s of stacks were cut by the %s; %s%s",
                              spc_share_of_samples(diagnosis, total_of(counts)).text, copy.text,
                              offer_stitching(diagnosis), advice.text);
}

/* Causes without a text have warnings of their own, or need none. */
static const struct {
    const char *text;
    bool calls_for_frame_pointers;
} causes[SPC_CUT_COUNT] = {
    [SPC_UNWIND_MISSING_BINARY] =
        {"in code whose binary was not found; convert where the binaries are, or give --symfs"},
    [SPC_UNWIND_NO_UNWIND_INFO] = {"in code without unwind tables; ", true},
    [SPC_UNWIND_BAD_UNWIND_INFO] = {"by unwind tables that could not be followed; ", true},
    [SPC_UNWIND_NO_REGISTERS] =
        {"for lack of user registers; record with --call-graph dwarf, and "
         "leave no register out with --user-regs; a precise event also loses "
         "them at each return, which -e cycles does not"},
    [SPC_UNWIND_NO_PROGRESS] = {"where unwinding led to no caller, as in hand-written assembly or "
                                "coroutines; their inner frames hold, under [truncated]"},
    [SPC_UNWIND_TOO_DEEP] = {"at the limit of 127 frames with -g, which the sysctl "
                             "kernel.perf_event_max_stack raises, or otherwise of 8,192; their "
                             "inner frames hold, under [truncated]"},
    [SPC_UNWIND_STACK_SWITCH] = {"where the runtime moved to another stack, which perf does not "
                                 "copy; ",
                                 true},
    [SPC_CUT_COPY_HAD_ROOM] = {"where the copied stack lacks the caller, as on an alternate signal "
                               "stack or an untouched page, and a larger copy will not help; "
                               "assembly that unwinds through the red zone has no remedy; "
                               "otherwise ",
                               true},
    [SPC_CUT_LBR_FULL] = {"where they filled the processor's LBR ring; "},
    [SPC_CUT_OFF_CPU_BUFFER_FULL] = {"at the 32 frames that --off-cpu keeps; record with "
                                     "--switch-events -e sched:sched_switch instead"},
};

static struct advice advise(const spc_diagnosis *diagnosis, size_t cause, spc_maker maker)
{
    const bool lacks_tables = cause == SPC_UNWIND_NO_UNWIND_INFO;
    struct advice advice = {""};
    if (cause == SPC_CUT_LBR_FULL)
        snprintf(advice.text, sizeof advice.text, "%srecord with --call-graph dwarf",
                 offer_stitching(diagnosis));
    else if (lacks_tables && maker == SPC_MAKER_MUSL)
        advice = (struct advice){"musl has none, so no stack copy is large enough: build it with "
                                 "-fasynchronous-unwind-tables, or profile a build with glibc"};
    else if (lacks_tables && maker == SPC_MAKER_COMPILER)
        advice = offer("build it with -fasynchronous-unwind-tables", " or ",
                       frame_option(diagnosis, maker));
    else if (causes[cause].calls_for_frame_pointers)
        advice = use_frame_pointers(diagnosis, maker);
    return advice;
}

static spc_error *check_other_causes(const struct cuts *cuts)
{
    const spc_diagnosis *diagnosis = cuts->diagnosis;
    uint64_t total = 0, most = 0;
    size_t commonest = 0;
    for (size_t cause = 0; cause < SPC_CUT_COUNT; cause++) {
        const uint64_t count = causes[cause].text ? total_of(cuts->counts[cause]) : 0;
        total += count;
        commonest = count > most ? cause : commonest;
        most = SPC_MAX(most, count);
    }
    if (!spc_are_many_stacks(diagnosis, total, 0.05))
        return NULL;
    return spc_diagnosis_warn(
        diagnosis, SPC_WARN_TRUNCATED_STACKS, "%s of stacks were cut short%s%s %s%s",
        spc_share_of_samples(diagnosis, total).text, chief_place(diagnosis, commonest, most).text,
        most < total ? ", most often" : "", causes[commonest].text,
        advise(diagnosis, commonest, commonest_maker(cuts->counts[commonest])).text);
}

/* Without tables the unwinder can only guess, and a guess may fail in any of these ways. */
static size_t true_cause(size_t cause, spc_maker maker)
{
    const bool is_without_tables =
        maker == SPC_MAKER_MUSL || (maker == SPC_MAKER_JAVA && cause == SPC_UNWIND_NO_PROGRESS);
    const bool may_be_a_guess = cause == SPC_UNWIND_STACK_COPY_TOO_SMALL ||
                                cause == SPC_CUT_COPY_HAD_ROOM || cause == SPC_UNWIND_NO_PROGRESS;
    return is_without_tables && may_be_a_guess ? SPC_UNWIND_NO_UNWIND_INFO : cause;
}

static void count_cuts(struct cuts *cuts)
{
    const spc_diagnosis *diagnosis = cuts->diagnosis;
    const spc_census *census = diagnosis->census;
    for (size_t cause = 0; cause < SPC_CUT_COUNT; cause++) {
        uint64_t unmapped = census->cuts[cause];
        for (size_t i = 0; i < diagnosis->view->model->modules.count; i++) {
            const spc_maker maker = cuts->makers[i];
            cuts->counts[true_cause(cause, maker)][maker] += census->modules[i].cuts[cause];
            unmapped -= census->modules[i].cuts[cause];
        }
        if (!spc_diagnosis_has_warning(diagnosis, SPC_WARN_MISSING_MAPPINGS))
            cuts->counts[cause][SPC_MAKER_COMPILER] += unmapped;
    }
    uint64_t *missing = cuts->counts[SPC_UNWIND_MISSING_BINARY];
    const uint64_t total = total_of(missing);
    memset(missing, 0, sizeof *cuts->counts);
    missing[SPC_MAKER_COMPILER] = total - SPC_MIN(total, diagnosis->explained);
}

spc_error *spc_check_cuts(const spc_diagnosis *diagnosis)
{
    uint64_t total = 0;
    for (size_t cause = 0; cause < SPC_CUT_COUNT; cause++)
        total += diagnosis->census->cuts[cause];
    if (!spc_are_many_stacks(diagnosis, total, 0.02))
        return NULL;
    struct cuts cuts = {diagnosis};
    SPC_TRY(spc_find_makers(diagnosis->view, &cuts.makers));
    count_cuts(&cuts);
    free(cuts.makers);
    SPC_TRY(check_stack_copy(&cuts));
    return spc_diagnosis_has_warning(diagnosis, SPC_WARN_UNSUPPORTED_ARCHITECTURE)
               ? NULL
               : check_other_causes(&cuts);
}
