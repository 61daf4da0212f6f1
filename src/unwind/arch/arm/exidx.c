/* Reads .ARM.exidx and .ARM.extab, as the Exception Handling ABI for the Arm Architecture has it.
 */
#include "unwind/arch/arm/arm.h"

enum {
    INDEX_ENTRY_SIZE = 8,
    CANNOT_UNWIND = 1,
    FINISH = 0xb0
};

#define IS_COMPACT 0x80000000U

/* Opcodes are packed into words, from the high byte down. */
struct opcodes {
    uint32_t word;
    unsigned left_in_word;
    spc_cursor rest;
};

/* An offset of 31 bits, from the word's own address. */
static uint32_t follow_offset(uint32_t word, uint64_t place)
{
    return (uint32_t)place + ((word & 0x7fffffff) | (word & 0x40000000) << 1);
}

/* Gives the second word of the last entry that starts at or below an address, and its place. */
static uint32_t find_entry(const spc_arm_tables *tables, uint32_t address, uint64_t *place)
{
    uint32_t found = CANNOT_UNWIND;
    size_t low = 0, high = spc_cursor_left(&tables->index) / INDEX_ENTRY_SIZE;
    while (low < high) {
        const size_t middle = low + (high - low) / 2, offset = middle * INDEX_ENTRY_SIZE;
        spc_cursor entry = tables->index;
        spc_cursor_bytes(&entry, offset);
        if ((follow_offset(spc_cursor_u32(&entry), tables->index_address + offset) & ~1U) >
            address) {
            high = middle;
            continue;
        }
        found = spc_cursor_u32(&entry);
        *place = tables->index_address + offset + 4;
        low = middle + 1;
    }
    return found;
}

static bool find_opcodes(const spc_arm_tables *tables, uint32_t word, uint64_t place,
                         struct opcodes *out)
{
    spc_cursor rest = tables->entries;
    if (word & IS_COMPACT) {
        rest = spc_cursor_take(&rest, 0);
    } else {
        spc_cursor_bytes(&rest, follow_offset(word, place) - tables->entries_address);
        word = spc_cursor_u32(&rest);
    }
    unsigned more_words = 0, count = 3;
    if (!(word & IS_COMPACT)) {
        /* That was a personality routine. Those of gcc and LLVM keep their opcodes after it. */
        word = spc_cursor_u32(&rest);
        more_words = word >> 24;
    } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
        more_words = word >> 16 & 0xff;
        count = 2;
    } else if (word >> 24 != 0x80) {
        return false;
    }
    *out = (struct opcodes){word, count, spc_cursor_take_array(&rest, more_words, 4)};
    return !rest.overrun;
}

/* Past the end, it gives FINISH and the cursor overruns. */
static uint8_t next_byte(struct opcodes *opcodes)
{
    if (!opcodes->left_in_word) {
        opcodes->word = spc_cursor_u32(&opcodes->rest);
        if (opcodes->rest.overrun)
            return FINISH;
        opcodes->left_in_word = 4;
    }
    return (uint8_t)(opcodes->word >> 8 * --opcodes->left_in_word);
}

static uint32_t next_number(struct opcodes *opcodes)
{
    uint32_t value = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; shift < 32 && (byte & 0x80); shift += 7) {
        byte = next_byte(opcodes);
        value |= (uint32_t)(byte & 0x7f) << shift;
    }
    return value;
}

/* What an opcode does: it pops a set of registers, and then skips bytes. */
struct step {
    uint32_t popped, skipped;
};

/* These pop registers of the coprocessors, or a pointer authentication code. */
static bool decode_skip(struct opcodes *opcodes, uint8_t opcode, struct step *step)
{
    const bool has_range = opcode == 0xb3 || opcode == 0xc6 || opcode == 0xc8 || opcode == 0xc9;
    const uint32_t doubles = 1 + (has_range ? next_byte(opcodes) & 0x0fU : opcode & 7U);
    if (opcode == 0xb4 || opcode == 0xb5)
        step->skipped = opcode == 0xb4 ? 4 : 0;
    else if (opcode == 0xc7)
        step->skipped = 4 * (uint32_t)__builtin_popcount(next_byte(opcodes) & 0x0f);
    else if (opcode == 0xb3 || (opcode & 0xf8) == 0xb8)
        step->skipped = 8 * doubles + 4;
    else if (has_range || (opcode & 0xe8) == 0xc0)
        step->skipped = 8 * doubles;
    else
        return false;
    return true;
}

static bool decode(struct opcodes *opcodes, uint8_t opcode, struct step *step)
{
    if (opcode < 0x80) {
        const uint32_t size = 4 * (opcode & 0x3fU) + 4;
        step->skipped = opcode < 0x40 ? size : 0 - size;
    } else if (opcode < 0x90) {
        step->popped = ((opcode & 0x0fU) << 8 | next_byte(opcodes)) << 4;
        return step->popped != 0;
    } else if (opcode >= 0xa0 && opcode < 0xb0) {
        step->popped = ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1U << SPC_ARM_LR : 0);
    } else if (opcode == 0xb1) {
        step->popped = next_byte(opcodes);
        return step->popped && step->popped < 0x10;
    } else if (opcode == 0xb2) {
        step->skipped = 0x204 + 4 * next_number(opcodes);
    } else {
        return decode_skip(opcodes, opcode, step);
    }
    return true;
}

static void apply(spc_arm_state *state, struct step step)
{
    spc_arm_value sp = state->registers[SPC_ARM_SP];
    for (uint32_t rest = step.popped; rest; rest &= rest - 1) {
        state->registers[__builtin_ctz(rest)] = spc_arm_load(state, sp);
        sp = spc_arm_add(sp, 4);
    }
    if (!(step.popped >> SPC_ARM_SP & 1))
        state->registers[SPC_ARM_SP] = spc_arm_add(sp, step.skipped);
}

spc_arm_entry_result spc_arm_run_entry(const spc_arm_tables *tables, uint32_t address,
                                       spc_arm_state *state)
{
    uint64_t place = 0;
    const uint32_t word = find_entry(tables, address, &place);
    struct opcodes opcodes;
    if (word == CANNOT_UNWIND)
        return SPC_ARM_NO_ENTRY;
    if (!find_opcodes(tables, word, place, &opcodes))
        return SPC_ARM_BAD_ENTRY;
    uint32_t popped = 0;
    for (uint8_t opcode; (opcode = next_byte(&opcodes)) != FINISH;) {
        struct step step = {0};
        if ((opcode & 0xf0) == 0x90 && opcode != 0x90 + SPC_ARM_SP && opcode != 0x90 + SPC_ARM_PC)
            state->registers[SPC_ARM_SP] = state->registers[opcode & 0x0f];
        else if (decode(&opcodes, opcode, &step) && !opcodes.rest.overrun)
            apply(state, step);
        else
            return SPC_ARM_BAD_ENTRY;
        popped |= step.popped;
    }
    if (!(popped >> SPC_ARM_PC & 1))
        state->registers[SPC_ARM_PC] = state->registers[SPC_ARM_LR];
    return popped == 0xffff ? SPC_ARM_LEFT_SIGNAL_FRAME : SPC_ARM_RETURNED;
}
