/* Any bytes are a perf map, whose answers must hold the addresses that were asked about. */
#include "memory_file.h"

#include "symbols/jit/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spc_span addresses[] = {{0}, {1}, {0x10}, {0x10}, {0x1000}, {0x7f0000001000}, {UINT64_MAX}};
    spc_perf_map_entry entries[SPC_COUNT(addresses)];
    spc_arena arena = {0};
    int fd = memory_file(data, size);
    if (spc_perf_map_resolve(fd, &(spc_spans){addresses, SPC_COUNT(addresses)}, &arena, entries))
        abort();
    for (size_t i = 0; i < SPC_COUNT(addresses); i++) {
        const spc_perf_map_entry *entry = &entries[i];
        if (entry->name && (!*entry->name || addresses[i].start - entry->start >= entry->size))
            abort();
    }
    close(fd);
    spc_arena_free(&arena);
    return 0;
}
