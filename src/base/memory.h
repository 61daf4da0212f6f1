/* Memory for large tables. */
#ifndef SPC_BASE_MEMORY_H
#define SPC_BASE_MEMORY_H

#include <stddef.h>

/*
 * Like calloc(), for a table that is probed at random. A large one asks for huge pages, which
 * spare it most of its page faults and TLB misses.
 */
void *spc_table_alloc(size_t count, size_t item_size);

#endif
