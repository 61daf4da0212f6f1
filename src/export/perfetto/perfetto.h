/*
 * What the parts of the Perfetto writer share.
 *
 * A trace has a sequence of packets for each event, and a general one. The stacks that an event
 * uses are marked, and defined ahead of all samples. As timestamps all count from the view's start
 * too, any chunk of the timeline can be encoded without those before it.
 */
#ifndef SPC_EXPORT_PERFETTO_PERFETTO_H
#define SPC_EXPORT_PERFETTO_PERFETTO_H

#include "export/encode/protobuf.h"
#include "export/perfetto/proto.h"
#include "export/timeline.h"
#include "export/writers.h"

#include <stdatomic.h>

enum {
    SPC_GENERAL_SEQUENCE = 1, /* For tracks, thread states and incidents. */
    SPC_FIRST_EVENT_SEQUENCE = 2
};

/* The kinds of thing that a sequence defines. A kind refers only to later ones. */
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

typedef struct spc_frame_ids {
    uint32_t first; /* Of its outermost line. */
    uint32_t count;
} spc_frame_ids;

/* Workers only read this, but for setting marks. */
typedef struct spc_perfetto {
    const spc_timeline *timeline;
    const spc_view *view;
    spc_sink *sink;
    bool is_legacy;
    uint32_t defined_cpus; /* Samples on the CPUs below this refer to a defined context. */
    uint32_t *id_shifts;   /* For each process of a merge, what is added to its ids; or NULL. */

    /* For each event with samples, a bit for each thing that it uses, kind after kind. */
    atomic_uint **marks;
    size_t first_words[SPC_INTERNED_KINDS + 1];
    spc_frame_ids *frame_ids;

    struct spc_schedule *schedules; /* One for each thread, as of the chunks collected so far. */
    uint64_t *id_limits;            /* For each thread: from after this, its id is another's. */
    spc_map lanes;                  /* Tracks of losses, throttling or a CPU. */
    SPC_VEC(uint64_t) lane_ends;
} spc_perfetto;

/* Where packets are put: a chunk's buffer, or the sink's. */
typedef struct spc_packets {
    const spc_perfetto *trace;
    spc_buffer *out;
} spc_packets;

static inline spc_packets spc_direct_packets(const spc_perfetto *trace)
{
    return (spc_packets){trace, &trace->sink->buffer};
}

/* The room for a packet's head and a payload of a few integers. */
#define SPC_SMALL_PACKET 128

/* Writes the first fields of a packet of under 128 bytes. End it with spc_proto_close(at + 2). */
static inline uint8_t *spc_packet_put(const spc_perfetto *trace, uint8_t *at, uint32_t sequence,
                                      uint64_t time)
{
    at = spc_proto_put(spc_proto_open(at, TRACE_PACKET), PACKET_SEQUENCE_ID, sequence);
    return spc_proto_put(at, PACKET_TIMESTAMP, time - trace->view->start_time);
}

/* A packet that holds a track event, whose further fields go between these two calls. */
typedef struct spc_track_event {
    size_t packet, event;
} spc_track_event;

spc_track_event spc_track_event_begin(spc_packets to, uint32_t sequence, uint64_t time,
                                      unsigned type, uint64_t track);
void spc_track_event_end(spc_packets to, spc_track_event event);

/* The whole packet that ends a slice. */
void spc_slice_end(spc_packets to, uint32_t sequence, uint64_t time, uint64_t track);

void spc_annotate_number(spc_buffer *out, const char *name, uint64_t value);

/* Viewers before version 58 add up the samples of all events, so only one may have any. */
static inline bool spc_has_sample_packets(const spc_perfetto *trace, uint32_t event)
{
    return !trace->is_legacy || event == trace->view->main_event;
}

/* uses.c */

/* An execution context's id: for a CPU below `defined_cpus`, or SPC_NONE, and a mode. */
static inline uint32_t spc_context_id(uint32_t cpu, unsigned mode)
{
    return (cpu + 1) * PERFETTO_MODES + mode + 1;
}

static inline void spc_mark(const spc_perfetto *trace, uint32_t event, spc_interned_kind kind,
                            uint32_t index)
{
    atomic_uint *word = &trace->marks[event][trace->first_words[kind] + index / 32];
    unsigned bit = 1U << index % 32;
    if (!(atomic_load_explicit(word, memory_order_relaxed) & bit))
        atomic_fetch_or_explicit(word, bit, memory_order_relaxed);
}

