#include "import/import.h"

#include "import/events.h"
#include "import/machine/jit.h"
#include "import/machine/mappings.h"
#include "import/machine/threads.h"
#include "import/samples.h"
#include "import/sched/losses.h"
#include "import/sched/switches.h"
#include "import/stacks/deferred.h"
#include "import/stacks/stacks.h"

enum {
    RECORDS_BETWEEN_POLLS = 4096,
    UNTIMED_SPACING = 1000000
};

static spc_error *write_recording(spc_import *import)
{
    spc_recording_def *recording = spc_import_recording(import);
    recording->end_time = import->now;
    recording->flags |= (import->is_timed ? SPC_RECORDING_TIMED : 0U) |
                        (import->session.big_endian ? SPC_RECORDING_BIG_ENDIAN : 0U);
    return spc_write_recording(import->writer, recording);
}

static bool has_timed_samples(const spc_attrs *attrs)
{
    SPC_VEC_EACH (attr, &attrs->list)
        if ((attr->sample_type & SPC_SAMPLE_TIME) &&
            !spc_attr_is_software(attr, SPC_SOFTWARE_DUMMY))
            return true;
    return false;
}

/* A pipe describes its events among its first records, so this waits until they are needed. */
static spc_error *begin(spc_import *import)
{
    bool is_first = import->sources.count == 0;
    SPC_TRY(spc_events_define(import));
    if (is_first)
        spc_switches_choose_source(import);
    return write_recording(import);
}

static spc_error *advance(spc_import *import, const spc_record *record)
{
    uint64_t time = record->time;
    if (!import->is_timed)
        time = record->header.type == SPC_PERF_SAMPLE ? import->now + UNTIMED_SPACING : 0;
    if (!spc_time_is_real(time))
        return NULL;
    spc_recording_def *recording = spc_import_recording(import);
    if (SPC_UNLIKELY(time < recording->start_time || !recording->start_time))
        recording->start_time = time;
    import->now = SPC_MAX(import->now, time);
    return SPC_UNLIKELY(import->losses.count) ? spc_losses_catch_up(import) : NULL;
}

static spc_error *dispatch(spc_import *import, const spc_record *record)
{
    switch (record->header.type) {
    case SPC_PERF_SAMPLE:
        return spc_samples_on_record(import, record);
    case SPC_PERF_SWITCH:
    case SPC_PERF_SWITCH_CPU_WIDE:
        return spc_switches_on_record(import, record);
    case SPC_PERF_CALLCHAIN_DEFERRED:
        return spc_deferred_on_chain(import, record);
    case SPC_PERF_MMAP:
    case SPC_PERF_MMAP2:
        return spc_mappings_on_mmap(import, record);
    case SPC_PERF_KSYMBOL:
        return spc_mappings_on_ksymbol(import, record);
    case SPC_PERF_COMM:
        return spc_threads_on_comm(import, record);
    case SPC_PERF_FORK:
        return spc_threads_on_fork(import, record);
    case SPC_PERF_EXIT:
        return spc_threads_on_exit(import, record);
    case SPC_PERF_LOST:
    case SPC_PERF_LOST_SAMPLES:
        return spc_losses_on_record(import, record);
    case SPC_PERF_THROTTLE:
    case SPC_PERF_UNTHROTTLE:
        return spc_losses_on_throttle(import, record);
    default:
        return NULL;
    }
}

static bool needs_events(const spc_record *record)
{
    uint32_t type = record->header.type;
    return spc_time_is_real(record->time) || type == SPC_PERF_SAMPLE || type == SPC_PERF_THROTTLE ||
           type == SPC_PERF_UNTHROTTLE;
}

static spc_error *on_record(void *context, const spc_record *record)
{
    spc_import *import = context;
    const bool has_new_events = import->sources.count < import->session.attrs.list.count;
    if (SPC_UNLIKELY(import->sources.count == 0))
        import->is_timed = has_timed_samples(&import->session.attrs);
    SPC_TRY(advance(import, record));
    if (SPC_UNLIKELY(has_new_events) && needs_events(record))
        SPC_TRY(begin(import));
    if (SPC_UNLIKELY(++import->records_since_poll == RECORDS_BETWEEN_POLLS)) {
        import->records_since_poll = 0;
        SPC_TRY(spc_check_cancel(import->options));
    }
    return dispatch(import, record);
}

