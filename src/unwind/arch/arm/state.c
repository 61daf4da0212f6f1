#include "unwind/arch/arm/arm.h"

enum {
    FIRST_CALLEE_SAVED = 4,
    LAST_CALLEE_SAVED = 11
};

void spc_arm_state_init(spc_arm_state *state)
{
    for (unsigned number = 0; number < SPC_ARM_REGISTERS; number++)
        state->registers[number] = (spc_arm_value){(uint8_t)number, false, 0};
    state->store_count = 0;
}

static bool is_address(spc_arm_value value)
{
    return value.base != SPC_NO_REGISTER && !value.is_loaded;
}

spc_arm_value spc_arm_add(spc_arm_value value, uint32_t offset)
{
    if (offset && !is_address(value))
        return SPC_ARM_UNKNOWN;
    value.offset += offset;
    return value;
}

static unsigned find_store(const spc_arm_state *state, spc_arm_value address)
{
    unsigned i = 0;
    while (i < state->store_count && (state->stores[i].address.base != address.base ||
                                      state->stores[i].address.offset != address.offset))
        i++;
    return i;
}

spc_arm_value spc_arm_load(const spc_arm_state *state, spc_arm_value address)
{
    if (!is_address(address))
        return SPC_ARM_UNKNOWN;
    const unsigned i = find_store(state, address);
    if (i < state->store_count)
        return state->stores[i].value;
    /* The stack pointer only moves down over words that were then stored. */
    if (address.base == SPC_ARM_SP && (int32_t)address.offset < 0)
        return SPC_ARM_UNKNOWN;
    address.is_loaded = true;
    return address;
}

/* Saved registers are stored before locals are, so the stores that do not fit are of no interest.
 */
void spc_arm_store(spc_arm_state *state, spc_arm_value address, spc_arm_value value)
{
    const unsigned i = find_store(state, address);
    if (!is_address(address) || i == SPC_COUNT(state->stores))
        return;
    state->store_count += i == state->store_count;
    state->stores[i].address = address;
    state->stores[i].value = value;
}

/* Returns whether the value is known. */
static bool add_save(spc_rule_draft *draft, unsigned number, spc_arm_value value, spc_arm_value cfa)
{
    if (value.is_loaded && value.base == cfa.base) {
        spc_draft_add_save(draft, number, SPC_SAVE_AT_OFFSET, (int32_t)(value.offset - cfa.offset));
        return true;
    }
    if (is_address(value) && value.base == number && value.offset == 0)
        return true;
    spc_draft_add_save(draft, number, SPC_SAVE_IN_REGISTER, SPC_NO_REGISTER);
    return false;
}

bool spc_arm_state_to_rule(const spc_arm_state *state, spc_rule_draft *draft)
{
    const spc_arm_value *registers = state->registers, sp = registers[SPC_ARM_SP];
    const bool is_signal_frame = sp.is_loaded;
    const spc_arm_value cfa = {sp.base, false, is_signal_frame ? 0 : sp.offset};
    if (!is_address(cfa) || (cfa.base == SPC_ARM_SP && (int32_t)cfa.offset < 0))
        return false;
    spc_rule *rule = &draft->rule;
    spc_draft_init(draft, SPC_RULE_BAD_INFO);
    rule->cfa_register = cfa.base;
    rule->cfa_offset = (int32_t)cfa.offset;
    rule->is_signal_frame = rule->interrupts_caller = is_signal_frame;
    rule->return_column = is_signal_frame ? SPC_ARM_PC : SPC_ARM_LR;
    if (!add_save(draft, rule->return_column, registers[SPC_ARM_PC], cfa))
        return false;
    const unsigned last = is_signal_frame ? SPC_ARM_LR : LAST_CALLEE_SAVED;
    for (unsigned number = FIRST_CALLEE_SAVED; number <= last; number++)
        add_save(draft, number, registers[number], cfa);
    spc_draft_finish(draft);
    return true;
}
