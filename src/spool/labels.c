#include "spool/labels.h"

#include "spool/writer.h"

static spc_error *write_labels(spc_writer *writer, const spc_options *options, spc_arena *keys)
{
    SPC_VEC_EACH (text, &options->labels) {
        size_t key_length = strcspn(*text, "=");
        spc_label_def label = {spc_arena_text(keys, *text, key_length), *text + key_length + 1};
        if (!label.key)
            return spc_no_memory();
        SPC_TRY(spc_write_label(writer, &label));
    }
    return spc_writer_flush(writer);
}

spc_error *spc_reader_add_labels(spc_reader *reader, const spc_options *options)
{
    if (!options->labels.count)
        return NULL;
    spc_writer *writer;
    SPC_TRY(spc_writer_resume(&reader->store, &reader->model, &writer));
    spc_arena keys = {0};
    spc_error *error = write_labels(writer, options, &keys);
    spc_arena_free(&keys);
    spc_writer_destroy(writer);
    return error ? error : spc_reader_load_written(reader, options);
}

const char *spc_label_value(const spc_label_def *labels, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(labels[i].key, key) == 0)
            return labels[i].value;
    return NULL;
}

static bool all_have(const spc_run_def *runs, size_t run_count, const spc_label_def *label)
{
    for (size_t i = 0; i < run_count; i++) {
        const char *value = spc_label_value(runs[i].labels, runs[i].label_count, label->key);
        if (!value || strcmp(value, label->value) != 0)
            return false;
    }
    return true;
}

spc_error *spc_shared_labels(const spc_run_def *runs, size_t run_count, spc_arena *arena,
                             const spc_label_def **labels, uint32_t *count)
{
    spc_label_def *shared = spc_arena_alloc(arena, runs->label_count, sizeof *shared);
    if (!shared)
        return spc_no_memory();
    *labels = shared;
    *count = 0;
    for (uint32_t i = 0; i < runs->label_count; i++)
        if (all_have(runs, run_count, &runs->labels[i]))
            shared[(*count)++] = runs->labels[i];
    return NULL;
}

void spc_append_own_labels(spc_buffer *out, const spc_run_def *run, const spc_label_def *shared,
                           size_t shared_count)
{
    const size_t start = out->size;
    for (uint32_t i = 0; i < run->label_count; i++) {
        if (spc_label_value(shared, shared_count, run->labels[i].key))
            continue;
        spc_buffer_text(out, out->size > start ? ", " : "");
        spc_buffer_text(out, run->labels[i].key);
        spc_buffer_byte(out, '=');
        spc_buffer_text(out, run->labels[i].value);
    }
}
