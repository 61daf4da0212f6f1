#include "allocations.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_ulong count;

unsigned long allocations_so_far(void)
{
    return count;
}

#define EXPORTED __attribute__((visibility("default")))

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SANITIZER
#endif
#endif

/* NOLINTBEGIN: the names are those of the sanitizers and of glibc. */
#if defined(HAS_SANITIZER) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));

static void on_allocation(const volatile void *memory, size_t size)
{
    (void)memory, (void)size;
    atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
}

static void on_free(const volatile void *memory)
{
    (void)memory;
}

__attribute__((constructor)) static void install_hooks(void)
{
    __sanitizer_install_malloc_and_free_hooks(on_allocation, on_free);
}

#else

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);

EXPORTED void *malloc(size_t size)
{
    count++;
    return __libc_malloc(size);
}

EXPORTED void *calloc(size_t items, size_t size)
{
    count++;
    return __libc_calloc(items, size);
}

EXPORTED void *realloc(void *memory, size_t size)
{
    count++;
    return __libc_realloc(memory, size);
}

#endif
/* NOLINTEND */
