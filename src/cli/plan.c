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

#define DEFAULT_FORMAT "perfetto"

const char *input_name(const job *one)
{
    return is_standard_stream(one->input) ? "standard input" : one->input;
}

const char *output_name(const char *path)
{
    return is_standard_stream(path) ? "standard output" : path;
}

static int check_combination(const arguments *args)
{
    bool names_outputs = args->outputs.count || args->formats.count || args->output_dir;
    if (args->info && (names_outputs || args->open))
        return usage_error("--info writes no profile; leave out -o, -f, -d and --open, or use "
                           "--report beside them");
    if (args->output_dir && args->outputs.count)
        return usage_error("-o and -d both say where to write; give -d with -f, or -o alone");
    if (args->inputs.count > 1 && !args->output_dir && !args->info)
        return usage_error("%zu inputs were given, from %s to %s; convert several with -d DIR%s",
                           args->inputs.count, args->inputs.items[0],
                           args->inputs.items[args->inputs.count - 1],
                           args->outputs.count ? " in place of -o" : ", or name an output with -o");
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
            (output){format_text("%s", path), format ? format : DEFAULT_FORMAT, false};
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
    put_stem(&stem, one->input, args->output_dir);
    one->output_count = args->formats.count ? args->formats.count : 1;
    one->outputs = allocate(one->output_count, sizeof *one->outputs);
    for (size_t i = 0; i < one->output_count; i++) {
        const char *format = args->formats.count ? args->formats.items[i] : DEFAULT_FORMAT;
        one->outputs[i] =
            (output){format_text("%s%s", stem.data, spc_format_suffix(format, 0)), format, false};
    }
    buffer_free(&stem);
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
        bool is_text = same_text(out->format, "folded") && !has_suffix(out->path, ".gz");
        if (!is_text && is_terminal(out->path))
            return usage_error("%s: refusing to write the %s format to a terminal; redirect it, "
                               "or name a file with -o",
                               output_name(out->path), out->format);
    }
    return STATUS_OK;
}

static int check_open(const plan *work)
{
    if (work->job_count != 1 || work->jobs->output_count != 1)
        return usage_error("--open shows one result; give one input and one output");
    const output *out = work->jobs->outputs;
    if (!is_plain_file_or_absent(out->path))
        return usage_error("--open needs a file to show; name one with -o");
    if (!viewer_exists(out->format))
        return usage_error("--open has no viewer for the %s format; use perfetto, firefox or pprof",
                           out->format);
    return STATUS_OK;
}

int plan_create(const arguments *args, plan *out)
{
    int status = check_combination(args);
    *out = (plan){allocate(args->inputs.count, sizeof *out->jobs), args->inputs.count};
    for (size_t i = 0; i < out->job_count && status == STATUS_OK; i++) {
        job *one = &out->jobs[i];
        one->input = args->inputs.items[i];
        if (args->outputs.count)
            status = plan_named_outputs(args, one);
        else if (!args->info)
            plan_default_outputs(args, one);
        if (status == STATUS_OK)
            status = check_terminals(one);
    }
    if (status == STATUS_OK && args->open)
        status = check_open(out);
    return status == STATUS_OK ? check_collisions(args, out) : status;
}

void plan_free(plan *work)
{
    for (job *one = work->jobs; one != work->jobs + work->job_count; one++) {
        for (size_t i = 0; i < one->output_count; i++)
            free(one->outputs[i].path);
        free(one->outputs);
        buffer_free(&one->messages);
        buffer_free(&one->info);
        buffer_free(&one->report);
        buffer_free(&one->index_row);
    }
    free(work->jobs);
}
