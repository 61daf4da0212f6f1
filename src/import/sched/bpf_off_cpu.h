/*
 * `perf record --off-cpu`. Totals for each thread and stack come last, with made-up times. Newer
 * versions also record each long wait as it ends, and put the real fields in the raw data.
 */
#ifndef SPC_IMPORT_SCHED_BPF_OFF_CPU_H
#define SPC_IMPORT_SCHED_BPF_OFF_CPU_H

#include "import/machine/threads.h"

/* The sample has been decoded. */
spc_error *spc_bpf_off_cpu_on_sample(spc_threads *threads, const spc_events *events,
                                     const spc_record *record);

#endif
