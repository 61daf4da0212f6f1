/* What stands behind the public spc_spool. */
#ifndef SPC_API_HANDLE_H
#define SPC_API_HANDLE_H

#include "analysis/comparison.h"
#include "binaries/finder.h"

#include <spconvert/merge.h>

typedef struct spc_file_identity {
    dev_t device;
    ino_t inode;
} spc_file_identity;

struct spc_spool {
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
    spc_warnings warnings;
    spc_arena arena;
};

/* Fills in the public structs and the warnings, once the view exists. */
spc_error *spc_describe(spc_spool *spool);

#endif
