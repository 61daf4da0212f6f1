/* Where each format is viewed, and --open. */
#ifndef CLI_VIEWER_H
#define CLI_VIEWER_H

#include "plan.h"

bool viewer_exists(const char *format);

/* Says in a line how to look at a file. --open serves only a command's sole output. */
void put_viewer_hint(text_buffer *out, const output *file, bool is_sole);

/* Adds a line where the viewer would open on only a part of the profile. */
void put_viewer_advice(text_buffer *out, const output *file, const spc_spool *spool);

/* Shows a file in its viewer, and waits until that has fetched it. Returns an exit status. */
int viewer_open(const output *file);

#endif
