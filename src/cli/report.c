#include "report.h"

#include "json.h"
#include "signals.h"

#include <inttypes.h>

static void put_strings(text_buffer *out, const char *key, const char *const *texts)
{
    put(out, ", \"%s\": [", key);
    for (size_t i = 0; texts[i]; i++)
        put_string(out, i ? ", " : "", texts[i]);
    put(out, "]");
}

/* Lists of objects have one on each line. `count` is how many came before. */
static void begin_item(text_buffer *out, size_t *count)
{
    put(out, "%s\n    ", (*count)++ ? "," : "");
}

static void put_problem(text_buffer *out, const char *code, const char *message)
{
    put_string(out, "{\"code\": ", code);
    put_string(out, ", \"message\": ", message);
    put(out, "}");
}

static void put_outcome(text_buffer *out, const job *one, const failure *error)
{
    put_string(out, "  \"path\": ", one->input);
    put_string(out, ",\n  \"status\": ",
               one->has_failed     ? "failed"
               : one->has_warnings ? "warning"
                                   : "ok");
    put(out, ",\n  \"error\": %s", error->message ? "" : "null");
    if (error->message)
        put_problem(out, error->code, error->message);
    put(out, ",\n  \"outputs\": [");
    for (size_t i = 0, count = 0; i < one->output_count; i++)
        if (one->outputs[i].is_written)
            put_string(out, count++ ? ", " : "", one->outputs[i].path);
    put(out, "]");
}

static void put_events(text_buffer *out, const spc_spool *spool)
{
    const spc_event *event;
    size_t count = 0;
    put(out, ",\n  \"events\": [");
    for (uint32_t i = 0; spool && (event = spc_spool_event(spool, i)); i++) {
        begin_item(out, &count);
        put_string(out, "{\"name\": ", event->name);
        put_strings(out, "perf_names", event->perf_names);
        put_string(out, ", \"unit\": ", event->unit);
        put(out, ", \"samples\": %" PRIu64 ", \"weight\": %" PRIu64 "}", event->samples,
            event->weight);
    }
    put(out, "]");
}

static void put_stacks(text_buffer *out, const spc_spool *spool)
{
    const char *name;
    size_t reasons = 0;
    put(out, ",\n  \"stacks\": {");
    for (spc_unwind outcome = SPC_UNWIND_COMPLETE; (name = spc_unwind_name(outcome)); outcome++) {
        uint64_t count = spool ? spc_spool_unwind_count(spool, outcome) : 0;
        if (!spc_unwind_is_truncated(outcome))
            put(out, "\"%s\": %" PRIu64 ", ", name, count);
        else if (count)
            put(out, "%s\"%s\": %" PRIu64, reasons++ ? ", " : "", name, count);
        if (outcome == SPC_UNWIND_UNVERIFIED)
            put(out, "\"truncated\": {");
    }
    put(out, "}}");
}

static void put_binaries(text_buffer *out, const spc_spool *spool)
{
    const spc_module *module;
    size_t count = 0;
    put(out, ",\n  \"binaries\": [");
    for (uint32_t i = 0; spool && (module = spc_spool_module(spool, i)); i++) {
        if (!module->samples)
            continue;
        begin_item(out, &count);
        put_string(out, "{\"path\": ", module->path);
        put_string(out, ", \"build_id\": ", *module->build_id ? module->build_id : NULL);
        put(out, ", \"samples\": %" PRIu64, module->samples);
        put_string(out, ", \"match\": ", module->match);
        put_string(out, ", \"file\": ", module->file);
        put_strings(out, "searched", module->searched);
        put(out, "}");
    }
    put(out, "]");
}

static void put_labels(text_buffer *out, const spc_spool *spool, uint32_t run)
{
    const spc_label *label;
    put(out, "\"labels\": {");
    for (uint32_t i = 0; spool && (label = spc_spool_label(spool, run, i)); i++) {
        put_string(out, i ? ", " : "", label->key);
        put_string(out, ": ", label->value);
    }
    put(out, "}");
}

