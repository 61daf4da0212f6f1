/* Finds what a mistyped word was meant to be. */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include "util.h"

/* Start with all zeros, and offer each candidate. */
typedef struct suggestion {
    const char *best; /* NULL while none is close. */
    size_t distance;
} suggestion;

void suggestion_offer(suggestion *found, const char *typed, const char *candidate);

/* Gives a name, or NULL past the last. */
typedef const char *name_source(uint32_t index);

/* Returns the source's own copy of `typed`. Otherwise says what a `kind` may be, and gives NULL. */
const char *choose_name(const char *kind, const char *typed, name_source *names);

#endif
