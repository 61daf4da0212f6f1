/* pprof profiles: sample types, samples and labels. */
#include "export/pprof/pprof.h"

#include "base/print.h"
#include "export/narrowing.h"
#include "spool/labels.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* The encoded labels of a task, in `label_bytes`. */
struct spc_labels {
    size_t start, size;
};

static uint64_t joined_string(spc_pprof *profile, const char *text, const char *suffix)
{
    profile->text.size = 0;
    spc_buffer_clean_text(&profile->text, text, strlen(text));
    spc_buffer_text(&profile->text, suffix);
    if (!profile->text.size && !profile->text.failed)
        return 0;
    uint32_t id = 0;
    if (profile->text.failed ||
        spc_strings_intern(&profile->strings, (char *)profile->text.data, profile->text.size, &id))
        profile->out->failed = true;
    return profile->view->strings.list.count + id;
}

uint64_t spc_pprof_string(spc_pprof *profile, const char *text)
{
    return joined_string(profile, text, "");
}

void spc_pprof_write_type(spc_pprof *profile, unsigned field, uint64_t name, bool is_time)
{
    size_t type = spc_proto_begin(profile->out, field);
    spc_proto_int(profile->out, TYPE_NAME, name);
    spc_proto_int(profile->out, TYPE_UNIT,
                  spc_pprof_string(profile, is_time ? "nanoseconds" : "count"));
    spc_proto_end(profile->out, type);
}

/* Off-CPU time has a weight alone, unless it is the main event. */
static bool has_count(const spc_view *view, uint32_t event)
{
    return event == view->main_event || view->model->events.items[event].kind != SPC_EVENT_OFF_CPU;
}

static void write_event_types(spc_pprof *profile, uint32_t index)
{
    const spc_view *view = profile->view;
    const spc_event_def *event = &view->model->events.items[index];
    bool is_main = index == view->main_event, is_time = event->flags & SPC_EVENT_IN_NANOSECONDS;
    uint64_t name = spc_pprof_string(
        profile, is_main && event->flags & SPC_EVENT_CPU_CLOCK ? "cpu" : event->name);
    profile->first_values[index] = profile->value_count;
    profile->value_count += 1 + has_count(view, index);
    if (has_count(view, index))
        spc_pprof_write_type(profile, PROFILE_SAMPLE_TYPE,
                             is_main ? spc_pprof_string(profile, "samples")
                                     : joined_string(profile, event->name, "_samples"),
                             false);
    spc_pprof_write_type(profile, PROFILE_SAMPLE_TYPE, name, is_time);
    if (!is_main)
        return;
    spc_proto_int(profile->out, PROFILE_DEFAULT_TYPE, name);
    spc_pprof_write_type(profile, PROFILE_PERIOD_TYPE, name, is_time);
    uint64_t period = is_time ? spc_event_interval(event) : event->period;
    if (!period)
        period = view->events[index].weight / view->events[index].samples;
    spc_proto_nonzero(profile->out, PROFILE_PERIOD, SPC_MIN(period, INT64_MAX));
}

void spc_pprof_comment(spc_pprof *profile, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        profile->out->failed = true;
        return;
    }
    spc_proto_nonzero(profile->out, PROFILE_COMMENT, spc_pprof_string(profile, text));
    free(text);
}

void spc_pprof_comment_on_options(spc_pprof *profile)
{
    SPC_VEC_EACH (label, &profile->view->model->labels)
        spc_pprof_comment(profile, "%s=%s", label->key, label->value);
    spc_buffer text = {0};
    spc_append_narrowing(&text, profile->view->options);
    profile->out->failed |= text.failed;
    if (text.size)
        spc_pprof_comment(profile, SPC_NARROWING_NAME " %.*s", (int)text.size, text.data);
    spc_buffer_free(&text);
}

