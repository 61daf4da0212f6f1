/* See sections 3.2.2 and 3.2.7 of RFC 1951. */
#include "export/encode/deflate_bits.h"

enum {
    BLOCK_STORED = 0,
    BLOCK_DYNAMIC = 2,
    CODE_LENGTH_SYMBOLS = 19,
    LONGEST_CODE = 15,
    FRAMING_ROOM = 256 /* For a header, an ending and the writer's scribbling. */
};

static uint16_t reverse(unsigned bits, unsigned count)
{
    unsigned reversed = 0;
    for (; count--; bits >>= 1)
        reversed = reversed << 1 | (bits & 1);
    return (uint16_t)reversed;
}

/* 2/16 + 28/32. */
static unsigned distance_length(unsigned symbol)
{
    return symbol == 14 || symbol == 15 ? 4 : 5;
}

static void define_codes(spc_bit_writer *writer, spc_code_length_fn *length_of, unsigned count,
                         spc_huffman_code *codes)
{
    unsigned next[LONGEST_CODE + 2] = {0}; /* At first the count of the length before. */
    for (unsigned symbol = 0; symbol < count; symbol++) {
        codes[symbol].length = (uint16_t)length_of(symbol);
        next[codes[symbol].length + 1] += codes[symbol].length != 0;
        spc_bits_write(writer, reverse(codes[symbol].length, 4), 4);
    }
    for (unsigned length = 1; length <= LONGEST_CODE; length++)
        next[length] = (next[length - 1] + next[length]) << 1;
    for (spc_huffman_code *code = codes; code < codes + count; code++)
        code->bits = reverse(next[code->length]++, code->length);
}

spc_bit_writer spc_bits_begin(spc_buffer *out, size_t most, spc_code_length_fn *length_of,
                              spc_huffman_codes *codes)
{
    spc_bit_writer writer = {spc_buffer_room(out, most + FRAMING_ROOM)};
    if (!writer.at)
        return writer;
    spc_bits_write(&writer, BLOCK_DYNAMIC << 1, 3);
    spc_bits_write(&writer, SPC_LENGTH_SYMBOLS - 257, 5);
    spc_bits_write(&writer, SPC_DISTANCE_SYMBOLS - 1, 5);
    spc_bits_write(&writer, CODE_LENGTH_SYMBOLS - 4, 4);
    /* The three repeat symbols come first and are unused, so each length is its own four bits. */
    for (unsigned i = 0; i < CODE_LENGTH_SYMBOLS; i++)
        spc_bits_write(&writer, i < 3 ? 0 : 4, 3);
    define_codes(&writer, length_of, SPC_LENGTH_SYMBOLS, codes->symbols);
    define_codes(&writer, distance_length, SPC_DISTANCE_SYMBOLS, codes->distances);
    return writer;
}

void spc_bits_finish(spc_bit_writer writer, const spc_huffman_codes *codes, bool is_last,
                     spc_buffer *out)
{
    spc_bits_write_code(&writer, codes->symbols[SPC_END_OF_BLOCK]);
    /* An empty stored block pads to a byte. */
    spc_bits_write(&writer, BLOCK_STORED << 1 | is_last, 3);
    spc_bits_write(&writer, 0, (8 - writer.count) % 8);
    spc_bits_write(&writer, 0xffff0000, 32);
    spc_buffer_commit(out, writer.at);
}
