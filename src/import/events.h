/* Makes the spool's events and sources of perf's attrs. */
#ifndef SPC_IMPORT_EVENTS_H
#define SPC_IMPORT_EVENTS_H

#include "import/state.h"

/* Defines the attrs that have no source yet. Events that share a name must come in one call. */
spc_error *spc_events_define(spc_import *import);

/* Gives the source of the off-CPU time that switches yield. */
spc_error *spc_events_off_cpu_source(spc_import *import, uint32_t *source);

#endif
