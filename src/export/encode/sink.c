#include "export/encode/sink.h"

#include "base/file.h"

static spc_error *write_out(void *context, const void *data, size_t size)
{
    const spc_sink *sink = context;
    int number = spc_file_write(sink->fd, data, size);
    return number ? spc_fail_errno(number, "cannot write") : NULL;
}

spc_error *spc_sink_init(spc_sink *sink, int fd, bool compress, const spc_options *options)
{
    *sink = (spc_sink){.options = options, .fd = fd};
    return compress ? spc_gzip_create(options->jobs, write_out, sink, &sink->gzip) : NULL;
}

static spc_error *pass_on(spc_sink *sink, bool is_last)
{
    SPC_TRY(spc_buffer_check(&sink->buffer));
    SPC_TRY(spc_check_cancel(sink->options));
    size_t size = sink->buffer.size;
    sink->size += size;
    if (sink->gzip && is_last)
        return spc_gzip_finish(sink->gzip, &sink->buffer, sink->texture);
    if (sink->gzip && size)
        return spc_gzip_add(sink->gzip, &sink->buffer, sink->texture);
    sink->buffer.size = 0;
    return write_out(sink, sink->buffer.data, size);
}

spc_error *spc_sink_flush(spc_sink *sink)
{
    return pass_on(sink, false);
}

spc_error *spc_sink_finish(spc_sink *sink)
{
    return pass_on(sink, true);
}

spc_error *spc_sink_write(void *context, const void *data, size_t size)
{
    spc_sink *sink = context;
    SPC_TRY(spc_sink_poll(sink));
    for (size_t done = 0; done < size;) {
        size_t part = SPC_MIN(size - done, SPC_SINK_BLOCK_SIZE - sink->buffer.size);
        spc_buffer_append(&sink->buffer, (const uint8_t *)data + done, part);
        done += part;
        SPC_TRY(spc_sink_poll(sink));
    }
    return NULL;
}

spc_error *spc_sink_set_texture(spc_sink *sink, spc_texture texture)
{
    if (sink->gzip && texture != sink->texture)
        SPC_TRY(spc_sink_flush(sink));
    sink->texture = texture;
    return NULL;
}

void spc_sink_free(spc_sink *sink)
{
    spc_gzip_destroy(sink->gzip);
    spc_buffer_free(&sink->buffer);
}
