#include "plan.h"

#include "collisions.h"
#include "console.h"
#include "files.h"
#include "suggest.h"
#include "viewer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *input_name(const job *one)
{
    return is_standard_stream(one->input) ? "standard input" : one->input;
}

const char *output_name(const char *path)
{
    return is_standard_stream(path) ? "standard output" : path;
}

bool job_writes(const job *one, const char *path)
{
    for (size_t i = 0; i < one->output_count; i++)
        if (same_text(one->outputs[i].path, path))
            return true;
    return false;
}

static const char *default_format(const arguments *args)
{
    return !args->compare ? "perfetto" : args->open ? "html" : "text";
}

static int check_merging(const arguments *args)
{
    static const char *const comparing[] = {"normalize", "fail-if-slower"};
    for (size_t i = 0; i < COUNT(comparing); i++)
        if (!args->compare && arguments_setting(args, comparing[i]))
            return usage_error(
                "--%s applies to a comparison; give the base's inputs, then --vs and the new ones",
                comparing[i]);
    if (args->merge && args->compare)
        return usage_error("--vs merges each side by itself; leave out --merge");
    if ((args->merge || args->compare) && args->output_dir)
        return usage_error(
            "--%s makes one result, and -d one for each input; name the outputs with -o",
            args->merge ? "merge" : "vs");
    if (args->compare && args->info)
        return usage_error(
            "--info describes inputs and does not compare them; leave out --info or --vs");
    if (args->compare && (!args->base_count || args->base_count == args->inputs.count))
        return usage_error("--vs needs inputs on both sides, as in 'before.data --vs after.data'");
    return STATUS_OK;
}

static int check_combination(const arguments *args)
{
    if (check_merging(args) != STATUS_OK)
        return STATUS_USAGE;
    bool names_outputs = args->outputs.count || args->formats.count || args->output_dir;
    if (args->info && (names_outputs || args->open))
        return usage_error("--info writes no profile; leave out -o, -f, -d and --open, or use "
                           "--report beside them");
    if (args->output_dir && args->outputs.count)
        return usage_error("-o and -d both say where to write; give -d with -f, or -o alone");
    if (args->inputs.count > 1 && !args->output_dir && !args->info && !args->merge &&
        !args->compare)
        return usage_error(
            "%zu inputs were given, from %s to %s; convert several with -d DIR%s",
            args->inputs.count, args->inputs.items[0], args->inputs.items[args->inputs.count - 1],
            args->outputs.count ? " in place of -o, or add --merge"
                                : ", make one profile with --merge, or name an output with -o");
    if (args->formats.count && args->outputs.count > 1)
        return usage_error("-f applies to a single -o; let each output's suffix give its format");
    if (args->formats.count > 1 && args->outputs.count)
        return usage_error("one output has one format; repeat -o, or give the list without -o");
    size_t standard_inputs = 0;
    for (size_t i = 0; i < args->inputs.count; i++)
        standard_inputs += is_standard_stream(args->inputs.items[i]);
    if (standard_inputs > 1)
        return usage_error("standard input can be read only once; give - once");
    if (standard_inputs && isatty(STDIN_FILENO))
        return usage_error("standard input is a terminal; pipe a recording in, or name a file");
    return STATUS_OK;
}

/* Tries the name from each of its dots on, so that ".jsn.gz" is seen whole. */
static void refuse_suffix(const char *path)
{
    suggestion found = {0};
    text_buffer all = {0};
    const char *format, *suffix;
    for (uint32_t i = 0; (format = spc_format_name(i)); i++) {
        put(&all, "%s %s", i ? "," : "", spc_format_suffix(format, 0));
        for (uint32_t j = 0; (suffix = spc_format_suffix(format, j)); j++)
            for (const char *dot = base_name(path); (dot = strchr(dot, '.')); dot++)
                suggestion_offer(&found, dot + 1, suffix + 1);
    }
    if (found.best)
        complain("%s: unknown suffix; did you mean '.%s'? Otherwise give -f", path, found.best);
    else
        complain("%s: unknown suffix; use one of%s, or give -f", path, all.data);
    buffer_free(&all);
}

static int plan_named_outputs(const arguments *args, job *one)
{
    one->outputs = allocate(args->outputs.count, sizeof *one->outputs);
    for (size_t i = 0; i < args->outputs.count; i++) {
        const char *path = args->outputs.items[i];
        const char *format = args->formats.count ? *args->formats.items : spc_format_of_path(path);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISDIR(status.st_mode) && !is_standard_stream(path))
            return usage_error("%s: it is a folder; name a file, or write into it with -d", path);
        if (!format && strchr(base_name(path), '.')) {
            refuse_suffix(path);
            return STATUS_USAGE;
        }
        one->outputs[one->output_count++] =
            (output){format_text("%s", path), format ? format : default_format(args), false};
    }
    return STATUS_OK;
}

static void drop_either_suffix(char *name, const char *first, const char *second)
{
    const char *suffix = has_suffix(name, first) ? first : has_suffix(name, second) ? second : "";
    name[strlen(name) - strlen(suffix)] = '\0';
}

