#include "export/encode/deflate_digits.h"

#include "export/encode/deflate_bits.h"

enum {
    LONGEST_CODE = 12,
    LONGEST_NUMBER = 32,
    WORD = 8
};

/* 4/8 + 7/16 + 10/2048 + 236/4096. */
static unsigned code_length(unsigned symbol)
{
    if (symbol == ',' || (symbol >= '1' && symbol <= '3'))
        return 3;
    if (symbol >= '0' && symbol <= '9')
        return 4;
    return symbol < 10 ? LONGEST_CODE - 1 : symbol <= SPC_END_OF_BLOCK ? LONGEST_CODE : 0;
}

void spc_deflate_digits(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out)
{
    spc_huffman_codes codes;
    spc_bit_writer writer = spc_bits_begin(out, size / 8 * LONGEST_CODE, code_length, &codes);
    if (!writer.at)
        return;
    size_t done = 0;
    for (; size - done >= 4; done += 4) {
        spc_huffman_code a = codes.symbols[bytes[done]], b = codes.symbols[bytes[done + 1]];
        spc_huffman_code c = codes.symbols[bytes[done + 2]], d = codes.symbols[bytes[done + 3]];
        spc_bits_put(&writer, a.bits | (uint32_t)b.bits << a.length, a.length + b.length);
        spc_bits_write(&writer, c.bits | (uint32_t)d.bits << c.length, c.length + d.length);
    }
    for (; done < size; done++)
        spc_bits_write_code(&writer, codes.symbols[bytes[done]]);
    spc_bits_finish(writer, &codes, is_last, out);
}

/* 2/8 + 8/16 for digits, 8/64 for marks and matches, and 11/1024 + 234/2048 for the rest. */
static unsigned rising_code_length(unsigned symbol)
{
    if (symbol >= '0' && symbol <= '9')
        return symbol == '1' || symbol == '2' ? 3 : 4;
    if (symbol > SPC_END_OF_BLOCK)
        return symbol - SPC_END_OF_BLOCK <= WORD - SPC_SHORTEST_MATCH + 1 ? 6 : 0;
    return symbol == ',' || symbol == '.' ? 6 : symbol < 11 ? 10 : 11;
}

void spc_deflate_rising(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out)
{
    spc_huffman_codes codes;
    spc_bit_writer writer =
        spc_bits_begin(out, size / 8 * LONGEST_CODE, rising_code_length, &codes);
    if (!writer.at)
        return;
    for (size_t done = 0, previous = 0; done < size;) {
        if (bytes[done] == ',' && size - done >= WORD) {
            const size_t distance = done - previous;
            uint64_t change = spc_bits_word_at(bytes + done) ^ spc_bits_word_at(bytes + previous);
            size_t shared = change ? (size_t)__builtin_ctzll(change) / 8 : WORD;
            previous = done;
            if (shared >= SPC_SHORTEST_MATCH && distance && distance <= LONGEST_NUMBER) {
                done += spc_bits_write_match(&writer, &codes, shared, (unsigned)distance);
                continue;
            }
        }
        spc_bits_write_code(&writer, codes.symbols[bytes[done++]]);
    }
    spc_bits_finish(writer, &codes, is_last, out);
}
