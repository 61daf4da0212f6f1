/* stackpulse's spool, versions 1 to 3, as an input. */
#ifndef SPC_SPOOL_STACKPULSE_H
#define SPC_SPOOL_STACKPULSE_H

#include "base/stream.h"
#include "spool/writer.h"

#define SPC_STACKPULSE_MAGIC "SPULSE"

/* Copies a stream that starts with the magic into a new spool, without symbols. */
spc_error *spc_stackpulse_import(spc_stream *stream, const spc_options *options,
                                 spc_writer *writer);

#endif
