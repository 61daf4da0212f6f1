#include "info.h"

#include "summary.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 10
};

/* Keeps the indexes with the highest scores, the earliest first among equals. */
struct ranking {
    uint32_t indexes[ROWS];
    uint64_t scores[ROWS];
    size_t kept;
    size_t offered;
};

static void rank(struct ranking *ranking, uint32_t index, uint64_t score)
{
    ranking->offered++;
    size_t place = ranking->kept;
    for (; place > 0 && ranking->scores[place - 1] < score; place--) {
        if (place < ROWS) {
            ranking->indexes[place] = ranking->indexes[place - 1];
            ranking->scores[place] = ranking->scores[place - 1];
        }
    }
    if (place < ROWS) {
        ranking->indexes[place] = index;
        ranking->scores[place] = score;
        ranking->kept += ranking->kept < ROWS;
    }
}

static void put_rest(text_buffer *out, const struct ranking *ranking)
{
    if (ranking->offered > ranking->kept)
        put_line(out, "  and %s more", count_figure(ranking->offered - ranking->kept).text);
}

static void put_fact(text_buffer *out, const char *label, const char *value)
{
    if (value && *value)
        put_line(out, "  %-10s %s", label, value);
}

static void put_part(text_buffer *out, const char *before, const char *value)
{
    if (*value)
        put(out, "%s%s%s", out->size ? ", " : "", before, value);
}

static void put_machine(text_buffer *out, const spc_summary *summary)
{
    text_buffer machine = {0};
    put_part(&machine, "", summary->hostname);
    put_part(&machine, "Linux ", summary->os_release);
    put_part(&machine, "", summary->architecture);
    put_part(&machine, "", summary->cpu_name);
    if (summary->cpu_count) {
        put_part(&machine, "", count_figure(summary->cpu_count).text);
        put(&machine, " CPU%s", plural(summary->cpu_count));
    }
    put_fact(out, "Machine", machine.data);
    buffer_free(&machine);
}

static void put_stacks(text_buffer *out, const spc_spool *spool)
{
    text_buffer quality = {0}, reasons = {0};
    put_quality(&quality, spool);
    const char *name;
    for (spc_unwind why = SPC_UNWIND_COMPLETE; (name = spc_unwind_name(why)); why++) {
        uint64_t count = spc_spool_unwind_count(spool, why);
        if (count && spc_unwind_is_truncated(why)) {
            put_part(&reasons, "", count_figure(count).text);
            put(&reasons, " %s", name);
        }
    }
    put_fact(out, "Quality", quality.data);
    put_fact(out, "Truncated", reasons.data);
    buffer_free(&quality);
    buffer_free(&reasons);
}

static void put_labels(text_buffer *out, const spc_spool *spool, uint32_t run)
{
    const spc_label *label;
    for (uint32_t i = 0; (label = spc_spool_label(spool, run, i)); i++) {
        put_part(out, "", label->key);
        put(out, "=%s", label->value);
    }
}

static void put_recording(text_buffer *out, const spc_spool *spool)
{
    const spc_summary *summary = spc_spool_summary(spool);
    put_fact(out, "Command", summary->command);
    text_buffer labels = {0};
    put_labels(&labels, spool, SPC_NONE);
    put_fact(out, "Labels", labels.data);
    buffer_free(&labels);
    put_machine(out, summary);
    put_fact(out, "perf", summary->perf_version);
    put_fact(out, "Duration", summary->duration ? time_figure(summary->duration).text : "unknown");
    put_fact(out, "Samples", count_figure(summary->samples).text);
    put_line(out, "  %-10s %s record%s", "Lost", count_figure(summary->lost_records).text,
             plural(summary->lost_records));
    if (summary->samples)
        put_stacks(out, spool);
}

