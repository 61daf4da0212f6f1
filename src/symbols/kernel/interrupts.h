/*
 * A kernel call chain gives the address at which code was interrupted just as it gives a return
 * address. At a function's first byte, the byte before it would name another function.
 */
#ifndef SPC_SYMBOLS_KERNEL_INTERRUPTS_H
#define SPC_SYMBOLS_KERNEL_INTERRUPTS_H

#include "symbols/naming.h"

/*
 * Finds such sites by the names that `namings`, one for each module, have given, and moves them to
 * the byte that was interrupted. Sets has_moved_sites where the naming is to be done again.
 */
spc_error *spc_move_interrupted_sites(const spc_model *model, spc_naming *namings);

#endif
