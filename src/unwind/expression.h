/* Evaluates the DWARF expressions of CFI rows. */
#ifndef SPC_UNWIND_EXPRESSION_H
#define SPC_UNWIND_EXPRESSION_H

#include "unwind/arch.h"

/*
 * Gives the top of the expression's stack, which starts with `cfa` unless that is NULL. Fails on an
 * unknown register or operation, on memory outside the copy, and after a bounded number of steps.
 */
bool spc_expression_evaluate(spc_cursor expression, const spc_arch *arch, spc_machine *machine,
                             const uint64_t *cfa, uint64_t *result);

#endif
