/* What a recording says about itself: its feature sections, and the records that stand for them. */
#ifndef SPC_PERFDATA_FEATURES_H
#define SPC_PERFDATA_FEATURES_H

#include "base/intern.h"
#include "perfdata/record.h"
#include "perfdata/tracing.h"

/* What perf was told to record, where the recording shows it. */
typedef enum spc_target {
    SPC_TARGET_UNKNOWN,
    SPC_TARGET_TASKS,
    SPC_TARGET_CPUS
} spc_target;

/* Converts the processor's cycle counter to the recording's clock. */
typedef struct spc_time_conversion {
    bool is_known;
    bool is_short; /* The counter wraps: rebase it with `cycles` and `mask`. */
    uint64_t shift, multiplier, zero, cycles, mask;
} spc_time_conversion;

typedef struct spc_features {
    spc_recording_def recording; /* Its texts, CPU count and wall clock. */
    spc_target target;
    /* The command line holds the options of perf record. Some versions store only perf's path. */
    bool has_record_options;
    bool names_some_cpus;          /* With -C, or possibly so. */
    bool lists_tasks_last;         /* With --tail-synthesize. */
    bool filters_switch;           /* sched:sched_switch has a filter, or a cgroup. */
    bool may_pause;                /* With --control. */
    bool is_stat;                  /* From `perf stat record`. */
    SPC_VEC(int32_t) watched_tids; /* The threads that perf was attached to, or started. */
    uint32_t branch_depth;         /* The entries of the processor's smallest LBR ring, or 0. */
    uint64_t buffer_size; /* What -m gave each CPU, in bytes, or 0. A page counts as 4 KiB. */
    uint64_t directory_version;
    spc_time_conversion time_conversion;
    spc_tracing tracing;

    spc_strings build_id_paths;
    SPC_VEC(spc_build_id) build_ids; /* One for each of those paths. */
    spc_build_id kernel_build_id;
    uint64_t build_id_changes; /* Grows with each entry that is read. */

    spc_arena arena;
} spc_features;

void spc_features_init(spc_features *features);
void spc_features_free(spc_features *features);

/* Whether spc_features_read() has a use for a section's bytes. */
bool spc_feature_is_wanted(uint64_t feature);

/* Reads a section. A malformed one is SPC_ERROR_CORRUPT, and changes nothing that matters. */
spc_error *spc_features_read(spc_features *features, spc_attrs *attrs, uint64_t feature,
                             spc_cursor section);

/* Reads one build id entry, from its header on. */
spc_error *spc_features_read_build_id(spc_features *features, spc_cursor *entries);

/* Returns the build id of a recorded path, or NULL. */
const spc_build_id *spc_features_build_id(const spc_features *features, const char *path);

/* Gives an event the name that fills a cursor. */
spc_error *spc_features_name_event(spc_features *features, spc_attr *attr, spc_cursor name);

uint64_t spc_time_from_cycles(const spc_time_conversion *conversion, uint64_t cycles);

#endif
