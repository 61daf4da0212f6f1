/*
 * Append-only bytes of any size: the newest few megabytes are in memory, and the rest in an
 * unlinked temporary file. All zeros is an empty store. Many threads may read while none appends.
 */
#ifndef SPC_BASE_STORE_H
#define SPC_BASE_STORE_H

#include "base/buffer.h"

typedef struct spc_store {
    spc_buffer tail;
    uint64_t file_size; /* The bytes before the tail. */
    uint64_t file_start;
    int fd;
    bool has_file;
    bool file_is_input;
} spc_store;

/*
 * Makes an empty store begin with `size` bytes of a file, from `start`, through its own copy of
 * the descriptor. The file is never written: whatever is appended stays in memory.
 */
spc_error *spc_store_attach(spc_store *store, int fd, uint64_t start, uint64_t size);

spc_error *spc_store_append(spc_store *store, const void *data, size_t size);

/* The range must lie within the store. */
spc_error *spc_store_read(const spc_store *store, uint64_t offset, void *data, size_t size);

static inline uint64_t spc_store_size(const spc_store *store)
{
    return store->file_size + store->tail.size;
}

void spc_store_free(spc_store *store);

#endif
