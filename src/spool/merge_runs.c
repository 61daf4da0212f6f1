/* What a merge says of its runs and of the whole: names, labels, machines and warnings. */
#include "spool/labels.h"
#include "spool/merge_state.h"

#include <inttypes.h>

enum {
    MAX_WARNINGS = 512,
    MAX_WARNINGS_OF_A_CODE = 5
};

enum {
    RECORDING_TEXTS = 7
};

static const char **text_of(spc_recording_def *recording, size_t index)
{
    const char **const texts[RECORDING_TEXTS] = {
        &recording->command,      &recording->workload, &recording->hostname,
        &recording->os_release,   &recording->cpu_name, &recording->architecture,
        &recording->perf_version,
    };
    return texts[index];
}

/* A name that is taken gets a number: "a.data", "a.data #2". */
static spc_error *make_unique(spc_merge *merge, const char **name)
{
    const char *wanted = *name;
    uint32_t first, id;
    SPC_TRY(spc_strings_intern(&merge->run_names, wanted, strlen(wanted), &first));
    for (id = first; id < merge->name_uses.count;) {
        const char *text = spc_arena_printf(&merge->arena, "%s #%" PRIu32, wanted,
                                            ++merge->name_uses.items[first]);
        if (!text)
            return spc_no_memory();
        SPC_TRY(spc_strings_intern(&merge->run_names, text, strlen(text), &id));
    }
    *name = merge->run_names.list.items[id].text;
    return SPC_VEC_PUSH(&merge->name_uses, 1);
}

/* The labels of the input as a whole were given later than a run's own, so they win. */
static spc_error *keep_labels(spc_merge *merge, const spc_model *model, spc_run_def *run)
{
    spc_label_def *labels =
        spc_arena_alloc(&merge->arena, model->labels.count + run->label_count, sizeof *labels);
    if (!labels)
        return spc_no_memory();
    uint32_t count = 0;
    SPC_VEC_EACH (label, &model->labels)
        labels[count++] = *label;
    for (uint32_t i = 0; i < run->label_count; i++)
        if (!spc_label_value(model->labels.items, model->labels.count, run->labels[i].key))
            labels[count++] = run->labels[i];
    if (count > SPC_MAX_LABELS)
        return spc_fail(SPC_ERROR_LIMIT, "it exceeds the limit of %d labels", SPC_MAX_LABELS);
    for (uint32_t i = 0; i < count; i++) {
        SPC_TRY(spc_merge_keep(merge, &labels[i].key));
        SPC_TRY(spc_merge_keep(merge, &labels[i].value));
    }
    run->labels = labels;
    run->label_count = count;
    return NULL;
}

/* A run without a list of events has all of its input's. */
static spc_error *keep_events(spc_merge *merge, const spc_merge_input *input, spc_run_def *run)
{
    if (!run->events)
        run->event_count = (uint32_t)input->model->events.count;
    uint32_t *events = spc_arena_alloc(&merge->arena, run->event_count, sizeof *events);
    if (!events)
        return spc_no_memory();
    for (uint32_t i = 0; i < run->event_count; i++)
        events[i] = input->events[run->events ? run->events[i] : i];
    run->events = events;
    return NULL;
}

/* The warnings of a merged spool are those of its runs, which have been judged one by one. */
static bool is_incomplete(const spc_merge_input *input)
{
    if (input->model->runs.count)
        return input->reader->has_unsaved_warnings;
    SPC_VEC_EACH (warning, &input->model->warnings.list)
        if (spc_warning_means_missing_samples(*warning))
            return true;
    return false;
}

static spc_error *note_run(spc_merge *merge, const spc_merge_input *input, spc_run_def run)
{
    run.recording.flags |= is_incomplete(input) ? SPC_RECORDING_INCOMPLETE : 0;
    SPC_TRY(make_unique(merge, &run.name));
    for (size_t i = 0; i < RECORDING_TEXTS; i++)
        SPC_TRY(spc_merge_keep(merge, text_of(&run.recording, i)));
    SPC_TRY(keep_labels(merge, input->model, &run));
    SPC_TRY(keep_events(merge, input, &run));
    return SPC_VEC_PUSH(&merge->runs, run);
}

static spc_run_def sole_run(const spc_merge_input *input)
{
    const spc_model *model = input->model;
    spc_run_def run = {.name = input->name,
                       .recording = model->recording,
                       .start_time = model->recording.start_time};
    SPC_VEC_EACH (module, &model->modules)
        if (module->kind == SPC_MODULE_KERNEL)
            run.kernel_address = module->map_start;
    SPC_VEC_EACH (event, &model->events)
        if (run.stack_method == SPC_STACKS_NONE)
            run.stack_method = event->stack_method;
    return run;
}

