/*
 * Opening a profile, walking it and exporting it.
 *
 * A spool is seen through the options it was opened with: filters select its samples and totals,
 * and display options shape its names and stacks. Totals over all events leave out off-CPU time,
 * unless nothing else is selected.
 *
 * The structs here belong to the library and stay valid until the spool is closed, unless a
 * function says otherwise. Later versions may add members at their ends and values to the
 * enums, so never allocate one, or step from one to the next. Strings are never NULL unless
 * marked so; all but paths are UTF-8 without control characters. Times are nanoseconds on the
 * recording's clock.
 *
 * Many threads may call the functions that take a const spool at once, exports included.
 */
#ifndef SPCONVERT_SPOOL_H
#define SPCONVERT_SPOOL_H

#include <spconvert/options.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An index that refers to nothing. */
#define SPC_NONE UINT32_MAX

typedef struct spc_spool spc_spool;

/**
 * Opens a spool, or imports a perf recording or a stackpulse spool into a temporary one. The kind
 * is recognised by content. Damage that leaves some samples is a warning, not an error.
 */
SPC_API spc_error *spc_spool_open(const char *path, const spc_options *options, spc_spool **out);

/**
 * Like spc_spool_open(), from the current position of a descriptor, which may be a pipe. `name`
 * stands for it in messages. The descriptor stays the caller's, who may close it on return.
 */
SPC_API spc_error *spc_spool_open_fd(int fd, const char *name, const spc_options *options,
                                     spc_spool **out);

/**
 * Opens another view of a spool, without reading the input again. These options take the place of
 * the spool's own, so the view may select more than the spool does. Those that act on import, and
 * labels, have no effect. A view is a spool like any other, and the two may be closed in any order.
 * That of a comparison holds the runs of both sides, and compares nothing.
 */
SPC_API spc_error *spc_spool_open_view(const spc_spool *spool, const spc_options *options,
                                       spc_spool **out);

/** Frees a spool, after its sample iterators and lists of functions. Accepts NULL. */
SPC_API void spc_spool_close(spc_spool *spool);

/**
 * Writes a spool in a format (see spc_format_name()), or with NULL in the one that the path's
 * suffix implies. A regular file appears whole or not at all, an existing one survives a failure,
 * and the spool's own input is refused. The "spool" format ignores filters and display options.
 */
SPC_API spc_error *spc_spool_export(const spc_spool *spool, const char *path, const char *format);

/**
 * Like spc_spool_export(), to a descriptor that stays the caller's. `name` stands for it in
 * messages and as the path whose suffix is consulted.
 */
SPC_API spc_error *spc_spool_export_fd(const spc_spool *spool, int fd, const char *name,
                                       const char *format);

typedef struct spc_summary {
    const char *command; /**< The perf command line. This and the next five may be empty. */
    const char *hostname;
    const char *os_release;
    const char *architecture;
    const char *cpu_name;
    const char *perf_version;
    uint32_t cpu_count;  /**< 0 when unknown. */
    uint32_t main_event; /**< The event that viewers open on. */
    uint64_t start_time;
    uint64_t duration;        /**< 0 when the recording has no timestamps. */
    uint64_t samples;         /**< Of all events, as are the frame counts. */
    uint64_t lost_records;    /**< In the whole recording, whatever the filters. */
    uint64_t frames;          /**< Occurrences in samples, not distinct frames; markers aside. */
    uint64_t named_frames;    /**< Those of them that have a name. */
    uint64_t stitched_stacks; /**< Samples whose stacks were extended by the option "stitch". */
    const char *title;        /**< The recorded command, or else the name of the busiest process. */
} spc_summary;

/** Returns the facts that hold for the spool as a whole. */
SPC_API const spc_summary *spc_spool_summary(const spc_spool *spool);

/** One input of a merged spool. */
typedef struct spc_merged_run {
    const char *name;    /**< Tells it from the other runs. */
    const char *command; /**< This and the next may be empty. */
    const char *hostname;
} spc_merged_run;

/** Returns a run, or NULL past the last. A spool that was never merged has none. */
SPC_API const spc_merged_run *spc_spool_run(const spc_spool *spool, uint32_t index);

/** A fact that was given with the option "label". */
typedef struct spc_label {
    const char *key;
    const char *value;
} spc_label;

/** Returns a label of a run, or with SPC_NONE of the whole spool; or NULL past the last. */
SPC_API const spc_label *spc_spool_label(const spc_spool *spool, uint32_t run, uint32_t index);

typedef struct spc_event {
    const char *name;              /**< "cycles", "sched:sched_switch", "off-cpu". */
    const char *unit;              /**< Of its weights: "nanoseconds" or "count". */
    const char *const *perf_names; /**< What perf calls it; ends with NULL. */
    uint64_t samples;
    uint64_t weight;
} spc_event;

