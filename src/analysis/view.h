/*
 * A spool as the options would have it: filtered, and with the names and stacks that are shown.
 * Writers, the summary and the public API all read this, so they cannot disagree.
 */
#ifndef SPC_ANALYSIS_VIEW_H
#define SPC_ANALYSIS_VIEW_H

#include "analysis/selection.h"
#include "base/intern.h"
#include "spool/reader.h"

/* How V8 ran a JavaScript function. */
typedef enum spc_js_tier {
    SPC_TIER_NONE, /* It is not JavaScript. */
    SPC_TIER_INTERPRETED,
    SPC_TIER_BASELINE,
    SPC_TIER_MAGLEV,
    SPC_TIER_OPTIMIZED
} spc_js_tier;

/* Strings are indexes into the view's `strings`, where 0 is "" and no text stands twice. */
typedef struct spc_view_function {
    uint32_t name;
    uint32_t system_name;
    /* For JavaScript and Python, the name without tier and file. Otherwise the same as `name`. */
    uint32_t bare_name;
    uint32_t file; /* For JavaScript, the script. */
    uint32_t start_line;
    uint32_t module; /* Or SPC_NONE. */
    spc_frame_kind kind;
    spc_js_tier tier; /* With short names, the highest of the merged functions'. */
} spc_view_function;

typedef struct spc_view_line {
    uint32_t function;
    uint32_t line;
} spc_view_line;

typedef struct spc_view_frame {
    uint32_t first_line; /* Outermost first. */
    uint32_t line_count; /* 0 when no selected stack holds the frame. */
    spc_frame_kind kind;
    spc_origin origin;    /* SPC_ORIGIN_NONE when it has no name. */
    bool hides_machinery; /* The interpreter's own functions are left out of its inline frames. */
    bool starts_inline;   /* Shaping took away the function that the others were inlined into. */
} spc_view_frame;

typedef struct spc_view_event {
    uint64_t samples;
    uint64_t weight;
} spc_view_event;

typedef struct spc_view_thread {
    bool is_selected; /* It has a selected entry. */
    bool has_stacks;  /* Some of them are samples or gaps. */
    uint64_t samples;
    uint64_t main_weight;
    uint64_t start_time, end_time; /* Its life, widened to hold its entries. */
    uint64_t on_cpu_time, off_cpu_time, unknown_time;
} spc_view_thread;

/* What the census needs of an entry whose stack was cut. */
typedef struct spc_cut_sample {
    uint32_t stack, source;
    uint8_t kind, unwind, flags;
} spc_cut_sample;

typedef SPC_VEC(spc_cut_sample) spc_cut_samples;

static inline spc_cut_sample spc_cut_sample_of(const spc_entry *entry)
{
    return (spc_cut_sample){entry->stack, entry->source, entry->kind, entry->unwind, entry->flags};
}

typedef struct spc_view {
    const spc_reader *reader;
    const spc_model *model; /* The reader's, or `own_model`. */
    const spc_options *options;
    spc_selection selection;
    const spc_warnings *warnings; /* Those of opening the spool; NULL until they are known. */
    const struct spc_diff *diff;  /* If it is set, this is what is exported. */
    const char *title;            /* The recorded command, or else the busiest process's name. */

    uint64_t start_time, end_time; /* Hold every selected entry. */
    uint32_t main_event;
    uint32_t off_cpu_event; /* SPC_NONE unless some gap is selected. */
    bool has_samples;       /* If not, gaps count as the samples of threads, nodes and outcomes. */
    uint64_t unwind_counts[SPC_UNWIND_COUNT];
    uint64_t copies_that_had_room;
    uint64_t stitched_stacks;
    uint64_t throttled_time;
    uint64_t untimed_losses; /* Lost records that no entry places, in the whole recording. */
    bool has_cpus;           /* Some selected run says which CPU it was on. */

    /* One for each of the model's. */
    spc_view_event *events;
    spc_view_thread *threads;
    spc_view_frame *frames;

    /* The stacks that entries refer to: the model's, or `own_nodes`. */
    const spc_node *nodes;
    size_t node_count, used_node_count;
    uint32_t *leaf_bits; /* A bit for each, from the lowest: it is a selected entry's stack. */
    bool *node_is_used;  /* For each, whether it is part of such a stack. */

    /* These two are for the census. Writers find them empty. */
    uint64_t *node_samples; /* For each node, the samples whose stack it is. */
    spc_cut_samples cuts;   /* The first ones, up to a bound. */

    /* These are NULL unless stacks were changed or left out. */
    spc_node *own_nodes;
    uint32_t *shown_stacks; /* For each of the model's nodes, one of `own_nodes` or SPC_NONE. */
    bool *dropped_threads;  /* For each thread, whether shaping left it without a stack. */
    spc_model *own_model;   /* Has further frames and symbols, and borrows all else. */

    SPC_VEC(spc_view_line) lines;
    SPC_VEC(spc_view_function) functions;
    spc_strings strings;
} spc_view;

