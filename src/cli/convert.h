/* Converts or describes one input, or the merge of all. */
#ifndef CLI_CONVERT_H
#define CLI_CONVERT_H

#include "gather.h"
#include "plan.h"

typedef struct conversion_setup {
    const arguments *args;
    bool is_alone; /* The only input, so its messages need not wait. */
    unsigned threads;
    spc_cache *cache; /* Or NULL. */
    spc_progress_fn *progress;
    void *progress_data;
} conversion_setup;

/* Leaves the outcome, and the text that tells it, in the job. */
void convert(const conversion_setup *setup, job *one);

/* Likewise for an input of --merge or --vs, which goes to the merger and has no outputs. */
void convert_run(const conversion_setup *setup, job *one, gathering *inputs, size_t index);

/* Calls convert_run() for every input. */
typedef void run_source(void *data, gathering *inputs);

/* Likewise for the plan's whole. Nothing is written unless every input could be added. */
void convert_whole(const conversion_setup *setup, plan *work, run_source *add_runs, void *data);

#endif
