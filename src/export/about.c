#include "export/about.h"

#include "export/narrowing.h"
#include "spool/labels.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TEXT_SIZE = 160
};

static void show_runs(const spc_model *model, spc_fact_fn *show, void *context)
{
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%zu%s", model->runs.count,
             model->recording.flags & SPC_RECORDING_RUNS_AT_ZERO
                 ? "; each starts at zero, since their clocks are unrelated"
                 : "");
    if (model->runs.count)
        show(context, "Merged runs", text);
}

static void show_losses(const spc_view *view, spc_fact_fn *show, void *context)
{
    char text[TEXT_SIZE];
    uint64_t lost = view->model->recording.lost_records;
    if (view->untimed_losses)
        snprintf(text, sizeof text, "%" PRIu64 ", of which %" PRIu64 " at unknown times", lost,
                 view->untimed_losses);
    else
        snprintf(text, sizeof text, "%" PRIu64, lost);
    show(context, "Lost records", text);
}

static void show_stacks(const spc_view *view, spc_fact_fn *show, void *context)
{
    char text[TEXT_SIZE];
    uint64_t total = 0, cut = 0;
    for (unsigned i = 0; i < SPC_UNWIND_COUNT; i++) {
        total += view->unwind_counts[i];
        cut += i > SPC_UNWIND_UNVERIFIED ? view->unwind_counts[i] : 0;
    }
    snprintf(text, sizeof text, "%" PRIu64 " of %" PRIu64, cut, total);
    show(context, "Truncated stacks", text);
    snprintf(text, sizeof text, "%" PRIu64 " of %" PRIu64 "; their outer frames are inferred",
             view->stitched_stacks, total);
    if (view->stitched_stacks)
        show(context, "Stitched stacks", text);
}

static void show_recording(const spc_timeline *timeline, spc_fact_fn *show, void *context)
{
    const spc_view *view = &timeline->view;
    show(context, "Main event", spc_view_event_name(view, view->main_event));
    if (*view->model->recording.hostname)
        show(context, "Host", view->model->recording.hostname);
    show_runs(view->model, show, context);
    show_losses(view, show, context);
    show_stacks(view, show, context);
    char text[TEXT_SIZE];
    snprintf(text, sizeof text,
             "To %zu entries, by --max-samples. A sample also has the weight of those left out",
             timeline->kept.count);
    if (timeline->is_thinned)
        show(context, "Thinned", text);
}

/* Shows what a buffer holds, if anything, and empties it. */
static void show_buffer(const char *name, spc_buffer *text, spc_fact_fn *show, void *context)
{
    if (!text->size)
        return;
    spc_buffer_byte(text, 0);
    if (!text->failed)
        show(context, name, (const char *)text->data);
    text->size = 0;
}

static void show_labels(const spc_model *model, spc_buffer *text, spc_fact_fn *show, void *context)
{
    SPC_VEC_EACH (label, &model->labels)
        show(context, label->key, label->value);
    SPC_VEC_EACH (run, &model->runs) {
        spc_append_own_labels(text, run, model->labels.items, model->labels.count);
        show_buffer(run->name, text, show, context);
    }
}

bool spc_each_fact(const spc_timeline *timeline, spc_fact_kind kind, spc_fact_fn *show,
                   void *context)
{
    const spc_view *view = &timeline->view;
    spc_buffer text = {0};
    if (kind == SPC_FACT_RECORDING) {
        show_recording(timeline, show, context);
        spc_append_narrowing(&text, view->options);
        show_buffer(SPC_NARROWING_NAME, &text, show, context);
    }
    if (kind == SPC_FACT_LABEL)
        show_labels(view->model, &text, show, context);
    for (size_t i = 0; kind == SPC_FACT_WARNING && view->warnings && i < view->warnings->list.count;
         i++)
        if (spc_warning_is_lasting(view->warnings, i))
            show(context, view->warnings->list.items[i]->code,
                 view->warnings->list.items[i]->message);
    const bool is_whole = !text.failed;
    spc_buffer_free(&text);
    return is_whole;
}
