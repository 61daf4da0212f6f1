/* The xz format, if the build has liblzma. */
#ifndef SPC_BASE_XZ_H
#define SPC_BASE_XZ_H

#include "base/buffer.h"

bool spc_is_xz(const uint8_t *head, size_t size);

/* Appends the unpacked bytes, of which there may be about `limit`. Errors call them `what`. */
spc_error *spc_xz_unpack(const spc_buffer *packed, size_t limit, const char *what, spc_buffer *out);

#endif
