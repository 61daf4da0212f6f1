/* Extends stacks that outgrew their copy, or the LBR ring, from other samples of their thread. */
#ifndef SPC_IMPORT_STITCH_STITCH_H
#define SPC_IMPORT_STITCH_STITCH_H

#include "import/stitch/walks.h"

/* Replaces the stacks of those `entries` that the window's own walks can be extended for. */
spc_error *spc_stitch(const spc_walk_window *window, spc_entry *entries, spc_table_writer *writer);

#endif
