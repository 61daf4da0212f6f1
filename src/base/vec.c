#include "base/vec.h"

#include <string.h>

spc_error *spc_vec_grow(void *items, size_t *capacity, size_t total, size_t item_size)
{
    size_t grown = SPC_MAX(SPC_MAX(*capacity * 2, total), 8), size;
    if (__builtin_mul_overflow(grown, item_size, &size))
        return spc_no_memory();
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, size);
    if (!memory)
        return spc_no_memory();
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return NULL;
}

void spc_vec_trim(void *items, size_t count, size_t *capacity, size_t item_size)
{
    void *memory;
    memcpy(&memory, items, sizeof memory);
    if (count == 0 || !(memory = realloc(memory, count * item_size)))
        return;
    memcpy(items, &memory, sizeof memory);
    *capacity = count;
}

spc_error *spc_vec_resize(void *items, size_t *count, size_t *capacity, size_t total,
                          size_t item_size)
{
    if (total > *capacity)
        SPC_TRY(spc_vec_grow(items, capacity, total, item_size));
    if (total > *count) {
        char *memory;
        memcpy(&memory, items, sizeof memory);
        memset(memory + *count * item_size, 0, (total - *count) * item_size);
    }
    *count = total;
    return NULL;
}
