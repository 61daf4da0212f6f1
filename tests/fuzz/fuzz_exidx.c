/*
 * Any bytes are 32-bit Arm code at address 0, its .ARM.extab, and the stack. After the first byte,
 * which chooses an address and the instruction set, they start with two entries of .ARM.exidx.
 */
#include "any_stack.h"

#include "unwind/arch/arm/arm.h"

static spc_cursor read_code(void *code, uint32_t address)
{
    spc_cursor rest = *(spc_cursor *)code;
    spc_cursor_bytes(&rest, address);
    return rest;
}

static bool is_stub(void *code, uint32_t address)
{
    (void)code;
    return address % 64 == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spc_cursor bytes = spc_cursor_make(data, size, false);
    const uint8_t choice = spc_cursor_u8(&bytes);
    const spc_cursor index = spc_cursor_take(&bytes, 16);
    const spc_arm_tables tables = {index, bytes};
    const spc_arm_code code = {&tables, choice & 0x80, read_code, is_stub, &bytes};
    spc_rule_draft draft;
    spc_draft_init(&draft, SPC_RULE_NO_INFO);
    spc_arm_follow(&code, choice & 0x7f, &draft);
    unwind_any_stack(&spc_arch_arm, &draft.rule, bytes);
    return 0;
}
