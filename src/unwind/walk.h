/* What the files of the unwinder share. */
#ifndef SPC_UNWIND_WALK_H
#define SPC_UNWIND_WALK_H

#include "unwind/unwinder.h"

/* A walk stands in the frame whose address is the machine's pc. A step moves it to the caller. */
typedef struct spc_walk {
    spc_unwinder *unwinder;
    spc_machine *machine;
    const spc_arch *arch;
    uint64_t code_mask;
    spc_walk_position at;
    bool is_over;
} spc_walk;

static inline void spc_walk_stop(spc_walk *walk, spc_unwind outcome)
{
    bool is_doubtful = outcome == SPC_UNWIND_COMPLETE && walk->at.may_skip;
    walk->unwinder->outcome = is_doubtful ? SPC_UNWIND_UNVERIFIED : outcome;
    walk->is_over = true;
}

/* Blames the copy's size if a read has fallen outside it. */
static inline void spc_walk_stop_at_miss(spc_walk *walk, spc_unwind otherwise)
{
    spc_walk_stop(walk, walk->machine->has_missed ? SPC_UNWIND_STACK_COPY_TOO_SMALL : otherwise);
}

static inline spc_error *spc_walk_find(const spc_walk *walk, uint64_t address,
                                       bool is_return_address, spc_site *site)
{
    return walk->unwinder->find_site(walk->unwinder->context, address, is_return_address, site);
}

/* Adds the frame that the walk stands in, as the one of `site` and `pc`. */
spc_error *spc_walk_add_frame(spc_walk *walk, spc_site site, uint64_t pc);

/* Adds a precise sample's leaf, and leaves the walk where its callers can be found from. */
spc_error *spc_walk_start_precisely(spc_walk *walk);

/* Steps by a rule that is SPC_RULE_SIMPLE or SPC_RULE_GENERAL. */
void spc_walk_step_by_rule(spc_walk *walk, const spc_rule *rule);

/* Steps out of code that no table describes. */
spc_error *spc_walk_step_without_table(spc_walk *walk);

#endif
