/* Names frames from the symbols that a simpleperf recording holds. */
#ifndef SPC_SIMPLEPERF_NAMES_H
#define SPC_SIMPLEPERF_NAMES_H

#include "symbols/naming.h"

struct spc_simpleperf;

/*
 * Follows the search for a module's file. A file that was proven, or given with --symfs, keeps the
 * names that it gave; one that merely has the same path on this machine does not.
 */
void spc_simpleperf_name(struct spc_simpleperf *simpleperf, const spc_options *options,
                         spc_naming *naming);

#endif
