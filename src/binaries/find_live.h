/*
 * Finds a mapped file through a process that still maps it: in its container, or where the file
 * has been deleted or never had a name.
 */
#ifndef SPC_BINARIES_FIND_LIVE_H
#define SPC_BINARIES_FIND_LIVE_H

#include "binaries/search.h"

/* Tries the file of the recorded process, if that is proved to be alive and still to map it. */
void spc_search_recorded_process(spc_search *search, const spc_module_def *module);

/*
 * Tries the module's path in each other container where a process maps it. A module stands for
 * all the processes that mapped a file, and the first of them may be gone.
 */
void spc_search_containers(spc_search *search, const spc_module_def *module);

#endif
