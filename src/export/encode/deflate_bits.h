/* Writing the bits of deflate blocks, as RFC 1951 lays them out. */
#ifndef SPC_EXPORT_ENCODE_DEFLATE_BITS_H
#define SPC_EXPORT_ENCODE_DEFLATE_BITS_H

#include "base/buffer.h"

#include <endian.h>

enum {
    SPC_END_OF_BLOCK = 256, /* The bytes come before it, and the lengths of matches after. */
    SPC_LONGEST_MATCH_SYMBOL = 285,
    SPC_LENGTH_SYMBOLS = 286,
    SPC_SHORTEST_MATCH = 3,
    SPC_LONGEST_MATCH = 258,
    SPC_DISTANCE_SYMBOLS = 30
};

typedef struct spc_huffman_code {
    uint16_t bits; /* Reversed, as they are written. */
    uint16_t length;
} spc_huffman_code;

typedef struct spc_bit_writer {
    uint8_t *at;
    uint64_t bits;
    unsigned count;
} spc_bit_writer;

/* Between flushes there is room for 56 bits. */
static inline void spc_bits_put(spc_bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->bits |= bits << writer->count;
    writer->count += count;
}

static inline void spc_bits_flush(spc_bit_writer *writer)
{
    const uint64_t bits = htole64(writer->bits);
    memcpy(writer->at, &bits, sizeof bits);
    writer->at += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

static inline void spc_bits_write(spc_bit_writer *writer, uint64_t bits, unsigned count)
{
    spc_bits_put(writer, bits, count);
    spc_bits_flush(writer);
}

static inline void spc_bits_write_code(spc_bit_writer *writer, spc_huffman_code code)
{
    spc_bits_write(writer, code.bits, code.length);
}

typedef struct spc_huffman_codes {
    spc_huffman_code symbols[SPC_LENGTH_SYMBOLS];
    spc_huffman_code distances[SPC_DISTANCE_SYMBOLS];
} spc_huffman_codes;

/* Gives a symbol's code length, at most 15, or 0 for none. All must fill the code space exactly. */
typedef unsigned spc_code_length_fn(unsigned symbol);

/*
 * Starts a block at the end of `out`, with room for `most` bytes of symbols that have those
 * lengths, and gives their codes. The writer's `at` is NULL if the buffer has failed.
 */
spc_bit_writer spc_bits_begin(spc_buffer *out, size_t most, spc_code_length_fn *length_of,
                              spc_huffman_codes *codes);

/* A length or distance is a class, given by its highest bits, and the rest (RFC 1951, 3.2.5). */
typedef struct spc_bits_split {
    unsigned class, extra, extra_count;
} spc_bits_split;

static inline spc_bits_split spc_bits_split_of(unsigned value, unsigned class_bits)
{
    unsigned top = 31 - (unsigned)__builtin_clz(value | 1U << class_bits), count = top - class_bits;
    return (spc_bits_split){(count << class_bits) + (value >> count), value & ((1U << count) - 1),
                            count};
}

/* Returns how much of the length it has covered, which is all but a rest too short for a match. */
static inline size_t spc_bits_write_match(spc_bit_writer *writer, const spc_huffman_codes *codes,
                                          size_t length, unsigned distance)
{
    const spc_bits_split far = spc_bits_split_of(distance - 1, 1);
    const spc_huffman_code far_code = codes->distances[far.class];
    const unsigned far_bits = far_code.bits | far.extra << far_code.length;
    const unsigned far_count = far_code.length + far.extra_count;
    const spc_huffman_code longest = codes->symbols[SPC_LONGEST_MATCH_SYMBOL];
    size_t left = length;
    for (; left >= SPC_LONGEST_MATCH; left -= SPC_LONGEST_MATCH)
        spc_bits_write(writer, longest.bits | far_bits << longest.length,
                       longest.length + far_count);
    if (left < SPC_SHORTEST_MATCH)
        return length - left;
    const spc_bits_split rest = spc_bits_split_of((unsigned)left - SPC_SHORTEST_MATCH, 2);
    spc_bits_write_code(writer, codes->symbols[SPC_END_OF_BLOCK + 1 + rest.class]);
    spc_bits_put(writer, rest.extra, rest.extra_count);
    spc_bits_write(writer, far_bits, far_count);
    return length;
}

/* The first of the eight bytes is the lowest, on any host. */
static inline uint64_t spc_bits_word_at(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* Ends the block, pads it to a byte, and commits it to the buffer that it lies in. */
void spc_bits_finish(spc_bit_writer writer, const spc_huffman_codes *codes, bool is_last,
                     spc_buffer *out);

#endif
