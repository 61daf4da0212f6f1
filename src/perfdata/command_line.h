/* The perf command line that a recording holds. */
#ifndef SPC_PERFDATA_COMMAND_LINE_H
#define SPC_PERFDATA_COMMAND_LINE_H

#include "perfdata/features.h"

/* Sets the command and the workload, and the target unless it is known. */
spc_error *spc_command_line_read(spc_features *features, spc_cursor section);

#endif