static void put_runs(text_buffer *out, const spc_spool *spool)
{
    uint32_t count = 0;
    for (const spc_merged_run *run; (run = spc_spool_run(spool, count)); count++) {
        if (count >= ROWS)
            continue;
        text_buffer facts = {0};
        put_part(&facts, "", run->name);
        put_part(&facts, "on ", run->hostname);
        put_labels(&facts, spool, count);
        put(out, "%s", count ? "" : "\nRuns\n");
        put_line(out, "  %s", facts.data ? facts.data : "");
        buffer_free(&facts);
    }
    if (count > ROWS)
        put_line(out, "  and %s more", count_figure(count - ROWS).text);
}

static void put_events(text_buffer *out, const spc_spool *spool)
{
    const spc_event *event;
    put(out, "\nEvents\n  %10s  %15s  %s\n", "samples", "weight", "name");
    for (uint32_t i = 0; (event = spc_spool_event(spool, i)); i++) {
        bool is_time = same_text(event->unit, "nanoseconds");
        figure weight = is_time ? time_figure(event->weight) : count_figure(event->weight);
        put_line(out, "  %10s  %15s  %s%s", count_figure(event->samples).text, weight.text,
                 event->name, i == spc_spool_summary(spool)->main_event ? " (main)" : "");
    }
}

static void put_threads(text_buffer *out, const spc_spool *spool)
{
    struct ranking ranking = {0};
    const spc_thread *thread;
    for (uint32_t i = 0; (thread = spc_spool_thread(spool, i)); i++)
        if (thread->samples || thread->off_cpu_time)
            rank(&ranking, i, thread->samples);
    put(out, "\nThreads\n  %10s  %7s  %7s  %s\n", "samples", "pid", "tid", "name");
    for (size_t i = 0; i < ranking.kept; i++) {
        thread = spc_spool_thread(spool, ranking.indexes[i]);
        char times[128] = "";
        if (thread->off_cpu_time)
            snprintf(times, sizeof times, " (%s on a CPU, %s off)",
                     time_figure(thread->on_cpu_time).text, time_figure(thread->off_cpu_time).text);
        put_line(out, "  %10s  %7d  %7d  %s%s", count_figure(thread->samples).text, thread->pid,
                 thread->tid, thread->name, times);
    }
    put_rest(out, &ranking);
}

static void put_missing_binaries(text_buffer *out, const spc_spool *spool)
{
    struct ranking ranking = {0};
    const spc_module *module;
    for (uint32_t i = 0; (module = spc_spool_module(spool, i)); i++)
        if (module->samples &&
            (same_text(module->match, "missing") || same_text(module->match, "mismatch")))
            rank(&ranking, i, module->samples);
    put(out, "\nMissing binaries%s\n", ranking.kept ? ", by share of samples" : ": none");
    for (size_t i = 0; i < ranking.kept; i++) {
        module = spc_spool_module(spool, ranking.indexes[i]);
        put_line(out, "  %6s  %s%s%s%s",
                 share_figure(module->samples, spc_spool_summary(spool)->samples).text,
                 module->path, *module->build_id ? ", build id " : "", module->build_id,
                 same_text(module->match, "mismatch") ? " (only another build was found)" : "");
    }
    put_rest(out, &ranking);
}

struct cgroup {
    const char *path;
    uint64_t samples, weight;
};

struct cgroups {
    void *by_path; /* A tree for tsearch(), which owns the items. */
    struct cgroup **items;
    size_t count, capacity;
};

static int compare_cgroups(const void *left, const void *right)
{
    return strcmp(((const struct cgroup *)left)->path, ((const struct cgroup *)right)->path);
}

static struct cgroup *find_cgroup(struct cgroups *cgroups, const char *path)
{
    const void *node = tfind(&(struct cgroup){path}, &cgroups->by_path, compare_cgroups);
    if (node)
        return *(struct cgroup *const *)node;
    struct cgroup *cgroup = allocate(1, sizeof *cgroup);
    cgroup->path = path;
    if (!tsearch(cgroup, &cgroups->by_path, compare_cgroups))
        die_of_no_memory();
    cgroups->items = (struct cgroup **)reach((void *)cgroups->items, &cgroups->capacity,
                                             cgroups->count, sizeof(struct cgroup *));
    return cgroups->items[cgroups->count++] = cgroup;
}

