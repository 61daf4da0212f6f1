/*
 * What a spool holds: tables of definitions, which are kept in memory, and a timeline of entries,
 * which is streamed. doc/spool-format.md gives their encoding; the enum values here are part of it.
 *
 * The reader guarantees that every index is valid, or SPC_NONE where a comment allows it, that
 * every enum is in range, that no string is NULL, and that text other than paths has been through
 * spc_text_clean(). Times stay below SPC_TIME_LIMIT, also with a duration added.
 */
#ifndef SPC_SPOOL_MODEL_H
#define SPC_SPOOL_MODEL_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "core/build_id.h"
#include "core/options.h"
#include "core/warnings.h"

#include <spconvert/spool.h>

/* How many values of these public enums a spool may hold. */
#define SPC_UNWIND_COUNT (SPC_UNWIND_STACK_SWITCH + 1)
#define SPC_ORIGIN_COUNT (SPC_ORIGIN_GO_TABLE + 1)

/* perf's default clock, the kernel's local_clock. Other values are Linux clock ids. */
#define SPC_CLOCK_PERF (-1)

enum {
    /* Without this flag the samples stand 1 ms apart, in the order they were recorded. */
    SPC_RECORDING_TIMED = 1 << 0,
    SPC_RECORDING_BIG_ENDIAN = 1 << 1,
    /* Runs, gaps and unknown spans cover the life of every thread. */
    SPC_RECORDING_SWITCHES = 1 << 2,
    /* Its runs' clocks could not be related, so each run starts at zero. */
    SPC_RECORDING_RUNS_AT_ZERO = 1 << 3,
    /* It was imported with --stitch, whether or not that extended a stack. */
    SPC_RECORDING_STITCHED = 1 << 4,
    /* Of a run: its input was unfinished, cut or damaged, so samples may be missing. */
    SPC_RECORDING_INCOMPLETE = 1 << 5,
    /* Its runs differ in the size of their stack copies. An event has that of its first run. */
    SPC_RECORDING_MIXED_COPIES = 1 << 6
};

typedef struct spc_recording_def {
    const char *command;  /* perf's whole command line. */
    const char *workload; /* The command that perf ran, when it ran one. */
    const char *hostname;
    const char *os_release;
    const char *architecture; /* As uname gives it. */
    const char *cpu_name;
    const char *perf_version;
    uint32_t cpu_count;
    uint32_t flags;
    int32_t clock;
    uint64_t start_time;
    uint64_t end_time;  /* May fall short of the entries in a cut spool. */
    uint64_t wall_time; /* Unix time when the clock read `wall_reference`; 0 when unknown. */
    uint64_t wall_reference;
    uint64_t lost_records;
    /* A stack copy of this size would have held nearly every stack whole; 0 when unknown. */
    uint32_t needed_copy_size;
} spc_recording_def;

static inline spc_recording_def spc_blank_recording(void)
{
    return (spc_recording_def){"", "", "", "", "", "", "", .clock = SPC_CLOCK_PERF};
}

typedef enum spc_stack_method {
    SPC_STACKS_NONE,
    SPC_STACKS_FRAME_POINTERS,
    SPC_STACKS_DWARF,
    SPC_STACKS_LBR
} spc_stack_method;

/* A fact that the user gave with --label. No key stands twice in a list. */
typedef struct spc_label_def {
    const char *key;
    const char *value;
} spc_label_def;

#define SPC_MAX_LABELS 256

/* One input of a merge. A spool that was never merged has no runs. */
typedef struct spc_run_def {
    const char *name;            /* Tells it from the other runs: the input's path, made unique. */
    spc_recording_def recording; /* As it was recorded, with times on its own clock. */
    uint64_t start_time;         /* Where recording.start_time lies on the merged timeline. */
    uint64_t kernel_address;     /* Of the kernel's text, which differs between boots; or 0. */
    spc_stack_method stack_method; /* Of its first event. */
    const spc_label_def *labels;   /* The input's. */
    uint32_t label_count;
    const uint32_t *events; /* Those that it recorded, whether or not they have samples. */
    uint32_t event_count;
} spc_run_def;

