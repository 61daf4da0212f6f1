/* Memory that is freed all at once. All zeros is an empty arena. NULL means out of memory. */
#ifndef SPC_BASE_ARENA_H
#define SPC_BASE_ARENA_H

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>

typedef struct spc_arena {
    struct spc_arena_page *pages;
    char *at;
    size_t left;
    size_t total; /* Bytes taken from the system. */
} spc_arena;

void spc_arena_free(spc_arena *arena);

/* Returns `count` zeroed items, aligned for pointers and 64-bit integers. */
void *spc_arena_alloc(spc_arena *arena, size_t count, size_t item_size);

/* Copies `length` bytes and adds a terminator. */
char *spc_arena_text(spc_arena *arena, const void *text, size_t length);

/* Likewise, through spc_text_clean(). */
char *spc_arena_clean_text(spc_arena *arena, const void *text, size_t length);

SPC_PRINTF(2, 3) char *spc_arena_printf(spc_arena *arena, const char *format, ...);
SPC_PRINTF(2, 0) char *spc_arena_vprintf(spc_arena *arena, const char *format, va_list arguments);

#endif
