/* The importer: from a session's records to a spool's threads, stacks and timeline. */
#ifndef SPC_IMPORT_IMPORT_H
#define SPC_IMPORT_IMPORT_H

#include "binaries/finder.h"
#include "perfdata/session.h"
#include "spool/writer.h"

typedef struct spc_import spc_import;

/* The arguments must outlive the import. */
spc_error *spc_import_create(const spc_options *options, const spc_input_origin *origin,
                             spc_store *store, spc_import **out);

/* Accepts NULL. */
void spc_import_destroy(spc_import *import);

/* What to feed the records to. */
spc_session *spc_import_session(spc_import *import);

/* The finder that unwinding used, which naming must use too. It stays the import's. */
spc_finder *spc_import_finder(const spc_import *import);

/*
 * Imports what the session still holds, flushes the spool, and frees all but the finder. Without
 * samples, the error says why there are none.
 */
spc_error *spc_import_finish(spc_import *import);

#endif
