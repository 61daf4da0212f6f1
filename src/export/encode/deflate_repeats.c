#include "export/encode/deflate_repeats.h"

#include "export/encode/deflate_bits.h"

enum {
    LEAST_RATIO = 32,
    LEARNING_SIZE = 1024, /* The output that may go to text's first occurrences. */
    WINDOW = 32768,
    WORD = 8, /* The shortest match that is sought. */
    HASH_BITS = 11
};

/* 256/512 + 3/64 + 26/128 + 1/4. */
static unsigned code_length(unsigned symbol)
{
    if (symbol == SPC_LONGEST_MATCH_SYMBOL)
        return 2;
    return symbol < SPC_END_OF_BLOCK ? 9 : symbol < SPC_LONGEST_MATCH_SYMBOL - 3 ? 7 : 6;
}

/* Gives 0 for less than a word. */
static size_t match_length(const uint8_t *at, const uint8_t *end, size_t distance)
{
    size_t length = 0, most = (size_t)(end - at);
    while (most - length >= WORD &&
           spc_bits_word_at(at + length) == spc_bits_word_at(at + length - distance))
        length += WORD;
    while (length && length < most && at[length] == *(at + length - distance))
        length++;
    return length;
}

bool spc_deflate_repeats(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out)
{
    /* A step may add a match of all the rest to output that was just within its bound. */
    const size_t most = 2 * (size / LEAST_RATIO) + LEARNING_SIZE;
    spc_huffman_codes codes;
    spc_bit_writer writer = spc_bits_begin(out, most, code_length, &codes);
    if (!writer.at)
        return false;
    const uint8_t *const start = out->data + out->size;
    uint32_t seen[1 << HASH_BITS] = {0}; /* Where a word last began a match or a literal. */
    size_t distance = 0;
    for (size_t done = 0; done < size;) {
        if ((size_t)(writer.at - start) > done / LEAST_RATIO + LEARNING_SIZE)
            return false;
        const uint8_t *at = bytes + done;
        /* After a changed value, text mostly goes on as it did at the last match. */
        size_t length = distance ? match_length(at, bytes + size, distance) : 0;
        if (size - done >= WORD) {
            uint32_t *slot = &seen[spc_bits_word_at(at) * 0x9e3779b97f4a7c15U >> (64 - HASH_BITS)];
            size_t other = done - *slot;
            *slot = (uint32_t)done;
            size_t other_length = other && other <= WINDOW && other != distance
                                      ? match_length(at, bytes + size, other)
                                      : 0;
            distance = other_length > length ? other : distance;
            length = SPC_MAX(length, other_length);
        }
        if (length)
            done += spc_bits_write_match(&writer, &codes, length, (unsigned)distance);
        else
            spc_bits_write_code(&writer, codes.symbols[bytes[done++]]);
    }
    if ((size_t)(writer.at - start) > size / LEAST_RATIO)
        return false;
    spc_bits_finish(writer, &codes, is_last, out);
    return true;
}
