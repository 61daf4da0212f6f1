#include "export/export.h"

#include "base/text.h"
#include "export/comparison.h"
#include "export/destination.h"
#include "export/report/reports.h"
#include "export/timeline.h"
#include "export/writers.h"

#include <spconvert/spconvert.h>

#include <inttypes.h>

struct suffix {
    const char *text;
    bool is_gzipped;
};

struct format {
    const char *name;
    spc_format_writer *write;
    struct suffix suffixes[4]; /* The default first. */
    uint64_t browser_limit;    /* The uncompressed size that its viewer struggles with, or 0. */
    bool has_short_names;      /* By default. */
};

/*
 * A browser tab has 2 to 4 GB. With many distinct stacks, Perfetto needs 30 times a file's size in
 * memory, and the Firefox Profiler 10 times.
 */
#define PERFETTO_LIMIT 100000000
#define FIREFOX_LIMIT 200000000

static spc_error *export_spool(const spc_view *view, spc_sink *sink)
{
    return spc_reader_save(view->reader, view->options, spc_sink_write, sink);
}

static const struct format formats[] = {
    {"perfetto",
     spc_export_perfetto,
     {{".pftrace"}, {".perfetto-trace"}, {".pftrace.gz", true}, {".perfetto-trace.gz", true}},
     PERFETTO_LIMIT},
    {"firefox", spc_export_firefox, {{".json.gz", true}, {".json"}}, FIREFOX_LIMIT},
    {"pprof", spc_export_pprof, {{".pb.gz", true}, {".pprof", true}, {".pb"}}},
    {"folded", spc_export_folded, {{".folded"}, {".folded.gz", true}}},
    {"spool", export_spool, {{".spool"}}},
    {"stackpulse", spc_export_stackpulse, {{".stackpulse"}}},
    {"html", spc_export_html, {{".html"}}, .has_short_names = true},
    {"svg", spc_export_svg, {{".svg"}}, .has_short_names = true},
    {"text", spc_export_text, {{".txt"}}, .has_short_names = true},
    {"markdown", spc_export_markdown, {{".md"}}, .has_short_names = true},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; name && i < SPC_COUNT(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

static const struct suffix *find_suffix(const struct format *format, const char *path)
{
    for (size_t i = 0; i < SPC_COUNT(format->suffixes) && format->suffixes[i].text; i++)
        if (spc_ends_with(path, format->suffixes[i].text))
            return &format->suffixes[i];
    return NULL;
}

const char *spc_format_name(uint32_t index)
{
    return index < SPC_COUNT(formats) ? formats[index].name : NULL;
}

const char *spc_format_suffix(const char *format, uint32_t index)
{
    const struct format *found = find_format(format);
    return found && index < SPC_COUNT(found->suffixes) ? found->suffixes[index].text : NULL;
}

const char *spc_format_of_path(const char *path)
{
    for (size_t i = 0; path && i < SPC_COUNT(formats); i++)
        if (find_suffix(&formats[i], path))
            return formats[i].name;
    return NULL;
}

bool spc_format_has_short_names(const char *format)
{
    const struct format *found = find_format(format);
    return found && found->has_short_names;
}

static spc_error *unknown_format(const char *name)
{
    spc_buffer list = {0};
    for (size_t i = 0; i < SPC_COUNT(formats); i++) {
        spc_buffer_text(&list, i ? ", " : "");
        spc_buffer_text(&list, name ? formats[i].name : formats[i].suffixes[0].text);
    }
    spc_buffer_byte(&list, 0);
    spc_error *error = spc_buffer_check(&list);
    if (!error && name)
        error = spc_fail(SPC_ERROR_ARGUMENT, "there is no format '%s'; choose from %s", name,
                         (const char *)list.data);
    else if (!error)
        error = spc_fail(SPC_ERROR_ARGUMENT, "the suffix names no format; use one of %s",
                         (const char *)list.data);
    spc_buffer_free(&list);
    return error;
}

/* A name that says nothing, like that of standard output, gets what the default suffix does. */
static bool is_gzipped(const struct format *format, const char *path)
{
    const struct suffix *suffix = find_suffix(format, path);
    if (suffix)
        return suffix->is_gzipped;
    return spc_ends_with(path, ".gz") || format->suffixes[0].is_gzipped;
}

/* Gives the writer a view with the names that its format shows. */
static spc_error *run_writer(const spc_view *view, const struct format *format, spc_sink *sink)
{
    if (view->diff)
        return spc_export_comparison(view->diff, format->name, sink);
    if (!format->has_short_names || view->options->names != SPC_NAMES_BY_FORMAT)
        return format->write(view, sink);
    spc_options options = *view->options;
    options.names = SPC_NAMES_SHORT;
    spc_view *short_view;
    SPC_TRY(spc_view_create(view->reader, &options, &short_view));
    spc_view_free_census_data(short_view);
    short_view->warnings = view->warnings;
    spc_error *error = format->write(short_view, sink);
    spc_view_destroy(short_view);
    return error;
}

static spc_error *write_format(const spc_view *view, const struct format *format, int fd,
                               const char *name, spc_warnings *warnings)
{
    spc_sink sink;
    spc_error *error = spc_sink_init(&sink, fd, is_gzipped(format, name), view->options);
    if (!error)
        error = run_writer(view, format, &sink);
    if (!error)
        error = spc_sink_finish(&sink);
    if (!error && format->browser_limit && sink.size >= format->browser_limit)
        error = spc_warn(warnings, SPC_WARN_LARGE_OUTPUT,
                         "%s holds %" PRIu64 " MB uncompressed, which may be too much for a "
                         "browser; thin it with --max-samples %" PRIu64 ", or select less with "
                         "--time, --pid, --tid, --comm, --cpu or --event",
                         name, sink.size / 1000000,
                         spc_timeline_advised_limit(view, sink.size, format->browser_limit));
    spc_sink_free(&sink);
    return error;
}

spc_error *spc_export_fd(const spc_view *view, int fd, const char *name, const char *format,
                         spc_warnings *warnings)
{
    const struct format *found = find_format(format ? format : spc_format_of_path(name));
    return found ? write_format(view, found, fd, name, warnings) : unknown_format(format);
}

spc_error *spc_export_path(const spc_view *view, const char *path, const char *format,
                           spc_warnings *warnings)
{
    const struct format *found = find_format(format ? format : spc_format_of_path(path));
    if (!found)
        return unknown_format(format);
    spc_destination destination;
    spc_error *error = spc_destination_open(&destination, path);
    if (!error)
        error = write_format(view, found, destination.fd, path, warnings);
    if (!error)
        error = spc_destination_commit(&destination);
    spc_destination_close(&destination);
    return error;
}
