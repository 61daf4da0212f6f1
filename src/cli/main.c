/* spconvert: the command. It sees the library through the public headers alone. */
#include "batch.h"
#include "console.h"
#include "files.h"
#include "index_page.h"
#include "options.h"
#include "report.h"
#include "signals.h"
#include "summary.h"
#include "viewer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct outcome {
    bool has_failed, fails_gate, has_forbidden_warning, met_closed_pipe;
};

/* Were one closed, the next file to be opened would take its number and receive our messages. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            _exit(STATUS_FAILED);
}

/* Each stage frees megabytes that the next could use, and getting pages back costs a fault each. */
static void keep_freed_memory(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

static void check_write(struct outcome *outcome, const char *path, int number)
{
    if (number == EPIPE) {
        outcome->met_closed_pipe = true;
    } else if (number) {
        complain("%s: cannot write: %s", output_name(path), strerror(number));
        outcome->has_failed = true;
    }
}

/* A closed pipe ends the process as it ends any filter, but only once the files are written. */
static int exit_status(const struct outcome *outcome)
{
    if (outcome->has_failed)
        return STATUS_FAILED;
    if (outcome->fails_gate)
        return STATUS_SLOWER;
    if (outcome->met_closed_pipe)
        die_by_signal(SIGPIPE);
    return outcome->has_forbidden_warning ? STATUS_STRICT : STATUS_OK;
}

static int print(void (*put_text)(text_buffer *out))
{
    struct outcome outcome = {0};
    text_buffer text = {0};
    put_text(&text);
    check_write(&outcome, "-", console_write(STDOUT_FILENO, &text));
    buffer_free(&text);
    return exit_status(&outcome);
}

static bool create_output_dir(const char *folder)
{
    char *inside = format_text("%s/", folder);
    int number = create_folders_for(inside);
    free(inside);
    if (number)
        complain("%s: cannot create the folder: %s", folder, strerror(number));
    return number == 0;
}

static void note_unfiltered_spool(const arguments *args, const job *first)
{
    for (size_t i = 0; args->filter && i < first->output_count; i++) {
        if (same_text(first->outputs[i].format, "spool")) {
            complain("%s: a spool keeps every sample, so --%s does not apply to it; give filters "
                     "when you convert the spool",
                     args->output_dir ? args->output_dir : output_name(first->outputs[i].path),
                     args->filter);
            return;
        }
    }
}

static void note_idle_gate(const arguments *args)
{
    if (arguments_setting(args, "fail-if-slower") && arguments_setting(args, "normalize") &&
        !arguments_setting(args, "focus") && !arguments_setting(args, "root") &&
        !arguments_setting(args, "ignore"))
        complain("under --normalize every run has the same total, so --fail-if-slower cannot fail; "
                 "add --focus to gate one function's share");
}

/* Not an error, since a script may name a folder that only some of its jobs have. */
static void note_absent_folders(const arguments *args)
{
    for (const setting *at = args->settings; at != args->settings + args->setting_count; at++) {
        bool is_folder = same_text(at->name, "symfs") || same_text(at->name, "source") ||
                         has_suffix(at->name, "-dir");
        struct stat status;
        if (is_folder && (stat(at->value, &status) != 0 || !S_ISDIR(status.st_mode)))
            complain("%s: there is no such folder, so --%s finds nothing there; check the path",
                     at->value, at->name);
    }
}

static void conclude(const arguments *args, plan *work, struct outcome *outcome)
{
    for (const job *one = work->jobs; one != plan_end(work); one++) {
        outcome->fails_gate |= one->fails_gate;
        outcome->has_failed |= one->has_failed;
        outcome->has_forbidden_warning |= one->has_forbidden_warning;
        outcome->met_closed_pipe |= one->met_closed_pipe;
    }
    outcome->has_failed |= write_index_page(args, work) != STATUS_OK;
    text_buffer text = {0};
    if (args->output_dir && args->verbosity > QUIET) {
        put_batch_summary(&text, work, args->output_dir);
        console_write(STDERR_FILENO, &text);
        buffer_free(&text);
    }
    if (args->report) {
        put_report(&text, work);
        check_write(outcome, args->report, replace_file(args->report, &text));
        buffer_free(&text);
    }
    if (args->open && plan_writer(work)->outputs->is_written)
        outcome->has_failed |= viewer_open(plan_writer(work)->outputs) != STATUS_OK;
}

static int carry_out(const arguments *args, plan *work)
{
    if (args->output_dir && !create_output_dir(args->output_dir))
        return STATUS_FAILED;
    note_idle_gate(args);
    if (args->verbosity > QUIET) {
        note_absent_folders(args);
        note_unfiltered_spool(args, plan_writer(work));
    }
    /* The bar would be drawn through a profile that is printed. */
    if (args->verbosity > QUIET && !(job_writes(plan_writer(work), "-") && isatty(STDOUT_FILENO)))
        console_start_bar();
    struct outcome outcome = {0};
    check_write(&outcome, "-", run_batch(args, work));
    conclude(args, work, &outcome);
    return exit_status(&outcome);
}

static int run(const arguments *args)
{
    if (args->help || args->version)
        return print(args->help ? put_help : put_version);
    plan work;
    int status = plan_create(args, &work);
    if (status == STATUS_OK)
        status = carry_out(args, &work);
    plan_free(&work);
    return status;
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    keep_freed_memory();
    signals_install();
    arguments args = {0};
    int status = arguments_parse(&args, argc, argv);
    if (status == STATUS_OK)
        status = run(&args);
    arguments_free(&args);
    return status;
}
