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

spc_error *spc_spool_export(spc_spool *spool, const char *path, const char *format)
{
    struct stat status;
    spc_error *error = stat(path, &status) == 0 ? refuse_input(spool, &status) : NULL;
    if (!error)
        error = spc_export_path(spool->view, path, format, &spool->warnings);
    return spc_error_in(path, error);
}

spc_error *spc_spool_export_fd(spc_spool *spool, int fd, const char *name, const char *format)
{
    struct stat status;
    spc_error *error = fstat(fd, &status) == 0 ? refuse_input(spool, &status) : NULL;
    if (!error)
        error = spc_export_fd(spool->view, fd, name, format, &spool->warnings);
    return spc_error_in(name, error);
}

spc_error *spc_convert(const char *input, const char *output, const spc_options *options)
{
    if (!spc_format_of_path(output))
        return spc_fail(SPC_ERROR_ARGUMENT,
                        "%s: its suffix names no format; end it in .pftrace, .json.gz or .pb.gz",
                        output);
    spc_spool *spool;
    SPC_TRY(spc_spool_open(input, options, &spool));
    spc_error *error = spc_spool_export(spool, output, NULL);
    spc_spool_close(spool);
    return error;
}
