/* Decides what is worth a warning. doc/warnings.md states the thresholds. */
#ifndef SPC_API_DIAGNOSE_H
#define SPC_API_DIAGNOSE_H

#include "api/census.h"

/*
 * Adds the spool's own warnings, then those about the `samples` that the view selects. `modules`
 * gives the paths to call them by.
 */
spc_error *spc_diagnose(const spc_view *view, const spc_census *census, const spc_module *modules,
                        uint64_t samples, spc_warnings *warnings);

#endif
