/*
 * Keeps one copy of each distinct rule. Thousands of addresses share a few hundred, which then stay
 * in the processor's cache. Threads add to it without a lock. All zeros is an empty set.
 */
#ifndef SPC_UNWIND_RULE_SET_H
#define SPC_UNWIND_RULE_SET_H

#include "unwind/rule.h"

#include <stdatomic.h>

typedef struct spc_rule_set {
    _Atomic(struct spc_kept_rule *) buckets[512];
} spc_rule_set;

/* Gives the set's copy of a rule. Adds the memory that this took to `size`. */
spc_error *spc_rule_set_add(spc_rule_set *set, const spc_rule *rule, const spc_rule **out,
                            size_t *size);

void spc_rule_set_free(spc_rule_set *set);

/*
 * Gives the rule at an offset into JIT code, from the .eh_frame of a jitdump's unwinding record.
 * Leaves `out` alone if that has none.
 */
spc_error *spc_rule_of_jit_code(spc_rule_set *set, const spc_arch *arch, spc_cursor eh_frame,
                                uint64_t offset, const spc_rule **out);

#endif
