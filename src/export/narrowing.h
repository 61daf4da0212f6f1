/* A reader who is sent a profile must be able to tell that it is not the whole recording. */
#ifndef SPC_EXPORT_NARROWING_H
#define SPC_EXPORT_NARROWING_H

#include "base/buffer.h"
#include "core/options.h"

#define SPC_NARROWING_NAME "Narrowed by"

/* Fills an empty buffer with the filters and shaping options, as on a command line. */
void spc_append_narrowing(spc_buffer *text, const spc_options *options);

#endif