/* Selecting nothing is SPC_ERROR_EMPTY. The reader and the options must outlive the view. */
spc_error *spc_view_create(const spc_reader *reader, const spc_options *options, spc_view **out);

/* Selects the same samples, but leaves their stacks whole, by which a recording is judged. */
spc_error *spc_view_create_unshaped(const spc_reader *reader, const spc_options *options,
                                    spc_view **out);

/* Gives back the memory that only the census needs. */
void spc_view_free_census_data(spc_view *view);

/* Accepts NULL. */
void spc_view_destroy(spc_view *view);

/* Like spc_scan_next(), but gives selected entries alone, clipped, with the view's stacks. */
spc_error *spc_view_next(const spc_view *view, spc_scan *scan, const spc_entry **out);

#define SPC_VIEW_BATCH 32

typedef spc_error *spc_entry_fn(void *context, const spc_entry *entry);
typedef void spc_prefetch_fn(void *context, const uint32_t *stacks, size_t count);

/* A writer's pass: visits what spc_view_next() gives, and reports progress. */
spc_error *spc_view_each(const spc_view *view, spc_entry_fn *visit, void *context);

/* Likewise, but first shows `prefetch` up to SPC_VIEW_BATCH of the stacks that come next. */
spc_error *spc_view_each_prefetched(const spc_view *view, spc_prefetch_fn *prefetch,
                                    spc_entry_fn *visit, void *context);

/*
 * A pass over the timeline on all of the options' jobs, a chunk of the spool at a time. Chunks are
 * the same for any number of jobs, and a saved spool has those of its import.
 */
typedef struct spc_chunk_walk {
    const char *stage; /* For progress. */
    void *context;

    /*
     * Each chunk under way has a state of this size. It starts as zeros and is then reused as it
     * is, so that buffers keep their room. No result may depend on what an earlier chunk left.
     */
    size_t state_size;
    void (*free_state)(void *state); /* Or NULL. */

    /*
     * Runs on any thread, and reads its entries with spc_view_next(). Their fields last until
     * `collect` returns. `chunk` counts from 0. No two calls that run at once share `worker`, which
     * is below the number of jobs.
     */
    spc_error *(*work)(void *context, void *state, spc_scan *scan, size_t chunk, unsigned worker);

    /* Runs on the caller's thread, in the timeline's order, while later chunks are worked on. */
    spc_error *(*collect)(void *context, void *state);
} spc_chunk_walk;

spc_error *spc_view_walk_chunks(const spc_view *view, const spc_chunk_walk *walk);

/* Brings whole stacks into the cache, side by side so that the misses overlap. Uses up `stacks`. */
void spc_view_prefetch_stacks(const spc_view *view, uint32_t *stacks, size_t count);

static inline const char *spc_view_text(const spc_view *view, uint32_t string)
{
    return view->strings.list.items[string].text;
}

/* Accepts SPC_NONE. */
static inline const char *spc_view_event_name(const spc_view *view, uint32_t event)
{
    return event == SPC_NONE ? "" : view->model->events.items[event].name;
}

/* A frame's symbol, or an empty one when the options ask for none. */
const spc_symbol_def *spc_view_symbol(const spc_view *view, uint32_t frame);

/* The offset that a frame was named by: for one interrupted at a function's start, that start. */
static inline uint64_t spc_view_offset(const spc_view *view, uint32_t frame)
{
    const spc_frame_def *definition = &view->model->frames.items[frame];
    const spc_symbol_def *symbol = spc_view_symbol(view, frame);
    return symbol->has_range && symbol->start == definition->offset
               ? definition->offset
               : spc_frame_lookup_offset(definition);
}

/* A module's build id: the recorded one, or that of the file that its names came from. */
const spc_build_id *spc_view_build_id(const spc_view *view, uint32_t module);

/* A thread's life, cut to the view's time. */
void spc_view_life(const spc_view *view, uint32_t thread, uint64_t *start, uint64_t *end);

/* Ranks threads by the weight of their main event, and idle tasks after those that have any. */
bool spc_view_is_busier(const spc_view *view, uint32_t thread, uint32_t other);
uint32_t spc_view_busiest_thread(const spc_view *view);

/* The Unix time, in nanoseconds, of a time on the recording's clock; 0 when unknown. */
uint64_t spc_view_wall_time(const spc_view *view, uint64_t time);

/* The configured time between an event's samples, in nanoseconds, or 0. */
uint64_t spc_event_interval(const spc_event_def *event);

static inline bool spc_module_is_kernel(const spc_module_def *module)
{
    return module->kind >= SPC_MODULE_KERNEL && module->kind <= SPC_MODULE_KERNEL_SYMBOL;
}

/* Totals stop at the largest value, which only damaged input reaches. */
static inline void spc_total_add(uint64_t *total, uint64_t value)
{
    if (SPC_UNLIKELY(__builtin_add_overflow(*total, value, total)))
        *total = UINT64_MAX;
}

#endif
