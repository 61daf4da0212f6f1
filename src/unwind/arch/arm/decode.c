/*
 * Decodes the Arm and Thumb instructions that move the stack pointer, save or restore registers, or
 * change the pc. All others have no effect here.
 */
#include "unwind/arch/arm/arm.h"

typedef spc_arm_instruction instruction;

enum {
    SP = SPC_ARM_SP,
    LR = SPC_ARM_LR,
    PC = SPC_ARM_PC,
    ALWAYS = 14,
    /* The pc reads as this far ahead. */
    ARM_PC_LEAD = 8,
    THUMB_PC_LEAD = 4
};

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static uint32_t extend_sign(uint32_t value, unsigned count)
{
    const uint32_t sign = 1U << (count - 1);
    return (value ^ sign) - sign;
}

static uint32_t rotate_right(uint32_t value, unsigned count)
{
    return count ? value >> count | value << (32 - count) : value;
}

static uint32_t negated_unless(bool is_positive, uint32_t value)
{
    return is_positive ? value : 0 - value;
}

static instruction plain(spc_arm_effect effect, uint32_t offset)
{
    return (instruction){.effect = effect, .offset = offset};
}

static instruction set(uint32_t target, uint32_t source, uint32_t offset)
{
    return (instruction){.effect = SPC_ARM_SET,
                         .target = (uint8_t)target,
                         .source = (uint8_t)source,
                         .offset = offset};
}

static instruction clobber(uint32_t target)
{
    return set(target, SPC_NO_REGISTER, 0);
}

static instruction branch_if(uint32_t offset)
{
    return (instruction){.effect = SPC_ARM_BRANCH, .is_conditional = true, .offset = offset};
}

/* The manual's P, U and W: whether the offset applies before the access, is added, and is kept. */
struct indexing {
    bool is_before, is_up, writes_back;
};

static instruction transfer(bool is_load, uint32_t base, uint32_t number, uint32_t offset,
                            struct indexing how)
{
    offset = negated_unless(how.is_up, offset);
    return (instruction){.effect = is_load ? SPC_ARM_LOAD : SPC_ARM_STORE,
                         .source = (uint8_t)base,
                         .list = {(uint8_t)number},
                         .list_size = 1,
                         .offset = how.is_before ? offset : 0,
                         .writeback = how.writes_back || !how.is_before ? offset : 0};
}

static instruction with_second(instruction first, uint32_t number)
{
    first.list[first.list_size++] = (uint8_t)(number & 15);
    return first;
}

/* Most 32-bit encodings of both sets have these in the same bits. */
static struct indexing indexing_of(uint32_t word)
{
    return (struct indexing){bits(word, 24, 1), bits(word, 23, 1), bits(word, 21, 1)};
}

static instruction transfer_many(bool is_load, uint32_t base, uint32_t mask, struct indexing how)
{
    instruction out = {.effect = is_load ? SPC_ARM_LOAD : SPC_ARM_STORE, .source = (uint8_t)base};
    for (; mask; mask &= mask - 1)
        out.list[out.list_size++] = (uint8_t)__builtin_ctz(mask);
    const uint32_t size = 4U * out.list_size;
    out.offset = (how.is_up ? 0 : 0 - size) + (how.is_before == how.is_up ? 4 : 0);
    out.writeback = how.writes_back ? negated_unless(how.is_up, size) : 0;
    return out;
}

static instruction decode_many(uint32_t word)
{
    return transfer_many(bits(word, 20, 1), bits(word, 16, 4), bits(word, 0, 16),
                         indexing_of(word));
}

/* vpush and vpop, among others. */
static bool moves_floats(uint32_t word)
{
    return (word & 0x0e200e00) == 0x0c200a00;
}

static instruction decode_floats(uint32_t word)
{
    const uint32_t base = bits(word, 16, 4);
    return set(base, base, negated_unless(bits(word, 23, 1), 4 * bits(word, 0, 8)));
}

static instruction decode_arm_data(uint32_t word)
{
    enum {
        SUB = 2,
        ADD = 4,
        MOV = 13
    };
    const uint32_t operation = bits(word, 21, 4), target = bits(word, 12, 4);
    const bool has_constant = bits(word, 25, 1);
    const bool is_comparison = operation >> 2 == 2,
               is_other = !has_constant && (word & 0x90) == 0x90;
    if (is_comparison || is_other)
        return plain(SPC_ARM_NOTHING, 0);
    if (has_constant && (operation == ADD || operation == SUB))
        return set(
            target, bits(word, 16, 4),
            negated_unless(operation == ADD, rotate_right(bits(word, 0, 8), 2 * bits(word, 8, 4))));
    if (!has_constant && operation == MOV && bits(word, 4, 8) == 0)
        return set(target, bits(word, 0, 4), 0);
    return clobber(target);
}

