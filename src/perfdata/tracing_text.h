/* Checks the text of a tracepoint's format for libtraceevent, which trusts its input. */
#ifndef SPC_PERFDATA_TRACING_TEXT_H
#define SPC_PERFDATA_TRACING_TEXT_H

#include "base/buffer.h"
#include "base/cursor.h"

/*
 * Replaces `out` with the format's name, id and well-formed fields. The print format, a C
 * expression that libtraceevent would evaluate in part, is left out. Returns false if malformed.
 */
bool spc_tracing_copy_layout(spc_cursor format, spc_buffer *out, uint64_t *id);

/* Steps over `text`, if the cursor stands at it. */
bool spc_cursor_skip_text(spc_cursor *cursor, const char *text);

#endif
