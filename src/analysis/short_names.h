/* Names without the parts that differ between copies of one function, or between builds. */
#ifndef SPC_ANALYSIS_SHORT_NAMES_H
#define SPC_ANALYSIS_SHORT_NAMES_H

#include "base/buffer.h"
#include "spool/model.h"

/*
 * Appends a demangled name without parameters, template arguments, clone suffixes, hashes and JIT
 * tiers. `file` is the function's source file, or "". No terminator is added.
 */
void spc_append_short_name(spc_buffer *out, const char *name, spc_frame_kind kind,
                           const char *file);

/* Appends a module's base name without a version: "libssl.so" for "/lib/libssl.so.3". */
void spc_append_module_name(spc_buffer *out, const spc_module_def *module);

#endif
