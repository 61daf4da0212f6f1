/* Inline frames, files and lines from DWARF. Only the units that sites lie in are read. */
#ifndef SPC_SYMBOLS_DWARF_DEBUG_INFO_H
#define SPC_SYMBOLS_DWARF_DEBUG_INFO_H

#include "symbols/naming.h"

/* Loads the DWARF of naming->located, if it has any, and sorts the sites by unit. */
spc_error *spc_debug_info_prepare(spc_naming *naming);

/* Gives levels to the sites of all prepared modules, working on several units at once. */
spc_error *spc_debug_info_resolve(spc_naming *namings, size_t count, const spc_options *options);

/* Accepts NULL. The sites' levels go with it. */
void spc_debug_info_destroy(struct spc_debug_info *debug);

#endif