static instruction decode_arm(uint32_t word)
{
    const uint32_t base = bits(word, 16, 4), number = bits(word, 12, 4);
    if (bits(word, 28, 4) > ALWAYS)
        return plain(bits(word, 25, 3) == 5 ? SPC_ARM_CALL : SPC_ARM_NOTHING, 0);
    if (bits(word, 25, 3) == 5)
        return plain(bits(word, 24, 1) ? SPC_ARM_CALL : SPC_ARM_BRANCH,
                     ARM_PC_LEAD + 4 * extend_sign(bits(word, 0, 24), 24));
    if ((word & 0x0fffffd0) == 0x012fff10) /* bx, blx */
        return bits(word, 5, 1) ? plain(SPC_ARM_CALL, 0) : set(PC, bits(word, 0, 4), 0);
    if (bits(word, 25, 3) == 4)
        return decode_many(word);
    if ((word & 0x0e400000) == 0x04000000) /* ldr, str */
        return transfer(bits(word, 20, 1), base, number, bits(word, 0, 12), indexing_of(word));
    if ((word & 0x0e500010) == 0x06100000) /* ldr with an index register */
        return clobber(number);
    if ((word & 0x0e5000d0) == 0x004000d0) /* ldrd, strd */
        return with_second(transfer(!bits(word, 5, 1), base, number,
                                    bits(word, 8, 4) << 4 | bits(word, 0, 4), indexing_of(word)),
                           number + 1);
    if ((word & 0x0ff000f0) == 0x07f000f0 || (word & 0x0ff000f0) == 0x01200070) /* udf, bkpt */
        return plain(SPC_ARM_DEAD_END, 0);
    if (moves_floats(word))
        return decode_floats(word);
    return bits(word, 26, 2) == 0 ? decode_arm_data(word) : plain(SPC_ARM_NOTHING, 0);
}

spc_arm_instruction spc_arm_decode(spc_cursor *code)
{
    const uint32_t word = spc_cursor_u32(code);
    instruction out = decode_arm(word);
    out.size = 4;
    out.looks_like_data = word >> 24 == 0 || word >> 24 == 0xff;
    out.is_conditional = bits(word, 28, 4) < ALWAYS;
    return out;
}

/* The 16-bit instructions from 0xb000 to 0xbfff. */
static instruction decode_thumb_miscellany(uint32_t half)
{
    const bool is_pop = bits(half, 11, 1);
    if ((half & 0xff00) == 0xb000)
        return set(SP, SP, negated_unless(!bits(half, 7, 1), 4 * bits(half, 0, 7)));
    if ((half & 0xf600) == 0xb400)
        return transfer_many(is_pop, SP, bits(half, 0, 8) | bits(half, 8, 1) << (is_pop ? PC : LR),
                             (struct indexing){!is_pop, is_pop, true});
    if ((half & 0xf500) == 0xb100) /* cbz, cbnz */
        return branch_if(THUMB_PC_LEAD + (bits(half, 9, 1) << 6 | bits(half, 3, 5) << 1));
    if ((half & 0xff00) == 0xbf00 && bits(half, 0, 4))
        return plain(SPC_ARM_IF_THEN, 4 - (uint32_t)__builtin_ctz(half));
    return plain((half & 0xff00) == 0xbe00 ? SPC_ARM_DEAD_END : SPC_ARM_NOTHING, 0);
}

static instruction decode_thumb_short(uint32_t half)
{
    const uint32_t low = bits(half, 8, 3), byte = bits(half, 0, 8);
    const uint32_t any = bits(half, 7, 1) << 3 | bits(half, 0, 3);
    if ((half & 0xfc00) == 0x1c00) /* adds and subs of 3 bits */
        return set(bits(half, 0, 3), bits(half, 3, 3),
                   negated_unless(!bits(half, 9, 1), bits(half, 6, 3)));
    if ((half & 0xf000) == 0x3000) /* adds and subs of 8 bits */
        return set(low, low, negated_unless(!bits(half, 11, 1), byte));
    if ((half & 0xff00) == 0x4400) /* add of a register */
        return clobber(any);
    if ((half & 0xff00) == 0x4600) /* mov */
        return set(any, bits(half, 3, 4), 0);
    if ((half & 0xff00) == 0x4700) /* bx, blx */
        return bits(half, 7, 1) ? plain(SPC_ARM_CALL, 0) : set(PC, bits(half, 3, 4), 0);
    if ((half & 0xf000) == 0x9000) /* ldr and str on the stack */
        return transfer(bits(half, 11, 1), SP, low, 4 * byte, (struct indexing){true, true, false});
    if ((half & 0xf800) == 0xa800) /* add to sp, into another register */
        return set(low, SP, 4 * byte);
    if ((half & 0xf000) == 0xb000)
        return decode_thumb_miscellany(half);
    if ((half & 0xf000) == 0xd000 && bits(half, 8, 4) < ALWAYS)
        return branch_if(THUMB_PC_LEAD + 2 * extend_sign(byte, 8));
    if ((half & 0xf800) == 0xe000)
        return plain(SPC_ARM_BRANCH, THUMB_PC_LEAD + 2 * extend_sign(bits(half, 0, 11), 11));
    return plain((half & 0xff00) == 0xde00 ? SPC_ARM_DEAD_END : SPC_ARM_NOTHING, 0);
}

