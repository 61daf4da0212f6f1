/* What the parts of the Firefox Profiler writer share. */
#ifndef SPC_EXPORT_FIREFOX_FIREFOX_H
#define SPC_EXPORT_FIREFOX_FIREFOX_H

#include "export/encode/columns.h"
#include "export/encode/json.h"
#include "export/writers.h"

/* Indexes into meta.categories. */
typedef enum spc_category {
    SPC_CATEGORY_OTHER,
    SPC_CATEGORY_USER,
    SPC_CATEGORY_KERNEL,
    SPC_CATEGORY_JIT,
    SPC_CATEGORY_PYTHON,
    SPC_CATEGORY_OFF_CPU
} spc_category;

/* The string array begins with the names of markers: these, and then each event's. */
enum {
    SPC_STRING_LOSS,
    SPC_STRING_THROTTLE,
    SPC_STRING_FIRST_EVENT
};

#define SPC_LOSS_MARKER "Lost records"
#define SPC_THROTTLE_MARKER "Throttled"

/* Offsets from a track's first sample column and first marker column. */
enum {
    SPC_SAMPLE_STACK,
    SPC_SAMPLE_TIME,
    SPC_SAMPLE_WEIGHT,
    SPC_SAMPLE_CPU,
    SPC_SAMPLE_COLUMNS
};
enum {
    SPC_MARKER_DATA,
    SPC_MARKER_NAME,
    SPC_MARKER_START,
    SPC_MARKER_END,
    SPC_MARKER_PHASE,
    SPC_MARKER_COLUMNS
};

/* What the profile calls a thread: one event of one thread. The main event's has the markers. */
typedef struct spc_track {
    uint32_t process, thread, event;
    uint32_t sample_columns;
    uint32_t marker_columns; /* Once it has markers. */
    bool is_main_event;
    bool has_incidents;
    uint64_t samples, markers;
    uint64_t leading_ones; /* Weights of 1 that stand before the weight column's text. */
    uint64_t leading_hits; /* Likewise instants of `first_name`, for names, ends and phases. */
    uint32_t first_name;
    uint64_t time;       /* Of the last sample, in microseconds from the profile's start. */
    uint64_t carries[2]; /* What rounding has left out of the weights of samples, and of gaps. */
} spc_track;

enum {
    SPC_MARKER_MEMOS = 256
};

typedef struct spc_marker_memo {
    spc_entry entry;
    spc_buffer bytes; /* The entry's fields, and then a comma and its marker's data. */
    uint32_t phrase;  /* For those two once they have recurred, or SPC_NONE. */
} spc_marker_memo;

typedef struct spc_firefox {
    const spc_view *view;
    spc_sink *sink;
    uint64_t start_time;
    uint32_t cpu_event; /* The event whose tracks have CPU deltas, or SPC_NONE. */
    uint64_t interval;  /* In nanoseconds. */
    bool is_wall_clock; /* Gaps go into the main event's tracks. */
    uint64_t *units;    /* For each event, the period that weighs 1. */

    uint32_t *stack_rows; /* For each used node, its row in the stack table. */
    uint32_t stack_count;

    SPC_VEC(spc_track) tracks;
    uint32_t *main_tracks; /* For each thread, plus one. */
    spc_map other_tracks;
    uint32_t busiest_thread;
    spc_columns columns;

    /* The fixed parts of tracepoints' markers. Each lies between two bounds. */
    spc_buffer key_text;
    SPC_VEC(size_t) key_bounds;
    uint32_t *first_keys; /* For each event, its first bound, plus one. */
    spc_marker_memo memos[SPC_MARKER_MEMOS];
} spc_firefox;

/* stacks.c */
spc_error *spc_firefox_number_stacks(spc_firefox *profile);
spc_error *spc_firefox_write_stacks(const spc_firefox *profile);

/* tables.c: "libs" and "shared". */
spc_error *spc_firefox_write_tables(const spc_firefox *profile);

/* samples.c: fills the tracks and their columns, in one pass over the timeline. */
spc_error *spc_firefox_collect(spc_firefox *profile);

/* markers.c */
spc_error *spc_firefox_add_marker(spc_firefox *profile, spc_track *track, const spc_entry *entry);
spc_error *spc_firefox_write_marker_schemas(const spc_firefox *profile);

/* threads.c */
spc_error *spc_firefox_write_threads(spc_firefox *profile);

#endif
