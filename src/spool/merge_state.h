/* What the files of the merge share. */
#ifndef SPC_SPOOL_MERGE_STATE_H
#define SPC_SPOOL_MERGE_STATE_H

#include "base/intern.h"
#include "spool/merge.h"
#include "spool/writer.h"

/* The code that the inputs so far have defined. */
typedef struct spc_merged_code {
    spc_strings identities;            /* Of modules. */
    SPC_VEC(uint32_t) latest_modules;  /* For each identity. */
    SPC_VEC(uint32_t) earlier_modules; /* For each module, one of its identity, or SPC_NONE. */
    SPC_VEC(uint64_t) symbol_hashes;   /* For each frame. */
    spc_map frames;                    /* By a hash of the definition. */
} spc_merged_code;

/* A warning of one input, which also stands for those like it. */
typedef struct spc_merged_warning {
    const char *code, *message, *input;
    const char *last_input; /* The last that was counted. */
    uint32_t other_inputs;
} spc_merged_warning;

struct spc_merge {
    spc_reader *into;
    const spc_options *options;
    spc_writer *writer;
    spc_merged_code code;
    SPC_VEC(spc_event_def) events;
    SPC_VEC(spc_source_def) sources;
    /* Until the merge is finished, a run's start_time is where its input had it. */
    SPC_VEC(spc_run_def) runs;
    spc_strings run_names;
    SPC_VEC(uint32_t) name_uses; /* For each of those. */
    SPC_VEC(spc_merged_warning) warnings;
    spc_symbol_level symbol_level;
    bool has_mixed_copies;
    spc_arena arena;
};

/* One input, with the merged index of each of its definitions. The arrays are in `arena`. */
typedef struct spc_merge_input {
    const spc_reader *reader;
    const spc_model *model;
    const char *name;
    uint32_t first_run;
    uint32_t *events, *sources, *modules, *nodes, *tasks;
    bool *keeps_fields; /* For each event: whether the merged event has the same fields. */
    spc_arena arena;
} spc_merge_input;

/* Replaces a text by a copy that lasts as long as the merge. */
spc_error *spc_merge_keep(spc_merge *merge, const char **text);

/* Writes the input's new modules, frames and stacks, and fills in `modules` and `nodes`. */
spc_error *spc_merge_code(spc_merge *merge, spc_merge_input *input);

void spc_merged_code_free(spc_merged_code *code);

/* Notes the input's runs and warnings, once its events are merged. */
spc_error *spc_merge_note_runs(spc_merge *merge, const spc_merge_input *input);

/* Writes the runs, and the description, labels and warnings of the whole. */
spc_error *spc_merge_write_runs(spc_merge *merge, const spc_recording_def *timeline);

/*
 * Moves the runs to their places on one timeline, once all that was written has been loaded.
 * Gives that timeline's clock, times and SPC_RECORDING_RUNS_AT_ZERO.
 */
spc_error *spc_merge_align(spc_merge *merge, bool at_zero, spc_recording_def *timeline);

#endif
