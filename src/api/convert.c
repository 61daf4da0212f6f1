/* The public ways to write a spool out. */
#include "api/handle.h"
#include "export/export.h"

#include <spconvert/spconvert.h>

#include <sys/stat.h>

static spc_error *refuse_input(const spc_spool *spool, const struct stat *output)
{
    SPC_VEC_EACH (input, &spool->inputs)
        if (input->device == output->st_dev && input->inode == output->st_ino)
            return spc_fail(SPC_ERROR_ARGUMENT,
                            "it is the input, which is never overwritten; name another output");
    return NULL;
}

static int compare_warnings(const void *left, const void *right)
{
    return strcmp((*(const spc_warning *const *)left)->message,
                  (*(const spc_warning *const *)right)->message);
}

/* Hands an export's warnings to the spool and frees them. Returns the export's error, if any. */
static spc_error *conclude(const spc_spool *spool, spc_warnings *warnings, spc_error *error)
{
    spc_spool_state *state = spool->state;
    pthread_mutex_lock(&state->lock);
    SPC_VEC_EACH (warning, &warnings->list)
        if (!error)
            error = spc_warn(&state->export_warnings, (*warning)->code, "%s", (*warning)->message);
    SPC_VEC_SORT(&state->export_warnings.list, compare_warnings);
    pthread_mutex_unlock(&state->lock);
    spc_warnings_free(warnings);
    return error;
}

spc_error *spc_spool_export(const spc_spool *spool, const char *path, const char *format)
{
    struct stat status;
    spc_warnings warnings = {0};
    spc_error *error = stat(path, &status) == 0 ? refuse_input(spool, &status) : NULL;
    if (!error)
        error = spc_export_path(spool->view, path, format, &warnings);
    return spc_error_in(path, conclude(spool, &warnings, error));
}

spc_error *spc_spool_export_fd(const spc_spool *spool, int fd, const char *name, const char *format)
{
    struct stat status;
    spc_warnings warnings = {0};
    spc_error *error = fstat(fd, &status) == 0 ? refuse_input(spool, &status) : NULL;
    if (!error)
        error = spc_export_fd(spool->view, fd, name, format, &warnings);
    return spc_error_in(name, conclude(spool, &warnings, error));
}

/* The spool is opened with the names that the output shows, since expressions match those. */
static spc_error *open_for(const char *input, const char *format, const spc_options *options,
                           spc_spool **out)
{
    spc_options *copy;
    SPC_TRY(spc_options_copy(options, &copy));
    if (copy->names == SPC_NAMES_BY_FORMAT && spc_format_has_short_names(format))
        copy->names = SPC_NAMES_SHORT;
    spc_error *error = spc_spool_open(input, copy, out);
    spc_options_destroy(copy);
    return error;
}

spc_error *spc_convert(const char *input, const char *output, const spc_options *options)
{
    if (!spc_format_of_path(output))
        return spc_fail(SPC_ERROR_ARGUMENT,
                        "%s: its suffix names no format; end it in .pftrace, .json.gz or .pb.gz",
                        output);
    spc_spool *spool;
    SPC_TRY(open_for(input, spc_format_of_path(output), options, &spool));
    spc_error *error = spc_spool_export(spool, output, NULL);
    spc_spool_close(spool);
    return error;
}