typedef enum spc_event_kind {
    SPC_EVENT_SAMPLED,
    SPC_EVENT_TRACEPOINT,
    SPC_EVENT_OFF_CPU
} spc_event_kind;

enum {
    SPC_EVENT_IN_NANOSECONDS = 1 << 0, /* Otherwise its weights are counts. */
    SPC_EVENT_CPU_CLOCK = 1 << 1,      /* cpu-clock or task-clock: weights are CPU time. */
    SPC_EVENT_BY_TIME = 1 << 2         /* A CPU clock, or cycles at a frequency. */
};

/* A value is a varint, zigzag for SIGNED; a STRING is a varint length and uncleaned bytes. */
typedef enum spc_field_type {
    SPC_FIELD_SIGNED,
    SPC_FIELD_UNSIGNED,
    SPC_FIELD_POINTER,
    SPC_FIELD_STRING
} spc_field_type;

typedef struct spc_field_def {
    const char *name;
    spc_field_type type;
} spc_field_def;

typedef struct spc_event_def {
    const char *name;
    spc_event_kind kind;
    uint32_t flags;
    uint64_t frequency; /* As configured; at most one of these two is nonzero. */
    uint64_t period;
    spc_stack_method stack_method;
    uint32_t stack_copy_size;
    const spc_field_def *fields;
    uint32_t field_count;
} spc_event_def;

/* One of perf's events. On a hybrid CPU, an event has one for each core type. */
typedef struct spc_source_def {
    uint32_t event;
    const char *perf_name; /* Empty for off-CPU time that was derived from switches. */
} spc_source_def;

/* The kind says what a frame's offset is. */
typedef enum spc_module_kind {
    SPC_MODULE_FILE, /* A file offset, as in the next. */
    SPC_MODULE_VDSO,
    SPC_MODULE_KERNEL, /* The address less map_start, modulo 2^64, as in the next two. */
    SPC_MODULE_KERNEL_MODULE,
    SPC_MODULE_KERNEL_SYMBOL, /* A BPF program or trampoline; the path is its name. */
    SPC_MODULE_ANONYMOUS,     /* An address in one process's anonymous memory. */
    SPC_MODULE_JITDUMP        /* The offset of that byte of code in the jitdump file. */
} spc_module_kind;

typedef struct spc_module_def {
    spc_module_kind kind;
    const char *path; /* As recorded, less " (deleted)". "[kernel.kallsyms]" for the kernel. */
    spc_build_id build_id;
    uint32_t device_major, device_minor;
    uint64_t inode; /* 0 when unknown. */
    uint64_t inode_generation;
    /* The first mapping that a frame fell in. Frames may lie outside it. */
    uint64_t map_start, map_size, map_offset;
    /*
     * KERNEL: this symbol ("_text", "_stext") had the address map_start, which is 0 when it was
     * hidden. An empty name means that the recording has no kernel mapping.
     */
    const char *reference_symbol;
    uint32_t word_size; /* VDSO: 4 when the process was seen to be 32-bit, otherwise 0. */
    /* ANONYMOUS: whose memory. Of the modules of a pid, the latest image has the highest number. */
    int32_t pid;
    uint32_t image;
    uint32_t inherited_from; /* An earlier ANONYMOUS module that it was forked from, or SPC_NONE. */
} spc_module_def;

typedef enum spc_match {
    SPC_MATCH_MISSING,
    SPC_MATCH_MISMATCH,
    SPC_MATCH_UNVERIFIED,
    SPC_MATCH_INODE,
    SPC_MATCH_BUILD_ID
} spc_match;

/* What the search for a module's file found. Writers may leave strings NULL for "". */
typedef struct spc_module_status {
    bool was_sought;
    spc_match match;
    const char *file;
    spc_build_id build_id;       /* The file's own. */
    const char *const *searched; /* From the reader, it also ends with NULL. */
    uint32_t searched_count;
    /* A warning about it, if the code is not empty, to which the module's share is added. */
    const char *warning_code;
    const char *cause;
    const char *advice;
    bool holds_musl; /* Its symbols show that this C library is linked into it. */
} spc_module_status;

