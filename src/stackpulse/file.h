/*
 * A stackpulse spool, parsed and checked.
 *
 * A frame is either pinned to a module, or a bare address whose module depends on the process that
 * was sampled and on what was mapped when the frame was defined. So reading has three steps: parse,
 * binding each sampled stack to its process; place all the bare addresses in one sweep; write.
 */
#ifndef SPC_STACKPULSE_FILE_H
#define SPC_STACKPULSE_FILE_H

#include "base/hash.h"
#include "core/stream.h"
#include "spool/model.h"

typedef struct spc_pulse_module {
    const char *path;
    uint64_t start, end, file_offset, inode, inode_generation;
    uint32_t device_major, device_minor;
    uint32_t image;        /* SPC_NONE for the kernel's. */
    uint32_t previous;     /* The module before it in its image, or SPC_NONE. */
    uint32_t active_until; /* The first frame that was defined after it was deactivated. */
} spc_pulse_module;

/* A process's address space, from its first module until all are deactivated at once. */
typedef struct spc_pulse_image {
    int32_t pid;
    uint32_t number; /* Counts the images of the pid. */
    uint32_t first_module, last_module;
    bool has_ended;
} spc_pulse_image;

typedef struct spc_pulse_frame {
    uint64_t address;
    uint32_t module;       /* SPC_NONE unless it is pinned. */
    uint32_t module_count; /* When it was defined. */
    bool is_kernel;
    bool is_marker;
} spc_pulse_frame;

typedef struct spc_pulse_stack {
    uint32_t prefix;
    uint32_t frame;
    uint32_t depth;   /* A marker at the root aside. */
    bool needs_image; /* It holds a user frame that is not pinned. */
    bool is_truncated;
} spc_pulse_stack;

typedef struct spc_pulse_thread {
    int32_t pid;
    int32_t tid;
    uint32_t image; /* Of its last sample, or SPC_NONE when it has none. */
    uint32_t task;
    uint64_t start_time, end_time;
} spc_pulse_thread;

typedef struct spc_pulse_task {
    uint32_t thread;
    uint32_t image;
} spc_pulse_task;

/* A frame as some sample has it. */
typedef struct spc_pulse_use {
    uint32_t frame;  /* SPC_NONE for the marker of a stack that the reader cut. */
    uint32_t image;  /* SPC_NONE unless the frame needs one. */
    uint32_t module; /* SPC_NONE outside any. */
} spc_pulse_use;

typedef struct spc_pulse_sample {
    uint64_t time;
    uint32_t task;
    uint32_t node;
    uint32_t mode;
    uint32_t unwind;
} spc_pulse_sample;

/* All zeros is an empty file. */
typedef struct spc_pulse_file {
    uint64_t start_us;
    uint64_t interval_us;
    uint64_t first_time; /* Of the first sample in the file, which need not be the earliest. */
    SPC_VEC(spc_pulse_module) modules;
    SPC_VEC(spc_pulse_image) images;
    SPC_VEC(spc_pulse_frame) frames;
    SPC_VEC(spc_pulse_stack) stacks;
    SPC_VEC(spc_pulse_thread) threads;
    SPC_VEC(spc_pulse_task) tasks;
    SPC_VEC(spc_pulse_use) uses;
    SPC_VEC(spc_node) nodes; /* Bound stacks. A node's frame is an index into `uses`. */
    spc_store samples;       /* Of spc_pulse_sample. */
    spc_warnings warnings;
    spc_arena arena;

    /* What spc_pulse_bind() remembers. */
    spc_map use_index, node_index, bound_stacks;
    SPC_VEC(uint32_t) unbound;
} spc_pulse_file;

spc_error *spc_pulse_parse(spc_stream *stream, spc_pulse_file *file);

/* Gives the node that stands for a stack when it is sampled in an image. */
spc_error *spc_pulse_bind(spc_pulse_file *file, uint32_t image, uint32_t stack, uint32_t *node);

/* Finds the module of each use of a frame that is not pinned. */
spc_error *spc_pulse_place(spc_pulse_file *file);

void spc_pulse_file_free(spc_pulse_file *file);

#endif
