#include "base/store.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MEMORY_BUDGET ((size_t)2 << 20)

spc_error *spc_store_attach(spc_store *store, int fd, uint64_t start, uint64_t size)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return spc_fail_errno(errno, "cannot keep the file open");
    *store = (spc_store){.file_size = size,
                         .file_start = start,
                         .fd = copy,
                         .has_file = true,
                         .file_is_input = true};
    return NULL;
}

static spc_error *write_to_file(spc_store *store, const void *data, size_t size)
{
    if (!store->has_file)
        SPC_TRY(spc_file_temporary(&store->fd));
    store->has_file = true;
    SPC_TRY(spc_file_write_temporary(store->fd, data, size));
    store->file_size += size;
    return NULL;
}

spc_error *spc_store_append(spc_store *store, const void *data, size_t size)
{
    if (!store->file_is_input && store->tail.size + size >= MEMORY_BUDGET) {
        SPC_TRY(write_to_file(store, store->tail.data, store->tail.size));
        store->tail.size = 0;
        return write_to_file(store, data, size);
    }
    spc_buffer_append(&store->tail, data, size);
    return spc_buffer_check(&store->tail);
}

spc_error *spc_store_read(const spc_store *store, uint64_t offset, void *data, size_t size)
{
    size_t from_file = 0;
    if (offset < store->file_size) {
        from_file = (size_t)SPC_MIN(size, store->file_size - offset);
        SPC_TRY(spc_file_read_at(store->fd, store->file_start + offset, data, from_file));
    }
    if (from_file < size)
        memcpy((char *)data + from_file, store->tail.data + (offset + from_file - store->file_size),
               size - from_file);
    return NULL;
}

void spc_store_free(spc_store *store)
{
    if (store->has_file)
        close(store->fd);
    spc_buffer_free(&store->tail);
    *store = (spc_store){0};
}
