/*
 * Mends the start of a call chain that the kernel walked. Where calls leave their return address in
 * a link register, the sampled function's caller may be in no frame, or the register may be stale.
 */
#ifndef SPC_UNWIND_CHAIN_H
#define SPC_UNWIND_CHAIN_H

#include "unwind/rule.h"

enum {
    SPC_CHAIN_START_SIZE = 2
};

/* The return addresses that follow the sampled one. A zero stands for none. */
typedef struct spc_chain_start {
    uint64_t missing_caller; /* It goes before the others. Give it as 0. */
    uint64_t returns[SPC_CHAIN_START_SIZE];
    bool is_cut; /* The caller is lost, so the chain must end at the sampled frame. */
} spc_chain_start;

/*
 * `leaf` is the sampled address's rule, or NULL if that is not known, as in the kernel. `machine`
 * has the sample's registers, if any. Addresses come out with any signature that they had.
 */
static inline void spc_chain_mend(const spc_arch *arch, const spc_rule *leaf,
                                  const spc_machine *machine, spc_chain_start *start)
{
    if (arch->mend_chain)
        arch->mend_chain(leaf, machine, start);
}

#endif
