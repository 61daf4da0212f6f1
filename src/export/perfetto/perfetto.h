/* What the parts of the Perfetto writer share. */
#ifndef SPC_EXPORT_PERFETTO_PERFETTO_H
#define SPC_EXPORT_PERFETTO_PERFETTO_H

#include "export/encode/protobuf.h"
#include "export/perfetto/proto.h"
#include "export/writers.h"

/* A run of packets that share a clock and interned data. Each event has its own. */
typedef struct spc_sequence {
    uint32_t id;
    bool is_incremental; /* Timestamps count from the previous one, not from the view's start. */
    uint64_t time;       /* What the next timestamp counts from. */
    uint8_t *interned;   /* A bit for each thing that can be; NULL until the sequence starts. */
} spc_sequence;

/* The kinds of thing that are interned. Each has a stretch of a sequence's bits. */
typedef enum spc_interned_kind {
    SPC_INTERNED_STACK,
    SPC_INTERNED_FRAME,
    SPC_INTERNED_NAME,
    SPC_INTERNED_FILE,
    SPC_INTERNED_MODULE,
    SPC_INTERNED_THREAD,
    SPC_INTERNED_CONTEXT,
    SPC_INTERNED_KINDS
} spc_interned_kind;

typedef struct spc_perfetto {
    const spc_view *view;
    spc_sink *sink;
    spc_buffer *out;
    uint32_t clock;
    spc_sequence general;    /* For tracks, thread states and incidents. */
    spc_sequence *sequences; /* One for each event. */

    size_t first_bits[SPC_INTERNED_KINDS + 1];
    uint32_t *first_frame_ids; /* For each frame, the id of its outermost line. */
    uint32_t *path;            /* Room for the frames of one stack. */

    struct spc_schedule *schedules; /* One for each thread. */
    spc_map incident_tracks;
    SPC_VEC(uint64_t) incident_ends; /* For each of those tracks. */
} spc_perfetto;

/* Starts a packet, to be ended with spc_proto_end(). */
static inline size_t spc_packet_begin(spc_perfetto *trace, spc_sequence *sequence, uint64_t time)
{
    size_t packet = spc_proto_begin(trace->out, TRACE_PACKET);
    spc_proto_int(trace->out, PACKET_SEQUENCE_ID, sequence->id);
    if (SPC_UNLIKELY(time < sequence->time)) {
        spc_proto_int(trace->out, PACKET_TIMESTAMP, time);
        spc_proto_int(trace->out, PACKET_CLOCK_ID, trace->clock);
    } else {
        spc_proto_int(trace->out, PACKET_TIMESTAMP, time - sequence->time);
        if (sequence->is_incremental)
            sequence->time = time;
    }
    return packet;
}

/* A packet that holds a track event, whose further fields go between these two calls. */
typedef struct spc_track_event {
    size_t packet, event;
} spc_track_event;

spc_track_event spc_track_event_begin(spc_perfetto *trace, spc_sequence *sequence, uint64_t time,
                                      unsigned type, uint64_t track);
void spc_track_event_end(spc_perfetto *trace, spc_track_event event);

/* interning.c */

spc_error *spc_perfetto_number_frames(spc_perfetto *trace);
void spc_perfetto_intern_text(spc_buffer *out, unsigned table, uint64_t id, const char *text);

/* An execution context's id: for a CPU that Perfetto can hold, or none, and a mode. */
static inline uint32_t spc_context_id(const spc_entry *entry)
{
    uint32_t cpu_or_none = entry->cpu < PERFETTO_MAX_CPUS ? entry->cpu + 1 : 0;
    return cpu_or_none * PERFETTO_MODES + entry->mode + 1;
}

/* Adds to the open packet what the sample refers to. Other ids are an index plus one. */
void spc_perfetto_intern(spc_perfetto *trace, spc_sequence *sequence, const spc_entry *entry,
                         uint32_t thread);

spc_prefetch_fn spc_perfetto_prefetch;

/* tracks.c */

/* Perfetto has no unknown id, so one stands in that Linux never gives. */
#define SPC_PERFETTO_UNKNOWN_ID INT32_MAX

uint32_t spc_perfetto_pid(const spc_perfetto *trace, uint32_t thread);
uint32_t spc_perfetto_tid(const spc_perfetto *trace, uint32_t thread);
uint64_t spc_perfetto_thread_track(const spc_perfetto *trace, uint32_t thread);
spc_error *spc_perfetto_describe_threads(spc_perfetto *trace);

/* Marks a loss or a throttle. */
spc_error *spc_perfetto_incident(spc_perfetto *trace, const spc_entry *entry);

/* schedule.c */

/* The names that the off-CPU event's sequence interns. */
enum {
    SPC_SLICE_BLOCKED = 1,
    SPC_SLICE_PREEMPTED = 2
};

spc_error *spc_perfetto_start_schedules(spc_perfetto *trace);
void spc_perfetto_span(spc_perfetto *trace, const spc_entry *entry, uint32_t thread);
spc_error *spc_perfetto_end_schedules(spc_perfetto *trace);

#endif