typedef enum spc_marker {
    SPC_MARKER_TRUNCATED,
    SPC_MARKER_NO_STACK,
    SPC_MARKER_BLOCKED,
    SPC_MARKER_PREEMPTED,
    SPC_MARKER_DAMAGED /* Stands for definitions in a chunk that could not be read. */
} spc_marker;

typedef struct spc_frame_def {
    uint64_t offset; /* As recorded; an address without a module; or an spc_marker. */
    uint32_t module; /* Or SPC_NONE. */
    uint8_t mode;    /* An spc_mode. */
    bool is_return_address;
    bool is_marker;
} spc_frame_def;

/* The offset of a byte of the instruction that was executing. */
static inline uint64_t spc_frame_lookup_offset(const spc_frame_def *frame)
{
    return frame->offset - (frame->is_return_address && frame->offset);
}

/* One function of an inline chain. Strings are indexes into `strings`, where 0 is "". */
typedef struct spc_level_def {
    uint32_t name; /* Mangled. When the outermost has none, the symbol's name serves. */
    uint32_t file;
    uint32_t line;
    uint32_t start_line;
} spc_level_def;

/* What is known of a frame. All zeros is nothing. Here and in levels, only string 0 is empty. */
typedef struct spc_symbol_def {
    uint64_t start; /* The function's, as a frame's offset, if has_range; it may have no name. */
    uint64_t size;
    uint64_t address; /* Of the lookup offset, from the first PT_LOAD's address, if has_address. */
    uint32_t name;    /* The same at the levels `names` and `full`: never from DWARF. */
    uint32_t first_level; /* Outermost first. A Python frame has one at `names` too. */
    uint8_t level_count;
    uint8_t origin; /* An spc_origin. */
    uint8_t kind;   /* SPC_FRAME_JIT, SPC_FRAME_PYTHON, or 0 for what the module implies. */
    bool has_range;
    bool has_address;
} spc_symbol_def;

/* A stack is its leaf node. A parent has a lower index, or is SPC_NONE for a root. */
typedef struct spc_node {
    uint32_t parent;
    uint32_t frame;
} spc_node;

/* Ids are -1 when unknown. A reused id is another definition. Names are the last ones. */
typedef struct spc_process_def {
    int32_t pid;
    int32_t parent_pid;
    const char *name;
    uint32_t executable; /* A module, or SPC_NONE. */
    uint32_t run;        /* 0 when the spool has no runs. Processes of two runs may share a pid. */
} spc_process_def;

enum {
    SPC_THREAD_FORKED = 1 << 0, /* It began within the recording, at start_time. */
    SPC_THREAD_EXITED = 1 << 1
};

typedef struct spc_thread_def {
    uint32_t process;
    int32_t tid; /* Each CPU's idle task is a thread of its own with tid 0, where CPUs are known. */
    const char *name;
    uint32_t flags;
    uint64_t start_time; /* Its observed life, which may fall short in a cut spool. */
    uint64_t end_time;
} spc_thread_def;

/* A thread, under the names and in the cgroup that it had for a while. Names are never empty. */
typedef struct spc_task_def {
    uint32_t thread;
    const char *thread_name;
    const char *process_name;
    const char *cgroup; /* Its path, or "" when not recorded. */
} spc_task_def;

