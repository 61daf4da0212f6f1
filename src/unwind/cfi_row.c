/*
 * CFI is a table with a row for each address, stored as instructions that change one row into the
 * next. This runs them up to an address, and makes a rule of that row.
 */
#include "unwind/rule.h"

#include <dwarf.h>

enum {
    /* Compilers remember one row at a time. */
    MAX_REMEMBERED = 16,
    /* Beside the kinds of save. */
    UNDEFINED = SPC_SAVE_IS_EXPRESSION + 1,
    /* The operand that the commonest instructions have in their first byte. */
    INLINE_OPERAND = 0x3f
};

struct row {
    uint64_t cfa_register; /* DWARF's number. */
    int64_t cfa_offset;
    int32_t cfa_expression; /* Its place, or 0. */
    uint64_t changed;       /* A bit for each register that has an entry in `saves`. */
    spc_save saves[SPC_MAX_REGISTERS];
};

struct run {
    const spc_arch *arch;
    const spc_cfi *cfi;
    const spc_cie *cie;
    spc_cursor code;
    uint64_t address;
    bool has_failed;
    unsigned depth;
    struct row row, initial, remembered[MAX_REMEMBERED];
};

static bool fits_operand(int64_t value)
{
    return value >= INT32_MIN && value <= INT32_MAX;
}

static void set_save(struct run *run, uint64_t dwarf_number, unsigned kind, int64_t operand)
{
    const unsigned number = spc_arch_register(run->arch, dwarf_number);
    if (number == SPC_NO_REGISTER)
        return;
    run->has_failed |= !fits_operand(operand);
    run->row.changed |= (uint64_t)1 << number;
    run->row.saves[number] = (spc_save){(uint16_t)number, (uint16_t)kind, (int32_t)operand};
}

/* `from` is NULL to say that the register is unchanged. */
static void reset_save(struct run *run, uint64_t dwarf_number, const struct row *from)
{
    const unsigned number = spc_arch_register(run->arch, dwarf_number);
    if (number == SPC_NO_REGISTER)
        return;
    const uint64_t bit = (uint64_t)1 << number;
    run->row.changed &= ~bit;
    if (from && (from->changed & bit)) {
        run->row.changed |= bit;
        run->row.saves[number] = from->saves[number];
    }
}

static int64_t read_scaled(struct run *run, bool is_signed)
{
    uint64_t value =
        is_signed ? (uint64_t)spc_cfi_read_signed(&run->code) : spc_cursor_varint(&run->code);
    return (int64_t)(value * (uint64_t)run->cie->data_alignment);
}

static void set_offset(struct run *run, uint64_t dwarf_number, spc_save_kind kind, int64_t offset)
{
    set_save(run, dwarf_number, kind, (int64_t)((uint64_t)offset + run->arch->cfa_bias));
}

/* Steps over an expression, and returns its place. */
static int32_t skip_expression(struct run *run)
{
    const ptrdiff_t place = run->code.at - run->cfi->bytes.at;
    spc_cursor_bytes(&run->code, spc_cursor_varint(&run->code));
    run->has_failed |= !fits_operand(place);
    return (int32_t)place;
}

