#include "index_page.h"

#include "console.h"
#include "files.h"
#include "summary.h"

#include <stdlib.h>
#include <string.h>

enum {
    HOTTEST_COUNT = 3
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>Profiles</title>\n<style>\n"
    ":root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif; }\n"
    "body { max-width: 1400px; margin: 20px auto; padding: 0 14px; }\n"
    "table { width: 100%; border-spacing: 0; table-layout: fixed; overflow-wrap: anywhere; }\n"
    "th, td { padding: 8px 14px 8px 0; border-bottom: 1px solid #8884; text-align: left;\n"
    "    vertical-align: top; }\n"
    "td > a:first-child { display: block; font-weight: 600; }\n"
    ".share { display: inline-block; width: 3.4em; opacity: 0.7; }\n"
    ".warning, .failure { margin-top: 4px; padding: 2px 8px; border-radius: 6px; }\n"
    ".warning { background: #f0b00030; }\n.failure { background: #f0303030; }\n"
    "@media (max-width: 760px) { thead { display: none; } td { display: block; padding: 2px 0; }\n"
    "    td:not(:last-child) { border: 0; } tr { display: block; margin-bottom: 10px; } }\n"
    "</style>\n";

char *index_page_path(const arguments *args)
{
    if (!args->output_dir || !list_holds(&args->formats, "html"))
        return NULL;
    return format_text("%s%sindex.html", args->output_dir,
                       has_suffix(args->output_dir, "/") ? "" : "/");
}

static void put_escaped(text_buffer *out, const char *text)
{
    while (*text) {
        size_t length = printable_length(text);
        if (!length)
            put(out, REPLACEMENT_CHARACTER);
        else if (strchr("&<>", *text))
            put(out, "&#%d;", *text);
        else
            put_bytes(out, text, length);
        text += length ? length : 1;
    }
}

/* Links to an output from the folder that holds them all. */
static void put_link(text_buffer *out, const char *folder, const output *file, const char *text)
{
    const char *path = file->path;
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    path += length + strspn(path + length, "/");
    put(out, "<a href=\"");
    for (const char *at = path; *at; at++) {
        bool is_plain = (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') ||
                        strchr("0123456789-._/", *at);
        put(out, is_plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
    put(out, "\">");
    put_escaped(out, text);
    put(out, "</a> ");
}

static void put_links(text_buffer *out, const arguments *args, const job *one)
{
    const output *end = one->outputs + one->output_count, *page = one->outputs;
    while (page != end && !(page->is_written && same_text(page->format, "html")))
        page++;
    if (page != end) {
        put_link(out, args->output_dir, page, input_name(one));
    } else {
        put(out, "<div>");
        put_escaped(out, input_name(one));
        put(out, "</div>");
    }
    for (const output *at = one->outputs; at != end; at++)
        if (at != page && at->is_written)
            put_link(out, args->output_dir, at, at->format);
}

static void put_extent(text_buffer *out, const arguments *args, const spc_spool *spool)
{
    const spc_summary *summary = spc_spool_summary(spool);
    const spc_event *event = spc_spool_event(spool, summary->main_event);
    bool is_time = same_text(event->unit, "nanoseconds");
    put(out, "%s of ", (is_time ? time_figure : count_figure)(event->weight).text);
    put_escaped(out, event->name);
    put(out, " in %s sample%s<br>", count_figure(event->samples).text, plural(event->samples));
    put_quality(out, spool);
    const spc_warning *warning;
    for (uint32_t i = 0; (warning = spc_spool_warning(spool, i)); i++) {
        if (arguments_silence(args, warning))
            continue;
        put(out, "<details class=\"warning\"><summary>");
        put_escaped(out, warning->code);
        put(out, "</summary>");
        put_escaped(out, warning->message);
        put(out, "</details>");
    }
}

static void put_hottest(text_buffer *out, spc_spool *spool)
{
    uint32_t event = spc_spool_summary(spool)->main_event;
    spc_functions *functions = NULL;
    spc_error *error = spc_functions_create(spool, event, &functions);
    if (error)
        put_escaped(out, spc_error_message(error));
    for (uint32_t i = 0; !error && i < HOTTEST_COUNT; i++) {
        const spc_function *function = spc_functions_get(functions, i);
        if (!function || !function->self)
            break;
        put(out, "<div><span class=\"share\">%s</span> ",
            share_figure(function->self, spc_spool_event(spool, event)->weight).text);
        put_escaped(out, function->name);
        put(out, "</div>");
    }
    spc_error_destroy(error);
    spc_functions_destroy(functions);
}

void put_index_row(const arguments *args, job *one, spc_spool *spool, const char *failure)
{
    char *path = index_page_path(args);
    if (!path)
        return;
    free(path);
    text_buffer *out = &one->index_row;
    put(out, "<tr><td>");
    put_links(out, args, one);
    put(out, "</td>\n<td>");
    if (spool)
        put_extent(out, args, spool);
    if (failure) {
        put(out, "<div class=\"failure\">");
        put_escaped(out, failure);
        put(out, "</div>");
    }
    put(out, "</td>\n<td>");
    if (spool)
        put_hottest(out, spool);
    put(out, "</td></tr>\n");
}

int write_index_page(const arguments *args, const plan *work)
{
    char *path = index_page_path(args);
    if (!path)
        return STATUS_OK;
    text_buffer page = {0};
    put(&page, "%s<h1>%s recording%s</h1>\n", head, count_figure(work->job_count).text,
        plural(work->job_count));
    put(&page, "<table>\n<thead><tr><th>Input</th><th>Contents and quality</th>"
               "<th>Hottest functions</th></tr></thead>\n<tbody>\n");
    for (const job *one = work->jobs; one != work->jobs + work->job_count; one++)
        if (one->index_row.size)
            put_bytes(&page, one->index_row.data, one->index_row.size);
    put(&page, "</tbody>\n</table>\n</html>\n");
    int number = create_folders_for(path);
    if (!number)
        number = replace_file(path, &page);
    if (number)
        complain("%s: cannot write the index: %s", path, strerror(number));
    buffer_free(&page);
    free(path);
    return number ? STATUS_FAILED : STATUS_OK;
}
