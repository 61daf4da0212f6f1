/* The importer: from a session's records to a spool's threads, stacks and timeline. */
#ifndef SPC_IMPORT_IMPORT_H
#define SPC_IMPORT_IMPORT_H

#include "base/store.h"
#include "import/replay.h"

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

/* The texts of the modules that it hears of live as long as the import. */
void spc_import_listen(spc_import *import, spc_module_listener listener);

/* For a source of records that never reports the kernel's own mapping. */
spc_error *spc_import_map_kernel(spc_import *import, const spc_perf_mmap *mmap);

/*
 * Returns once no worker is running. If no records are to be expected for a while (`is_idle`), it
 * first unwinds the samples so far, while their binaries are still there.
 */
spc_error *spc_import_pause(spc_import *import, bool is_idle);

/*
 * Imports what the session still holds, flushes the spool, and frees all but the finder. Without
 * samples, the error says why there are none.
 */
spc_error *spc_import_finish(spc_import *import);

#endif
