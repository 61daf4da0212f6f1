/* Ranks functions by the main event's weight in their own code, inlined calls included. */
#ifndef CLI_HOTTEST_H
#define CLI_HOTTEST_H

#include "util.h"

#include <spconvert/spconvert.h>

typedef struct hot_function {
    const char *name;
    const char *module; /* Its path, or "". */
    uint64_t weight;
} hot_function;

/* Gives them hottest first, in an array that the caller frees. The strings are the spool's. */
spc_error *rank_functions(const spc_spool *spool, hot_function **out, size_t *count);

#endif
