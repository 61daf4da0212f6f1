#include "import/stacks/chains.h"

enum {
    SLOT_BITS = 8,
    LONGEST_CHAIN = 64 /* Below the kernel's default limit, whose meaning can change. */
};

/* With the chain, all that a stack by frame pointers follows from. */
struct key {
    uint64_t user_version, kernel_version, ip;
    uint32_t attr;
    uint16_t mode, size;
};

struct spc_known_chain {
    struct key key;
    spc_stack_ref stack;
    uint64_t chain[LONGEST_CHAIN];
};

static size_t slot_of(spc_cursor chain, uint64_t version)
{
    uint64_t sum = version;
    while (spc_cursor_left(&chain))
        sum = (sum << 5 | sum >> 59) + spc_cursor_u64(&chain);
    return (size_t)(spc_hash_u64(sum) >> (64 - SLOT_BITS));
}

spc_error *spc_chains_find(spc_import *import, const spc_record *record, const spc_image *image,
                           spc_stack_ref **out)
{
    const spc_perf_sample *sample = &record->sample;
    const size_t size = spc_cursor_left(&sample->chain);
    *out = NULL;
    if (import->sources.items[record->attr].stack_method != SPC_STACKS_FRAME_POINTERS ||
        sample->register_abi != SPC_REGS_ABI_NONE || size > sizeof import->chains->chain)
        return NULL;
    if (!import->chains && !(import->chains = calloc(1 << SLOT_BITS, sizeof *import->chains)))
        return spc_no_memory();
    const struct key key = {image->version,
                            import->kernel.version,
                            sample->ip,
                            record->attr,
                            (uint16_t)spc_record_mode(record),
                            (uint16_t)size};
    struct spc_known_chain *known = &import->chains[slot_of(sample->chain, image->version)];
    if (memcmp(&known->key, &key, sizeof key) != 0 ||
        memcmp(known->chain, sample->chain.at, size) != 0) {
        known->key = key;
        known->stack.node = SPC_NONE;
        memcpy(known->chain, sample->chain.at, size);
    }
    *out = &known->stack;
    return NULL;
}
