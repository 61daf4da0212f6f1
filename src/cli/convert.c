#include "convert.h"

#include "console.h"
#include "files.h"
#include "index_page.h"
#include "info.h"
#include "outputs.h"
#include "report.h"
#include "signals.h"
#include "summary.h"
#include "verdict.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LEAST_RUNS_TO_GATE = 3
};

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
    else if (same_text(message, "out of memory")) /* The one that names no file. */
        fail(conversion, SPC_ERROR_NO_MEMORY,
             format_text("%s: %s", input_name(conversion->job), message));
    else
        fail(conversion, spc_error_code(error), format_text("%s", message));
    spc_error_destroy(error);
    return false;
}

static spc_error *set_number(spc_options *options, const char *name, unsigned number)
{
    char text[16];
    snprintf(text, sizeof text, "%u", number);
    return spc_options_set(options, name, text);
}

static bool writes_only(const job *one, const char *const *formats, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < one->output_count; i++)
        for (size_t j = 0; j < count; j++)
            found += same_text(one->outputs[i].format, formats[j]);
    return found && found == one->output_count;
}

/* The width of the terminal that the job's text goes to, or 0. */
static unsigned terminal_columns(const job *one)
{
    struct winsize size;
    return job_writes(one, "-") && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static bool shows_only_reports(const struct conversion *conversion)
{
    static const char *const reports[] = {"html", "svg", "text", "markdown", "spool"};
    return conversion->args->info || writes_only(conversion->job, reports, COUNT(reports));
}

static spc_error *complete_options(struct conversion *conversion, spc_options *options)
{
    const conversion_setup *setup = conversion->setup;
    spc_options_set_log(options, on_log, conversion);
    spc_options_set_cancel(options, on_cancel, NULL);
    spc_options_set_progress(options, setup->progress, setup->progress_data);
    spc_options_set_cache(options, setup->cache);
    spc_error *error = set_number(options, "jobs", setup->threads);
    unsigned columns = terminal_columns(conversion->job);
    if (!error && columns)
        error = set_number(options, "columns", columns);
    /* Expressions match the names that are shown, and so should the summary. */
    if (!error && shows_only_reports(conversion) &&
        !arguments_setting(conversion->args, "full-names"))
        error = spc_options_set(options, "short-names", NULL);
    return error;
}

/* The caller destroys the options, also after a failure. */
static spc_error *create_options(struct conversion *conversion, unsigned left_out,
                                 spc_options **out)
{
    /* A spool ignores filters, so what is said about it must ignore them too. */
    if (writes_only(conversion->job, (const char *const[]){"spool"}, 1))
        left_out |= SETTING_FILTER;
    spc_error *error = arguments_create_options(conversion->args, left_out, out);
    return error ? error : complete_options(conversion, *out);
}

static spc_error *open_input(struct conversion *conversion, unsigned left_out)
{
    const job *one = conversion->job;
    spc_options *options = NULL;
    spc_error *error = create_options(conversion, left_out, &options);
    if (!error && is_standard_stream(one->input))
        error = spc_spool_open_fd(STDIN_FILENO, input_name(one), options, &conversion->spool);
    else if (!error)
        error = spc_spool_open(one->input, options, &conversion->spool);
    spc_options_destroy(options);
    return error;
}

/* A pipe cannot be read again, so learn before the recording has run that it could not be kept. */
static bool can_keep_input(struct conversion *conversion)
{
    const job *one = conversion->job;
    if (!one->output_count || conversion->args->output_dir ||
        !list_holds(&conversion->args->inputs, "-"))
        return true;
    for (const output *out = one->outputs; out != one->outputs + one->output_count; out++) {
        int number = is_plain_file_or_absent(out->path) ? probe_folder_of(out->path) : 0;
        if (number)
            fail(conversion, SPC_ERROR_IO,
                 format_text("%s: cannot create the file: %s", out->path, strerror(number)));
    }
    return !one->has_failed;
}

static void write_and_check_outputs(struct conversion *conversion)
{
    job *one = conversion->job;
    output_result *results =
        write_outputs(conversion->args, one, conversion->spool, conversion->setup->threads);
    for (size_t i = 0; i < one->output_count; i++) {
        output *out = &one->outputs[i];
        if (results[i].folder_error)
            fail(conversion, SPC_ERROR_IO,
                 format_text("%s: cannot create its folder: %s", out->path,
                             strerror(results[i].folder_error)));
        else
            out->is_written = succeeded(conversion, results[i].error);
    }
    free(results);
}

/* Those that fail --strict are always told. */
static void tell_warnings(struct conversion *conversion, bool tells_all)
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
        if (tells_all || is_forbidden)
            put_line(&one->messages, "spconvert: %s: %s [%s]", input_name(one), warning->message,
                     warning->code);
    }
}

