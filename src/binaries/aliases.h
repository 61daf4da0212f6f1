/* Which of several names for one address is shown. */
#ifndef SPC_BINARIES_ALIASES_H
#define SPC_BINARIES_ALIASES_H

#include "base/text.h"

/* Labels that assemblers make: ".L1", and the "$x" and "$d" that tell code from data. */
static inline bool spc_is_assembler_label(const char *name)
{
    return !name[0] || name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

/* In the vDSO, the plain name would pass for the C library function that called it. */
static inline size_t spc_alias_obscurity(const char *name)
{
    return spc_starts_with(name, "__vdso_") ? 0 : 1 + strspn(name, "_");
}

/* Prefers fewer leading underscores, then the shorter, then the first in the alphabet. */
static inline bool spc_is_better_alias(const char *name, const char *other)
{
    if (spc_alias_obscurity(name) != spc_alias_obscurity(other))
        return spc_alias_obscurity(name) < spc_alias_obscurity(other);
    size_t length = strcspn(name, "@"), other_length = strcspn(other, "@");
    return length != other_length ? length < other_length : strcmp(name, other) < 0;
}

#endif
