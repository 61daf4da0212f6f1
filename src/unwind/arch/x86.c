/* Tells what an x86 instruction does to the stack, for both word sizes. */
#include "unwind/arch.h"

/* Steps over a ModRM byte, with its SIB byte and displacement. Returns its middle field. */
static unsigned skip_operand(spc_cursor *code)
{
    const unsigned modrm = spc_cursor_u8(code), mode = modrm >> 6;
    const unsigned base = (mode != 3 && (modrm & 7) == 4 ? spc_cursor_u8(code) : modrm) & 7;
    if (mode == 1)
        spc_cursor_u8(code);
    else if (mode == 2 || (mode == 0 && base == 5))
        spc_cursor_u32(code);
    return modrm >> 3 & 7;
}

static spc_effect_kind read_instruction(spc_cursor *code, uint8_t opcode)
{
    if ((opcode & 0xf0) == 0x50) /* push and pop of a register */
        return SPC_EFFECT_FRAME;
    switch (opcode) {
    case 0xc2:
    case 0xc3:
        return SPC_EFFECT_RETURN;
    case 0xe8:
        spc_cursor_u32(code);
        return SPC_EFFECT_CALL;
    case 0xff: {
        const unsigned operation = skip_operand(code);
        return operation == 2   ? SPC_EFFECT_CALL
               : operation == 6 ? SPC_EFFECT_FRAME
                                : SPC_EFFECT_NONE;
    }
    case 0x68: /* push of a constant */
    case 0x6a:
        spc_cursor_bytes(code, opcode == 0x68 ? 4 : 1);
        return SPC_EFFECT_FRAME;
    case 0x9c: /* pushf, popf, leave */
    case 0x9d:
    case 0xc9:
        return SPC_EFFECT_FRAME;
    case 0x81: /* add, sub and and of a constant, among others */
    case 0x83:
        skip_operand(code);
        spc_cursor_bytes(code, opcode == 0x81 ? 4 : 1);
        return SPC_EFFECT_FRAME;
    case 0x01: /* add, sub, mov, lea, pop */
    case 0x29:
    case 0x89:
    case 0x8b:
    case 0x8d:
    case 0x8f:
        skip_operand(code);
        return SPC_EFFECT_FRAME;
    default:
        return SPC_EFFECT_NONE;
    }
}

spc_effect spc_x86_read_effect(spc_cursor code, bool has_rex)
{
    const uint8_t *start = code.at;
    uint8_t opcode = spc_cursor_u8(&code);
    /* Branches may have the prefixes rep, bnd and notrack. The linker pads a call with addr32. */
    while (opcode == 0xf3 || opcode == 0xf2 || opcode == 0x3e || opcode == 0x67)
        opcode = spc_cursor_u8(&code);
    if (has_rex && (opcode & 0xf0) == 0x40)
        opcode = spc_cursor_u8(&code);
    const spc_effect_kind kind = read_instruction(&code, opcode);
    return (spc_effect){(uint8_t)(code.overrun ? SPC_EFFECT_NONE : kind),
                        (uint8_t)(code.at - start)};
}
