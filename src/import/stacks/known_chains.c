#include "import/stacks/known_chains.h"

enum {
    SLOT_BITS = 8,
    LONGEST_CHAIN = 64
};

/* With the chain, all that a stack by frame pointers follows from. It has no padding. */
struct key {
    uint64_t user_version, kernel_version, ip;
    uint16_t misc, size, flags, is_whole;
};

struct spc_known_chain {
    struct key key;
    spc_built_stack stack;
    uint64_t chain[LONGEST_CHAIN];
};

static size_t slot_of(spc_cursor chain, uint64_t version)
{
    uint64_t sum = version;
    while (spc_cursor_left(&chain))
        sum = (sum << 5 | sum >> 59) + spc_cursor_u64(&chain);
    return (size_t)(spc_hash_u64(sum) >> (64 - SLOT_BITS));
}

spc_error *spc_known_chains_find(struct spc_known_chain **cache, const spc_stack_request *request,
                                 spc_built_stack **out)
{
    const spc_perf_sample *sample = &request->record->sample;
    const spc_snapshot *memory = request->memory;
    const size_t size = spc_cursor_left(&sample->chain);
    *out = NULL;
    if (request->source->stack_method != SPC_STACKS_FRAME_POINTERS || request->user_chain ||
        sample->register_abi != SPC_REGS_ABI_NONE || size > sizeof(*cache)->chain)
        return NULL;
    if (!*cache && !(*cache = calloc(1 << SLOT_BITS, sizeof **cache)))
        return spc_no_memory();
    const struct key key = {memory->user.version, memory->kernel.version,
                            sample->ip,           request->record->header.misc,
                            (uint16_t)size,       (uint16_t)request->flags,
                            memory->is_whole};
    struct spc_known_chain *known = &(*cache)[slot_of(sample->chain, memory->user.version)];
    if (memcmp(&known->key, &key, sizeof key) != 0 ||
        memcmp(known->chain, sample->chain.at, size) != 0) {
        known->key = key;
        known->stack.node = SPC_EMPTY_STACK;
        memcpy(known->chain, sample->chain.at, size);
    }
    *out = &known->stack;
    return NULL;
}