/* Marks the stacks, threads and contexts that each event may use. */
spc_error *spc_perfetto_mark_uses(spc_perfetto *trace);

/* interning.c */

/* Defines all that an event's entries refer to. Most ids are an index plus one. */
spc_error *spc_perfetto_define(const spc_perfetto *trace, uint32_t event);

void spc_perfetto_intern_text(spc_buffer *out, unsigned table, uint64_t id, const char *text);

/* callstacks.c */

/* One worker's memory of the stacks that it has encoded. */
typedef struct spc_stack_encoder spc_stack_encoder;

spc_error *spc_perfetto_number_frames(spc_perfetto *trace);

/* Makes an encoder if there is none, and has it forget its buffer. Release it with free(). */
spc_error *spc_stack_encoder_reset(spc_stack_encoder **encoder);

#define SPC_STACK_BATCH 32

/* Brings up to SPC_STACK_BATCH stacks into the cache, side by side so that the misses overlap. */
void spc_stack_encoder_prefetch(spc_stack_encoder *encoder, const spc_perfetto *trace,
                                const uint32_t *stacks, size_t count);

/* Defines a stack, and marks its frames. The buffer may only have grown since the reset. */
void spc_perfetto_define_stack(spc_packets to, spc_stack_encoder *encoder, uint32_t event,
                               uint32_t stack);

/* Gives the open track event a stack. */
void spc_perfetto_attach_stack(spc_packets to, uint32_t event, uint32_t stack);

/* samples.c */

/* The names that the sequence of a tracepoint or of off-CPU time defines. */
enum {
    SPC_NAME_EVENT = 1,
    SPC_NAME_BLOCKED,
    SPC_NAME_PREEMPTED
};

spc_error *spc_perfetto_write_timeline(spc_perfetto *trace);

/* tracks.c */

/* Perfetto has no unknown id, so one stands in that Linux never gives. */
#define SPC_PERFETTO_UNKNOWN_ID INT32_MAX

static inline uint32_t spc_perfetto_id(const spc_perfetto *trace, uint32_t process, int32_t id)
{
    if (id < 0)
        return SPC_PERFETTO_UNKNOWN_ID;
    return (uint32_t)id + (trace->id_shifts && id ? trace->id_shifts[process] : 0);
}

static inline uint32_t spc_perfetto_tid(const spc_perfetto *trace, uint32_t thread)
{
    const spc_thread_def *definition = &trace->view->model->threads.items[thread];
    return spc_perfetto_id(trace, definition->process, definition->tid);
}

/* Gives other ids to the processes of a merge whose ids an earlier run has. */
spc_error *spc_perfetto_separate_runs(spc_perfetto *trace);

uint32_t spc_perfetto_pid(const spc_perfetto *trace, uint32_t thread);
uint64_t spc_perfetto_thread_track(const spc_perfetto *trace, uint32_t thread);
spc_error *spc_perfetto_describe_threads(const spc_perfetto *trace);

/* Describes a track of no process, and returns its uuid. No two share `index`. */
uint64_t spc_perfetto_global_track(const spc_perfetto *trace, uint32_t index, const char *name);

enum {
    SPC_TRACK_ABOUT,
    SPC_TRACK_UNTIMED_LOSSES,
    SPC_TRACK_FIRST_LANE
};

/* Draws a loss, a throttle, or a run for viewers that have no thread states. */
spc_error *spc_perfetto_draw_in_lane(spc_perfetto *trace, const spc_entry *entry);

/* notes.c */
void spc_perfetto_write_notes(const spc_perfetto *trace);

/* schedule.c */

/* The threads' states within one chunk. All zeros is ready for use. */
typedef struct spc_chunk_schedules {
    uint32_t *index; /* For each thread, its item of `known`, plus one. */
    SPC_VEC(struct spc_schedule) known;
} spc_chunk_schedules;

spc_error *spc_perfetto_start_schedules(spc_perfetto *trace);

/* Draws a span of a chunk, or sets `must_wait` if that takes knowledge of the chunks before. */
spc_error *spc_perfetto_span_in_chunk(spc_packets to, spc_chunk_schedules *chunk,
                                      const spc_entry *entry, bool *must_wait);

/* When a chunk is collected, its spans that had to wait go here, and then its states. */
void spc_perfetto_span(spc_perfetto *trace, const spc_entry *entry);
void spc_perfetto_adopt_schedules(spc_perfetto *trace, spc_chunk_schedules *chunk);

spc_error *spc_perfetto_end_schedules(spc_perfetto *trace);

#endif