static void put_runs(text_buffer *out, const spc_spool *spool)
{
    const spc_merged_run *run;
    size_t count = 0;
    put(out, ",\n  \"runs\": [");
    for (uint32_t i = 0; spool && (run = spc_spool_run(spool, i)); i++) {
        begin_item(out, &count);
        put_string(out, "{\"name\": ", run->name);
        put(out, ", ");
        put_labels(out, spool, i);
        put(out, "}");
    }
    put(out, "]");
}

static void put_functions(text_buffer *out, const spc_functions *ranking)
{
    const spc_function *function;
    size_t count = 0;
    put(out, ",\n  \"functions\": [");
    for (uint32_t i = 0; ranking && (function = spc_functions_get(ranking, i)); i++) {
        begin_item(out, &count);
        put_string(out, "{\"name\": ", function->name);
        put_string(out, ", \"module\": ", *function->module ? function->module : NULL);
        put_string(out, ", \"file\": ", *function->file ? base_name(function->file) : NULL);
        put(out, ", \"self\": %" PRIu64 ", \"total\": %" PRIu64 "}", function->self,
            function->total);
    }
    put(out, "]");
}

/* They are null if the spool can no longer be read. */
static void rank_and_put_functions(text_buffer *out, const spc_spool *spool)
{
    spc_functions *ranking = NULL;
    spc_error *error =
        spool ? spc_functions_create(spool, spc_spool_summary(spool)->main_event, &ranking) : NULL;
    if (error && spc_error_code(error) == SPC_ERROR_CANCELLED)
        signals_await_end();
    if (error && spc_error_code(error) == SPC_ERROR_NO_MEMORY)
        die_of_no_memory();
    if (error)
        put(out, ",\n  \"functions\": null");
    else
        put_functions(out, ranking);
    spc_error_destroy(error);
    spc_functions_destroy(ranking);
}

static void put_warnings(text_buffer *out, const arguments *args, const spc_spool *spool)
{
    const spc_warning *warning;
    size_t count = 0;
    put(out, ",\n  \"warnings\": [");
    for (uint32_t i = 0; spool && (warning = spc_spool_warning(spool, i)); i++) {
        if (!arguments_silence(args, warning)) {
            begin_item(out, &count);
            put_problem(out, warning->code, warning->message);
        }
    }
    put(out, "]");
}

void put_report_entry(text_buffer *out, const arguments *args, const job *one,
                      const spc_spool *spool, const failure *error)
{
    static const spc_summary nothing;
    const spc_summary *summary = spool ? spc_spool_summary(spool) : &nothing;
    put_outcome(out, one, error);
    put(out, ",\n  \"duration_ns\": %" PRIu64, summary->duration);
    put_events(out, spool);
    put(out, ",\n  \"lost_records\": %" PRIu64, summary->lost_records);
    put_stacks(out, spool);
    put(out, ",\n  \"stitched_stacks\": %" PRIu64, summary->stitched_stacks);
    put(out, ",\n  \"frames\": {\"total\": %" PRIu64 ", \"named\": %" PRIu64 "}", summary->frames,
        summary->named_frames);
    put(out, ",\n  ");
    put_labels(out, spool, SPC_NONE);
    put_runs(out, spool);
    rank_and_put_functions(out, spool);
    put_binaries(out, spool);
    put_warnings(out, args, spool);
}

void put_report(text_buffer *out, plan *work)
{
    put_string(out, "{\"version\": 1, \"spconvert\": ", spc_version());
    put(out, ", \"inputs\": [");
    for (size_t i = 0; i < work->job_count; i++) {
        put(out, "%s{\n%s\n}", i ? ", " : "", work->jobs[i].report.data);
        buffer_free(&work->jobs[i].report);
    }
    put(out, "]");
    if (work->report_ending.size)
        put_bytes(out, work->report_ending.data, work->report_ending.size);
    put(out, "}\n");
}
