/* Decides what is worth a warning. doc/warnings.md states the thresholds. */
#ifndef SPC_ANALYSIS_DIAGNOSE_H
#define SPC_ANALYSIS_DIAGNOSE_H

#include "analysis/census.h"
#include "binaries/finder.h"

/*
 * Adds the spool's own warnings, then those about the samples that `census` counts. `modules`
 * gives the paths to call them by. `origin` is the recording's, or zeros.
 */
spc_error *spc_diagnose(const spc_view *view, const spc_census *census, const spc_module *modules,
                        const spc_input_origin *origin, spc_warnings *warnings);

#endif
