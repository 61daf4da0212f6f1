/* What stands behind the public spc_spool. */
#ifndef SPC_API_HANDLE_H
#define SPC_API_HANDLE_H

#include "analysis/comparison.h"
#include "binaries/finder.h"

#include <spconvert/merge.h>

#include <pthread.h>

typedef struct spc_file_identity {
    dev_t device;
    ino_t inode;
} spc_file_identity;

/* What exports and views change, though they are given a const spool. */
typedef struct spc_spool_state {
    pthread_mutex_t lock;
    size_t references;            /* The caller's, and one for each view of it. */
    spc_warnings export_warnings; /* Sorted, so that the order in which exports end is no matter. */
} spc_spool_state;

struct spc_spool {
    spc_spool_state *state;
    spc_spool *owner; /* For a view, the spool whose reader it uses; its own is empty. */
    spc_options *options;
    const char *name;
    SPC_VEC(spc_file_identity) inputs; /* The files that an export must not replace. */
    spc_input_origin recording_origin; /* Zeros if the input was a spool. */

    /* Zeros unless it is a comparison. */
    spc_diff *diff;
    spc_comparison comparison;
    spc_function_change *changes;
    size_t change_count;

    spc_reader reader;
    spc_view *view;

    /* What spc_describe() makes. Arrays are in the arena, one item for each of the model's. */
    spc_summary summary;
    spc_event *events;
    spc_module *modules;
    spc_thread *threads;
    spc_frame *frames;
    spc_location *locations; /* One for each of the view's lines. */
    spc_merged_run *runs;
    spc_label **labels; /* Those of the whole, then those of each run. */
    spc_warnings warnings;
    spc_arena arena;
};

/* Fills in the public structs and the warnings, once the view exists. */
spc_error *spc_describe(spc_spool *spool);

#endif
