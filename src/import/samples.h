/* Turns sample records into the timeline's entries. */
#ifndef SPC_IMPORT_SAMPLES_H
#define SPC_IMPORT_SAMPLES_H

#include "import/state.h"

/* The last value of a counter that samples read. */
struct spc_counter {
    uint64_t id;
    int32_t tid;
    uint64_t value;
};

spc_error *spc_samples_on_record(spc_import *import, const spc_record *record);

/* For the event that `perf record --off-cpu` adds. */
spc_error *spc_samples_on_bpf_off_cpu(spc_import *import, const spc_record *record);

#endif
