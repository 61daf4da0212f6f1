/* Builds a sample's stack from its call chain, its stack copy or its branch records. */
#ifndef SPC_IMPORT_STACKS_BUILDER_H
#define SPC_IMPORT_STACKS_BUILDER_H

#include "import/events.h"
#include "import/stacks/sites.h"

/* What the serial stage knows of a sample, and its record does not show. */
enum {
    SPC_SAMPLE_IN_EXEC = 1 << 0,    /* Its registers are those of a program that is gone. */
    SPC_SAMPLE_CHAIN_FULL = 1 << 1, /* The kernel stopped its chain at the greatest length. */
};

typedef struct spc_stack_request {
    const spc_record *record; /* Decoded. */
    const spc_source *source;
    const spc_snapshot *memory;
    /* The user addresses, where they came apart from the sample's own chain; or NULL. */
    const spc_cursor *user_chain;
    uint32_t thread; /* Any number that stays with it. */
    unsigned flags;
    /* If not NULL, the stack's node may be stored here later, as by spc_table_queue_stack(). */
    uint32_t *later;
} spc_stack_request;

typedef struct spc_built_stack {
    uint32_t node;  /* In the table; SPC_EMPTY_STACK if it comes later. */
    uint8_t unwind; /* These two are as in spc_entry. */
    uint8_t flags;
} spc_built_stack;

enum {
    SPC_KEPT_RETURNS = 128
};

/* A chain's user return addresses as recorded, all in code, and their frames. They end the arrays.
 */
typedef struct spc_kept_returns {
    uint64_t version; /* Of the memory. */
    size_t count;
    uint64_t addresses[SPC_KEPT_RETURNS];
    uint32_t frames[SPC_KEPT_RETURNS];
} spc_kept_returns;

/* Each worker has one. It is large, and mostly caches. */
typedef struct spc_stack_builder {
    spc_sites sites;
    struct spc_known_chain *known_chains;
    spc_kept_returns kept[16]; /* By thread. */
    /* The word size, in bits, of stack copies whose architecture is unknown; or 0. */
    unsigned foreign_word_size;

    /* The stack that was built last. */
    const spc_stack_request *request;
    size_t count;
    spc_unwind unwind;
    uint8_t flags;
    /* Where its frames from a stack copy or from branch records begin, or SIZE_MAX. */
    size_t first_unwound;
    uint32_t frames[SPC_MAX_FRAMES + 1];     /* Leaf first, with room for a marker at the root. */
    spc_frame_trace trace[SPC_MAX_FRAMES];   /* For those frames, at the same indexes. */
    uint8_t stack_copy[SPC_PERF_MAX_RECORD]; /* That of a hollow sample. */
} spc_stack_builder;

spc_error *spc_stack_builder_create(spc_stack_table *table, spc_finder *finder,
                                    spc_stack_builder **out);

/* Accepts NULL. */
void spc_stack_builder_destroy(spc_stack_builder *builder);

/* Adds a sample's stack to the table, under "[truncated]" if it is. */
spc_error *spc_stack_build(spc_stack_builder *builder, const spc_stack_request *request,
                           spc_built_stack *out);

/* The architecture of a sample's registers, or NULL. */
static inline const spc_arch *spc_sample_arch(const spc_source *source, const spc_record *record)
{
    return record->sample.register_abi == SPC_REGS_ABI_32 ? source->arch_32 : source->arch_64;
}

#endif
