/* Owns the importer's parts, and hands each record to the one that it concerns. */
#include "import/import.h"

#include "import/samples.h"
#include "import/sched/losses.h"
#include "import/sched/switches.h"

#include <inttypes.h>

enum {
    RECORDS_BETWEEN_POLLS = 4096,
    UNTIMED_SPACING = 1000000
};

struct spc_import {
    spc_replay replay;
    /* The finder's copy, which changes only while no worker is running. */
    spc_recording_def settled_recording;
    unsigned records_since_poll;

    spc_events events;
    spc_mappings mappings;
    spc_threads threads;
    spc_scheduler scheduler;
    spc_losses losses;
    spc_sampling sampling;
    spc_timeline *timeline;
};

/* No worker may be running. */
static spc_error *define_recording(spc_import *import)
{
    spc_replay *replay = &import->replay;
    spc_recording_def *recording = spc_replay_recording(replay);
    recording->end_time = replay->now;
    recording->flags |= (replay->is_timed ? SPC_RECORDING_TIMED : 0U) |
                        (replay->session.big_endian ? SPC_RECORDING_BIG_ENDIAN : 0U) |
                        (replay->options->stitch ? SPC_RECORDING_STITCHED : 0U);
    import->settled_recording = *recording;
    return spc_timeline_define_recording(import->timeline, recording);
}

static bool has_timed_samples(const spc_attrs *attrs)
{
    SPC_VEC_EACH (attr, &attrs->list)
        if ((attr->sample_type & SPC_SAMPLE_TIME) &&
            !spc_attr_is_software(attr, SPC_SOFTWARE_DUMMY))
            return true;
    return false;
}

/*
 * Buffers that overwrite themselves drop mappings too. Others are made unseen: on a CPU that is not
 * recorded, during a pause, or by a thread that inherited no event, as under -t and --per-thread.
 */
static bool may_lack_mappings(const spc_session *session)
{
    const spc_features *features = &session->features;
    const uint32_t cpus = features->recording.cpu_count;
    bool tracks_all_cpus = false;
    SPC_VEC_EACH (attr, &session->attrs.list) {
        if (attr->write_backward ||
            (attr->tracks_mappings && !attr->inherit && features->target != SPC_TARGET_CPUS))
            return true;
        tracks_all_cpus |= attr->tracks_mappings && cpus && attr->id_count >= cpus;
    }
    return (features->names_some_cpus && !tracks_all_cpus) || features->may_pause;
}

/* A pipe describes its events among its first records, so this waits until they are needed. */
static spc_error *begin(spc_import *import)
{
    bool is_first = import->events.sources.count == 0;
    SPC_TRY(spc_timeline_settle(import->timeline));
    SPC_TRY(spc_events_define(&import->events));
    if (is_first)
        spc_switches_choose_source(&import->scheduler);
    import->mappings.may_lack_records = may_lack_mappings(&import->replay.session);
    return define_recording(import);
}

/*
 * Mappings do not count towards the recording's span: `perf inject --jit` adds one for all the code
 * that a runtime has compiled, at its own time, also before perf attached and after it left.
 */
static spc_error *advance(spc_import *import, const spc_record *record)
{
    spc_replay *replay = &import->replay;
    const uint32_t type = record->header.type;
    uint64_t time = record->time;
    if (!replay->is_timed)
        time = type == SPC_PERF_SAMPLE ? replay->now + UNTIMED_SPACING : 0;
    if (!spc_time_is_real(time) || type == SPC_PERF_MMAP || type == SPC_PERF_MMAP2)
        return NULL;
    spc_recording_def *recording = spc_replay_recording(replay);
    if (SPC_UNLIKELY(time < recording->start_time || !recording->start_time))
        recording->start_time = time;
    replay->now = SPC_MAX(replay->now, time);
    return SPC_UNLIKELY(import->losses.foreseen.count) ? spc_losses_catch_up(&import->losses)
                                                       : NULL;
}

static spc_error *on_mmap(spc_import *import, const spc_record *record)
{
    const spc_perf_mmap *mmap = &record->mmap;
    const spc_mode mode = spc_record_mode(record);
    if (mode == SPC_MODE_KERNEL || (mode == SPC_MODE_UNKNOWN && mmap->pid == -1))
        return spc_import_map_kernel(import, mmap);
    if ((mode != SPC_MODE_USER && mode != SPC_MODE_UNKNOWN) || mmap->size == 0 || mmap->pid <= 0)
        return NULL;
    spc_process *process;
    SPC_TRY(spc_threads_get_process(&import->threads, mmap->pid, &process));
    return spc_mappings_map_user(&import->mappings, process->image, record);
}

