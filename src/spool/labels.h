/* The labels that the user gives with --label. */
#ifndef SPC_SPOOL_LABELS_H
#define SPC_SPOOL_LABELS_H

#include "spool/reader.h"

/* Appends the options' labels to a loaded spool, where they supersede those of the same keys. */
spc_error *spc_reader_add_labels(spc_reader *reader, const spc_options *options);

/* Returns the value of a key in a list, or NULL. */
const char *spc_label_value(const spc_label_def *labels, size_t count, const char *key);

/* Gives the labels that all the runs have, with equal values. There must be a run. */
spc_error *spc_shared_labels(const spc_run_def *runs, size_t run_count, spc_arena *arena,
                             const spc_label_def **labels, uint32_t *count);

/* Appends "KEY=VALUE, ..." for those of a run's labels whose keys are not in a list. */
void spc_append_own_labels(spc_buffer *out, const spc_run_def *run, const spc_label_def *shared,
                           size_t shared_count);

#endif