static spc_error *weigh_cgroups(const spc_spool *spool, struct cgroups *cgroups)
{
    uint32_t main_event = spc_spool_summary(spool)->main_event;
    spc_samples *samples = NULL;
    const spc_sample *sample = NULL;
    spc_error *error = spc_samples_create(spool, &samples);
    while (!error && !(error = spc_samples_next(samples, &sample)) && sample) {
        if (sample->event != main_event || !*sample->cgroup)
            continue;
        struct cgroup *cgroup = find_cgroup(cgroups, sample->cgroup);
        cgroup->samples++;
        cgroup->weight += sample->weight;
    }
    spc_samples_destroy(samples);
    return error;
}

static spc_error *put_cgroups(text_buffer *out, const spc_spool *spool)
{
    const spc_event *event = spc_spool_event(spool, spc_spool_summary(spool)->main_event);
    struct cgroups cgroups = {0};
    struct ranking ranking = {0};
    spc_error *error = weigh_cgroups(spool, &cgroups);
    for (uint32_t i = 0; i < cgroups.count; i++)
        rank(&ranking, i, cgroups.items[i]->weight);
    if (ranking.kept)
        put(out, "\nCgroups, by their share of %s\n  %6s  %10s  %s\n", event->name, "share",
            "samples", "path");
    for (size_t i = 0; i < ranking.kept; i++) {
        const struct cgroup *cgroup = cgroups.items[ranking.indexes[i]];
        put_line(out, "  %6s  %10s  %s", share_figure(cgroup->weight, event->weight).text,
                 count_figure(cgroup->samples).text, cgroup->path);
    }
    put_rest(out, &ranking);
    tdestroy(cgroups.by_path, free);
    free((void *)cgroups.items);
    return error;
}

static void put_function(text_buffer *out, const spc_function *function, uint64_t whole)
{
    text_buffer notes = {0};
    put_part(&notes, "", function->module);
    put_part(&notes, "", function->is_inline ? "inlined" : "");
    if (same_text(function->waits_in, "[preempted]"))
        put_part(&notes, "", "preempted");
    else
        put_part(&notes, "waits in ", function->waits_in);
    for (const char *const *caller = function->wait_callers; *caller; caller++)
        put(&notes, "%s%s",
            caller > function->wait_callers ? " < "
            : notes.size                    ? ", from "
                                            : "from ",
            *caller);
    put_line(out, "  %6s  %6s  %s%s%s%s", share_figure(function->self, whole).text,
             share_figure(function->total, whole).text, function->name, notes.size ? "  (" : "",
             notes.size ? notes.data : "", notes.size ? ")" : "");
    buffer_free(&notes);
}

static spc_error *put_hottest(text_buffer *out, const spc_spool *spool)
{
    uint32_t main_event = spc_spool_summary(spool)->main_event;
    const spc_event *event = spc_spool_event(spool, main_event);
    spc_functions *ranking;
    spc_error *error = spc_functions_create(spool, main_event, &ranking);
    if (error)
        return error;
    put(out, "\nHottest functions, by their own %s\n  %6s  %6s  %s\n", event->name, "self", "total",
        "name");
    const spc_function *function;
    for (uint32_t i = 0; (function = spc_functions_get(ranking, i)); i++)
        put_function(out, function, event->weight);
    spc_functions_destroy(ranking);
    return NULL;
}

spc_error *put_info(text_buffer *out, const char *name, const spc_spool *spool)
{
    put_line(out, "%s", name);
    put_recording(out, spool);
    put_runs(out, spool);
    put_events(out, spool);
    put_threads(out, spool);
    spc_error *error = put_cgroups(out, spool);
    put_missing_binaries(out, spool);
    return error ? error : put_hottest(out, spool);
}
