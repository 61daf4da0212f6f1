#include "base/arena.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 8,
    SMALLEST_PAGE = 1024,
    LARGEST_PAGE = 1024 * 1024
};

struct spc_arena_page {
    struct spc_arena_page *next;
    uint64_t data[];
};

void spc_arena_free(spc_arena *arena)
{
    while (arena->pages) {
        struct spc_arena_page *next = arena->pages->next;
        free(arena->pages);
        arena->pages = next;
    }
    *arena = (spc_arena){0};
}

static char *take(spc_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->left || !arena->at) {
        size_t page_size = SPC_MAX(SPC_MIN(arena->total, LARGEST_PAGE), SMALLEST_PAGE);
        page_size = SPC_MAX(page_size, size);
        struct spc_arena_page *page = malloc(sizeof *page + page_size);
        if (!page)
            return NULL;
        page->next = arena->pages;
        *arena = (spc_arena){page, (char *)page->data, page_size, arena->total + page_size};
    }
    char *memory = arena->at;
    arena->at += size;
    arena->left -= size;
    return memory;
}

void *spc_arena_alloc(spc_arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return NULL;
    char *memory = take(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

char *spc_arena_text(spc_arena *arena, const void *text, size_t length)
{
    char *copy = take(arena, length + 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *spc_arena_clean_text(spc_arena *arena, const void *text, size_t length)
{
    char *copy = take(arena, SPC_CLEAN_SIZE(length));
    if (!copy)
        return NULL;
    size_t used = spc_text_clean(text, length, copy) + 1;
    size_t spare = (size_t)(arena->at - (copy + used)) & ~(size_t)(ALIGNMENT - 1);
    arena->at -= spare;
    arena->left += spare;
    return copy;
}

char *spc_arena_vprintf(spc_arena *arena, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    char *text = length < 0 ? NULL : take(arena, (size_t)length + 1);
    if (text)
        vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *spc_arena_printf(spc_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = spc_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
