#include "unwind/rule.h"

const spc_rule spc_rule_no_info = {.kind = SPC_RULE_NO_INFO, .habit = SPC_HABIT_OWN_FRAME};
const spc_rule spc_rule_jvm_code = {
    .kind = SPC_RULE_NO_INFO, .habit = SPC_HABIT_OWN_FRAME, .is_inferred = true};
const spc_rule spc_rule_python_jit = {.kind = SPC_RULE_PYTHON_JIT};
const spc_rule spc_rule_missing_binary = {.kind = SPC_RULE_MISSING_BINARY};
const spc_rule spc_rule_signal_page = {.kind = SPC_RULE_UNKNOWABLE, .is_signal_frame = true};

void spc_draft_add_save(spc_rule_draft *draft, unsigned number, spc_save_kind kind, int32_t operand)
{
    spc_rule *rule = &draft->rule;
    rule->saves_return_address |= number == rule->return_column;
    draft->saves[rule->save_count++] = (spc_save){(uint16_t)number, (uint16_t)kind, operand};
}

void spc_draft_finish(spc_rule_draft *draft)
{
    spc_rule *rule = &draft->rule;
    bool is_simple = rule->saves_return_address && rule->cfa_register != SPC_NO_REGISTER;
    for (unsigned i = 0; i < rule->save_count; i++)
        is_simple &= draft->saves[i].kind == SPC_SAVE_AT_OFFSET;
    rule->kind = is_simple ? SPC_RULE_SIMPLE : SPC_RULE_GENERAL;
}
