/*
 * One recording's records, from whatever container or ring buffer: keeps what describes the
 * recording, and hands the kernel's records to a consumer, in time order.
 */
#ifndef SPC_PERFDATA_SESSION_H
#define SPC_PERFDATA_SESSION_H

#include "core/stream.h"
#include "perfdata/features.h"
#include "perfdata/sorter.h"

typedef struct spc_consumer {
    /*
     * A sample comes without `sample`, which spc_sample_decode() fills in; whoever finds one
     * malformed adds it to the session's `malformed_records`. Other records come decoded. Blocks
     * that are retained must be released before the session's pool is freed.
     */
    spc_error *(*record)(void *context, const spc_record *record);
    /*
     * Records were lost between these times. A LOST record stands at the end of its loss, so this
     * comes as soon as it is read, ahead of the other buffers' records from within the loss.
     */
    spc_error *(*loss)(void *context, uint64_t start, uint64_t end, uint32_t cpu, uint64_t count);
    void *context;
} spc_consumer;

typedef struct spc_simpleperf spc_simpleperf;

/* What was dumped from one CPU's buffer by `perf record --overwrite`. */
typedef struct spc_dump {
    uint64_t oldest_time;
    uint64_t size;
} spc_dump;

typedef struct spc_session {
    const spc_options *options;
    spc_consumer consumer;
    bool big_endian;
    bool may_be_live; /* The recorded programs may still be running. */
    spc_attrs attrs;
    pthread_rwlock_t attrs_lock; /* Other threads take it to read the attrs, and this to add one. */
    spc_features features;
    spc_simpleperf *simpleperf; /* NULL unless that made the recording. */
    spc_warnings warnings;
    spc_block_pool pool;
    const spc_stream *file; /* Holds the stacks of hollow samples; or NULL. */

    spc_sorter sorter;
    bool has_rounds;
    bool ignores_rounds;
    uint64_t latest_time;   /* Of all that was added. */
    uint64_t round_limit;   /* What latest_time was at the last round's end. */
    uint64_t released_time; /* The limit of the last release. */
    uint64_t previous_time; /* Of the record that was added last, and so for each CPU. */
    SPC_VEC(uint64_t) previous_cpu_times;
    SPC_VEC(spc_dump) dumps; /* By CPU. */

    /* If set, it is called now and then while records are delivered, to reuse their blocks. */
    spc_error *(*read_on)(void *reader);
    void *reader;
    size_t delivered_size; /* Since the last such call. */

    uint64_t malformed_records;
    bool has_aux_data;
    bool has_mapping_timeout;
    bool has_logged_unknown_type;
} spc_session;

/* The session must not move afterwards. */
void spc_session_init(spc_session *session, const spc_options *options, spc_consumer consumer);
void spc_session_free(spc_session *session);

/* Declares an event from an attr and the 64-bit ids. */
spc_error *spc_session_add_attr(spc_session *session, const spc_attr *attr, spc_cursor ids);

spc_error *spc_session_add_id(spc_session *session, uint32_t attr, uint64_t id);

/* Adds the whole records that fill `records`, which lie in the block. */
spc_error *spc_session_add_records(spc_session *session, spc_block *block, spc_cursor records);

/* Adds the records that spc_index_records() has listed. */
spc_error *spc_session_add_indexed(spc_session *session, spc_block *block);

/* Lets the first round wait in memory, if the header tells how large perf's buffers were. */
void spc_session_expect_rounds(spc_session *session);

/* All buffers have been read once more, so nothing older than the round before can come. */
spc_error *spc_session_end_round(spc_session *session);

/* Delivers the records up to a time, for a caller that knows better than rounds. */
spc_error *spc_session_release(spc_session *session, uint64_t limit);

/* Buffers that overwrite themselves each reach back differently far. Gives the time all reach. */
uint64_t spc_session_overwritten_until(const spc_session *session);

/* Delivers all that is left. */
spc_error *spc_session_release_all(spc_session *session);

/* Does that too, and reports what was skipped. */
spc_error *spc_session_finish(spc_session *session);

#endif
