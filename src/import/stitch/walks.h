/* What is kept of a stack copy once it has been unwound: enough to compare it with others. */
#ifndef SPC_IMPORT_STITCH_WALKS_H
#define SPC_IMPORT_STITCH_WALKS_H

#include "import/stacks/builder.h"

typedef struct spc_walk_frame {
    uint32_t frame;  /* In the table. */
    uint32_t height; /* Its stack pointer less the walk's. Of a branch: a hash of its target. */
    /*
     * What other samples must show at that address to hold the same frame. That is its return
     * address, unless its size is so large that it tells the function by itself.
     */
    uint32_t identity;
} spc_walk_frame;

typedef enum spc_walk_end {
    SPC_WALK_AT_ROOT,
    SPC_WALK_CUT, /* By the size of the copy, or of the LBR ring. */
    SPC_WALK_LOST /* For any other reason. */
} spc_walk_end;

typedef struct spc_walk {
    uint64_t owner;       /* The thread and its image: a stack never outlives either. */
    uint64_t sp;          /* Of branches: the newest one's slot in the ring. */
    uint32_t size;        /* Of the copy, or of the ring. */
    uint32_t needed_size; /* To reach the root; of a cut walk, a lower bound. */
    uint16_t entry;
    uint8_t end;
    bool is_branches;

    /* The rest is there only for stitching. Frames are leaf first. */
    uint32_t frame_count;
    const spc_walk_frame *frames;
    const uint8_t *digest; /* A byte for each eight of the copy, by their address. */
} spc_walk;

/* All zeros is an empty list. */
typedef struct spc_walks {
    SPC_VEC(spc_walk) list;
    spc_arena arena;
} spc_walks;

/* Adds the stack that the builder has just built for an entry of the batch, if it is of use. */
spc_error *spc_walks_add(spc_walks *walks, spc_stack_builder *builder, uint16_t entry,
                         bool will_stitch);

void spc_walks_free(spc_walks *walks);

/* The walks of a batch, between those of the batches around it, in the order of time. */
typedef struct spc_walk_window {
    SPC_VEC(const spc_walk *) walks;
    size_t first_own, end_of_own;
} spc_walk_window;

enum {
    SPC_DEPTH_STEP = 4096,
    SPC_LARGEST_COPY = 65528
};

/* How many samples needed a copy of up to each multiple of the step. The last count is the rest. */
typedef struct spc_stack_depths {
    uint64_t counts[SPC_LARGEST_COPY / SPC_DEPTH_STEP + 1];
} spc_stack_depths;

/* Counts the window's own walks, by how far each stood below the top of its thread's stack. */
spc_error *spc_stack_depths_measure(const spc_walk_window *window, spc_stack_depths *depths);

void spc_stack_depths_add(spc_stack_depths *depths, const spc_stack_depths *more);

/* Returns the size of a copy that holds 99% of the stacks, at most perf's largest; or 0. */
uint32_t spc_stack_depths_needed_size(const spc_stack_depths *depths);

#endif