static spc_error *init(spc_import *import, const spc_input_origin *origin, spc_store *store)
{
    SPC_TRY(spc_writer_create(store, &import->writer));
    SPC_TRY(
        spc_finder_create(import->options, origin, spc_import_recording(import), &import->finder));
    return spc_stacks_init(import);
}

spc_error *spc_import_create(const spc_options *options, const spc_input_origin *origin,
                             spc_store *store, spc_import **out)
{
    spc_import *import = calloc(1, sizeof *import);
    if (!import)
        return spc_no_memory();
    import->options = options;
    import->off_cpu_source = SPC_NONE;
    spc_session_init(&import->session, options,
                     (spc_consumer){on_record, spc_losses_foresee, import});
    spc_error *error = init(import, origin, store);
    if (error)
        spc_import_destroy(import);
    else
        *out = import;
    return error;
}

/* Frees what only reading needs. It may be called twice. */
static void free_working_memory(spc_import *import)
{
    spc_sorter_free(&import->session.sorter);
    spc_block_pool_free(&import->session.pool);
    spc_writer_destroy(import->writer);
    import->writer = NULL;
    spc_threads_free(import);
    spc_stacks_free(import);
    SPC_VEC_EACH (jit, &import->jits)
        spc_jit_release(*jit);
    SPC_VEC_FREE(&import->jits);
    SPC_VEC_FREE(&import->sources);
    SPC_VEC_FREE(&import->objects);
    SPC_VEC_FREE(&import->counters);
    SPC_VEC_FREE(&import->losses);
    SPC_VEC_FREE(&import->throttles);
    spc_strings_free(&import->event_names);
    spc_map_free(&import->object_index);
    spc_map_free(&import->anonymous_modules);
    spc_map_free(&import->counter_index);
    spc_map_free(&import->threads_by_kernel_id);
    spc_map_free(&import->throttle_index);
    spc_buffer_free(&import->fields);
    spc_arena_free(&import->spaces.arena);
}

void spc_import_destroy(spc_import *import)
{
    if (!import)
        return;
    free_working_memory(import);
    spc_finder_destroy(import->finder);
    spc_session_free(&import->session);
    spc_arena_free(&import->arena);
    free(import);
}

spc_session *spc_import_session(spc_import *import)
{
    return &import->session;
}

spc_finder *spc_import_finder(const spc_import *import)
{
    return import->finder;
}

static spc_error *explain_emptiness(const spc_import *import)
{
    const spc_session *session = &import->session;
    if (session->features.is_stat)
        return spc_fail(SPC_ERROR_EMPTY, "it is the output of perf stat record, which holds counts "
                                         "but no samples; record with perf record -g");
    SPC_VEC_EACH (warning, &session->warnings.list) {
        const char *code = (*warning)->code;
        if (strcmp(code, SPC_WARN_TRUNCATED_INPUT) == 0 ||
            strcmp(code, SPC_WARN_DAMAGED_INPUT) == 0 ||
            strcmp(code, SPC_WARN_UNFINISHED_RECORDING) == 0)
            return spc_fail(SPC_ERROR_CORRUPT, "no samples could be read: %s", (*warning)->message);
    }
    if (session->has_aux_data)
        return spc_fail(SPC_ERROR_EMPTY,
                        "it holds only AUX trace data (Intel PT or the like); make "
                        "samples of that with perf inject --itrace");
    return spc_fail(SPC_ERROR_EMPTY, "it holds no samples; record for longer, or at a higher "
                                     "frequency (perf record -F)");
}

spc_error *spc_import_finish(spc_import *import)
{
    SPC_TRY(spc_session_finish(&import->session));
    SPC_TRY(spc_losses_finish(import));
    SPC_TRY(spc_threads_finish(import));
    if (import->sample_count == 0 && import->off_cpu_source == SPC_NONE)
        return explain_emptiness(import);
    SPC_TRY(spc_switches_finish(import));
    if (!import->is_timed)
        SPC_TRY(spc_warn(&import->session.warnings, SPC_WARN_NO_TIMESTAMPS,
                         "its samples have no times, so timelines show them in order, 1 ms apart; "
                         "record with -T"));
    SPC_TRY(write_recording(import));
    SPC_TRY(spc_write_warnings(import->writer, &import->session.warnings));
    SPC_TRY(spc_writer_flush(import->writer));
    free_working_memory(import);
    return NULL;
}