/* Runs an instruction whose first operand is the register that it describes. */
static void describe_register(struct run *run, uint8_t opcode)
{
    const uint64_t number = spc_cursor_varint(&run->code);
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_offset(run, number, SPC_SAVE_AT_OFFSET,
                   read_scaled(run, opcode == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        set_offset(run, number, SPC_SAVE_AT_OFFSET,
                   (int64_t)(0 - (uint64_t)read_scaled(run, false)));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_offset(run, number, SPC_SAVE_IS_OFFSET,
                   read_scaled(run, opcode == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        reset_save(run, number, &run->initial);
        break;
    case DW_CFA_same_value:
        reset_save(run, number, NULL);
        break;
    case DW_CFA_undefined:
        set_save(run, number, UNDEFINED, 0);
        break;
    case DW_CFA_register:
        set_save(run, number, SPC_SAVE_IN_REGISTER,
                 spc_arch_register(run->arch, spc_cursor_varint(&run->code)));
        break;
    case DW_CFA_expression:
        set_save(run, number, SPC_SAVE_AT_EXPRESSION, skip_expression(run));
        break;
    case DW_CFA_val_expression:
        set_save(run, number, SPC_SAVE_IS_EXPRESSION, skip_expression(run));
        break;
    default:
        run->has_failed = true;
    }
}

static void describe_cfa(struct run *run, uint8_t opcode)
{
    struct row *row = &run->row;
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
        row->cfa_register = spc_cursor_varint(&run->code);
        row->cfa_expression = 0;
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        row->cfa_offset = (int64_t)spc_cursor_varint(&run->code);
    else if (opcode != DW_CFA_def_cfa_register)
        row->cfa_offset = read_scaled(run, true);
}

static void run_extended(struct run *run, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* aarch64 signs here. The unwinder always strips signatures. */
        break;
    case DW_CFA_GNU_args_size:
        spc_cursor_varint(&run->code);
        break;
    case DW_CFA_set_loc:
        run->address = spc_cfi_read_address(run->cfi, &run->code, run->cie->address_encoding);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        run->address += run->cie->code_alignment *
                        spc_cursor_uint(&run->code, (size_t)1 << (opcode - DW_CFA_advance_loc1));
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        describe_cfa(run, opcode);
        break;
    case DW_CFA_def_cfa_expression:
        run->row.cfa_expression = skip_expression(run);
        break;
    case DW_CFA_remember_state:
        run->has_failed |= run->depth == MAX_REMEMBERED;
        if (!run->has_failed)
            run->remembered[run->depth++] = run->row;
        break;
    case DW_CFA_restore_state:
        run->has_failed |= run->depth == 0;
        if (!run->has_failed)
            run->row = run->remembered[--run->depth];
        break;
    default:
        describe_register(run, opcode);
    }
}

static void run_up_to(struct run *run, spc_cursor code, uint64_t address)
{
    run->code = code;
    while (spc_cursor_left(&run->code) && run->address <= address && !run->has_failed) {
        const uint8_t opcode = spc_cursor_u8(&run->code), operand = opcode & INLINE_OPERAND;
        if (opcode - operand == DW_CFA_advance_loc)
            run->address += operand * run->cie->code_alignment;
        else if (opcode - operand == DW_CFA_offset)
            set_offset(run, operand, SPC_SAVE_AT_OFFSET, read_scaled(run, false));
        else if (opcode - operand == DW_CFA_restore)
            reset_save(run, operand, &run->initial);
        else
            run_extended(run, opcode);
    }
    run->has_failed |= run->code.overrun;
}

/* An undefined register is taken as unchanged: no caller's row asks for one that calls destroy. */
static void add_saves(spc_rule_draft *draft, const struct run *run, uint64_t registers)
{
    for (registers &= run->row.changed; registers; registers &= registers - 1) {
        const spc_save *save = &run->row.saves[__builtin_ctzll(registers)];
        if (save->kind == SPC_SAVE_AT_EXPRESSION || save->kind == SPC_SAVE_IS_EXPRESSION)
            draft->rule.expressions = &run->cfi->bytes;
        if (save->kind != UNDEFINED)
            spc_draft_add_save(draft, save->number, save->kind, save->operand);
    }
}

static bool set_cfa(spc_rule *rule, const struct run *run)
{
    const struct row *row = &run->row;
    if (row->cfa_expression) {
        rule->cfa_register = SPC_NO_REGISTER;
        rule->cfa_offset = row->cfa_expression;
        rule->expressions = &run->cfi->bytes;
        return true;
    }
    const int64_t offset = (int64_t)((uint64_t)row->cfa_offset - run->arch->cfa_bias);
    rule->cfa_register = (uint8_t)spc_arch_register(run->arch, row->cfa_register);
    rule->cfa_offset = (int32_t)offset;
    return rule->cfa_register != SPC_NO_REGISTER && fits_operand(offset);
}

static void make_rule(spc_rule_draft *draft, const struct run *run)
{
    const spc_arch *arch = run->arch;
    spc_rule *rule = &draft->rule;
    const unsigned column = spc_arch_register(arch, run->cie->return_column);
    if (run->has_failed || column == SPC_NO_REGISTER)
        return;
    const uint64_t return_bit = (uint64_t)1 << column;
    if (run->row.changed & return_bit ? run->row.saves[column].kind == UNDEFINED
                                      : arch->link == SPC_NO_REGISTER) {
        rule->kind = SPC_RULE_OUTERMOST;
        return;
    }
    if (!set_cfa(rule, run))
        return;
    rule->return_column = (uint8_t)column;
    rule->is_signal_frame = rule->interrupts_caller = run->cie->is_signal_frame;
    add_saves(draft, run, return_bit);
    /* s390x saves its stack pointer as well, perhaps in a float that perf recorded stale. */
    const uint64_t implied = arch->cfa_bias && !rule->is_signal_frame ? (uint64_t)1 << arch->sp : 0;
    add_saves(draft, run, ~(return_bit | implied));
    spc_draft_finish(draft);
    if (arch->amend_rule)
        arch->amend_rule(rule);
}

void spc_draft_from_cfi(spc_rule_draft *draft, const spc_arch *arch, const spc_cfi *cfi,
                        const spc_fde *fde, uint64_t address)
{
    struct run run; /* Its remembered rows are too large to clear each time. */
    run.arch = arch;
    run.cfi = cfi;
    run.cie = &fde->cie;
    run.address = fde->start;
    run.has_failed = false;
    run.depth = 0;
    run.row = (struct row){.cfa_register = UINT64_MAX};
    run.initial.changed = 0;
    run_up_to(&run, fde->cie.instructions, address);
    run.initial = run.row;
    run_up_to(&run, fde->instructions, address);
    spc_draft_init(draft, SPC_RULE_BAD_INFO);
    make_rule(draft, &run);
}
