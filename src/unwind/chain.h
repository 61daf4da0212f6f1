/*
 * The start of a call chain that the kernel walked. Where calls leave their return address in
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

#endif
