/* Decides what is worth a warning. doc/warnings.md states the thresholds. */
#ifndef SPC_API_DIAGNOSE_H
#define SPC_API_DIAGNOSE_H

#include "api/census.h"
#include "binaries/finder.h"

/*
 * Adds the spool's own warnings, then those about the `samples` that the view selects. `modules`
 * gives the paths to call them by. `origin` is the recording's, or zeros.
 */
spc_error *spc_diagnose(const spc_view *view, const spc_census *census, const spc_module *modules,
                        uint64_t samples, const spc_input_origin *origin, spc_warnings *warnings);

#endif
