#include "unwind/rule.h"

#include <dwarf.h>

const spc_rule spc_rule_no_info = {.kind = SPC_RULE_NO_INFO, .habit = SPC_HABIT_OWN_FRAME};
const spc_rule spc_rule_python_jit = {.kind = SPC_RULE_PYTHON_JIT};
const spc_rule spc_rule_missing_binary = {.kind = SPC_RULE_MISSING_BINARY};

struct draft {
    spc_arena *arena;
    spc_save *saves;
    spc_expression expressions[SPC_REGISTER_COUNT + 1];
    unsigned save_count, expression_count;
};

static bool fits_offset(uint64_t value)
{
    return (int64_t)value >= INT32_MIN && (int64_t)value <= INT32_MAX;
}

static const void *keep(spc_arena *arena, const void *items, size_t count, size_t item_size)
{
    void *copy = spc_arena_alloc(arena, count, item_size);
    return copy ? memcpy(copy, items, count * item_size) : NULL;
}

static spc_error *add_expression(struct draft *draft, const Dwarf_Op *operations, size_t count)
{
    const Dwarf_Op *copy = keep(draft->arena, operations, count, sizeof *operations);
    if (!copy)
        return spc_no_memory();
    draft->expressions[draft->expression_count++] = (spc_expression){copy, count};
    return NULL;
}

/* Whether the operations say CFA + offset, as libdw writes DW_CFA_offset. */
static bool is_cfa_offset(const Dwarf_Op *operations, size_t count, int32_t *offset)
{
    if (count == 0 || count > 2 || operations[0].atom != DW_OP_call_frame_cfa)
        return false;
    if (count == 2 &&
        (operations[1].atom != DW_OP_plus_uconst || !fits_offset(operations[1].number)))
        return false;
    *offset = count == 2 ? (int32_t)operations[1].number : 0;
    return true;
}

static bool names_register(uint8_t atom)
{
    return atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31);
}

static spc_error *add_save(struct draft *draft, unsigned number, const Dwarf_Op *operations,
                           size_t count)
{
    spc_save *save = &draft->saves[draft->save_count++];
    *save = (spc_save){(uint16_t)number, SPC_SAVE_AT_OFFSET, 0};
    if (is_cfa_offset(operations, count, &save->offset))
        return NULL;
    uint8_t last = operations[count - 1].atom;
    bool is_value = last == DW_OP_stack_value || names_register(last);
    save->kind = is_value ? SPC_SAVE_IS_EXPRESSION : SPC_SAVE_AT_EXPRESSION;
    save->offset = (int32_t)draft->expression_count;
    return add_expression(draft, operations, count);
}

/*
 * A register that libdw calls undefined is taken as unchanged: its default table says so even of
 * x86-64's rbx, and no caller's row asks for one that a call really destroys.
 */
static spc_error *add_other_saves(struct draft *draft, Dwarf_Frame *row, const spc_arch *arch,
                                  const spc_rule *rule)
{
    for (unsigned number = 0; number < arch->pc; number++) {
        Dwarf_Op scratch[3], *operations;
        size_t count;
        if (number == rule->return_column ||
            dwarf_frame_register(row, (int)number, scratch, &operations, &count) != 0 || count == 0)
            continue;
        bool is_cfa_itself = count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
                             operations[1].atom == DW_OP_stack_value;
        if (!(number == arch->sp && is_cfa_itself))
            SPC_TRY(add_save(draft, number, operations, count));
    }
    return NULL;
}

static spc_error *read_row(struct draft *draft, Dwarf_Frame *row, const spc_arch *arch,
                           spc_rule *rule)
{
    Dwarf_Op scratch[3], *cfa, *saved_return;
    size_t cfa_count, return_count;
    int column = dwarf_frame_info(row, NULL, NULL, &rule->is_signal_frame);
    if (column < 0 || column >= SPC_REGISTER_COUNT ||
        dwarf_frame_register(row, column, scratch, &saved_return, &return_count) != 0)
        return NULL;
    if (return_count == 0 && saved_return) {
        rule->kind = SPC_RULE_OUTERMOST;
        return NULL;
    }
    if (dwarf_frame_cfa(row, &cfa, &cfa_count) != 0 || cfa_count == 0)
        return NULL;
    if (cfa_count == 1 && cfa->atom == DW_OP_bregx && cfa->number < SPC_REGISTER_COUNT &&
        fits_offset(cfa->number2)) {
        rule->cfa_register = (uint8_t)cfa->number;
        rule->cfa_offset = (int32_t)cfa->number2;
    } else {
        SPC_TRY(add_expression(draft, cfa, cfa_count));
    }
    rule->return_column = (uint8_t)column;
    rule->saves_return_address = return_count > 0;
    if (rule->saves_return_address)
        SPC_TRY(add_save(draft, (unsigned)column, saved_return, return_count));
    SPC_TRY(add_other_saves(draft, row, arch, rule));
    bool is_simple = !draft->expression_count && rule->saves_return_address;
    rule->kind = is_simple ? SPC_RULE_SIMPLE : SPC_RULE_GENERAL;
    return NULL;
}

spc_error *spc_rule_compile(Dwarf_Frame *row, const spc_arch *arch, spc_arena *arena,
                            spc_rule_draft *out)
{
    struct draft draft = {arena, out->saves};
    spc_rule *rule = &out->rule;
    *rule =
        (spc_rule){.kind = SPC_RULE_BAD_INFO, .cfa_register = SPC_NO_REGISTER, .saves = out->saves};
    SPC_TRY(read_row(&draft, row, arch, rule));
    rule->save_count = (uint8_t)draft.save_count;
    if (draft.expression_count == 0)
        return NULL;
    rule->expressions =
        keep(arena, draft.expressions, draft.expression_count, sizeof *draft.expressions);
    return rule->expressions ? NULL : spc_no_memory();
}
