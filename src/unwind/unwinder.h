/* Walks a copy of a user stack. It allocates nothing, and never calls libdw. */
#ifndef SPC_UNWIND_UNWINDER_H
#define SPC_UNWIND_UNWINDER_H

#include "unwind/rule.h"

#include <spconvert/spool.h>

/* What is known of a code address. */
typedef struct spc_site {
    const spc_rule *rule; /* NULL outside executable memory. */
    uint32_t frame;       /* The caller's name for it. */
    bool is_in_vdso;
} spc_site;

/* For a return address, the rule is that of the call before it. */
typedef spc_error *spc_site_fn(void *context, uint64_t address, bool is_return_address,
                               spc_site *site);

typedef struct spc_unwinder {
    const spc_arch *arch;
    spc_machine machine;
    uint64_t code_mask; /* The bits that code addresses can have. */
    spc_site_fn *find_site;
    void *context;

    /* Frames are appended, leaf first, up to the capacity. */
    uint32_t *frames;
    size_t count;
    size_t capacity;

    spc_unwind outcome;
    bool copy_had_room; /* It ended outside the copy, but a larger one would not have helped. */
} spc_unwinder;

/* `copy_is_full` says that the kernel copied as much of the stack as it was asked to. */
spc_error *spc_unwind_stack(spc_unwinder *unwinder, bool copy_is_full);

/* Whether the return address is still in the link register, and so in no frame record. */
static inline bool spc_rule_keeps_link(const spc_rule *rule)
{
    return (rule->kind == SPC_RULE_GENERAL && !rule->saves_return_address) ||
           rule->kind == SPC_RULE_STUB;
}

#endif
