/* Makes the spool's events and sources of perf's attrs. */
#ifndef SPC_IMPORT_EVENTS_H
#define SPC_IMPORT_EVENTS_H

#include "import/replay.h"
#include "unwind/arch.h"

typedef enum spc_role {
    SPC_ROLE_PLAIN,
    SPC_ROLE_NONE, /* A dummy. */
    SPC_ROLE_SCHED_SWITCH,
    SPC_ROLE_SCHED_WAKING,
    SPC_ROLE_CONTEXT_SWITCHES,
    SPC_ROLE_BPF_OFF_CPU
} spc_role;

/* An attr, with what its samples need. It never changes or moves, so workers may read it. */
typedef struct spc_source {
    spc_attr attr;
    bool big_endian;
    uint32_t id; /* In the spool, or SPC_NONE for a dummy. */
    spc_role role;
    spc_stack_method stack_method;
    uint32_t branch_limit; /* The depth of the LBR ring, or 0 when unknown. */
    const spc_arch *arch_32, *arch_64;
    const spc_tracepoint *tracepoint;
    /* Of the scheduler's tracepoints: whose switch it is, to whom, and why; or who is woken. */
    const spc_tracepoint_field *subject, *next, *state;
} spc_source;

typedef struct spc_events {
    spc_replay *replay;
    struct spc_timeline *timeline;
    SPC_VEC(const spc_source *) sources; /* One for each attr. */
    spc_strings names;
    uint32_t off_cpu_source; /* Or SPC_NONE. */
} spc_events;

/* Defines the attrs that have no source yet. Events that share a name must come in one call. */
spc_error *spc_events_define(spc_events *events);

/* Returns the first source with that role, or NULL. */
const spc_source *spc_events_find_role(const spc_events *events, spc_role role);

/* Whether an event samples whichever thread runs: a CPU clock, or cycles. */
static inline bool spc_attr_follows_cpu_time(const spc_attr *attr)
{
    return spc_attr_is_software(attr, SPC_SOFTWARE_CPU_CLOCK) ||
           spc_attr_is_software(attr, SPC_SOFTWARE_TASK_CLOCK) ||
           (attr->type == SPC_TYPE_HARDWARE && (uint32_t)attr->config == 0);
}

/* Gives the source of the off-CPU time that switches yield. */
spc_error *spc_events_off_cpu_source(spc_events *events, uint32_t *source);

void spc_events_free(spc_events *events);

#endif
