/*
 * Deflate for long lists of unrelated numbers. They hold no repeats worth a search, and one fixed
 * Huffman code suits them all, so this packs them about as well as zlib in a fraction of the time.
 */
#ifndef SPC_EXPORT_ENCODE_DEFLATE_DIGITS_H
#define SPC_EXPORT_ENCODE_DEFLATE_DIGITS_H

#include "base/buffer.h"

/* Appends deflate blocks that end on a byte. Any bytes are allowed, but others than digits grow. */
void spc_deflate_digits(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out);

/* Likewise for decimals in order, each of which begins as the one before it does. */
void spc_deflate_rising(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out);

#endif
