#include "perfdata/session.h"

#include "perfdata/index.h"
#include "perfdata/user_records.h"
#include "simpleperf/simpleperf.h"

#include <inttypes.h>

/* Where there are rounds, the size of perf's buffers bounds the queue, and spilling is a waste. */
#define BUDGET_WITHOUT_ROUNDS ((size_t)48 << 20)
#define BUDGET_WITH_ROUNDS ((size_t)256 << 20)

enum {
    PREFETCH_DISTANCE = 12, /* In records. */
    PREFETCHED_BYTES = 384,
    CACHE_LINE = 64
};

/* Samples are decoded by the consumer, and a switch says all in its header and trailer. */
static inline bool needs_decoding(uint32_t type)
{
    return type != SPC_PERF_SAMPLE && type != SPC_PERF_SWITCH && type != SPC_PERF_SWITCH_CPU_WIDE;
}

static spc_error *inspect_mapping(spc_session *session, spc_record *record)
{
    if (session->simpleperf)
        return spc_simpleperf_adapt_mapping(session->simpleperf, &record->mmap);
    if (!(record->header.misc & SPC_MISC_MMAP_TIMEOUT) || session->has_mapping_timeout)
        return NULL;
    session->has_mapping_timeout = true;
    return spc_warn(&session->warnings, SPC_WARN_MISSING_MAPPINGS,
                    "perf ran out of time while it listed the mappings of process %" PRId32 ", so "
                    "some code may have no names; record with --proc-map-timeout 10000",
                    record->mmap.pid);
}

static spc_error *deliver_decoded(spc_session *session, spc_record *record)
{
    if (!spc_record_decode(&session->attrs, record->attr, record->bytes, record)) {
        session->malformed_records++;
        return NULL;
    }
    if (record->header.type == SPC_PERF_MMAP || record->header.type == SPC_PERF_MMAP2)
        SPC_TRY(inspect_mapping(session, record));
    return session->consumer.record(session->consumer.context, record);
}

/* The consumer reads the fields of a tracepoint at once, and another thread read them long ago. */
static inline void prefetch_tracepoint(const spc_session *session, const spc_block *block,
                                       const spc_queued *current)
{
    if (block->entries.items + block->entries.count - current <= PREFETCH_DISTANCE)
        return;
    const spc_queued *later = current + PREFETCH_DISTANCE;
    if (later->type != SPC_PERF_SAMPLE ||
        session->attrs.list.items[later->attr].type != SPC_TYPE_TRACEPOINT)
        return;
    const size_t size = SPC_MIN(later->size, PREFETCHED_BYTES);
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(block->bytes.data + later->offset + at);
    __builtin_prefetch(block->bytes.data + later->offset + size - 1);
}

static inline spc_error *deliver_one(spc_session *session, spc_block *block,
                                     const spc_queued *queued)
{
    spc_record record;
    record.header = (spc_record_header){queued->type, queued->misc, queued->size};
    record.attr = queued->attr;
    record.pid = queued->pid;
    record.tid = queued->tid;
    record.cpu = queued->cpu;
    record.time = queued->time;
    record.bytes =
        spc_cursor_make(block->bytes.data + queued->offset, queued->size, session->big_endian);
    record.absent_size = 0;
    if (queued->is_hollow) {
        spc_cursor header = record.bytes;
        record.absent_size = spc_record_header_decode(&header).size - queued->size;
    }
    record.block = block;
    return SPC_UNLIKELY(needs_decoding(queued->type))
               ? deliver_decoded(session, &record)
               : session->consumer.record(session->consumer.context, &record);
}

static spc_error *deliver(void *context, spc_block *block, const spc_queued *records, size_t count)
{
    spc_session *session = context;
    for (const spc_queued *queued = records; queued < records + count; queued++) {
        prefetch_tracepoint(session, block, queued);
        session->delivered_size += queued->size;
        SPC_TRY(deliver_one(session, block, queued));
    }
    if (session->delivered_size < SPC_WAKING_BLOCKS * SPC_BLOCK_SIZE)
        return NULL;
    session->delivered_size = 0;
    return session->read_on ? session->read_on(session->reader) : NULL;
}

void spc_session_init(spc_session *session, const spc_options *options, spc_consumer consumer)
{
    *session = (spc_session){.options = options,
                             .consumer = consumer,
                             .big_endian = SPC_HOST_BIG_ENDIAN,
                             .attrs_lock = PTHREAD_RWLOCK_INITIALIZER,
                             .sorter = {deliver, session, BUDGET_WITHOUT_ROUNDS, &session->pool}};
    spc_features_init(&session->features);
    spc_block_pool_init(&session->pool);
}

