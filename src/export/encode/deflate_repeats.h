/*
 * Deflate for text that is nearly all long repeats, like a busy tracepoint's markers. zlib compares
 * and copies such text byte by byte; this packs it as tightly at about ten times the speed.
 */
#ifndef SPC_EXPORT_ENCODE_DEFLATE_REPEATS_H
#define SPC_EXPORT_ENCODE_DEFLATE_REPEATS_H

#include "base/buffer.h"

/*
 * Appends deflate blocks that end on a byte. Returns false, mostly after a look at the start, and
 * appends nothing if the text does not shrink at least 32 times. Its size must be below 2^31.
 */
bool spc_deflate_repeats(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out);

#endif
