/*
 * Whole call chains that were seen lately, with their stacks. A tracepoint is hit along a few paths
 * over and over, whereas a timer's samples seldom share even their first address.
 */
#ifndef SPC_IMPORT_STACKS_CHAINS_H
#define SPC_IMPORT_STACKS_CHAINS_H

#include "import/state.h"

/*
 * Gives the place of a sample's stack in an image, or NULL if it has none. If the node there is
 * SPC_NONE, the chain is new and the caller may fill the place in.
 */
spc_error *spc_chains_find(spc_import *import, const spc_record *record, const spc_image *image,
                           spc_stack_ref **out);

#endif
