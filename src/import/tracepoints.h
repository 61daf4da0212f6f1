/* Reads the fields of a tracepoint's raw data. */
#ifndef SPC_IMPORT_TRACEPOINTS_H
#define SPC_IMPORT_TRACEPOINTS_H

#include "base/buffer.h"
#include "perfdata/tracing.h"
#include "spool/model.h"

spc_field_type spc_tracepoint_field_type(const spc_tracepoint_field *field);

/* Returns an integer field by its name, or NULL. Accepts a NULL tracepoint. */
const spc_tracepoint_field *spc_tracepoint_find_integer(const spc_tracepoint *tracepoint,
                                                        const char *name);

/* Reads an integer field, extended by its sign. Fails for NULL, or if the data is too short. */
bool spc_tracepoint_integer(const spc_tracepoint_field *field, spc_cursor raw, uint64_t *value);

/* Appends the values as the spool keeps them, up to the first that the data lacks. */
void spc_tracepoint_encode(const spc_tracepoint *tracepoint, spc_cursor raw, spc_buffer *out);

#endif
