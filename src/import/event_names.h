/* The names of events: perf's, and the shorter ones that outputs use. */
#ifndef SPC_IMPORT_EVENT_NAMES_H
#define SPC_IMPORT_EVENT_NAMES_H

#include "perfdata/tracing.h"

/* The parts of a name such as "cpu_core/cycles,period=1000/ppp". None is NULL. */
typedef struct spc_event_name {
    const char *full;
    const char *base;      /* "cycles" */
    const char *modifiers; /* "ppp" */
    const char *core_type; /* "cpu_core"; empty unless the PMU is one of a hybrid CPU's. */
    const char *identity;  /* Equal for the same event on two core types. */
} spc_event_name;

/* Takes perf's name from the recording, or else makes the one that perf would. */
spc_error *spc_event_name_of(const spc_attr *attr, const spc_tracepoint *tracepoint,
                             spc_arena *arena, spc_event_name *out);

#endif
