/* Converts or describes one input. */
#ifndef CLI_CONVERT_H
#define CLI_CONVERT_H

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

#endif
