/* The public importer, for records from this machine's kernel. */
#include "api/open.h"
#include "binaries/host.h"
#include "perfdata/framer.h"

#include <spconvert/importer.h>

#include <stdio.h>
#include <sys/utsname.h>

struct spc_importer {
    spc_spool *spool; /* NULL once it has been handed over. */
    spc_input_origin origin;
    spc_import *import; /* NULL after the end, or an error. */
    spc_block *block;
};

static spc_error *describe_machine(spc_features *features)
{
    struct utsname machine;
    if (uname(&machine) != 0)
        return NULL;
    const char *const values[] = {machine.nodename, machine.release, machine.machine};
    spc_recording_def *recording = &features->recording;
    const char **const fields[] = {&recording->hostname, &recording->os_release,
                                   &recording->architecture};
    for (size_t i = 0; i < SPC_COUNT(fields); i++) {
        const char *copy = spc_arena_clean_text(&features->arena, values[i], strlen(values[i]));
        if (!copy)
            return spc_no_memory();
        *fields[i] = copy;
    }
    return NULL;
}

/* No ring buffer reports the kernel's own mapping: perf makes that record up, and so does this. */
static spc_error *map_running_kernel(spc_import *import)
{
    spc_perf_mmap mmap = {.pid = -1};
    const char *symbol = spc_host_kernel_start(&mmap.start);
    if (!symbol)
        return NULL;
    char path[32];
    snprintf(path, sizeof path, "[kernel.kallsyms]%s", symbol);
    mmap.path = (spc_text){path, strlen(path)};
    mmap.offset = mmap.start;
    spc_host_kernel_build_id(&mmap.build_id);
    return spc_import_map_kernel(import, &mmap);
}

static spc_error *init(spc_importer *importer, const spc_options *options)
{
    SPC_TRY(spc_spool_create("imported records", options, &importer->spool));
    SPC_TRY(spc_import_create(importer->spool->options, &importer->origin,
                              &importer->spool->reader.store, &importer->import));
    spc_session *session = spc_import_session(importer->import);
    session->may_be_live = true;
    SPC_TRY(map_running_kernel(importer->import));
    return describe_machine(&session->features);
}

spc_error *spc_importer_create(const spc_options *options, spc_importer **out)
{
    spc_importer *importer = calloc(1, sizeof *importer);
    if (!importer)
        return spc_no_memory();
    spc_error *error = init(importer, options);
    if (error)
        spc_importer_destroy(importer);
    else
        *out = importer;
    return error;
}

static void end_import(spc_importer *importer)
{
    spc_block_release(importer->block);
    spc_import_destroy(importer->import);
    importer->block = NULL;
    importer->import = NULL;
}

void spc_importer_destroy(spc_importer *importer)
{
    if (!importer)
        return;
    end_import(importer);
    spc_spool_close(importer->spool);
    free(importer);
}

static spc_error *check_usable(const spc_importer *importer)
{
    if (importer->import)
        return NULL;
    return spc_fail(SPC_ERROR_ARGUMENT, "the importer has finished or failed; create another");
}

static spc_error *end_on_error(spc_importer *importer, spc_error *error)
{
    if (error)
        end_import(importer);
    return error;
}

/* No worker may run on between calls, since it could call the application's callbacks. */
static spc_error *end_call(spc_importer *importer, spc_error *error, bool is_idle)
{
    return end_on_error(importer, error ? error : spc_import_pause(importer->import, is_idle));
}

static spc_error *add_event(spc_session *session, spc_cursor fields, const char *name,
                            spc_cursor ids)
{
    spc_attr attr;
    if (!spc_attr_decode(&fields, &attr))
        return spc_fail(SPC_ERROR_ARGUMENT,
                        "the attr is smaller than 64 bytes, or than its size says");
    if (name)
        SPC_TRY(spc_features_name_event(&session->features, &attr,
                                        spc_cursor_make(name, strlen(name), false)));
    return spc_session_add_attr(session, &attr, ids);
}

spc_error *spc_importer_add_event(spc_importer *importer, const void *attr, size_t attr_size,
                                  const char *name, const uint64_t *ids, size_t id_count)
{
    SPC_TRY(check_usable(importer));
    return end_on_error(
        importer, add_event(spc_import_session(importer->import),
                            spc_cursor_make(attr, attr_size, SPC_HOST_BIG_ENDIAN), name,
                            spc_cursor_make(ids, id_count * sizeof *ids, SPC_HOST_BIG_ENDIAN)));
}

static spc_error *add_record(spc_importer *importer, const void *record, size_t size)
{
    spc_session *session = spc_import_session(importer->import);
    spc_record_header header;
    if (spc_record_extent(spc_cursor_make(record, size, SPC_HOST_BIG_ENDIAN), &header) != size ||
        size < SPC_PERF_HEADER_SIZE)
        return spc_fail(SPC_ERROR_ARGUMENT, "a record's size differs from its header's");
    if (session->attrs.list.count == 0 && spc_record_is_wanted(header.type))
        return spc_fail(SPC_ERROR_ARGUMENT, "a record came before any event was added");
    if (importer->block && importer->block->bytes.size + size > SPC_BLOCK_SIZE) {
        spc_block_release(importer->block);
        importer->block = NULL;
    }
    if (!importer->block)
        SPC_TRY(spc_block_take(&session->pool, &importer->block));
    spc_buffer *bytes = &importer->block->bytes;
    spc_buffer_append(bytes, record, size);
    SPC_TRY(spc_buffer_check(bytes));
    return spc_session_add_records(
        session, importer->block,
        spc_cursor_make(bytes->data + bytes->size - size, size, SPC_HOST_BIG_ENDIAN));
}

spc_error *spc_importer_add_record(spc_importer *importer, const void *record, size_t size)
{
    SPC_TRY(check_usable(importer));
    return end_call(importer, add_record(importer, record, size), false);
}

spc_error *spc_importer_end_round(spc_importer *importer)
{
    SPC_TRY(check_usable(importer));
    return end_call(importer, spc_session_end_round(spc_import_session(importer->import)), true);
}

spc_error *spc_importer_finish(spc_importer *importer, spc_spool **out)
{
    SPC_TRY(check_usable(importer));
    spc_error *error = spc_spool_take_import(importer->spool, importer->import, NULL);
    end_import(importer);
    SPC_TRY(error);
    SPC_TRY(spc_spool_prepare(importer->spool));
    *out = importer->spool;
    importer->spool = NULL;
    return NULL;
}
