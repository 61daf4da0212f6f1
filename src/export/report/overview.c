#include "export/report/overview.h"

#include "analysis/census.h"
#include "base/print.h"
#include "export/narrowing.h"
#include "export/report/figures.h"
#include "spool/labels.h"

#include <inttypes.h>

enum {
    MOST_RUNS_NAMED = 20
};

/* Takes NULL for text that could not be made, and leaves out an empty value. */
static spc_error *add_fact(spc_overview *overview, const char *name, const char *value, bool is_key)
{
    if (!name || !value)
        return spc_no_memory();
    return *value ? SPC_VEC_PUSH(&overview->facts, (spc_fact){name, value, is_key}) : NULL;
}

static spc_error *add_buffer(spc_overview *overview, const char *name, spc_buffer *text,
                             bool is_key)
{
    const char *value = text->failed ? NULL
                        : text->size ? spc_arena_text(&overview->arena, text->data, text->size)
                                     : "";
    spc_buffer_free(text);
    return add_fact(overview, name, value, is_key);
}

static spc_error *add_narrowing(spc_overview *overview, const spc_options *options)
{
    spc_buffer text = {0};
    spc_append_narrowing(&text, options);
    return add_buffer(overview, SPC_NARROWING_NAME, &text, true);
}

static spc_error *add_runs(spc_overview *overview, const char *name, const spc_run_def *runs,
                           size_t count, const spc_label_def *shared, size_t shared_count)
{
    spc_buffer text = {0};
    for (size_t i = 0; i < SPC_MIN(count, MOST_RUNS_NAMED); i++) {
        spc_buffer_word(&text, ", ", runs[i].name);
        spc_buffer_text(&text, " (");
        const size_t start = text.size;
        spc_append_own_labels(&text, &runs[i], shared, shared_count);
        if (text.size > start)
            spc_buffer_byte(&text, ')');
        else if (!text.failed)
            text.size -= strlen(" (");
    }
    if (count > MOST_RUNS_NAMED) {
        spc_buffer_word(&text, " and ", spc_count_figure(count - MOST_RUNS_NAMED).text);
        spc_buffer_text(&text, " more");
    }
    return add_buffer(overview, name, &text, true);
}

static spc_error *add_sides(spc_overview *overview, const spc_diff *diff)
{
    for (int which = 0; which < SPC_SIDES; which++) {
        const spc_diff_side *side = &diff->sides[which];
        SPC_TRY(add_runs(overview, spc_side_name(which), side->runs, side->run_count, side->labels,
                         side->label_count));
        for (const spc_label_def *at = side->labels; at != side->labels + side->label_count; at++)
            SPC_TRY(
                add_fact(overview,
                         spc_arena_printf(&overview->arena, "%s %s", spc_side_name(which), at->key),
                         at->value, true));
    }
    return NULL;
}

static spc_error *add_recording(spc_overview *overview, const spc_recording_def *recording)
{
    SPC_TRY(add_fact(overview, "Recorded with", recording->command, false));
    spc_buffer text = {0};
    spc_buffer_word(&text, ", ", recording->hostname);
    spc_buffer_word(&text, ", ", recording->architecture);
    spc_buffer_word(&text, ", ", recording->cpu_name);
    if (recording->cpu_count) {
        spc_buffer_word(&text, ", ", spc_count_figure(recording->cpu_count).text);
        spc_buffer_text(&text, recording->cpu_count == 1 ? " CPU" : " CPUs");
    }
    SPC_TRY(add_buffer(overview, "Machine", &text, false));
    SPC_TRY(add_fact(overview, "Kernel", recording->os_release, false));
    return add_fact(overview, "perf", recording->perf_version, false);
}

static spc_error *add_facts(spc_overview *overview, const spc_view *view, const spc_diff *diff)
{
    const spc_model *model = view->model;
    SPC_TRY(diff ? add_sides(overview, diff)
                 : add_runs(overview, "Runs", model->runs.items, model->runs.count,
                            model->labels.items, model->labels.count));
    if (!diff && model->recording.flags & SPC_RECORDING_RUNS_AT_ZERO)
        SPC_TRY(add_fact(overview, "Timeline", "each run starts at zero", true));
    SPC_VEC_EACH (label, &model->labels)
        SPC_TRY(add_fact(overview, label->key, label->value, true));
    SPC_TRY(add_narrowing(overview, view->options));
    return add_recording(overview, &model->recording);
}

