/* Interned strings, numbered from 0 in order of first use. All zeros is an empty table. */
#ifndef SPC_BASE_INTERN_H
#define SPC_BASE_INTERN_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

typedef struct spc_string {
    const char *text; /* Terminated, and never moved. */
    size_t length;
} spc_string;

typedef struct spc_strings {
    SPC_VEC(spc_string) list;
    spc_map index;
    spc_arena arena;
} spc_strings;

spc_error *spc_strings_intern(spc_strings *strings, const char *text, size_t length, uint32_t *id);

/* Returns a string's number, or SPC_NONE. */
uint32_t spc_strings_find(const spc_strings *strings, const char *text, size_t length);

void spc_strings_free(spc_strings *strings);

#endif