void spc_session_free(spc_session *session)
{
    spc_sorter_free(&session->sorter);
    spc_block_pool_free(&session->pool);
    spc_attrs_free(&session->attrs);
    spc_features_free(&session->features);
    spc_simpleperf_destroy(session->simpleperf);
    spc_warnings_free(&session->warnings);
    SPC_VEC_FREE(&session->previous_cpu_times);
    SPC_VEC_FREE(&session->dumps);
}

spc_error *spc_session_add_attr(spc_session *session, const spc_attr *attr, spc_cursor ids)
{
    /* `perf record --overwrite` dumps its samples last, and backwards. */
    session->ignores_rounds |= attr->write_backward;
    if (attr->use_clock_id && attr->clock_id >= 0)
        session->features.recording.clock = attr->clock_id;
    pthread_rwlock_wrlock(&session->attrs_lock);
    spc_error *error = spc_attrs_add(&session->attrs, attr, ids);
    pthread_rwlock_unlock(&session->attrs_lock);
    return error;
}

spc_error *spc_session_add_id(spc_session *session, uint32_t attr, uint64_t id)
{
    pthread_rwlock_wrlock(&session->attrs_lock);
    spc_error *error = spc_attrs_add_id(&session->attrs, attr, id);
    pthread_rwlock_unlock(&session->attrs_lock);
    return error;
}

/* A loss began after its buffer's last record. Without CPUs, a time before that must do. */
static spc_error *foresee_loss(spc_session *session, spc_cursor bytes, uint32_t attr)
{
    spc_record lost;
    if (!spc_record_decode(&session->attrs, attr, bytes, &lost))
        return NULL;
    uint64_t start = session->previous_time;
    if (lost.cpu < session->previous_cpu_times.count && session->previous_cpu_times.items[lost.cpu])
        start = session->previous_cpu_times.items[lost.cpu];
    else if (session->released_time || start > lost.time)
        start = SPC_MIN(start, session->released_time);
    return session->consumer.loss(session->consumer.context, SPC_MIN(start, lost.time), lost.time,
                                  lost.cpu, lost.lost_count);
}

static spc_error *note_dumped(spc_session *session, const spc_queued *record)
{
    if (record->cpu >= session->dumps.count)
        SPC_TRY(SPC_VEC_RESIZE(&session->dumps, record->cpu + 1));
    spc_dump *dump = &session->dumps.items[record->cpu];
    dump->oldest_time = dump->size ? SPC_MIN(dump->oldest_time, record->time) : record->time;
    dump->size += record->size;
    return NULL;
}

/* The buffers have one size, so one that gave much less than another was never full. */
uint64_t spc_session_overwritten_until(const spc_session *session)
{
    uint64_t largest = 0, until = 0;
    SPC_VEC_EACH (dump, &session->dumps)
        largest = SPC_MAX(largest, dump->size);
    SPC_VEC_EACH (dump, &session->dumps)
        if (dump->size >= largest / 2)
            until = SPC_MAX(until, dump->oldest_time);
    return until;
}

static inline spc_error *note_time(spc_session *session, const spc_queued *record)
{
    session->previous_time = record->time;
    session->latest_time = SPC_MAX(session->latest_time, record->time);
    if (record->cpu == SPC_NONE)
        return NULL;
    if (SPC_UNLIKELY(record->cpu >= session->previous_cpu_times.count))
        SPC_TRY(SPC_VEC_RESIZE(&session->previous_cpu_times, record->cpu + 1));
    session->previous_cpu_times.items[record->cpu] = record->time;
    return SPC_UNLIKELY(session->attrs.list.items[record->attr].write_backward)
               ? note_dumped(session, record)
               : NULL;
}

static spc_error *add_kernel_record(spc_session *session, spc_block *block, spc_cursor bytes)
{
    spc_record record;
    if (SPC_UNLIKELY(!spc_record_identify(&session->attrs, bytes, &record))) {
        session->malformed_records++;
        return NULL;
    }
    if (SPC_UNLIKELY(record.cpu >= SPC_MAX_CPUS && record.cpu != SPC_NONE))
        return spc_fail(SPC_ERROR_LIMIT,
                        "a record names CPU %" PRIu32 ", which exceeds the limit of %d CPUs; the "
                        "file is probably damaged",
                        record.cpu, SPC_MAX_CPUS);
    const spc_queued queued = spc_queued_of(&record, (size_t)(bytes.at - block->bytes.data));
    if (!spc_record_is_ordered(&session->attrs, &record))
        return deliver_one(session, block, &queued);
    if (spc_time_is_real(record.time)) {
        if (record.header.type == SPC_PERF_LOST)
            SPC_TRY(foresee_loss(session, bytes, record.attr));
        SPC_TRY(note_time(session, &queued));
    }
    SPC_TRY(SPC_VEC_PUSH(&block->entries, queued));
    return spc_sorter_push(&session->sorter, block, (uint32_t)block->entries.count - 1, 1);
}