static void write_comments(spc_pprof *profile)
{
    const spc_model *model = profile->view->model;
    spc_pprof_comment(profile, "%s", model->recording.command);
    spc_pprof_comment_on_options(profile);
    if (model->runs.count > 1)
        spc_pprof_comment(profile, "The sum of %zu runs, which the label \"run\" tells apart%s",
                          model->runs.count,
                          model->recording.flags & SPC_RECORDING_RUNS_AT_ZERO
                              ? "; their clocks cannot be related, so each starts at zero"
                              : "");
    if (model->recording.lost_records)
        spc_pprof_comment(profile, "perf lost %" PRIu64 " records, so the totals may be too low",
                          model->recording.lost_records);
}

static void write_header(spc_pprof *profile)
{
    const spc_view *view = profile->view;
    const spc_recording_def *recording = &view->model->recording;
    write_event_types(profile, view->main_event);
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (i != view->main_event && has_count(view, i) && view->selection.events[i])
            write_event_types(profile, i);
    for (uint32_t i = 0; i < view->model->events.count; i++)
        if (!has_count(view, i) && view->events[i].samples)
            write_event_types(profile, i);
    spc_proto_nonzero(profile->out, PROFILE_TIME, spc_view_wall_time(view, view->start_time));
    if (recording->flags & SPC_RECORDING_TIMED)
        spc_proto_nonzero(profile->out, PROFILE_DURATION, view->end_time - view->start_time);
    write_comments(profile);
}

static void put_label(spc_buffer *out, uint64_t key, uint64_t text)
{
    size_t label = spc_proto_begin(out, SAMPLE_LABEL);
    spc_proto_int(out, LABEL_KEY, key);
    spc_proto_int(out, LABEL_TEXT, text);
    spc_proto_end(out, label);
}

void spc_pprof_add_label(spc_pprof *profile, spc_buffer *out, const char *key, const char *text)
{
    uint64_t key_id = spc_pprof_string(profile, key);
    put_label(out, key_id, spc_pprof_string(profile, text));
}

static void add_id_label(spc_pprof *profile, const char *key, int32_t id)
{
    if (id < 0)
        return;
    spc_buffer *out = &profile->label_bytes;
    size_t label = spc_proto_begin(out, SAMPLE_LABEL);
    spc_proto_int(out, LABEL_KEY, spc_pprof_string(profile, key));
    spc_proto_int(out, LABEL_NUMBER, (uint32_t)id);
    /* pprof drops a zero that has no unit. The key is the unit that it assumes for the others. */
    if (id == 0)
        spc_proto_int(out, LABEL_UNIT, spc_pprof_string(profile, key));
    spc_proto_end(out, label);
}

/* The keys that pprof or this writer gives a meaning are not the user's to set on a sample. */
static void add_user_label(spc_pprof *profile, const spc_label_def *label)
{
    static const char *const taken[] = {"pid",    "tid", "comm",     "thread",
                                        "cgroup", "run", "stitched", "pprof::base"};
    bool is_taken = false;
    for (size_t i = 0; i < SPC_COUNT(taken); i++)
        is_taken |= strcmp(label->key, taken[i]) == 0;
    uint64_t key = joined_string(profile, label->key, is_taken ? "_label" : "");
    put_label(&profile->label_bytes, key, spc_pprof_string(profile, label->value));
}

static void add_run_labels(spc_pprof *profile, const spc_run_def *run)
{
    const spc_model *model = profile->view->model;
    spc_pprof_add_label(profile, &profile->label_bytes, "run", run->name);
    for (uint32_t i = 0; i < run->label_count; i++)
        if (!spc_label_value(model->labels.items, model->labels.count, run->labels[i].key))
            add_user_label(profile, &run->labels[i]);
}

static void add_task_labels(spc_pprof *profile, const spc_task_def *task)
{
    const spc_model *model = profile->view->model;
    const spc_thread_def *thread = &model->threads.items[task->thread];
    const spc_process_def *process = &model->processes.items[thread->process];
    spc_buffer *out = &profile->label_bytes;
    add_id_label(profile, "pid", process->pid);
    add_id_label(profile, "tid", thread->tid);
    spc_pprof_add_label(profile, out, "comm", task->process_name);
    spc_pprof_add_label(profile, out, "thread", task->thread_name);
    if (*task->cgroup)
        spc_pprof_add_label(profile, out, "cgroup", task->cgroup);
    if (model->runs.count)
        add_run_labels(profile, &model->runs.items[process->run]);
    SPC_VEC_EACH (label, &model->labels)
        add_user_label(profile, label);
}

