/* One writer for each format. It appends the whole output to the sink, which its caller ends. */
#ifndef SPC_EXPORT_WRITERS_H
#define SPC_EXPORT_WRITERS_H

#include "analysis/view.h"
#include "export/encode/sink.h"

typedef spc_error *spc_format_writer(const spc_view *view, spc_sink *sink);

spc_format_writer spc_export_perfetto;
spc_format_writer spc_export_firefox;
spc_format_writer spc_export_pprof;
spc_format_writer spc_export_folded;
spc_format_writer spc_export_stackpulse;

#endif