static void log_unknown_type(spc_session *session, uint32_t type)
{
    bool is_known = (type > 0 && type <= SPC_PERF_LAST_KERNEL_RECORD) ||
                    (type >= SPC_PERF_ATTR && type <= SPC_PERF_LAST_USER_RECORD) ||
                    spc_simpleperf_has_record(type);
    if (is_known || session->has_logged_unknown_type)
        return;
    session->has_logged_unknown_type = true;
    spc_log(session->options, SPC_LOG_DETAIL,
            "skipping records of unknown types, the first of type %" PRIu32, type);
}

spc_error *spc_session_add_records(spc_session *session, spc_block *block, spc_cursor records)
{
    while (spc_cursor_left(&records)) {
        spc_record_header header;
        uint64_t extent = spc_record_extent(records, &header);
        spc_cursor bytes = spc_cursor_take(&records, extent);
        if (spc_record_is_wanted(header.type)) {
            SPC_TRY(add_kernel_record(session, block, bytes));
        } else {
            log_unknown_type(session, header.type);
            SPC_TRY(spc_user_record_read(session, bytes));
        }
    }
    return NULL;
}

static spc_error *add_run(spc_session *session, spc_block *block, const spc_stretch *run)
{
    for (uint32_t i = run->has_many_cpus ? 0 : run->count - 1; i < run->count; i++)
        SPC_TRY(note_time(session, &block->entries.items[run->first + i]));
    return spc_sorter_push(&session->sorter, block, run->first, run->count);
}

spc_error *spc_session_add_indexed(spc_session *session, spc_block *block)
{
    SPC_VEC_EACH (stretch, &block->stretches) {
        /* An event that was declared since may change whose these records are. */
        if (stretch->count && block->attrs_version == session->attrs.version) {
            SPC_TRY(add_run(session, block, stretch));
            continue;
        }
        spc_cursor records = spc_cursor_make(block->bytes.data + stretch->start,
                                             stretch->end - stretch->start, session->big_endian);
        SPC_TRY(spc_session_add_records(session, block, records));
    }
    return NULL;
}

/* Samples must wait for the mappings that perf lists at the very end. */
static bool can_release_early(const spc_session *session)
{
    return !session->ignores_rounds && !session->features.lists_tasks_last;
}

spc_error *spc_session_release(spc_session *session, uint64_t limit)
{
    if (!can_release_early(session))
        return NULL;
    session->has_rounds = true;
    session->sorter.budget = BUDGET_WITH_ROUNDS;
    session->released_time = limit;
    return spc_sorter_release(&session->sorter, limit);
}

void spc_session_expect_rounds(spc_session *session)
{
    const spc_features *features = &session->features;
    const uint64_t round =
        SPC_MIN(features->buffer_size, BUDGET_WITH_ROUNDS) * features->recording.cpu_count;
    if (can_release_early(session))
        session->sorter.budget =
            (size_t)SPC_MIN(SPC_MAX(round, BUDGET_WITHOUT_ROUNDS), BUDGET_WITH_ROUNDS);
}

spc_error *spc_session_end_round(spc_session *session)
{
    uint64_t limit = session->round_limit;
    session->round_limit = session->latest_time;
    if (session->has_rounds && limit == session->released_time)
        return NULL;
    return spc_session_release(session, limit);
}

spc_error *spc_session_release_all(spc_session *session)
{
    return spc_sorter_release(&session->sorter, UINT64_MAX);
}

spc_error *spc_session_finish(spc_session *session)
{
    SPC_TRY(spc_session_release_all(session));
    if (session->has_aux_data)
        spc_log(session->options, SPC_LOG_NOTE,
                "its AUX trace data (Intel PT or the like) was skipped; to convert that too, make "
                "samples of it with perf inject --itrace");
    if (session->malformed_records == 0)
        return NULL;
    return spc_warn(&session->warnings, SPC_WARN_DAMAGED_INPUT,
                    "%" PRIu64 " malformed record%s skipped, so samples or mappings may be "
                    "missing; copy or record it again",
                    session->malformed_records,
                    session->malformed_records == 1 ? " was" : "s were");
}
