#include "perfdata/user_records.h"

#include "simpleperf/simpleperf.h"

#include <inttypes.h>

enum {
    EVENT_UPDATE_NAME = 2,
    THREAD_ENTRY_SIZE = 24
};

static spc_error *read_attr(spc_session *session, spc_cursor body)
{
    spc_attr attr;
    if (!spc_attr_decode(&body, &attr))
        return spc_fail(SPC_ERROR_CORRUPT, "an event's description is malformed");
    return spc_session_add_attr(session, &attr, body);
}

/* Only tracepoints are told apart by their config alone. */
static spc_error *read_event_type(spc_session *session, spc_cursor body)
{
    uint64_t config = spc_cursor_u64(&body);
    SPC_VEC_EACH (attr, &session->attrs.list)
        if (attr->type == SPC_TYPE_TRACEPOINT && attr->config == config && !attr->name)
            return spc_features_name_event(&session->features, attr, body);
    return NULL;
}

static spc_error *read_event_update(spc_session *session, spc_cursor body)
{
    uint64_t type = spc_cursor_u64(&body);
    uint32_t index = spc_map_get(&session->attrs.by_id, spc_cursor_u64(&body));
    if (type != EVENT_UPDATE_NAME || index == SPC_NONE)
        return NULL;
    return spc_features_name_event(&session->features, &session->attrs.list.items[index], body);
}

static spc_error *read_thread_map(spc_features *features, spc_cursor body)
{
    spc_cursor entries = spc_cursor_take_array(&body, spc_cursor_u64(&body), THREAD_ENTRY_SIZE);
    if (body.overrun || !spc_cursor_left(&entries))
        return NULL;
    features->watched_tids.count = 0;
    while (spc_cursor_left(&entries)) {
        spc_cursor entry = spc_cursor_take(&entries, THREAD_ENTRY_SIZE);
        int32_t tid = (int32_t)spc_cursor_u64(&entry);
        if (tid != -1)
            SPC_TRY(SPC_VEC_PUSH(&features->watched_tids, tid));
    }
    features->target = features->watched_tids.count ? SPC_TARGET_TASKS : SPC_TARGET_CPUS;
    if (!features->has_record_options)
        features->names_some_cpus = features->target == SPC_TARGET_CPUS;
    return NULL;
}

static void read_time_conversion(spc_time_conversion *conversion, spc_cursor body)
{
    conversion->shift = spc_cursor_u64(&body);
    conversion->multiplier = spc_cursor_u64(&body);
    conversion->zero = spc_cursor_u64(&body);
    conversion->is_known = !body.overrun && conversion->multiplier;
    conversion->cycles = spc_cursor_u64(&body);
    conversion->mask = spc_cursor_u64(&body);
    spc_cursor_u8(&body); /* cap_user_time_zero */
    conversion->is_short = spc_cursor_u8(&body);
}

static spc_error *read_feature(spc_session *session, spc_cursor body)
{
    uint64_t feature = spc_cursor_u64(&body);
    if (feature > SPC_FEATURE_LAST && spc_cursor_left(&body))
        spc_log(session->options, SPC_LOG_DETAIL, "skipping the unknown feature %" PRIu64, feature);
    return spc_features_read(&session->features, &session->attrs, feature, body);
}

static spc_error *read_record(spc_session *session, spc_cursor bytes)
{
    spc_features *features = &session->features;
    spc_cursor body = bytes;
    spc_record_header header = spc_record_header_decode(&body);
    switch (header.type) {
    case SPC_PERF_ATTR:
        return read_attr(session, body);
    case SPC_PERF_EVENT_TYPE:
        return read_event_type(session, body);
    case SPC_PERF_TRACING_DATA:
        spc_cursor_bytes(&bytes, spc_record_precedes_tracing_data(&header) ? header.size : 12);
        return spc_features_read(features, &session->attrs, SPC_FEATURE_TRACING_DATA, bytes);
    case SPC_PERF_BUILD_ID:
        return spc_features_read_build_id(features, &bytes);
    case SPC_PERF_EVENT_UPDATE:
        return read_event_update(session, body);
    case SPC_PERF_FEATURE:
        return read_feature(session, body);
    case SPC_PERF_COMPRESSED:
    case SPC_PERF_COMPRESSED2:
        return spc_fail(SPC_ERROR_CORRUPT, "a compressed record is out of place");
    case SPC_PERF_AUXTRACE:
        session->has_aux_data = true;
        return NULL;
    case SPC_PERF_THREAD_MAP:
        return read_thread_map(features, body);
    case SPC_PERF_FINISHED_INIT:
        /* Only --tail-synthesize makes perf start without having said what it records. */
        features->lists_tasks_last |= features->target == SPC_TARGET_UNKNOWN;
        return NULL;
    case SPC_PERF_STAT:
        features->is_stat = true;
        return NULL;
    case SPC_PERF_TIME_CONV:
        read_time_conversion(&features->time_conversion, body);
        return NULL;
    default:
        return spc_simpleperf_has_record(header.type) ? spc_simpleperf_read_record(session, bytes)
                                                      : NULL;
    }
}

spc_error *spc_user_record_read(spc_session *session, spc_cursor bytes)
{
    spc_cursor peek = bytes;
    if (spc_cursor_u32(&peek) == SPC_PERF_FINISHED_ROUND)
        return spc_session_end_round(session);
    spc_error *error = read_record(session, bytes);
    if (spc_error_code(error) != SPC_ERROR_CORRUPT)
        return error;
    spc_error_destroy(error);
    session->malformed_records++;
    return NULL;
}