/** Returns an event, or NULL past the last. One that the filters exclude has no samples. */
SPC_API const spc_event *spc_spool_event(const spc_spool *spool, uint32_t index);

/** Code that frames lie in: a binary, the kernel, one of its modules, or a process's JIT code. */
typedef struct spc_module {
    const char *path;     /**< As recorded; "/tmp/perf-PID.map" for anonymous memory. */
    const char *build_id; /**< In hexadecimal; empty when unknown. */
    /**
     * How its file was identified: "build_id", "inode", "unverified", "mismatch" or "missing".
     * Later versions may add others.
     */
    const char *match;
    const char *file;            /**< The file that was used, or NULL. */
    const char *const *searched; /**< Where it was sought; ends with NULL. */
    uint64_t samples;            /**< Samples that have a frame in it. */
} spc_module;

/** Returns a module, or NULL past the last. */
SPC_API const spc_module *spc_spool_module(const spc_spool *spool, uint32_t index);

/** One life of a thread id. A reused id is another thread. */
typedef struct spc_thread {
    int32_t pid; /**< -1 when unknown, as is tid. */
    int32_t tid;
    const char *name; /**< Its last name; likewise process_name. */
    const char *process_name;
    uint64_t start_time; /**< Its observed life. */
    uint64_t end_time;
    uint64_t samples;
    /** With switch records, a tid above 0 and no filters, these three add up to its life. */
    uint64_t on_cpu_time;
    uint64_t off_cpu_time;
    uint64_t unknown_time;
    uint32_t run; /**< SPC_NONE in a spool that was never merged. */
} spc_thread;

/** Returns a thread, or NULL past the last. */
SPC_API const spc_thread *spc_spool_thread(const spc_spool *spool, uint32_t index);

/** How the walk of a sample's stack ended. All but the first two leave it truncated. */
typedef enum spc_unwind {
    SPC_UNWIND_COMPLETE = 0,   /**< Unwound to the outermost frame. */
    SPC_UNWIND_UNVERIFIED = 1, /**< By LBR, or by frame pointers that may skip callers. */
    SPC_UNWIND_STACK_COPY_TOO_SMALL = 2,
    SPC_UNWIND_MISSING_BINARY = 3,
    SPC_UNWIND_NO_UNWIND_INFO = 4,
    SPC_UNWIND_BAD_UNWIND_INFO = 5,
    SPC_UNWIND_NO_REGISTERS = 6,
    SPC_UNWIND_NO_PROGRESS = 7,
    SPC_UNWIND_TOO_DEEP = 8,
    SPC_UNWIND_BROKEN_CHAIN = 9, /**< Frame pointers led to an address that is no code. */
    SPC_UNWIND_STACK_SWITCH = 10 /**< The callers are on another stack, as in Go's runtime. */
} spc_unwind;

/** Returns the report's name for an outcome, such as "too_deep", or NULL past the last. */
SPC_API const char *spc_unwind_name(spc_unwind outcome);

/** Returns nonzero if a stack with that outcome lacks its outer frames. */
SPC_API int spc_unwind_is_truncated(spc_unwind outcome);

/** Returns how many samples have that outcome. */
SPC_API uint64_t spc_spool_unwind_count(const spc_spool *spool, spc_unwind outcome);

typedef struct spc_sample {
    uint64_t time;
    uint64_t weight; /**< The period. For off-CPU time, the length of the gap that starts here. */
    uint32_t event;
    uint32_t thread;
    uint32_t stack; /**< For spc_spool_stack(). */
    uint32_t cpu;   /**< SPC_NONE when not recorded. */
    spc_unwind unwind;
    int is_stitched;    /**< Nonzero when its outer frames were inferred from other samples. */
    const char *cgroup; /**< A path, which lasts as long as the spool; empty when not recorded. */
} spc_sample;

/** An iterator over samples, for one thread at a time. */
typedef struct spc_samples spc_samples;

/** Starts a walk over the samples. They come nearly in time order; a gap comes when it ends. */
SPC_API spc_error *spc_samples_create(const spc_spool *spool, spc_samples **out);

/**
 * Gives the next sample, valid until the next call, or NULL at the end. The iterator allocates a
 * few buffers and reuses them, however many samples there are.
 */
SPC_API spc_error *spc_samples_next(spc_samples *samples, const spc_sample **out);

/** Frees an iterator. Accepts NULL. */
SPC_API void spc_samples_destroy(spc_samples *samples);

/**
 * Stores up to `capacity` frame indexes of a stack, leaf first, and returns how many it stored.
 * A sample's stack has at least one frame and at most SPC_STACK_CAPACITY.
 */
SPC_API size_t spc_spool_stack(const spc_spool *spool, uint32_t stack, uint32_t *frames,
                               size_t capacity);

/** Returns how many frames a stack has, or 0 if there is no such stack. */
SPC_API size_t spc_spool_stack_depth(const spc_spool *spool, uint32_t stack);

