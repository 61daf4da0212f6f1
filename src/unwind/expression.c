#include "unwind/expression.h"

#include "binaries/cfi.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 1024
};

struct evaluation {
    const spc_arch *arch;
    spc_machine *machine;
    spc_cursor whole, rest; /* Of the expression. */
    uint64_t stack[MAX_DEPTH];
    unsigned depth;
    bool failed;
};

static void push(struct evaluation *run, uint64_t value)
{
    if (run->depth == MAX_DEPTH)
        run->failed = true;
    else
        run->stack[run->depth++] = spc_machine_wrap(run->machine, value);
}

static uint64_t peek(struct evaluation *run, uint64_t below_top)
{
    run->failed |= below_top >= run->depth;
    return below_top < run->depth ? run->stack[run->depth - 1 - below_top] : 0;
}

static uint64_t pop(struct evaluation *run)
{
    uint64_t value = peek(run, 0);
    run->depth -= run->depth > 0;
    return value;
}

static int64_t as_signed(const struct evaluation *run, uint64_t value)
{
    return run->machine->word_size == 8 ? (int64_t)value : (int32_t)(uint32_t)value;
}

static void push_register(struct evaluation *run, uint64_t dwarf_number, bool has_offset)
{
    const unsigned number = spc_arch_register(run->arch, dwarf_number);
    const uint64_t offset = has_offset ? (uint64_t)spc_cfi_read_signed(&run->rest) : 0;
    if (spc_machine_knows(run->machine, number))
        push(run, run->machine->registers[number] + offset);
    else
        run->failed = true;
}

static void dereference(struct evaluation *run, uint64_t size)
{
    uint64_t address = pop(run), value = 0;
    run->failed |= size > 8 || !spc_machine_read(run->machine, address, (unsigned)size, &value);
    push(run, value);
}

static uint64_t combine(struct evaluation *run, uint8_t atom, uint64_t a, uint64_t b)
{
    int64_t signed_a = as_signed(run, a), signed_b = as_signed(run, b);
    switch (atom) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        if (b == 0)
            break;
        return signed_b == -1 ? 0 - a : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod:
        if (b == 0)
            break;
        return a % b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_a >> SPC_MIN(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return signed_a < signed_b;
    case DW_OP_le:
        return signed_a <= signed_b;
    case DW_OP_gt:
        return signed_a > signed_b;
    case DW_OP_ge:
        return signed_a >= signed_b;
    default:
        break;
    }
    run->failed = true;
    return 0;
}

/* Moves the top of the stack down by `places`. */
static void sink_top(struct evaluation *run, unsigned places)
{
    uint64_t top = peek(run, 0);
    peek(run, places);
    if (run->failed)
        return;
    uint64_t *target = &run->stack[run->depth - 1 - places];
    memmove(target + 1, target, places * sizeof *target);
    *target = top;
}

/* DW_OP_const1u to DW_OP_const8s: the sizes double, and every second one is signed. */
static void push_constant(struct evaluation *run, uint8_t atom)
{
    const unsigned index = atom - DW_OP_const1u, size = 1U << index / 2;
    const uint64_t sign = index % 2 ? (uint64_t)1 << (8 * size - 1) : 0;
    push(run, (spc_cursor_uint(&run->rest, size) ^ sign) - sign);
}

static void branch(struct evaluation *run, bool is_taken)
{
    const int16_t distance = (int16_t)spc_cursor_u16(&run->rest);
    if (!is_taken || run->rest.overrun)
        return;
    const uint64_t target = (uint64_t)(run->rest.at - run->whole.at + distance);
    run->rest = run->whole;
    spc_cursor_bytes(&run->rest, target);
}

static void apply(struct evaluation *run, uint8_t atom)
{
    uint64_t value;
    switch (atom) {
    case DW_OP_nop:
    case DW_OP_stack_value:
        break;
    case DW_OP_constu:
        push(run, spc_cursor_varint(&run->rest));
        break;
    case DW_OP_consts:
        push(run, (uint64_t)spc_cfi_read_signed(&run->rest));
        break;
    case DW_OP_regx:
    case DW_OP_bregx:
        push_register(run, spc_cursor_varint(&run->rest), atom == DW_OP_bregx);
        break;
    case DW_OP_deref:
        dereference(run, run->machine->word_size);
        break;
    case DW_OP_deref_size:
        dereference(run, spc_cursor_u8(&run->rest));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(run, peek(run, atom == DW_OP_over));
        break;
    case DW_OP_pick:
        push(run, peek(run, spc_cursor_u8(&run->rest)));
        break;
    case DW_OP_drop:
        pop(run);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        sink_top(run, atom == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_plus_uconst:
        push(run, pop(run) + spc_cursor_varint(&run->rest));
        break;
    case DW_OP_not:
        push(run, ~pop(run));
        break;
    case DW_OP_neg:
    case DW_OP_abs:
        value = pop(run);
        push(run, atom == DW_OP_neg || as_signed(run, value) < 0 ? 0 - value : value);
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        branch(run, atom == DW_OP_skip || pop(run));
        break;
    default:
        value = pop(run);
        push(run, combine(run, atom, pop(run), value));
    }
}

bool spc_expression_evaluate(spc_cursor expression, const spc_arch *arch, spc_machine *machine,
                             const uint64_t *cfa, uint64_t *result)
{
    struct evaluation run;
    run.arch = arch;
    run.machine = machine;
    run.whole = run.rest = expression;
    run.depth = 0;
    run.failed = false;
    if (cfa)
        push(&run, *cfa);
    for (unsigned steps = 0; spc_cursor_left(&run.rest) && !run.failed; steps++) {
        if (steps == MAX_STEPS)
            return false;
        const uint8_t atom = spc_cursor_u8(&run.rest);
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            push(&run, atom - DW_OP_lit0);
        else if (atom >= DW_OP_const1u && atom <= DW_OP_const8s)
            push_constant(&run, atom);
        else if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
            push_register(&run, atom - DW_OP_reg0, false);
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            push_register(&run, atom - DW_OP_breg0, true);
        else
            apply(&run, atom);
    }
    *result = peek(&run, 0);
    return !run.failed && !run.rest.overrun;
}
