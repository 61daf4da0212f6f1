/*
 * Who waited. The leaf of an off-CPU stack is the scheduler or a system call's wrapper, which says
 * little. So each wait is charged to the innermost function that is the program's own: not the
 * kernel, the C library or a language's runtime, nor a helper for waiting.
 */
#ifndef SPC_ANALYSIS_WAITS_H
#define SPC_ANALYSIS_WAITS_H

#include "analysis/call_tree.h"

#define SPC_WAIT_CALLERS 3

/* Members other than the weights are indexes into the tree's functions. */
typedef struct spc_waiter {
    uint32_t function; /* A marker for waits that have no stack. */
    uint64_t weight;
    uint64_t preempted; /* The part of the weight in which it was ready to run. */

    /* These describe its heaviest stack. */
    uint32_t call; /* What it called in order to wait, such as epoll_wait; or SPC_NONE. */
    uint32_t callers[SPC_WAIT_CALLERS]; /* Innermost first; SPC_NONE past the root. */
} spc_waiter;

typedef SPC_VEC(spc_waiter) spc_waiters;

/* Fills an empty list, heaviest first, from a tree that was weighed by off-CPU time. */
spc_error *spc_find_waiters(const spc_call_tree *tree, spc_waiters *waiters);

/* Gives an array, for free(), of the function charged for each node that has a self weight. */
spc_error *spc_charge_waits(const spc_call_tree *tree, uint32_t **functions);

#endif