static const output *find_short_named_output(const job *one)
{
    static const char *const formats[] = {"html", "svg", "text", "markdown"};
    for (size_t i = 0; i < one->output_count; i++)
        for (size_t j = 0; j < COUNT(formats); j++)
            if (one->outputs[i].is_written && same_text(one->outputs[i].format, formats[j]))
                return &one->outputs[i];
    return NULL;
}

/* Expressions match the names that an output shows, so two outputs may hold different samples. */
static spc_error *note_unlike_selections(struct conversion *conversion)
{
    const arguments *args = conversion->args;
    const output *out = find_short_named_output(conversion->job);
    bool selects_by_name = arguments_setting(args, "focus") || arguments_setting(args, "ignore") ||
                           arguments_setting(args, "root");
    if (!out || !selects_by_name || args->compare || args->verbosity == QUIET ||
        shows_only_reports(conversion) || arguments_setting(args, "short-names") ||
        arguments_setting(args, "full-names"))
        return NULL;
    spc_options *options = NULL;
    spc_spool *view = NULL;
    spc_error *error = create_options(conversion, SETTING_LABEL, &options);
    if (!error)
        error = spc_options_set(options, "short-names", NULL);
    if (!error)
        error = spc_spool_open_view(conversion->spool, options, &view);
    spc_options_destroy(options);
    if (error)
        return error;
    uint64_t with_short = spc_spool_summary(view)->samples;
    uint64_t with_full = spc_spool_summary(conversion->spool)->samples;
    spc_spool_close(view);
    if (with_short != with_full)
        put_line(&conversion->job->messages,
                 "spconvert: %s: the expressions select %s sample%s by the short names in %s, but "
                 "%s by the full names that the summary, --report and the formats for other tools "
                 "use; add --short-names or --full-names to make them agree",
                 input_name(conversion->job), count_figure(with_short).text, plural(with_short),
                 output_name(out->path), count_figure(with_full).text);
    return NULL;
}

static void use_spool(struct conversion *conversion)
{
    const arguments *args = conversion->args;
    job *one = conversion->job;
    /* A report on standard output takes the description's place. */
    if (args->info && !(args->report && is_standard_stream(args->report)))
        succeeded(conversion, put_info(&one->info, input_name(one), conversion->spool));
    write_and_check_outputs(conversion);
    succeeded(conversion, note_unlike_selections(conversion));
    tell_warnings(conversion, args->verbosity > QUIET);
    bool is_printed_comparison = args->compare && !args->outputs.count && job_writes(one, "-");
    if (args->info || args->verbosity == QUIET || one->met_closed_pipe || is_printed_comparison)
        return;
    if (!args->output_dir)
        put_summary(&one->messages, one, conversion->spool, !args->open && !args->compare);
    else
        put_summary_line(&one->messages, one, conversion->spool);
}