typedef struct spc_model {
    spc_recording_def recording;
    spc_symbol_level symbol_level; /* The highest that names were sought at. */
    SPC_VEC(spc_event_def) events;
    SPC_VEC(spc_source_def) sources;
    SPC_VEC(spc_module_def) modules;
    SPC_VEC(spc_module_status) module_statuses; /* One for each module. */
    SPC_VEC(spc_frame_def) frames;
    SPC_VEC(spc_symbol_def) symbols; /* One for each frame. */
    SPC_VEC(spc_level_def) levels;
    SPC_VEC(const char *) strings; /* May hold the same text twice. */
    SPC_VEC(spc_node) nodes;
    SPC_VEC(uint16_t) depths; /* One for each node, from 1 to SPC_STACK_CAPACITY. */
    SPC_VEC(spc_process_def) processes;
    SPC_VEC(spc_thread_def) threads;
    SPC_VEC(spc_task_def) tasks;
    SPC_VEC(spc_run_def) runs;
    SPC_VEC(spc_label_def) labels; /* Those that hold for the whole, so also for each run. */
    spc_warnings warnings;         /* From the import, and about the spool's own damage. */
    spc_arena arena;
} spc_model;

/* The run that a task is part of; 0 when the spool has no runs. */
static inline uint32_t spc_task_run(const spc_model *model, uint32_t task)
{
    const spc_thread_def *thread = &model->threads.items[model->tasks.items[task].thread];
    return model->processes.items[thread->process].run;
}

typedef enum spc_entry_kind {
    SPC_ENTRY_SAMPLE,  /* `weight` is the period. */
    SPC_ENTRY_GAP,     /* A sample of off-CPU time. `weight` is a duration, as in the next two. */
    SPC_ENTRY_RUN,     /* The thread was on a CPU. */
    SPC_ENTRY_UNKNOWN, /* The recording cannot tell what the thread did. */
    SPC_ENTRY_LOSS,    /* `weight` records were lost within `duration`. No task. */
    SPC_ENTRY_THROTTLE /* The event took no samples for `duration`. No task. */
} spc_entry_kind;

typedef enum spc_wait {
    SPC_WAIT_SLEEPING,
    SPC_WAIT_UNINTERRUPTIBLE,
    SPC_WAIT_STOPPED,
    SPC_WAIT_PREEMPTED
} spc_wait;

enum {
    /* It has no time of its own and stands at the start, like `perf record --off-cpu` totals. */
    SPC_ENTRY_UNTIMED = 1 << 0,
    /* Its stack was cut though the copy was not full, so a larger copy would not have helped. */
    SPC_ENTRY_COPY_HAD_ROOM = 1 << 1,
    /* Its outer frames were inferred from other samples of the thread. */
    SPC_ENTRY_STITCHED = 1 << 2,
    /* A gap that was under way when the recording began, so it has no stack. */
    SPC_ENTRY_BEGAN_EARLIER = 1 << 3
};

/*
 * Entries are written when they end. So samples come in time order, but for stragglers, and a
 * thread's runs, gaps and unknown spans come in order, each after the samples within it. A few
 * samples can lie just inside a gap. Fields that do not apply are SPC_NONE or 0.
 *
 * A merged spool has one run's entries after another's, so time steps back between them. An entry
 * without a task is part of the same run as the entry before it.
 */
typedef struct spc_entry {
    uint64_t time; /* Its start. */
    uint64_t weight;
    uint64_t duration; /* Of a gap: how long until it was woken, or 0 when not recorded. */
    uint32_t source;   /* Samples, gaps and throttles. */
    uint32_t event;    /* The source's; the reader fills it in. */
    uint32_t task;
    uint32_t waker; /* Of a gap: the task that woke it, plus one; or 0 when not recorded. */
    uint32_t stack; /* Samples and gaps. A gap's leaf is "[blocked]" or "[preempted]". */
    uint32_t cpu;   /* Below SPC_MAX_CPUS, or SPC_NONE. Of a gap: the one it left. */
    uint8_t kind;   /* An spc_entry_kind, and likewise spc_mode, spc_unwind and spc_wait. */
    uint8_t mode;
    uint8_t unwind;
    uint8_t wait;
    uint8_t flags;
    /* Values of the event's fields, in order. They may be absent, or cut: watch for an overrun. */
    const uint8_t *fields;
    size_t fields_size;
} spc_entry;

static inline bool spc_entry_has_stack(const spc_entry *entry)
{
    return entry->kind <= SPC_ENTRY_GAP;
}

#endif
