/* Functions that share their code. */
#ifndef SPC_SYMBOLS_DWARF_FOLDING_H
#define SPC_SYMBOLS_DWARF_FOLDING_H

#include "symbols/naming.h"

/*
 * Where several functions have one address, gives a site's outermost level the symbol of the one
 * that its levels describe. If none is known to be that one, the site loses its levels.
 */
spc_error *spc_settle_folded_functions(spc_naming *naming, bool linker_may_have_folded);

#endif
