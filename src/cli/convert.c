#include "convert.h"

#include "console.h"
#include "files.h"
#include "info.h"
#include "report.h"
#include "signals.h"
#include "summary.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct conversion {
    const conversion_setup *setup;
    const arguments *args;
    job *job;
    spc_spool *spool;
    failure failure;      /* The first. */
    pthread_mutex_t lock; /* Guards the job's messages from the library's threads. */
};

static void flush_if_alone(struct conversion *conversion)
{
    if (conversion->setup->is_alone) {
        console_write(STDERR_FILENO, &conversion->job->messages);
        buffer_free(&conversion->job->messages);
    }
}

static void on_log(void *data, spc_log_level level, const char *message)
{
    struct conversion *conversion = data;
    if (conversion->args->verbosity < (level == SPC_LOG_NOTE ? NORMAL : VERBOSE))
        return;
    pthread_mutex_lock(&conversion->lock);
    put_line(&conversion->job->messages, "spconvert: %s: %s", input_name(conversion->job), message);
    flush_if_alone(conversion);
    pthread_mutex_unlock(&conversion->lock);
}

static int on_cancel(void *data)
{
    (void)data;
    return signals_want_stop();
}

/* Takes the message. */
static void fail(struct conversion *conversion, spc_code code, char *message)
{
    put_line(&conversion->job->messages, "spconvert: %s", message);
    conversion->job->has_failed = true;
    if (conversion->failure.message)
        free(message);
    else
        conversion->failure = (failure){spc_code_name(code), message};
}

/* Consumes the error, and returns whether there was none. */
static bool succeeded(struct conversion *conversion, spc_error *error)
{
    if (!error)
        return true;
    const char *message = spc_error_message(error);
    if (spc_error_code(error) == SPC_ERROR_CANCELLED)
        signals_await_end();
    if (spc_error_errno(error) == EPIPE)
        conversion->job->met_closed_pipe = true;
    else if (spc_error_code(error) == SPC_ERROR_NO_MEMORY) /* The one that names no file. */
        fail(conversion, SPC_ERROR_NO_MEMORY,
             format_text("%s: %s", input_name(conversion->job), message));
    else
        fail(conversion, spc_error_code(error), format_text("%s", message));
    spc_error_destroy(error);
    return false;
}

static spc_error *open_with(struct conversion *conversion, spc_options *options)
{
    const conversion_setup *setup = conversion->setup;
    const job *one = conversion->job;
    char threads[16];
    snprintf(threads, sizeof threads, "%u", setup->threads);
    spc_error *error = spc_options_set(options, "jobs", threads);
    if (error)
        return error;
    spc_options_set_log(options, on_log, conversion);
    spc_options_set_cancel(options, on_cancel, NULL);
    spc_options_set_progress(options, setup->progress, setup->progress_data);
    spc_options_set_cache(options, setup->cache);
    if (is_standard_stream(one->input))
        return spc_spool_open_fd(STDIN_FILENO, input_name(one), options, &conversion->spool);
    return spc_spool_open(one->input, options, &conversion->spool);
}

/* A spool ignores filters, so what is said about it must ignore them too. */
static bool writes_only_spools(const job *one)
{
    for (size_t i = 0; i < one->output_count; i++)
        if (!same_text(one->outputs[i].format, "spool"))
            return false;
    return one->output_count > 0;
}

static spc_error *open_input(struct conversion *conversion)
{
    spc_options *options = NULL;
    spc_error *error =
        arguments_create_options(conversion->args, !writes_only_spools(conversion->job), &options);
    if (!error)
        error = open_with(conversion, options);
    spc_options_destroy(options);
    return error;
}

/* A pipe cannot be read again, so learn before the recording has run that it could not be kept. */
static bool can_keep_input(struct conversion *conversion)
{
    const job *one = conversion->job;
    if (!is_standard_stream(one->input) || conversion->args->output_dir)
        return true;
    for (const output *out = one->outputs; out != one->outputs + one->output_count; out++) {
        int number = is_plain_file_or_absent(out->path) ? probe_folder_of(out->path) : 0;
        if (number)
            fail(conversion, SPC_ERROR_IO,
                 format_text("%s: cannot create the file: %s", out->path, strerror(number)));
    }
    return !one->has_failed;
}

static spc_error *export_to(spc_spool *spool, const output *out)
{
    if (is_standard_stream(out->path))
        return spc_spool_export_fd(spool, STDOUT_FILENO, output_name(out->path), out->format);
    if (!is_plain_file_or_absent(out->path))
        return spc_spool_export(spool, out->path, out->format);
    signals_begin_writing();
    spc_error *error = spc_spool_export(spool, out->path, out->format);
    signals_end_writing();
    return error;
}

static void write_output(struct conversion *conversion, output *out)
{
    const arguments *args = conversion->args;
    int number = args->output_dir ? create_folders_for(out->path) : 0;
    if (number) {
        fail(conversion, SPC_ERROR_IO,
             format_text("%s: cannot create its folder: %s", out->path, strerror(number)));
        return;
    }
    out->is_written = succeeded(conversion, export_to(conversion->spool, out));
}

static void tell_warnings(struct conversion *conversion)
{
    const arguments *args = conversion->args;
    job *one = conversion->job;
    const spc_warning *warning;
    for (uint32_t i = 0; (warning = spc_spool_warning(conversion->spool, i)); i++) {
        if (arguments_silence(args, warning))
            continue;
        bool is_forbidden = arguments_forbid(args, warning);
        one->has_warnings = true;
        one->has_forbidden_warning |= is_forbidden;
        if (args->verbosity > QUIET || is_forbidden)
            put_line(&one->messages, "spconvert: %s: %s [%s]", input_name(one), warning->message,
                     warning->code);
    }
}

static void use_spool(struct conversion *conversion)
{
    const arguments *args = conversion->args;
    job *one = conversion->job;
    /* A report on standard output takes the description's place. */
    if (args->info && !(args->report && is_standard_stream(args->report)))
        succeeded(conversion, put_info(&one->info, input_name(one), conversion->spool));
    for (size_t i = 0; i < one->output_count; i++)
        write_output(conversion, &one->outputs[i]);
    tell_warnings(conversion);
    if (args->info || args->verbosity == QUIET || one->met_closed_pipe)
        return;
    if (!args->output_dir)
        put_summary(&one->messages, one, conversion->spool, !args->open);
    else
        put_summary_line(&one->messages, one, conversion->spool);
}

void convert(const conversion_setup *setup, job *one)
{
    struct conversion conversion = {
        .setup = setup, .args = setup->args, .job = one, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (can_keep_input(&conversion) && succeeded(&conversion, open_input(&conversion)))
        use_spool(&conversion);
    if (setup->args->report)
        put_report_entry(&one->report, setup->args, one, conversion.spool, &conversion.failure);
    spc_spool_close(conversion.spool);
    free(conversion.failure.message);
    pthread_mutex_destroy(&conversion.lock);
}
