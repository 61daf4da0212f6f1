/* Any bytes are refused, or give a sound spool whose samples survive a round trip. */
#include "memory_file.h"

#include "export/export.h"
#include "stackpulse/read.h"

static void must(spc_error *error)
{
    if (error)
        abort();
}

/* Gives NULL if the reader refuses the file. Closes it. */
static spc_view *import(int fd, const spc_options *options, spc_reader *reader)
{
    spc_stream *stream;
    spc_writer *writer;
    spc_view *view = NULL;
    must(spc_stream_open(fd, options, &stream));
    must(spc_writer_create(&reader->store, &writer));
    spc_error *refusal = spc_stackpulse_import(stream, options, writer);
    if (!refusal) {
        must(spc_writer_flush(writer));
        must(spc_reader_load_written(reader, options));
        must(spc_view_create(reader, options, &view));
    }
    spc_error_destroy(refusal);
    spc_writer_destroy(writer);
    spc_stream_close(stream);
    close(fd);
    return view;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t magic_size = strlen(SPC_STACKPULSE_MAGIC);
    if (size < magic_size || memcmp(data, SPC_STACKPULSE_MAGIC, magic_size) != 0)
        return 0;
    spc_options *options;
    spc_reader first = {0}, second = {0};
    must(spc_options_create(&options));
    spc_view *view = import(memory_file(data, size), options, &first);
    if (view) {
        spc_warnings warnings = {0};
        int fd = memory_file(data, 0);
        must(spc_export_fd(view, fd, "copy", "stackpulse", &warnings));
        lseek(fd, 0, SEEK_SET);
        spc_view *copy = import(fd, options, &second);
        if (!copy || second.model.warnings.list.count ||
            copy->events[0].samples != view->events[0].samples ||
            copy->start_time != view->start_time || copy->end_time != view->end_time)
            abort();
        spc_view_destroy(copy);
        spc_warnings_free(&warnings);
    }
    spc_view_destroy(view);
    spc_reader_free(&first);
    spc_reader_free(&second);
    spc_options_destroy(options);
    return 0;
}
