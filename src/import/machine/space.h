/*
 * An address space: what is mapped where. It is a persistent treap, so a fork shares its parent's
 * nodes, and a change copies only a path. Both stay logarithmic in the number of mappings.
 */
#ifndef SPC_IMPORT_MACHINE_SPACE_H
#define SPC_IMPORT_MACHINE_SPACE_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct spc_mapping {
    uint64_t start;
    uint64_t last; /* Its last byte, so that it can reach the top of memory. */
    uint64_t offset;
    struct spc_object *object;
    bool is_executable;
} spc_mapping;

/* The nodes of all spaces. All zeros is an empty pool. */
typedef struct spc_space_pool {
    spc_arena arena;
    struct spc_space_node *free_nodes;
    uint64_t random;
    bool failed;
} spc_space_pool;

/* All zeros is an empty space. */
typedef struct spc_space {
    struct spc_space_node *root;
} spc_space;

/* Maps over whatever is there. After an error, no space of the pool may be used. */
spc_error *spc_space_map(spc_space_pool *pool, spc_space *space, const spc_mapping *mapping);

/* Returns the mapping at an address, valid until the space changes, or NULL. */
const spc_mapping *spc_space_find(spc_space space, uint64_t address);

/* Returns some mapping that overlaps a range, or NULL. */
const spc_mapping *spc_space_overlap(spc_space space, uint64_t start, uint64_t last);

spc_space spc_space_share(spc_space space);

void spc_space_clear(spc_space_pool *pool, spc_space *space);

#endif
