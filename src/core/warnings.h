/* Warnings: what the conversion could not do. Their codes are a promise; add, never rename. */
#ifndef SPC_CORE_WARNINGS_H
#define SPC_CORE_WARNINGS_H

#include "base/arena.h"
#include "base/vec.h"

#include <spconvert/spool.h>

#include <stdbool.h>

#define SPC_WARN_UNFINISHED_RECORDING "unfinished-recording"
#define SPC_WARN_TRUNCATED_INPUT "truncated-input"
#define SPC_WARN_DAMAGED_INPUT "damaged-input"
#define SPC_WARN_LOST_RECORDS "lost-records"
#define SPC_WARN_THROTTLED "throttled"
#define SPC_WARN_NO_TIMESTAMPS "no-timestamps"
#define SPC_WARN_NO_OFF_CPU "no-off-cpu-data"
#define SPC_WARN_TRACEPOINT_FORMAT "tracepoint-format"

#define SPC_WARN_NO_CALL_GRAPH "no-call-graph"
#define SPC_WARN_STACK_COPY_TOO_SMALL "stack-copy-too-small"
#define SPC_WARN_TRUNCATED_STACKS "truncated-stacks"
#define SPC_WARN_BROKEN_FRAME_POINTERS "broken-frame-pointers"
#define SPC_WARN_UNSUPPORTED_ARCHITECTURE "unsupported-architecture"

#define SPC_WARN_MISSING_MAPPINGS "missing-mappings"
#define SPC_WARN_MISSING_BINARY "missing-binary"
#define SPC_WARN_MISMATCHED_BINARY "mismatched-binary"
#define SPC_WARN_UNVERIFIED_BINARY "unverified-binary"
#define SPC_WARN_STRIPPED_BINARY "stripped-binary"
#define SPC_WARN_BROKEN_BINARY "broken-binary"
#define SPC_WARN_BROKEN_DEBUG_INFO "broken-debug-info"
#define SPC_WARN_MISSING_KERNEL_SYMBOLS "missing-kernel-symbols"
#define SPC_WARN_KERNEL_HIDDEN "kernel-addresses-hidden"
#define SPC_WARN_MISSING_JIT_SYMBOLS "missing-jit-symbols"
#define SPC_WARN_REUSED_JIT_ADDRESSES "reused-jit-addresses"
#define SPC_WARN_INTERPRETED_CODE "interpreted-code"
#define SPC_WARN_JIT_CLOCK "jit-clock"
#define SPC_WARN_DEBUGINFOD "debuginfod-unreachable"

#define SPC_WARN_LARGE_OUTPUT "large-output"
#define SPC_WARN_UNLIKE_RUNS "unlike-runs"
#define SPC_WARN_INCONCLUSIVE_COMPARISON "inconclusive-comparison"

/* All zeros is an empty list. A warning does not move when more are added. */
typedef struct spc_warnings {
    SPC_VEC(const spc_warning *) list;
    size_t fleeting_start, fleeting_end; /* These of the list rest on the times of files. */
    spc_arena arena;
} spc_warnings;

/* Whether outputs may hold a warning: their bytes never depend on the time of a file. */
static inline bool spc_warning_is_lasting(const spc_warnings *warnings, size_t index)
{
    return index < warnings->fleeting_start || index >= warnings->fleeting_end;
}

/* Adds "what happened; what to do", unless the list holds the same words already. */
SPC_PRINTF(3, 4)
spc_error *spc_warn(spc_warnings *warnings, const char *code, const char *format, ...);

void spc_warnings_free(spc_warnings *warnings);

/* Whether it says that the input is unfinished, cut short or damaged. */
bool spc_warning_is_of_damage(const spc_warning *warning);

/* These words mark damage that costs next to no samples. Saved spools hold them as they are. */
#define SPC_LACKS_FEW_RECORDS "lacks its last few records"
#define SPC_LACKS_ONLY_FEATURES "build ids or event names may be missing"

/* Whether it says that the input lacks an unknown number of samples. */
bool spc_warning_means_missing_samples(const spc_warning *warning);

#endif