static spc_error *dispatch(spc_import *import, const spc_record *record)
{
    switch (record->header.type) {
    case SPC_PERF_SAMPLE:
        return spc_sampling_on_sample(&import->sampling, record);
    case SPC_PERF_SWITCH:
    case SPC_PERF_SWITCH_CPU_WIDE:
        return spc_switches_on_record(&import->scheduler, record);
    case SPC_PERF_CALLCHAIN_DEFERRED:
        return spc_sampling_on_deferred_chain(&import->sampling, record);
    case SPC_PERF_MMAP:
    case SPC_PERF_MMAP2:
        return on_mmap(import, record);
    case SPC_PERF_KSYMBOL:
        return spc_mappings_on_ksymbol(&import->mappings, &record->ksymbol);
    case SPC_PERF_COMM:
        return spc_threads_on_comm(&import->threads, record);
    case SPC_PERF_FORK:
        return spc_threads_on_fork(&import->threads, record);
    case SPC_PERF_EXIT:
        return spc_threads_on_exit(&import->threads, record);
    case SPC_PERF_CGROUP:
        return spc_threads_on_cgroup(&import->threads, record);
    case SPC_PERF_LOST:
    case SPC_PERF_LOST_SAMPLES:
        return spc_losses_on_record(&import->losses, record);
    case SPC_PERF_THROTTLE:
    case SPC_PERF_UNTHROTTLE:
        return spc_losses_on_throttle(&import->losses, record,
                                      import->events.sources.items[record->attr]);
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
    const spc_attrs *attrs = &import->replay.session.attrs;
    if (SPC_UNLIKELY(import->events.sources.count == 0))
        import->replay.is_timed = has_timed_samples(attrs);
    SPC_TRY(advance(import, record));
    if (SPC_UNLIKELY(import->events.sources.count < attrs->list.count) && needs_events(record))
        SPC_TRY(begin(import));
    if (SPC_UNLIKELY(++import->records_since_poll == RECORDS_BETWEEN_POLLS)) {
        import->records_since_poll = 0;
        SPC_TRY(spc_check_cancel(import->replay.options));
    }
    return dispatch(import, record);
}

static spc_error *on_loss(void *context, uint64_t start, uint64_t end, uint32_t cpu, uint64_t count)
{
    spc_import *import = context;
    return spc_losses_foresee(&import->losses, (spc_loss){start, end, count, cpu});
}

static spc_error *init(spc_import *import, const spc_input_origin *origin, spc_store *store)
{
    spc_replay *replay = &import->replay;
    import->settled_recording = spc_blank_recording();
    SPC_TRY(
        spc_finder_create(replay->options, origin, &import->settled_recording, &replay->finder));
    spc_mappings_init(&import->mappings, replay);
    SPC_TRY(spc_timeline_create(replay, &import->mappings, store, &import->timeline));
    import->events = (spc_events){replay, import->timeline, .off_cpu_source = SPC_NONE};
    import->threads =
        (spc_threads){replay, &import->mappings, &import->scheduler, import->timeline};
    import->scheduler = (spc_scheduler){replay, &import->events, &import->threads};
    import->losses = (spc_losses){replay, &import->scheduler, &import->mappings, import->timeline};
    import->sampling = (spc_sampling){&import->threads, &import->events};
    return NULL;
}

spc_error *spc_import_create(const spc_options *options, const spc_input_origin *origin,
                             spc_store *store, spc_import **out)
{
    spc_import *import = calloc(1, sizeof *import);
    if (!import)
        return spc_no_memory();
    import->replay.options = options;
    spc_session_init(&import->replay.session, options, (spc_consumer){on_record, on_loss, import});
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
    spc_timeline_destroy(import->timeline);
    import->timeline = NULL;
    spc_sorter_free(&import->replay.session.sorter);
    spc_block_pool_free(&import->replay.session.pool);
    spc_sampling_free(&import->sampling);
    spc_losses_free(&import->losses);
    spc_map_free(&import->scheduler.threads_by_kernel_id);
    spc_threads_free(&import->threads);
    spc_mappings_free(&import->mappings);
    spc_events_free(&import->events);
}

void spc_import_destroy(spc_import *import)
{
    if (!import)
        return;
    free_working_memory(import);
    spc_finder_destroy(import->replay.finder);
    spc_session_free(&import->replay.session);
    spc_arena_free(&import->replay.arena);
    free(import);
}

spc_session *spc_import_session(spc_import *import)
{
    return &import->replay.session;
}

spc_finder *spc_import_finder(const spc_import *import)
{
    return import->replay.finder;
}

void spc_import_listen(spc_import *import, spc_module_listener listener)
{
    import->replay.listener = listener;
}

spc_error *spc_import_map_kernel(spc_import *import, const spc_perf_mmap *mmap)
{
    return spc_mappings_map_kernel(&import->mappings, mmap);
}

spc_error *spc_import_pause(spc_import *import, bool is_idle)
{
    return is_idle ? spc_timeline_settle(import->timeline) : spc_timeline_pause(import->timeline);
}

/* Whether perf was attached to threads, and none of them did anything that it records. */
static bool saw_only_waiting(const spc_import *import)
{
    const spc_session *session = &import->replay.session;
    bool follows_cpu_time = false;
    SPC_VEC_EACH (attr, &session->attrs.list) {
        if (attr->enable_on_exec)
            return false;
        follows_cpu_time |= attr->context_switch || spc_attr_follows_cpu_time(attr);
    }
    return follows_cpu_time && session->features.watched_tids.count && !import->replay.now;
}

/* Returns where the threads may have run unseen, in words; or NULL. */
static const char *unseen_mode(const spc_session *session)
{
    bool sees_user = false, sees_kernel = false;
    SPC_VEC_EACH (attr, &session->attrs.list) {
        const bool is_sampled = spc_attr_follows_cpu_time(attr);
        sees_user |= attr->context_switch || (is_sampled && !attr->exclude_user);
        sees_kernel |= attr->context_switch || (is_sampled && !attr->exclude_kernel);
    }
    return !sees_kernel ? "the kernel" : !sees_user ? "user code" : NULL;
}

static spc_error *explain_emptiness(const spc_import *import)
{
    const spc_session *session = &import->replay.session;
    if (session->features.is_stat)
        return spc_fail(SPC_ERROR_EMPTY, "it is the output of perf stat record, which holds counts "
                                         "but no samples; record with perf record -g");
    SPC_VEC_EACH (warning, &session->warnings.list)
        if (spc_warning_is_of_damage(*warning))
            return spc_fail(SPC_ERROR_CORRUPT, "no samples could be read: %s", (*warning)->message);
    if (session->has_aux_data)
        return spc_fail(SPC_ERROR_EMPTY,
                        "it holds only AUX trace data (Intel PT or the like); make "
                        "samples of that with perf inject --itrace");
    if (session->features.recording.lost_records)
        return spc_fail(SPC_ERROR_EMPTY,
                        "it holds no samples, but %" PRIu64 " records were lost; record with "
                        "larger buffers (-m 16M)",
                        session->features.recording.lost_records);
    if (saw_only_waiting(import) && unseen_mode(session))
        return spc_fail(SPC_ERROR_EMPTY,
                        "it holds no samples: the process was hung or idle, or ran only in %s, "
                        "which was not sampled; add --switch-events to tell which, or see where "
                        "it waits with eu-stack -p %d or gdb",
                        unseen_mode(session), (int)session->features.watched_tids.items[0]);
    if (saw_only_waiting(import))
        return spc_fail(
            SPC_ERROR_EMPTY,
            "it holds no samples, since none of the threads that perf attached to (%zu) "
            "was seen to run: the process was hung or idle throughout; perf takes a "
            "stack only from a thread that runs, so see where they wait with "
            "eu-stack -p %d or gdb",
            session->features.watched_tids.count, (int)session->features.watched_tids.items[0]);
    return spc_fail(SPC_ERROR_EMPTY, "it holds no samples; record for longer, or at a higher "
                                     "frequency (perf record -F)");
}

static spc_error *warn_of_limits(spc_import *import, const spc_timeline_totals *totals)
{
    spc_warnings *warnings = &import->replay.session.warnings;
    const char *architecture = spc_replay_recording(&import->replay)->architecture;
    if (totals->foreign_word_size)
        SPC_TRY(spc_warn(warnings, SPC_WARN_UNSUPPORTED_ARCHITECTURE,
                         "stack copies of %u-bit processes on %s cannot be unwound, so user stacks "
                         "hold only the sampled frame; record with --call-graph fp",
                         totals->foreign_word_size,
                         *architecture ? architecture : "an unnamed architecture"));
    SPC_TRY(spc_switches_finish(&import->scheduler));
    if (import->replay.is_timed)
        return NULL;
    return spc_warn(warnings, SPC_WARN_NO_TIMESTAMPS,
                    "its samples have no times, so timelines show them in order, 1 ms apart; "
                    "record with -T");
}

spc_error *spc_import_finish(spc_import *import)
{
    spc_session *session = &import->replay.session;
    SPC_TRY(spc_session_release_all(session));
    SPC_TRY(spc_losses_finish(&import->losses));
    spc_switches_find_sleepers(&import->scheduler);
    SPC_TRY(spc_threads_finish(&import->threads));
    spc_timeline_totals totals;
    SPC_TRY(spc_timeline_drain(import->timeline, &totals));
    session->malformed_records += totals.malformed_samples;
    SPC_TRY(spc_session_finish(session));
    if (totals.samples == 0)
        return explain_emptiness(import);
    SPC_TRY(warn_of_limits(import, &totals));
    spc_replay_recording(&import->replay)->needed_copy_size = totals.needed_copy_size;
    SPC_TRY(define_recording(import));
    SPC_TRY(spc_timeline_finish(import->timeline, &session->warnings));
    free_working_memory(import);
    return NULL;
}
