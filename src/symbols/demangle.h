/* C++, Rust and OCaml names as people write them. */
#ifndef SPC_SYMBOLS_DEMANGLE_H
#define SPC_SYMBOLS_DEMANGLE_H

#include "base/buffer.h"

/*
 * Appends the demangled name, without a terminator, and returns true. Appends nothing and returns
 * false for a name that is not mangled or would grow too long. C++ and Rust need libiberty.
 */
bool spc_demangle(const char *name, spc_buffer *out);

#endif
