/* Decides what is worth a warning. doc/warnings.md states the thresholds. */
#ifndef SPC_API_DIAGNOSE_H
#define SPC_API_DIAGNOSE_H

#include "api/census.h"

/* Adds the spool's own warnings, then those about the `samples` that the view selects. */
spc_error *spc_diagnose(const spc_view *view, const spc_census *census, uint64_t samples,
                        spc_warnings *warnings);

#endif
