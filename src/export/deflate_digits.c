/* The format is that of RFC 1951, sections 3.2.2 and 3.2.7. */
#include "export/deflate_digits.h"

enum {
    END_OF_BLOCK = 256,
    SYMBOLS = 257,
    LONGEST_CODE = 12,
    BLOCK_STORED = 0,
    BLOCK_DYNAMIC = 2,
    CODE_LENGTH_SYMBOLS = 19,
    FRAMING_ROOM = 256
};

struct code {
    uint16_t bits; /* Reversed, as they are written. */
    uint16_t length;
};

struct bit_writer {
    uint8_t *at;
    uint64_t bits;
    unsigned count;
};

/* Between flushes there is room for 56 bits. */
static inline void put_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->bits |= bits << writer->count;
    writer->count += count;
}

static inline void flush_bytes(struct bit_writer *writer)
{
    uint64_t bits = writer->bits;
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    bits = __builtin_bswap64(bits);
#endif
    memcpy(writer->at, &bits, sizeof bits);
    writer->at += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

static inline void write_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    put_bits(writer, bits, count);
    flush_bytes(writer);
}

static uint16_t reverse(unsigned bits, unsigned count)
{
    unsigned reversed = 0;
    for (; count--; bits >>= 1)
        reversed = reversed << 1 | (bits & 1);
    return (uint16_t)reversed;
}

/* The lengths must fill the code space exactly: 4/8 + 7/16 + 10/2048 + 236/4096. */
static unsigned code_length(unsigned symbol)
{
    if (symbol == ',' || (symbol >= '1' && symbol <= '3'))
        return 3;
    if (symbol >= '0' && symbol <= '9')
        return 4;
    return symbol < 10 ? LONGEST_CODE - 1 : LONGEST_CODE;
}

static void make_codes(struct code codes[static SYMBOLS])
{
    unsigned next = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++, next <<= 1)
        for (unsigned symbol = 0; symbol < SYMBOLS; symbol++)
            if (code_length(symbol) == length)
                codes[symbol] = (struct code){reverse(next++, length), (uint16_t)length};
}

static void write_header(struct bit_writer *writer)
{
    write_bits(writer, BLOCK_DYNAMIC << 1, 3);
    write_bits(writer, SYMBOLS - 257, 5);
    write_bits(writer, 1, 5); /* Two distance codes, as zlib gives when it uses none. */
    write_bits(writer, CODE_LENGTH_SYMBOLS - 4, 4);
    /* The three repeat symbols come first and are unused, so each length is its own four bits. */
    for (unsigned i = 0; i < CODE_LENGTH_SYMBOLS; i++)
        write_bits(writer, i < 3 ? 0 : 4, 3);
    for (unsigned symbol = 0; symbol < SYMBOLS + 2; symbol++)
        write_bits(writer, reverse(symbol < SYMBOLS ? code_length(symbol) : 1, 4), 4);
}

void spc_deflate_digits(const uint8_t *bytes, size_t size, bool is_last, spc_buffer *out)
{
    struct bit_writer writer = {spc_buffer_room(out, size / 8 * LONGEST_CODE + FRAMING_ROOM)};
    if (!writer.at)
        return;
    struct code codes[SYMBOLS];
    make_codes(codes);
    write_header(&writer);
    size_t done = 0;
    for (; size - done >= 4; done += 4) {
        struct code a = codes[bytes[done]], b = codes[bytes[done + 1]];
        struct code c = codes[bytes[done + 2]], d = codes[bytes[done + 3]];
        put_bits(&writer, a.bits | (uint32_t)b.bits << a.length, a.length + b.length);
        write_bits(&writer, c.bits | (uint32_t)d.bits << c.length, c.length + d.length);
    }
    for (; done < size; done++)
        write_bits(&writer, codes[bytes[done]].bits, codes[bytes[done]].length);
    write_bits(&writer, codes[END_OF_BLOCK].bits, codes[END_OF_BLOCK].length);

    /* An empty stored block pads to a byte. */
    write_bits(&writer, BLOCK_STORED << 1 | is_last, 3);
    write_bits(&writer, 0, (8 - writer.count) % 8);
    write_bits(&writer, 0xffff0000, 32);
    spc_buffer_commit(out, writer.at);
}
