#include "export/encode/sink.h"

#include "base/file.h"
#include "base/pipeline.h"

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

static spc_error *pass_on(spc_sink *sink, spc_buffer *bytes, bool is_last)
{
    SPC_TRY(spc_buffer_check(bytes));
    SPC_TRY(spc_check_cancel(sink->options));
    size_t size = bytes->size;
    sink->size += size;
    if (sink->gzip && is_last)
        return spc_gzip_finish(sink->gzip, bytes);
    if (sink->gzip && size)
        return spc_gzip_add(sink->gzip, bytes);
    bytes->size = 0;
    return write_out(sink, bytes->data, size);
}

spc_error *spc_sink_flush(spc_sink *sink)
{
    return pass_on(sink, &sink->buffer, false);
}

spc_error *spc_sink_finish(spc_sink *sink)
{
    return pass_on(sink, &sink->buffer, true);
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

spc_error *spc_sink_take(spc_sink *sink, spc_buffer *bytes)
{
    SPC_TRY(spc_buffer_check(bytes));
    if (bytes->size >= SPC_SINK_BLOCK_SIZE / 4) {
        SPC_TRY(spc_sink_flush(sink));
        return pass_on(sink, bytes, false);
    }
    spc_error *error = spc_sink_write(sink, bytes->data, bytes->size);
    bytes->size = 0;
    return error;
}

struct part_writer {
    spc_sink *sink;
    spc_part_fn *encode;
    void *context;
    spc_part parts[SPC_MAX_PARTS];
};

static spc_error *encode_part(void *context, void *item, unsigned worker)
{
    const struct part_writer *writer = context;
    spc_part *shared = item, part = *shared; /* A copy, since neighbours share a cache line. */
    (void)worker;
    spc_error *error = writer->encode(writer->context, &part);
    *shared = part;
    return error;
}

static spc_error *write_part(void *context, void *item)
{
    const struct part_writer *writer = context;
    spc_part *part = item;
    SPC_TRY(spc_check_cancel(writer->sink->options));
    return spc_sink_take(writer->sink, &part->bytes);
}

static spc_error *submit_parts(struct part_writer *writer, spc_pipeline *pipeline, size_t count,
                               size_t depth)
{
    for (size_t i = 0, slot = 0; i < count; i++) {
        if (i >= depth)
            SPC_TRY(spc_pipeline_collect(pipeline));
        spc_part *part = &writer->parts[slot];
        part->index = i;
        part->slot = slot;
        slot = slot + 1 < depth ? slot + 1 : 0;
        SPC_TRY(spc_pipeline_submit(pipeline, part));
    }
    return spc_pipeline_drain(pipeline);
}

spc_error *spc_sink_write_parts(spc_sink *sink, size_t count, spc_part_fn *encode, void *context)
{
    if (!count)
        return NULL;
    struct part_writer writer = {sink, encode, context};
    unsigned jobs = SPC_MIN(sink->options->jobs, (SPC_MAX_PARTS - 1) / 2);
    size_t depth = jobs == 1 ? 1 : 2 * (size_t)jobs + 1;
    spc_pipeline *pipeline;
    SPC_TRY(spc_pipeline_create(jobs, depth, (spc_pipeline_steps){encode_part, write_part, &writer},
                                &pipeline));
    spc_error *error = submit_parts(&writer, pipeline, count, depth);
    spc_pipeline_destroy(pipeline);
    for (size_t i = 0; i < depth; i++)
        spc_buffer_free(&writer.parts[i].bytes);
    return error;
}

void spc_sink_free(spc_sink *sink)
{
    spc_gzip_destroy(sink->gzip);
    spc_buffer_free(&sink->buffer);
}
