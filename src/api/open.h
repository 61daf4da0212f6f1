/* The steps from an input to an open spool, which files and the live importer share. */
#ifndef SPC_API_OPEN_H
#define SPC_API_OPEN_H

#include "api/handle.h"
#include "import/import.h"
#include "symbols/preload.h"

/* Makes a handle with a copy of the options and an empty store. */
spc_error *spc_spool_create(const char *name, const spc_options *options, spc_spool **out);

/* Finishes an import into the handle's store, and names its frames. `preloader` may be NULL. */
spc_error *spc_spool_take_import(spc_spool *spool, spc_import *import, spc_preloader *preloader);

/* Applies the options to what has been loaded, which makes the handle ready for use. */
spc_error *spc_spool_prepare(spc_spool *spool);

#endif
