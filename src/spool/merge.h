/*
 * Merges spools into one, of which each is a run; one that was merged before brings all its runs.
 * Every sample keeps its weight, stack and names. Binaries, frames and stacks that runs have in
 * common are stored once, so memory follows the distinct stacks and not the number of inputs.
 */
#ifndef SPC_SPOOL_MERGE_H
#define SPC_SPOOL_MERGE_H

#include "spool/reader.h"

typedef struct spc_merge spc_merge;

/* `into` is an empty reader. It and the options must outlive the merge. */
spc_error *spc_merge_create(spc_reader *into, const spc_options *options, spc_merge **out);

/* Keeps nothing of the input. After a failure the merge can only be destroyed. */
spc_error *spc_merge_add(spc_merge *merge, const spc_reader *input, const char *name);

uint32_t spc_merge_run_count(const spc_merge *merge);

/*
 * Lays the runs on one timeline and loads the result into the reader. Each run starts at zero if
 * `at_zero` is set or their clocks cannot be related. There must be a run.
 */
spc_error *spc_merge_finish(spc_merge *merge, bool at_zero);

/* Accepts NULL. */
void spc_merge_destroy(spc_merge *merge);

#endif
