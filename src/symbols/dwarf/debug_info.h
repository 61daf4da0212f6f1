/* Inline frames, files and lines from DWARF. Only the units that sites lie in are read. */
#ifndef SPC_SYMBOLS_DWARF_DEBUG_INFO_H
#define SPC_SYMBOLS_DWARF_DEBUG_INFO_H

#include "symbols/naming.h"

/* Gives the file that has a located binary's DWARF, or NULL. */
spc_error *spc_debug_info_file(spc_finder *finder, spc_located *located, spc_binary **out);

/* Passes an error on. If it is a lack of memory, it then names the file and a way around it. */
spc_error *spc_debug_info_explain(const spc_binary *file, spc_error *error);

/* Loads the DWARF of naming->located, if it has any, and sorts the sites by unit. */
spc_error *spc_debug_info_prepare(spc_naming *naming);

/*
 * Gives levels to the sites of all prepared modules, working on several units at once. They are
 * put in `arenas`, an empty one for each job.
 */
spc_error *spc_debug_info_resolve(spc_naming *namings, size_t count, const spc_options *options,
                                  spc_arena *arenas);

/* Then warns of the units that were of no use, and takes back levels that may be a twin's. */
spc_error *spc_debug_info_settle(spc_naming *naming);

/* Accepts NULL. */
void spc_debug_info_destroy(struct spc_debug_info *debug);

#endif
