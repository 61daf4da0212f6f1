/* A tracepoint is hit from few places, so its whole call chain is looked up before any frame. */
#ifndef SPC_IMPORT_STACKS_KNOWN_CHAINS_H
#define SPC_IMPORT_STACKS_KNOWN_CHAINS_H

#include "import/stacks/builder.h"

/*
 * Gives the place of a sample's stack in a cache, or NULL if it cannot be cached. The node there is
 * SPC_EMPTY_STACK until the caller fills it in. The cache is made on first use; free() frees it.
 */
spc_error *spc_known_chains_find(struct spc_known_chain **cache, const spc_stack_request *request,
                                 spc_built_stack **out);

#endif
