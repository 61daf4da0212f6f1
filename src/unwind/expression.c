#include "unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 1024,
    BRANCH_SIZE = 3
};

struct evaluation {
    spc_machine *machine;
    const uint64_t *cfa;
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

static void push_register(struct evaluation *run, uint64_t number, uint64_t offset)
{
    if (number < SPC_REGISTER_COUNT && spc_machine_knows(run->machine, (unsigned)number))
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

static void apply(struct evaluation *run, const Dwarf_Op *operation)
{
    uint64_t value;
    switch (operation->atom) {
    case DW_OP_nop:
    case DW_OP_stack_value:
        break;
    case DW_OP_call_frame_cfa:
        run->failed |= !run->cfa;
        push(run, run->cfa ? *run->cfa : 0);
        break;
    case DW_OP_regx:
        push_register(run, operation->number, 0);
        break;
    case DW_OP_bregx:
        push_register(run, operation->number, operation->number2);
        break;
    case DW_OP_deref:
        dereference(run, run->machine->word_size);
        break;
    case DW_OP_deref_size:
        dereference(run, operation->number);
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(run, peek(run, operation->atom == DW_OP_over));
        break;
    case DW_OP_pick:
        push(run, peek(run, operation->number));
        break;
    case DW_OP_drop:
        pop(run);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        sink_top(run, operation->atom == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_plus_uconst:
        push(run, pop(run) + operation->number);
        break;
    case DW_OP_not:
        push(run, ~pop(run));
        break;
    case DW_OP_neg:
    case DW_OP_abs:
        value = pop(run);
        push(run, operation->atom == DW_OP_neg || as_signed(run, value) < 0 ? 0 - value : value);
        break;
    default:
        value = pop(run);
        push(run, combine(run, operation->atom, pop(run), value));
    }
}

/* Returns the index that a branch leads to: an operation's, or the count for the end. */
static size_t branch_target(struct evaluation *run, spc_expression expression, size_t from)
{
    const Dwarf_Op *operations = expression.operations;
    uint64_t target =
        operations[from].offset + BRANCH_SIZE + (uint64_t)(int16_t)operations[from].number;
    uint64_t last_offset = 0;
    for (size_t i = 0; i < expression.count; i++) {
        /* libdw adds these two at the ends, with offsets that mean nothing. */
        uint8_t atom = operations[i].atom;
        if (atom == DW_OP_call_frame_cfa || atom == DW_OP_stack_value)
            continue;
        if (operations[i].offset == target)
            return i;
        last_offset = operations[i].offset;
    }
    run->failed |= (int64_t)target <= (int64_t)last_offset;
    return expression.count;
}

bool spc_expression_evaluate(spc_expression expression, spc_machine *machine, const uint64_t *cfa,
                             uint64_t *result)
{
    struct evaluation run;
    run.machine = machine;
    run.cfa = cfa;
    run.depth = 0;
    run.failed = false;
    for (size_t next = 0, steps = 0; next < expression.count && !run.failed; steps++) {
        if (steps == MAX_STEPS)
            return false;
        const Dwarf_Op *operation = &expression.operations[next++];
        uint8_t atom = operation->atom;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            push(&run, atom - DW_OP_lit0);
        else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
            push(&run, operation->number);
        else if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
            push_register(&run, atom - DW_OP_reg0, 0);
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            push_register(&run, atom - DW_OP_breg0, operation->number);
        else if (atom != DW_OP_skip && atom != DW_OP_bra)
            apply(&run, operation);
        else if (atom == DW_OP_skip || pop(&run))
            next = branch_target(&run, expression, next - 1);
    }
    *result = peek(&run, 0);
    return !run.failed;
}
