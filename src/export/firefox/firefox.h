/* What the parts of the Firefox Profiler writer share. */
#ifndef SPC_EXPORT_FIREFOX_FIREFOX_H
#define SPC_EXPORT_FIREFOX_FIREFOX_H

#include "export/about.h"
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
    SPC_CATEGORY_OFF_CPU,
    SPC_CATEGORY_FIRST_TIER /* One for each spc_js_tier follows, where there is JavaScript. */
} spc_category;

/* The string array begins with the names of markers: these, and then each event's. */
enum {
    SPC_STRING_LOSS,
    SPC_STRING_UNTIMED_LOSS,
    SPC_STRING_THROTTLE,
    SPC_STRING_FIRST_EVENT
};

#define SPC_MILLISECOND 1000000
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

/* A weight, to three places. */
typedef struct spc_row_weight {
    uint64_t whole;
    uint32_t thousandths;
} spc_row_weight;

/* A row of a track's samples. Times are in nanoseconds, on the recording's clock. */
typedef struct spc_row {
    uint64_t time;
    uint32_t stack; /* A row of the stack table, or SPC_NONE. */
    spc_row_weight weight;
    uint64_t cpu_time; /* Since the row before. */
} spc_row;

/* The state of a track that has gaps. Times are in nanoseconds. */
typedef struct spc_wall_clock {
    /* The latest samples. A gap is known only at its end, after any sample that lies inside it. */
    spc_row held[3];
    uint32_t held_count;
    uint32_t last_stack;
    uint64_t run_samples;          /* Since the last row of a gap. */
    uint64_t owed;                 /* Running time that no row shows yet. */
    uint64_t gap_end;              /* Of the last gap, on a track of gaps alone. */
    uint64_t sampled, ran, waited; /* Totals of its samples, its runs and its gaps' rows. */
} spc_wall_clock;

/* How a thread appears on opening. */
typedef enum spc_thread_role {
    SPC_ROLE_QUIET,
    SPC_ROLE_SHOWN,
    SPC_ROLE_BUSY /* Shown, and selected. */
} spc_thread_role;

/* What the profile calls a thread: one event of one thread. The main event's has the markers. */
typedef struct spc_track {
    uint32_t process, thread, event;
    uint32_t sample_columns;
    uint32_t marker_columns; /* Once it has markers. */
    bool is_main_event;
    bool has_incidents;
    uint64_t samples, markers;
    uint64_t sample_rows;  /* Of `samples`, those that are not for gaps. */
    uint64_t rows_of_one;  /* Likewise those that weigh 1. */
    uint64_t leading_ones; /* Weights of 1 that stand before the weight column's text. */
    uint64_t leading_hits; /* Likewise instants of `first_name`, for names, ends and phases. */
    uint32_t first_name;
    uint64_t time;       /* Of the last row. */
    uint64_t carries[2]; /* What rounding has left out of the weights of samples, and of gaps. */
    spc_wall_clock wall;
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
    const spc_timeline *timeline;
    const spc_view *view;
    spc_sink *sink;
    uint64_t start_time;
    uint32_t cpu_event; /* The event whose tracks have CPU deltas, or SPC_NONE. */
    uint64_t interval;  /* In nanoseconds. */
    bool is_wall_clock; /* Gaps go into the main event's tracks. */
    uint64_t *units;    /* For each event, the period that weighs 1. */
    bool has_javascript;

    uint64_t piece, busy_piece; /* The time for one row of a gap, and of a busy thread's gap. */
    uint64_t run_step;          /* The least running time that is drawn between gaps. */

    uint32_t *stack_rows; /* For each used node, its row in the stack table. */
    uint32_t stack_count;
    /* The nodes of stitched samples. Each has another row, whose frame is marked as stitched. */
    SPC_VEC(uint32_t) stitched;
    spc_map stitched_index;

    SPC_VEC(spc_track) tracks;
    uint32_t *main_tracks; /* For each thread, plus one. */
    spc_map other_tracks;
    uint32_t busiest_thread;
    uint8_t *roles; /* For each thread, an spc_thread_role. */
    spc_columns columns;

    /* The fixed parts of tracepoints' markers. Each lies between two bounds. */
    spc_buffer key_text;
    SPC_VEC(size_t) key_bounds;
    uint32_t *first_keys; /* For each event, its first bound, plus one. */
    spc_marker_memo memos[SPC_MARKER_MEMOS];
} spc_firefox;

/* stacks.c */
spc_error *spc_firefox_number_stacks(spc_firefox *profile);
spc_error *spc_firefox_stitched_row(spc_firefox *profile, uint32_t node, uint32_t *row);
spc_error *spc_firefox_write_stacks(const spc_firefox *profile);

/* shared.c: "libs" and "shared". */
spc_error *spc_firefox_write_tables(const spc_firefox *profile);

/* samples.c: fills the tracks and their columns, in one pass over the timeline. */
spc_error *spc_firefox_collect(spc_firefox *profile);

/* What rounding leaves out is carried into the next weight, so that small ones add up. */
spc_row_weight spc_firefox_weigh(uint64_t amount, uint64_t unit, uint64_t *carry);

/* The viewer needs a track in time order, so a straggler takes the time of the row before. */
spc_error *spc_firefox_add_row(spc_firefox *profile, spc_track *track, const spc_row *row);

/* gaps.c */
void spc_firefox_plan_gaps(spc_firefox *profile);
spc_error *spc_firefox_add_gap(spc_firefox *profile, spc_track *track, const spc_entry *gap,
                               uint32_t stack);

/* The samples of a track that also has gaps go through these two. */
spc_error *spc_firefox_hold_sample(spc_firefox *profile, spc_track *track, const spc_row *row);
spc_error *spc_firefox_release_samples(spc_firefox *profile, spc_track *track, uint64_t until);

/* opening.c */
spc_error *spc_firefox_rank_threads(spc_firefox *profile);

/*
 * With several tracks selected, the viewer drops their weights and counts each row as 1. Returns
 * whether that gives about the right figures for the busy threads.
 */
bool spc_firefox_can_merge(const spc_firefox *profile);

void spc_firefox_write_opening(const spc_firefox *profile);

/* markers.c */
spc_error *spc_firefox_add_marker(spc_firefox *profile, spc_track *track, const spc_entry *entry);
spc_error *spc_firefox_write_marker_schemas(const spc_firefox *profile);

/* threads.c */
spc_error *spc_firefox_write_threads(spc_firefox *profile);

#endif
