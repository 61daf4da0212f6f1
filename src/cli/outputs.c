#include "outputs.h"

#include "files.h"
#include "signals.h"
#include "workers.h"

#include <stdatomic.h>
#include <unistd.h>

struct writing {
    const arguments *args;
    const job *job;
    const spc_spool *spool;
    output_result *results;
    atomic_size_t started;
};

static spc_error *export_to(const spc_spool *spool, const output *out)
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

static void *work_through_outputs(void *data)
{
    struct writing *writing = data;
    for (size_t index; (index = writing->started++) < writing->job->output_count;) {
        const output *out = &writing->job->outputs[index];
        output_result *result = &writing->results[index];
        result->folder_error = writing->args->output_dir ? create_folders_for(out->path) : 0;
        if (!result->folder_error)
            result->error = export_to(writing->spool, out);
    }
    return NULL;
}

output_result *write_outputs(const arguments *args, const job *one, const spc_spool *spool,
                             unsigned threads)
{
    struct writing writing = {args, one, spool, allocate(one->output_count, sizeof(output_result))};
    run_workers(one->output_count < threads ? (unsigned)one->output_count : threads,
                work_through_outputs, &writing);
    return writing.results;
}
