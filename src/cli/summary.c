#include "summary.h"

#include "files.h"
#include "viewer.h"

#include <sys/stat.h>

void put_quality(text_buffer *out, const spc_spool *spool)
{
    const spc_summary *summary = spc_spool_summary(spool);
    uint64_t complete = spc_spool_unwind_count(spool, SPC_UNWIND_COMPLETE);
    uint64_t unverified = spc_spool_unwind_count(spool, SPC_UNWIND_UNVERIFIED);
    if (!summary->frames) {
        put(out, "no stacks");
        return;
    }
    if (summary->stitched_stacks)
        put(out, "%s of stacks reach their root",
            share_figure(complete + unverified, summary->samples).text);
    else if (unverified == summary->samples)
        put(out, "stacks as recorded");
    else if (!complete && unverified)
        put(out, "%s of stacks as recorded (the rest truncated)",
            share_figure(unverified, summary->samples).text);
    else
        put(out, "%s of stacks complete", share_figure(complete, summary->samples).text);
    if (complete && unverified && !summary->stitched_stacks)
        put(out, " (%s unverified)", share_figure(unverified, summary->samples).text);
    if (summary->stitched_stacks)
        put(out, " (%s stitched)", count_figure(summary->stitched_stacks).text);
    put(out, ", %s of frames named", share_figure(summary->named_frames, summary->frames).text);
}

static bool holds_other_events(const job *one)
{
    for (const output *at = one->outputs; at != one->outputs + one->output_count; at++)
        if (at->is_written && !same_text(at->format, "folded") &&
            !same_text(at->format, "stackpulse"))
            return true;
    return false;
}

static void put_contents(text_buffer *out, const job *one, const spc_spool *spool)
{
    const spc_summary *summary = spc_spool_summary(spool);
    const spc_event *main_event = spc_spool_event(spool, summary->main_event);
    put(out, "%s sample%s of %s", count_figure(main_event->samples).text,
        plural(main_event->samples), main_event->name);
    if (summary->samples > main_event->samples)
        put(out,
            holds_other_events(one) ? " and %s of other events"
                                    : " (not the %s of other events; choose with --event)",
            count_figure(summary->samples - main_event->samples).text);
    if (summary->duration)
        put(out, " over %s", time_figure(summary->duration).text);
    if (summary->samples) {
        put(out, "; ");
        put_quality(out, spool);
    }
}

/* Returns whether anything was written. */
static bool put_written(text_buffer *out, const job *one)
{
    size_t count = 0;
    for (const output *at = one->outputs; at != one->outputs + one->output_count; at++) {
        if (!at->is_written)
            continue;
        put(out, "%s%s", count++ ? ", " : "Wrote ", output_name(at->path));
        struct stat status;
        if (!is_standard_stream(at->path) && stat(at->path, &status) == 0 &&
            S_ISREG(status.st_mode))
            put(out, " (%s)", size_figure((uint64_t)status.st_size).text);
    }
    return count;
}

void put_summary(text_buffer *out, const job *one, const spc_spool *spool, bool has_hints)
{
    text_buffer written = {0}, contents = {0};
    if (put_written(&written, one)) {
        put_contents(&contents, one, spool);
        put_line(out, "%s", written.data);
        put_line(out, "  %s", contents.data);
    }
    buffer_free(&written);
    buffer_free(&contents);
    for (const output *at = one->outputs; at != one->outputs + one->output_count; at++)
        if (has_hints && at->is_written && is_plain_file_or_absent(at->path)) {
            put_viewer_hint(out, at, one->output_count == 1);
            put_viewer_advice(out, at, spool);
        }
}

void put_summary_line(text_buffer *out, const job *one, const spc_spool *spool)
{
    text_buffer line = {0};
    if (put_written(&line, one)) {
        put(&line, ": ");
        put_contents(&line, one, spool);
        put_line(out, "%s", line.data);
    }
    buffer_free(&line);
}

void put_batch_summary(text_buffer *out, const plan *work, const char *folder)
{
    size_t failed = 0, warned = 0;
    for (const job *one = work->jobs; one != work->jobs + work->job_count; one++) {
        failed += one->has_failed;
        warned += !one->has_failed && one->has_warnings;
    }
    put_line(out, "Converted %zu of %zu input%s into %s: %zu with warnings, %zu failed",
             work->job_count - failed, work->job_count, plural(work->job_count), folder, warned,
             failed);
}