static spc_error *write_labels(spc_pprof *profile, const spc_tally_row *row)
{
    struct spc_labels *labels = &profile->labels[row->task];
    if (!labels->size) {
        labels->start = profile->label_bytes.size;
        add_task_labels(profile, &profile->view->model->tasks.items[row->task]);
        SPC_TRY(spc_buffer_check(&profile->label_bytes));
        labels->size = profile->label_bytes.size - labels->start;
    }
    spc_buffer_append(profile->out, profile->label_bytes.data + labels->start, labels->size);
    if (row->is_stitched)
        spc_pprof_add_label(profile, profile->out, "stitched", "true");
    return NULL;
}

static spc_error *write_sample(spc_pprof *profile, const spc_tally_row *row)
{
    const spc_node *nodes = profile->view->nodes;
    spc_buffer *out = profile->out;
    size_t sample = spc_proto_begin(out, PROFILE_SAMPLE);
    size_t list = spc_proto_begin(out, SAMPLE_LOCATIONS);
    uint8_t *at = spc_buffer_room(out, SPC_STACK_CAPACITY * SPC_VARINT_MAX);
    if (!at)
        return spc_no_memory();
    for (uint32_t node = row->stack; node != SPC_NONE; node = nodes[node].parent)
        at = spc_varint_put(at, nodes[node].frame + 1);
    spc_buffer_commit(out, at);
    spc_proto_end(out, list);

    uint32_t first = profile->first_values[row->event];
    uint32_t last = first + has_count(profile->view, row->event);
    list = spc_proto_begin(out, SAMPLE_VALUES);
    for (uint32_t i = 0; i < profile->value_count; i++)
        spc_buffer_varint(out, i == last    ? SPC_MIN(row->weight, INT64_MAX)
                               : i == first ? row->samples
                                            : 0);
    spc_proto_end(out, list);
    SPC_TRY(write_labels(profile, row));
    spc_proto_end(out, sample);
    return spc_sink_poll(profile->sink);
}

static spc_error *write_strings(spc_pprof *profile, const spc_strings *strings)
{
    SPC_VEC_EACH (text, &strings->list) {
        spc_proto_bytes(profile->out, PROFILE_STRING, text->text, text->length);
        SPC_TRY(spc_sink_poll(profile->sink));
    }
    return NULL;
}

spc_error *spc_pprof_write_strings(spc_pprof *profile)
{
    SPC_TRY(write_strings(profile, &profile->view->strings));
    return write_strings(profile, &profile->strings);
}

void spc_pprof_free(spc_pprof *profile)
{
    spc_strings_free(&profile->strings);
    spc_buffer_free(&profile->text);
    SPC_VEC_FREE(&profile->tally);
    free(profile->first_values);
    free(profile->labels);
    spc_buffer_free(&profile->label_bytes);
}

static spc_error *write_profile(spc_pprof *profile)
{
    SPC_TRY(spc_tally_count(profile->view, SPC_NONE, &profile->tally));
    write_header(profile);
    for (size_t i = 0; i < profile->tally.count; i++) {
        spc_tally_prefetch(profile->view, &profile->tally, i);
        SPC_TRY(write_sample(profile, &profile->tally.items[i]));
    }
    SPC_TRY(spc_pprof_write_code(profile));
    return spc_pprof_write_strings(profile);
}

spc_error *spc_export_pprof(const spc_view *view, spc_sink *sink)
{
    const spc_model *model = view->model;
    spc_pprof profile = {
        .view = view,
        .sink = sink,
        .out = &sink->buffer,
        .first_values = calloc(model->events.count, sizeof *profile.first_values),
        .labels = calloc(model->tasks.count, sizeof *profile.labels),
    };
    spc_error *error =
        profile.first_values && profile.labels ? write_profile(&profile) : spc_no_memory();
    spc_pprof_free(&profile);
    return error;
}
