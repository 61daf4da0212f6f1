#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *spc_table_alloc(size_t count, size_t item_size)
{
    char *table = calloc(count, item_size);
    size_t size = count * item_size, lead = (size_t)(0 - (uintptr_t)table) % HUGE_PAGE;
    if (table && size >= lead + HUGE_PAGE)
        madvise(table + lead, (size - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return table;
}