/* Gives an output's path, less its suffix. */
static void put_stem(text_buffer *stem, const char *input, const char *folder)
{
    if (folder)
        put(stem, "%s%s", folder, has_suffix(folder, "/") ? "" : "/");
    text_list parts = {0};
    list_add_split(&parts, is_standard_stream(input) ? "" : input, '/');
    char *name = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        char *part = parts.items[i];
        if (!*part || same_text(part, ".") || same_text(part, ".."))
            continue;
        if (name && folder)
            put(stem, "%s/", name);
        name = part;
    }
    if (name) {
        drop_either_suffix(name, ".gz", ".zst");
        drop_either_suffix(name, ".data", ".spool");
    }
    put(stem, "%s", name && *name ? name : "perf");
    list_free(&parts);
}

static void plan_default_outputs(const arguments *args, job *one)
{
    text_buffer stem = {0};
    put_stem(&stem, args->merge ? "merged" : one->input, args->output_dir);
    one->output_count = args->formats.count ? args->formats.count : 1;
    one->outputs = allocate(one->output_count, sizeof *one->outputs);
    for (size_t i = 0; i < one->output_count; i++) {
        const char *format = args->formats.count ? args->formats.items[i] : default_format(args);
        one->outputs[i] =
            (output){format_text("%s%s", stem.data, spc_format_suffix(format, 0)), format, false};
    }
    buffer_free(&stem);
}

/* As with --info, a report on standard output takes the place of the text. */
static void plan_printed_comparison(const arguments *args, job *one)
{
    one->outputs = allocate(1, sizeof *one->outputs);
    if (!args->report || !is_standard_stream(args->report))
        one->outputs[one->output_count++] = (output){format_text("-"), "text", false};
}

static bool is_terminal(const char *path)
{
    if (is_standard_stream(path))
        return isatty(STDOUT_FILENO);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISCHR(status.st_mode))
        return false;
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool result = isatty(fd);
    close(fd);
    return result;
}

static int check_terminals(const job *one)
{
    for (size_t i = 0; i < one->output_count; i++) {
        const output *out = &one->outputs[i];
        bool is_text = same_text(out->format, "folded") || same_text(out->format, "text") ||
                       same_text(out->format, "markdown");
        if ((!is_text || has_suffix(out->path, ".gz")) && is_terminal(out->path))
            return usage_error("%s: refusing to write the %s format to a terminal; redirect it, "
                               "or name a file with -o",
                               output_name(out->path), out->format);
    }
    return STATUS_OK;
}

static int check_open(const plan *work)
{
    const job *one = plan_writer(work);
    if (one + 1 != plan_end(work) || one->output_count != 1)
        return usage_error("--open shows one result; give one input and one output");
    const output *out = one->outputs;
    if (!is_plain_file_or_absent(out->path))
        return usage_error("--open needs a file to show; name one with -o");
    if (!viewer_exists(out->format))
        return usage_error(
            "--open has no viewer for the %s format; use html, perfetto, firefox or pprof",
            out->format);
    return STATUS_OK;
}

static int check_comparable(const job *one)
{
    for (const output *out = one->outputs; out != one->outputs + one->output_count; out++)
        if (!spc_format_compares(out->format))
            return usage_error("%s: the %s format cannot show a comparison; use html, svg, text, "
                               "markdown, pprof or folded, or give --merge in place of --vs to "
                               "see the runs side by side",
                               output_name(out->path), out->format);
    return STATUS_OK;
}

static int plan_outputs(const arguments *args, job *one)
{
    int status = STATUS_OK;
    if (args->outputs.count)
        status = plan_named_outputs(args, one);
    else if (args->compare && !args->formats.count && !args->open)
        plan_printed_comparison(args, one);
    else if (!args->info)
        plan_default_outputs(args, one);
    if (status == STATUS_OK && args->compare)
        status = check_comparable(one);
    return status == STATUS_OK ? check_terminals(one) : status;
}

int plan_create(const arguments *args, plan *out)
{
    int status = check_combination(args);
    *out = (plan){allocate(args->inputs.count + 1, sizeof *out->jobs), args->inputs.count};
    for (size_t i = 0; i < out->job_count; i++)
        out->jobs[i].input = args->inputs.items[i];
    if (args->merge || args->compare) {
        out->whole = &out->jobs[out->job_count];
        out->whole->input = args->merge ? "merge" : "comparison";
    }
    for (job *one = plan_writer(out); one != plan_end(out) && status == STATUS_OK; one++)
        status = plan_outputs(args, one);
    if (status == STATUS_OK && args->open)
        status = check_open(out);
    return status == STATUS_OK ? check_collisions(args, out) : status;
}

void plan_free(plan *work)
{
    for (job *one = work->jobs; one != plan_end(work); one++) {
        for (size_t i = 0; i < one->output_count; i++)
            free(one->outputs[i].path);
        free(one->outputs);
        buffer_free(&one->messages);
        buffer_free(&one->info);
        buffer_free(&one->report);
        buffer_free(&one->index_row);
    }
    free(work->jobs);
    buffer_free(&work->report_ending);
}
