/* --info: a description for people. Scripts read the report. */
#ifndef CLI_INFO_H
#define CLI_INFO_H

#include "util.h"

#include <spconvert/spconvert.h>

spc_error *put_info(text_buffer *out, const char *name, const spc_spool *spool);

#endif