static instruction decode_thumb_branch(uint32_t word)
{
    const uint32_t sign = bits(word, 26, 1), j1 = bits(word, 13, 1), j2 = bits(word, 11, 1);
    const uint32_t low = bits(word, 0, 11);
    if (bits(word, 14, 1))
        return plain(SPC_ARM_CALL, 0);
    if (bits(word, 12, 1)) {
        const uint32_t high = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
        const uint32_t halves = high << 21 | bits(word, 16, 10) << 11 | low;
        return plain(SPC_ARM_BRANCH, THUMB_PC_LEAD + 2 * extend_sign(halves, 24));
    }
    if (bits(word, 22, 4) >= ALWAYS)
        return plain((word & 0xfff0f000) == 0xf7f0a000 ? SPC_ARM_DEAD_END : SPC_ARM_NOTHING, 0);
    const uint32_t halves = sign << 19 | j2 << 18 | j1 << 17 | bits(word, 16, 6) << 11 | low;
    return branch_if(THUMB_PC_LEAD + 2 * extend_sign(halves, 20));
}

static uint32_t expand_thumb_constant(uint32_t packed)
{
    static const uint32_t patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
    if (packed >> 10)
        return rotate_right(0x80 | bits(packed, 0, 7), packed >> 7);
    return bits(packed, 0, 8) * patterns[packed >> 8];
}

static instruction decode_thumb_data(uint32_t word)
{
    const uint32_t target = bits(word, 8, 4), source = bits(word, 16, 4);
    const uint32_t constant = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | bits(word, 0, 8);
    const uint32_t with_constant = word & 0xfbe00000;
    if (target == PC) /* A comparison. */
        return plain(SPC_ARM_NOTHING, 0);
    if (with_constant == 0xf1000000 || with_constant == 0xf1a00000) /* add, sub */
        return set(target, source,
                   negated_unless(with_constant == 0xf1000000, expand_thumb_constant(constant)));
    if (with_constant == 0xf2000000 || with_constant == 0xf2a00000) /* addw, subw */
        return set(target, source, negated_unless(with_constant == 0xf2000000, constant));
    if ((word & 0xffef70f0) == 0xea4f0000) /* mov */
        return set(target, bits(word, 0, 4), 0);
    return clobber(target);
}

static instruction decode_thumb_word_transfer(uint32_t word)
{
    const uint32_t base = bits(word, 16, 4), number = bits(word, 12, 4);
    const bool is_load = bits(word, 20, 1);
    if (bits(word, 23, 1))
        return transfer(is_load, base, number, bits(word, 0, 12),
                        (struct indexing){true, true, false});
    if (base != PC && bits(word, 11, 1))
        return transfer(is_load, base, number, bits(word, 0, 8),
                        (struct indexing){bits(word, 10, 1), bits(word, 9, 1), bits(word, 8, 1)});
    return is_load ? clobber(number) : plain(SPC_ARM_NOTHING, 0);
}

static instruction decode_thumb_long(uint32_t word)
{
    if ((word & 0xfe400000) == 0xe8000000)
        return decode_many(word);
    if ((word & 0xfff0ffe0) == 0xe8d0f000) /* tbb, tbh */
        return bits(word, 16, 4) == PC ? plain(SPC_ARM_SWITCH, 1 + bits(word, 4, 1)) : clobber(PC);
    if ((word & 0xfe400000) == 0xe8400000 && (word & 0x01200000)) /* ldrd, strd */
        return with_second(transfer(bits(word, 20, 1), bits(word, 16, 4), bits(word, 12, 4),
                                    4 * bits(word, 0, 8), indexing_of(word)),
                           bits(word, 8, 4));
    if ((word & 0xf8008000) == 0xf0008000)
        return decode_thumb_branch(word);
    if ((word & 0xf8008000) == 0xf0000000 || (word & 0xfe000000) == 0xea000000)
        return decode_thumb_data(word);
    if ((word & 0xff600000) == 0xf8400000)
        return decode_thumb_word_transfer(word);
    if (bits(word, 28, 4) == ALWAYS && moves_floats(word))
        return decode_floats(word);
    return plain(SPC_ARM_NOTHING, 0);
}

spc_arm_instruction spc_thumb_decode(spc_cursor *code)
{
    const uint32_t half = spc_cursor_u16(code);
    const bool is_long = half >= 0xe800;
    instruction out =
        is_long ? decode_thumb_long(half << 16 | spc_cursor_u16(code)) : decode_thumb_short(half);
    out.size = is_long ? 4 : 2;
    out.looks_like_data = half < 0x100 || half >= 0xffc0 || half == 0xbf00;
    return out;
}
