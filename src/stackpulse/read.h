/* stackpulse's spool, versions 1 to 3, as an input. */
#ifndef SPC_STACKPULSE_READ_H
#define SPC_STACKPULSE_READ_H

#include "core/stream.h"
#include "spool/writer.h"

#define SPC_STACKPULSE_MAGIC "SPULSE"

/* Copies a stream that starts with the magic into a new spool, without symbols. */
spc_error *spc_stackpulse_import(spc_stream *stream, const spc_options *options,
                                 spc_writer *writer);

#endif
