/* Any bytes are a kallsyms table, whose answers must hold the addresses that were asked about. */
#include "memory_file.h"

#include "symbols/kernel/kallsyms.h"

static void ask(const spc_kallsyms *table, uint32_t owner, uint64_t address, uint64_t end)
{
    spc_span function;
    const char *name = spc_kallsyms_find(table, owner, address, end, &function);
    if (name && (!*name || !spc_span_holds(&function, address)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spc_kallsyms table = {0};
    int fd = memory_file(data, size);
    if (spc_kallsyms_read(&table, fd))
        abort();
    uint32_t owner = spc_kallsyms_owner(&table, "m");
    SPC_VEC_EACH (symbol, &table.symbols) {
        ask(&table, 0, symbol->start - 1, 0);
        ask(&table, symbol->size, symbol->start, 0);
        ask(&table, owner, symbol->start + 1, symbol->start + 16);
    }
    close(fd);
    spc_kallsyms_free(&table);
    return 0;
}
