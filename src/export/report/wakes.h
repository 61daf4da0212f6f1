/* Who woke whom. Threads of one name count as one, since a server has hundreds of them. */
#ifndef SPC_EXPORT_REPORT_WAKES_H
#define SPC_EXPORT_REPORT_WAKES_H

#include "analysis/call_tree.h"

typedef struct spc_wake {
    const char *waker; /* "postgres (tid 812)", or "postgres (several)". */
    const char *woken;
    uint32_t function; /* The one in which it waited. */
    uint64_t count;
    uint64_t weight;
} spc_wake;

/* All zeros can be freed. */
typedef struct spc_wakes {
    SPC_VEC(spc_wake) list; /* Longest wait first. Empty unless sched_waking was recorded. */
    spc_arena arena;
} spc_wakes;

/* `charged` gives each node's function, as spc_charge_waits() does. */
spc_error *spc_wakes_find(spc_wakes *wakes, const spc_call_tree *tree, const uint32_t *charged);

void spc_wakes_free(spc_wakes *wakes);

#endif