/* A thousand inputs with one fault should not give a thousand warnings. */
static spc_error *note_warning(spc_merge *merge, const char *input, const spc_warning *warning)
{
    unsigned count = 0;
    SPC_VEC_EACH (known, &merge->warnings) {
        if (strcmp(known->code, warning->code) == 0 &&
            (++count == MAX_WARNINGS_OF_A_CODE || strcmp(known->message, warning->message) == 0)) {
            known->other_inputs += known->last_input != input;
            known->last_input = input;
            return NULL;
        }
    }
    if (merge->warnings.count == MAX_WARNINGS)
        return spc_fail(SPC_ERROR_LIMIT, "the inputs exceed the limit of %d kinds of warning",
                        MAX_WARNINGS);
    spc_merged_warning kept = {warning->code, warning->message, input, input, 0};
    SPC_TRY(spc_merge_keep(merge, &kept.code));
    SPC_TRY(spc_merge_keep(merge, &kept.message));
    return SPC_VEC_PUSH(&merge->warnings, kept);
}

spc_error *spc_merge_note_runs(spc_merge *merge, const spc_merge_input *input)
{
    const spc_model *model = input->model;
    if (!model->runs.count)
        SPC_TRY(note_run(merge, input, sole_run(input)));
    SPC_VEC_EACH (run, &model->runs)
        SPC_TRY(note_run(merge, input, *run));
    const char *name = input->name;
    SPC_TRY(spc_merge_keep(merge, &name));
    SPC_VEC_EACH (warning, &model->warnings.list)
        SPC_TRY(note_warning(merge, name, *warning));
    return NULL;
}

/* The whole has the facts that all its runs agree on. */
static spc_recording_def describe_whole(spc_merge *merge, spc_recording_def whole)
{
    spc_recording_def *first = &merge->runs.items[0].recording;
    uint32_t shared_flags = first->flags;
    for (size_t i = 0; i < RECORDING_TEXTS; i++)
        *text_of(&whole, i) = *text_of(first, i);
    SPC_VEC_EACH (run, &merge->runs) {
        spc_recording_def *part = &run->recording;
        for (size_t i = 0; i < RECORDING_TEXTS; i++)
            if (strcmp(*text_of(&whole, i), *text_of(part, i)) != 0)
                *text_of(&whole, i) = "";
        shared_flags &= part->flags;
        whole.cpu_count = SPC_MAX(whole.cpu_count, part->cpu_count);
        whole.needed_copy_size = SPC_MAX(whole.needed_copy_size, part->needed_copy_size);
        whole.lost_records += SPC_MIN(part->lost_records, UINT64_MAX - whole.lost_records);
    }
    whole.flags |= shared_flags | (merge->has_mixed_copies ? SPC_RECORDING_MIXED_COPIES : 0);
    return whole;
}

static spc_error *word_warnings(const spc_merge *merge, spc_warnings *out)
{
    SPC_VEC_EACH (warning, &merge->warnings) {
        if (warning->other_inputs)
            SPC_TRY(spc_warn(out, warning->code, "%s (and likewise %" PRIu32 " more): %s",
                             warning->input, warning->other_inputs, warning->message));
        else
            SPC_TRY(spc_warn(out, warning->code, "%s: %s", warning->input, warning->message));
    }
    return NULL;
}

static spc_error *write_warnings(const spc_merge *merge)
{
    spc_warnings warnings = {0};
    spc_error *error = word_warnings(merge, &warnings);
    if (!error)
        error = spc_write_warnings(merge->writer, &warnings);
    spc_warnings_free(&warnings);
    return error;
}

spc_error *spc_merge_write_runs(spc_merge *merge, const spc_recording_def *timeline)
{
    spc_recording_def whole = describe_whole(merge, *timeline);
    SPC_TRY(spc_write_recording(merge->writer, &whole));
    for (uint32_t i = 0; i < merge->runs.count; i++)
        SPC_TRY(spc_write_run(merge->writer, i, &merge->runs.items[i]));
    const spc_label_def *labels;
    uint32_t count;
    SPC_TRY(
        spc_shared_labels(merge->runs.items, merge->runs.count, &merge->arena, &labels, &count));
    for (uint32_t i = 0; i < count; i++)
        SPC_TRY(spc_write_label(merge->writer, &labels[i]));
    return write_warnings(merge);
}
