/* Rules for Go, which has a table of its own, and stacks of its own. */
#ifndef SPC_UNWIND_GO_H
#define SPC_UNWIND_GO_H

#include "unwind/rule.h"

/* Makes the rule that .gopclntab gives for an address, or leaves the draft as it is. */
spc_error *spc_go_make_rule(spc_binary *binary, const spc_arch *arch, uint64_t address,
                            spc_rule_draft *draft);

/*
 * Amends the rule that .debug_frame gives, for Go too old for its table to be read. That CFI marks
 * no outermost frame, and describes the functions that move to another stack as if they stayed.
 */
spc_error *spc_go_amend_rule(spc_binary *binary, uint64_t address, spc_rule *rule);

#endif
