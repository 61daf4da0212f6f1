/* Evaluates the DWARF expressions of CFI rows, as libdw has decoded them. */
#ifndef SPC_UNWIND_EXPRESSION_H
#define SPC_UNWIND_EXPRESSION_H

#include "unwind/arch.h"

#include <elfutils/libdw.h>

typedef struct spc_expression {
    const Dwarf_Op *operations;
    size_t count;
} spc_expression;

/*
 * Gives the top of the stack. `cfa` is NULL while the CFA itself is sought. Fails on an unknown
 * register or operation, on memory outside the copy, and after a bounded number of steps.
 */
bool spc_expression_evaluate(spc_expression expression, spc_machine *machine, const uint64_t *cfa,
                             uint64_t *result);

#endif
