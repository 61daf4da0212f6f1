/* What the CFI of a Go program does not say. */
#ifndef SPC_UNWIND_GO_H
#define SPC_UNWIND_GO_H

#include "unwind/rule.h"

/*
 * Amends the rule that .debug_frame gives for an address. Go marks no outermost frame, and
 * describes the functions that move to another stack as if they stayed.
 */
spc_error *spc_go_amend_rule(spc_binary *binary, uint64_t address, spc_rule *rule);

#endif
