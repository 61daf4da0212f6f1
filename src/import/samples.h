/*
 * The serial part of a sample: whose it is, and what it tells of the machine. Most samples pass
 * here without being decoded.
 */
#ifndef SPC_IMPORT_SAMPLES_H
#define SPC_IMPORT_SAMPLES_H

#include "import/machine/threads.h"

/* Set the first two members; the rest starts as zeros. */
typedef struct spc_sampling {
    spc_threads *threads;
    const spc_events *events;
    /* The last value of each counter that samples read. */
    SPC_VEC(struct spc_counter) counters;
    spc_map counter_index;
    SPC_VEC(spc_counter_share) shares;
    bool has_long_chains; /* Longer than the kernel's default limit, which so has been raised. */
} spc_sampling;

spc_error *spc_sampling_on_sample(spc_sampling *sampling, const spc_record *record);

/* For the record that brings the user part of earlier samples' stacks. */
spc_error *spc_sampling_on_deferred_chain(spc_sampling *sampling, const spc_record *record);

void spc_sampling_free(spc_sampling *sampling);

#endif