static spc_error *add_quality(spc_overview *overview, uint32_t event, spc_figure figure,
                              const char *words, bool is_poor)
{
    spc_quality quality = {event, spc_arena_printf(&overview->arena, "%s %s", figure.text, words),
                           is_poor};
    return quality.text ? SPC_VEC_PUSH(&overview->quality, quality) : spc_no_memory();
}

struct stitch_count {
    uint32_t event;
    uint64_t samples;
};

static spc_error *count_stitched(void *context, const spc_entry *entry)
{
    struct stitch_count *count = context;
    count->samples += spc_entry_has_stack(entry) && entry->event == count->event &&
                      entry->flags & SPC_ENTRY_STITCHED;
    return NULL;
}

spc_error *spc_overview_rate(spc_overview *overview, const spc_view *view, uint32_t event)
{
    spc_census census;
    SPC_TRY(spc_census_take(view, event, &overview->arena, &census));
    double samples = (double)census.samples, frames = (double)census.frames;
    double named = (double)census.named_frames, cut = 0;
    for (int outcome = SPC_UNWIND_UNVERIFIED + 1; outcome < SPC_UNWIND_COUNT; outcome++)
        cut += (double)census.unwind_counts[outcome];
    if (census.frames) {
        SPC_TRY(add_quality(overview, event, spc_share_figure(named, frames), "of frames named",
                            named < 0.9 * frames));
        SPC_TRY(add_quality(overview, event, spc_share_figure(cut, samples), "of stacks cut",
                            cut > 0.05 * samples));
    }
    struct stitch_count stitched = {event};
    if (view->stitched_stacks)
        SPC_TRY(spc_view_each(view, count_stitched, &stitched));
    if (stitched.samples)
        SPC_TRY(add_quality(overview, event, spc_share_figure((double)stitched.samples, samples),
                            "stitched", false));
    uint64_t lost = view->model->recording.lost_records;
    return add_quality(overview, event, spc_count_figure(lost),
                       lost == 1 ? "record lost" : "records lost", (double)lost > 0.01 * samples);
}

/* Folders would fill a title: "/usr/bin/node /srv/app/main.js" becomes "node …/main.js". */
static spc_error *shorten_title(spc_overview *overview, const char *title)
{
    static const char elision[] = "…/";
    char *to = spc_arena_alloc(&overview->arena, strlen(title) + 1, 1);
    overview->title = to;
    if (!to)
        return spc_no_memory();
    while (*title) {
        size_t length = strcspn(title, " "), start = *title == '/' ? length - 1 : 0;
        while (start && title[start - 1] != '/')
            start--;
        if (to != overview->title && start > strlen(elision))
            to = mempcpy(to, elision, strlen(elision));
        else if (to != overview->title)
            start = 0;
        length += title[length] == ' ';
        to = mempcpy(to, title + start, length - start);
        title += length;
    }
    return NULL;
}

static spc_error *describe_extent(spc_overview *overview, const spc_view *view)
{
    size_t threads = 0;
    for (size_t i = 0; i < view->model->threads.count; i++)
        threads += view->threads[i].is_selected;
    uint64_t duration = view->end_time - view->start_time;
    bool is_timed = view->model->recording.flags & SPC_RECORDING_TIMED && duration;
    overview->subtitle = spc_arena_printf(
        &overview->arena, "%s thread%s%s%s", spc_count_figure(threads).text, spc_plural(threads),
        is_timed ? " over " : "", is_timed ? spc_time_figure((double)duration).text : "");
    return overview->subtitle ? NULL : spc_no_memory();
}

spc_error *spc_overview_init(spc_overview *overview, const spc_view *view, const spc_diff *diff)
{
    *overview = (spc_overview){.verdict = "", .gate = ""};
    SPC_TRY(shorten_title(overview, view->title));
    SPC_TRY(diff ? spc_overview_judge(overview, diff) : describe_extent(overview, view));
    SPC_TRY(add_facts(overview, view, diff));
    for (size_t i = 0; view->warnings && i < view->warnings->list.count; i++)
        if (spc_warning_is_lasting(view->warnings, i))
            SPC_TRY(SPC_VEC_PUSH(&overview->warnings, view->warnings->list.items[i]));
    return spc_overview_rate(overview, view, diff ? diff->event : view->main_event);
}

void spc_overview_free(spc_overview *overview)
{
    SPC_VEC_FREE(&overview->facts);
    SPC_VEC_FREE(&overview->quality);
    SPC_VEC_FREE(&overview->warnings);
    spc_arena_free(&overview->arena);
}