static struct conversion begin(const conversion_setup *setup, job *one)
{
    return (struct conversion){
        .setup = setup, .args = setup->args, .job = one, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void end(struct conversion *conversion)
{
    job *one = conversion->job;
    if (conversion->args->report)
        put_report_entry(&one->report, conversion->args, one, conversion->spool,
                         &conversion->failure);
    spc_spool_close(conversion->spool);
    free(conversion->failure.message);
    pthread_mutex_destroy(&conversion->lock);
}

void convert(const conversion_setup *setup, job *one)
{
    struct conversion conversion = begin(setup, one);
    if (can_keep_input(&conversion) && succeeded(&conversion, open_input(&conversion, 0)))
        use_spool(&conversion);
    put_index_row(setup->args, one, conversion.spool, conversion.failure.message);
    end(&conversion);
}

void convert_run(const conversion_setup *setup, job *one, gathering *inputs, size_t index)
{
    struct conversion conversion = begin(setup, one);
    /* Filters apply to the whole, since they may select nothing of one run. So do the warnings. */
    if (succeeded(&conversion, open_input(&conversion, SETTING_FILTER | SETTING_LABEL)))
        tell_warnings(&conversion, setup->args->verbosity == VERBOSE);
    succeeded(&conversion, gather(inputs, index, conversion.spool));
    end(&conversion);
}

static bool merge_inputs(struct conversion *conversion, run_source *add_runs, void *data)
{
    const char *name = conversion->job->input;
    spc_options *options = NULL;
    spc_merger *merger = NULL;
    spc_error *error = create_options(conversion, 0, &options);
    if (!error)
        error = spc_merger_create(name, options, &merger);
    spc_options_destroy(options);
    if (!succeeded(conversion, error))
        return false;
    gathering inputs;
    gathering_init(&inputs, conversion->args, merger);
    add_runs(data, &inputs);
    if (inputs.has_failed)
        fail(conversion, SPC_ERROR_ARGUMENT,
             format_text("%s: an input failed, so nothing was written; mend it or leave it out",
                         name));
    else
        succeeded(conversion, spc_merger_finish(merger, &conversion->spool));
    gathering_free(&inputs);
    spc_merger_destroy(merger);
    return conversion->spool;
}

static void apply_gate(struct conversion *conversion, const spc_comparison *result)
{
    const arguments *args = conversion->args;
    const char *limit = arguments_setting(args, "fail-if-slower");
    job *one = conversion->job;
    text_buffer verdict = {0};
    put_verdict(&verdict, result);
    one->fails_gate = result->fails_gate;
    if (limit && (result->base_runs < LEAST_RUNS_TO_GATE || result->new_runs < LEAST_RUNS_TO_GATE))
        fail(conversion, SPC_ERROR_ARGUMENT,
             format_text("--fail-if-slower needs %d runs a side to know the noise, and has %u and "
                         "%u; record more runs, better 5 a side",
                         LEAST_RUNS_TO_GATE, result->base_runs, result->new_runs));
    else if (one->fails_gate)
        put_line(&one->messages, "spconvert: %s; that is more than --fail-if-slower %s allows",
                 verdict.data, limit);
    else if (args->verbosity > QUIET && !job_writes(one, "-"))
        put_line(&one->messages, "Verdict: %s", verdict.data);
    buffer_free(&verdict);
}

void convert_whole(const conversion_setup *setup, plan *work, run_source *add_runs, void *data)
{
    struct conversion conversion = begin(setup, work->whole);
    if (can_keep_input(&conversion) && merge_inputs(&conversion, add_runs, data))
        use_spool(&conversion);
    if (setup->args->compare && conversion.spool)
        apply_gate(&conversion, spc_spool_comparison(conversion.spool));
    if (setup->args->compare && setup->args->report) {
        put(&work->report_ending, ", \"comparison\": ");
        put_comparison(&work->report_ending, conversion.spool);
    }
    end(&conversion);
    if (setup->args->report)
        put(&work->report_ending, ", \"merged\": {\n%s\n}", work->whole->report.data);
}
