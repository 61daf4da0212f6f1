#include "import/stacks/chain.h"

static spc_mode mode_of_marker(uint64_t marker)
{
    switch (marker) {
    case SPC_CONTEXT_KERNEL:
        return SPC_MODE_KERNEL;
    case SPC_CONTEXT_USER:
    case SPC_CONTEXT_USER_DEFERRED:
        return SPC_MODE_USER;
    case SPC_CONTEXT_HYPERVISOR:
        return SPC_MODE_HYPERVISOR;
    case SPC_CONTEXT_GUEST_KERNEL:
        return SPC_MODE_GUEST_KERNEL;
    case SPC_CONTEXT_GUEST_USER:
        return SPC_MODE_GUEST_USER;
    default:
        return SPC_MODE_UNKNOWN;
    }
}

/* Counts the entries before the next marker. */
static size_t count_addresses(spc_cursor chain)
{
    size_t count = 0;
    while (spc_cursor_left(&chain) >= 8 && spc_cursor_u64(&chain) < SPC_CONTEXT_FIRST)
        count++;
    return count;
}

bool spc_chain_next(spc_chain_reader *reader)
{
    while (spc_cursor_left(&reader->rest)) {
        size_t count = count_addresses(reader->rest);
        if (count) {
            reader->part.addresses = spc_cursor_take_array(&reader->rest, count, 8);
            reader->length += count;
            return true;
        }
        uint64_t marker = spc_cursor_u64(&reader->rest);
        reader->part.mode = mode_of_marker(marker);
        if (marker == SPC_CONTEXT_USER_DEFERRED) {
            reader->cookie = spc_cursor_u64(&reader->rest);
            reader->is_deferred = !reader->rest.overrun;
        }
    }
    return false;
}

spc_chain_reader spc_chain_survey(spc_cursor chain)
{
    spc_chain_reader reader = {.rest = chain};
    while (spc_chain_next(&reader))
        continue;
    return reader;
}

bool spc_sample_has_user_part(const spc_record *record)
{
    if (spc_record_mode(record) == SPC_MODE_USER ||
        record->sample.register_abi != SPC_REGS_ABI_NONE)
        return true;
    for (spc_cursor chain = record->sample.chain; spc_cursor_left(&chain);)
        if (spc_cursor_u64(&chain) == SPC_CONTEXT_USER)
            return spc_cursor_u64(&chain) != 0;
    return false;
}