/** 8,192 frames, and a marker at each end. */
#define SPC_STACK_CAPACITY 8194

typedef enum spc_mode {
    SPC_MODE_UNKNOWN = 0,
    SPC_MODE_USER = 1,
    SPC_MODE_KERNEL = 2,
    SPC_MODE_HYPERVISOR = 3,
    SPC_MODE_GUEST_USER = 4,
    SPC_MODE_GUEST_KERNEL = 5
} spc_mode;

typedef enum spc_frame_kind {
    SPC_FRAME_NATIVE = 0,
    SPC_FRAME_KERNEL = 1,
    SPC_FRAME_JIT = 2,
    SPC_FRAME_PYTHON = 3,
    SPC_FRAME_MARKER = 4 /**< No code: "[truncated]", "[no stack]", "[blocked]" and the like. */
} spc_frame_kind;

/** Where a frame's name came from. */
typedef enum spc_origin {
    SPC_ORIGIN_NONE = 0, /**< It has none, and is called by its module and offset. */
    SPC_ORIGIN_SYMBOL_TABLE = 1,
    SPC_ORIGIN_DWARF = 2,
    SPC_ORIGIN_KALLSYMS = 3,
    SPC_ORIGIN_PERF_MAP = 4,
    SPC_ORIGIN_JITDUMP = 5,
    SPC_ORIGIN_RECORDING = 6, /**< The recording itself names it, as it does BPF programs. */
    SPC_ORIGIN_GO_TABLE = 7   /**< Go's own table of functions, which stripping leaves in place. */
} spc_origin;

typedef struct spc_frame {
    /**
     * The offset in the module's file; for kernel code, from the start of its mapping. It is an
     * address in JIT code that has no jitdump, and outside any module.
     */
    uint64_t offset;
    uint32_t module; /**< SPC_NONE outside any. */
    spc_mode mode;
    int is_return_address; /**< Nonzero when the call is the instruction before `offset`. */
    spc_frame_kind kind;
    spc_origin origin;
    uint32_t location_count; /**< 1, plus one for each inlined call. */
} spc_frame;

/** Returns a frame of one of the samples' stacks, or NULL for any other index. */
SPC_API const spc_frame *spc_spool_frame(const spc_spool *spool, uint32_t index);

typedef struct spc_location {
    const char *name;        /**< As outputs show it. */
    const char *system_name; /**< As the binary spells it. */
    const char *file;        /**< Empty when unknown. */
    uint32_t line;           /**< 0 when unknown, as is start_line. */
    uint32_t start_line;     /**< Where the function begins. */
    /**
     * A small number that locations share when they have the same names, module, file and
     * start_line. With "short-names", a function's overloads, clones and JIT tiers share one.
     */
    uint32_t function;
} spc_location;

/** Returns a level of a frame's inline chain, innermost first, or NULL past the last. */
SPC_API const spc_location *spc_spool_location(const spc_spool *spool, uint32_t frame,
                                               uint32_t level);

/**
 * A function with its weights. It is identified by its name, its module and the base name of its
 * file. Inlined calls count as calls.
 */
typedef struct spc_function {
    const char *name;   /**< Short, unless the option "full-names" is set. */
    const char *module; /**< A base name without a version, "[jit]", or empty outside any. */
    const char *file;   /**< A path; empty when unknown. */
    spc_frame_kind kind;
    int is_inline; /**< Nonzero when it was seen only inlined into others. */
    /**
     * The weight of the samples in its own code. For off-CPU time, that of the waits in which it is
     * the innermost function of the program's own, above the kernel and the system's libraries.
     */
    uint64_t self;
    uint64_t total; /**< The weight of the samples that have it in their stack, once or more. */
    /**
     * For off-CPU time, these describe the stack in which it waited the longest: what it called, or
     * "[preempted]"; and its nearest callers, innermost first, ending with NULL. Either may be
     * empty.
     */
    const char *waits_in;
    const char *const *wait_callers;
} spc_function;

/** The functions of one event, by falling self weight. */
typedef struct spc_functions spc_functions;

/** Ranks the functions. As many are kept as the option "top" says, by default 20. */
SPC_API spc_error *spc_functions_create(const spc_spool *spool, uint32_t event,
                                        spc_functions **out);

/** Returns a function, valid as long as the list, or NULL past the last. */
SPC_API const spc_function *spc_functions_get(const spc_functions *ranking, uint32_t index);

/** Frees a list. Accepts NULL. */
SPC_API void spc_functions_destroy(spc_functions *ranking);

typedef struct spc_warning {
    const char *code;    /**< Stable, such as "missing-binary". */
    const char *message; /**< "What happened; what to do". */
} spc_warning;

/**
 * Returns a warning, or NULL past the last. An export may add more, after those of opening. A later
 * version's spool may hold codes that spc_warning_code() does not list.
 */
SPC_API const spc_warning *spc_spool_warning(const spc_spool *spool, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
