/*
 * What the parts of the importer share. Records arrive in time order, so all of this describes
 * the recorded machine at the moment `now`. Things enter the spool when an entry first needs them.
 */
#ifndef SPC_IMPORT_STATE_H
#define SPC_IMPORT_STATE_H

#include "binaries/finder.h"
#include "import/machine/space.h"
#include "perfdata/session.h"
#include "spool/writer.h"
#include "unwind/unwinder.h"

typedef struct spc_import spc_import;

/* Something that is mapped: a file, kernel code, or one image's anonymous memory. */
typedef struct spc_object {
    spc_module_def def;
    const char *recorded_path; /* As the table of build ids spells it. */
    uint32_t module;           /* SPC_NONE until it is in the spool. */
    spc_build_id defined_id;   /* The one that it has there. */
    bool was_sought;
    bool is_mapped_as_code;
    spc_binary *binary;
    struct spc_image *owner; /* Of anonymous memory: the image that mapped it. */
} spc_object;

/* A process's memory, from a fork or exec to the next exec. */
typedef struct spc_image {
    int32_t pid;
    uint32_t serial;
    struct spc_image *forked_from;
    spc_space space;
    spc_space jit_space; /* What jitdumps have placed. It outlasts mappings of the same memory. */
    uint64_t version;    /* Changes with the spaces. No two images share one. */
    uint64_t highest_address;
    spc_object *executable;
    spc_object *anonymous;
    struct spc_jit *jit;
    bool has_python;
    bool may_be_in_exec; /* Nothing has shown yet that the exec which made it has returned. */
} spc_image;

typedef struct spc_process {
    int32_t pid, parent_pid;
    const char *name;
    uint32_t id; /* In the spool, or SPC_NONE. */
    spc_image *image;
    struct spc_thread_state *threads;
} spc_process;

/* A stack, or one whose user part the kernel has yet to send. */
typedef struct spc_stack_ref {
    uint32_t node; /* SPC_NONE for none; while pending, an index into the thread's parts. */
    uint8_t unwind;
    uint8_t flags;
    bool is_pending;
} spc_stack_ref;

typedef enum spc_activity {
    SPC_ACTIVITY_UNKNOWN,
    SPC_ACTIVITY_RUNNING,
    SPC_ACTIVITY_OFF_CPU
} spc_activity;

/* What a thread has been doing since `since`. */
typedef struct spc_schedule {
    spc_activity activity;
    uint64_t since;
    uint32_t cpu;
    spc_wait wait;
    uint64_t woken_at;   /* Or 0. */
    uint64_t sampled_at; /* The first sample well inside the gap, which belies it; or 0. */
    spc_stack_ref stack; /* Where it left the CPU, or is about to. */
    bool is_leaving;     /* A sample has just given that stack. */
    bool has_wait;       /* It has also said why. */
} spc_schedule;

typedef struct spc_thread_state {
    int32_t tid;
    uint32_t index; /* Among all threads. */
    spc_process *process;
    struct spc_thread_state *sibling;
    const char *name;
    uint32_t id;   /* In the spool, or SPC_NONE. */
    uint32_t task; /* Likewise; it holds while the process has the name that follows. */
    const char *task_process_name;
    uint32_t flags;
    bool is_observed, is_finished;
    uint64_t first_time, last_time;
    spc_schedule schedule;
    struct spc_deferral *deferral;
} spc_thread_state;

typedef enum spc_role {
    SPC_ROLE_PLAIN,
    SPC_ROLE_NONE, /* A dummy. */
    SPC_ROLE_SCHED_SWITCH,
    SPC_ROLE_SCHED_WAKING,
    SPC_ROLE_CONTEXT_SWITCHES,
    SPC_ROLE_BPF_OFF_CPU
} spc_role;

/* An attr, as the spool knows it. */
typedef struct spc_source {
    uint32_t id;
    spc_role role;
    spc_stack_method stack_method;
    bool has_longer_chains; /* Than the kernel's default allows. */
    const spc_arch *arch_32, *arch_64;
    const spc_tracepoint *tracepoint;
    /* Of the scheduler's tracepoints: whose switch it is, to whom, and why; or who is woken. */
    const spc_tracepoint_field *subject, *next, *state;
} spc_source;

typedef enum spc_switch_source {
    SPC_SWITCHES_NONE,
    SPC_SWITCHES_RECORDS,
    SPC_SWITCHES_TRACEPOINT
} spc_switch_source;

typedef struct spc_loss {
    uint64_t start, end, count;
    uint32_t cpu;
} spc_loss;

struct spc_import {
    const spc_options *options;
    spc_session session;
    spc_writer *writer;
    spc_finder *finder;
    spc_arena arena;

    uint64_t now;
    bool is_timed;
    uint64_t sample_count;
    uint64_t records_since_poll;

    /* events.c */
    SPC_VEC(spc_source) sources; /* One for each attr. */
    spc_strings event_names;
    uint32_t off_cpu_source;

    /* threads.c */
    SPC_VEC(spc_thread_state *) threads;
    SPC_VEC(spc_process *) processes;
    spc_map thread_index, process_index;
    spc_thread_state *last_thread;
    spc_strings names;

    /* mappings.c, modules.c and jit.c */
    spc_space_pool spaces;
    uint64_t last_version;
    uint32_t image_count;
    spc_image kernel;
    spc_object *kernel_object;
    uint64_t kernel_start, kernel_last;
    spc_build_id first_module_build_id;
    spc_image *only_image; /* If just one has mappings. */
    bool has_user_mappings;
    SPC_VEC(spc_object *) objects;
    spc_map object_index, anonymous_modules;
    SPC_VEC(struct spc_jit *) jits;

    /* chains.c, sites.c and stacks.c */
    struct spc_known_chain *chains;
    struct spc_site_slot *sites;
    struct spc_stack_builder *stacks;
    bool has_warned_of_architecture;

    /* samples.c */
    SPC_VEC(struct spc_counter) counters;
    spc_map counter_index;
    spc_buffer fields;

    /* schedule.c and switches.c */
    spc_switch_source switch_source;
    const char *why_gaps_are_unknown; /* Or NULL. */
    bool ids_differ; /* The tracepoints' ids are of another pid namespace than the samples'. */
    spc_map threads_by_kernel_id;

    /* losses.c */
    SPC_VEC(spc_loss) losses; /* Those from next_loss on have not begun yet. */
    size_t next_loss;
    bool losses_are_sorted;
    uint64_t uncertain_until;
    uint64_t lost_in_buffers, lost_recounted, lost_in_hardware;
    SPC_VEC(spc_entry) throttles;
    spc_map throttle_index;
};

static inline spc_recording_def *spc_import_recording(spc_import *import)
{
    return &import->session.features.recording;
}

static inline const spc_attr *spc_import_attr(const spc_import *import, const spc_record *record)
{
    return &import->session.attrs.list.items[record->attr];
}

/* An entry that refers to nothing yet. */
static inline spc_entry spc_entry_at(spc_entry_kind kind, uint64_t time)
{
    return (spc_entry){.time = time,
                       .source = SPC_NONE,
                       .task = SPC_NONE,
                       .stack = SPC_NONE,
                       .cpu = SPC_NONE,
                       .kind = (uint8_t)kind};
}

#endif
