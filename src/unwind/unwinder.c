#include "unwind/expression.h"
#include "unwind/walk.h"

enum {
    /* A signal trampoline loads a number and makes the system call. */
    TRAMPOLINE_SIZE = 8
};

/*
 * An epilogue's rows still name the slots that it has popped. Those lie below the stack pointer,
 * and the register holds the caller's value again.
 */
static inline void restore(spc_machine *machine, unsigned number, uint64_t address, uint64_t sp)
{
    uint64_t value;
    if (SPC_UNLIKELY(address < sp))
        return;
    if (spc_machine_read(machine, address, machine->word_size, &value))
        spc_machine_set(machine, number, value);
    else
        spc_machine_forget(machine, number);
}

static inline uint64_t add_offset(const spc_machine *machine, uint64_t address, int32_t offset)
{
    return spc_machine_wrap(machine, address + (uint64_t)(int64_t)offset);
}

static inline bool may_keep_link(const spc_walk *walk)
{
    return walk->at.is_exact && walk->arch->link != SPC_NO_REGISTER;
}

static inline void finish_step(spc_walk *walk, const spc_rule *rule, uint64_t return_address)
{
    spc_machine_set(walk->machine, walk->arch->pc, return_address);
    walk->at.is_exact = rule->interrupts_caller;
    walk->at.was_guessed = rule->is_inferred;
    walk->at.may_skip |= rule->is_inferred;
}

/* Nearly every step is this one. It changes nothing unless it succeeds. */
static inline void step_simple(spc_walk *walk, const spc_rule *rule)
{
    spc_machine *machine = walk->machine;
    if (SPC_UNLIKELY(!spc_machine_knows(machine, rule->cfa_register))) {
        spc_walk_stop_at_miss(walk, walk->at.was_guessed ? SPC_UNWIND_NO_UNWIND_INFO
                                                         : SPC_UNWIND_NO_REGISTERS);
        return;
    }
    const uint64_t sp = machine->registers[walk->arch->sp];
    const uint64_t cfa =
        add_offset(machine, machine->registers[rule->cfa_register], rule->cfa_offset);
    const uint64_t slot = cfa + (uint64_t)(int64_t)rule->saves[0].operand;
    uint64_t return_address;
    if (SPC_UNLIKELY(slot < sp && may_keep_link(walk) &&
                     spc_machine_knows(machine, rule->return_column))) {
        return_address = machine->registers[rule->return_column];
    } else if (SPC_UNLIKELY(slot < sp || !spc_machine_read(machine, slot, machine->word_size,
                                                           &return_address))) {
        spc_walk_stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
        return;
    }
    machine->registers[walk->arch->sp] = cfa;
    for (unsigned i = 1; i < rule->save_count; i++)
        restore(machine, rule->saves[i].number, cfa + (uint64_t)(int64_t)rule->saves[i].operand,
                sp);
    finish_step(walk, rule, return_address);
    if (SPC_UNLIKELY(!spc_machine_knows(machine, walk->arch->sp)))
        spc_machine_set(machine, walk->arch->sp, cfa);
}

static bool evaluate(const spc_walk *walk, const spc_rule *rule, int32_t place,
                     spc_machine *machine, const uint64_t *cfa, uint64_t *result)
{
    spc_cursor bytes = *rule->expressions;
    spc_cursor_bytes(&bytes, (uint64_t)place);
    const spc_cursor expression = spc_cursor_take(&bytes, spc_cursor_varint(&bytes));
    return spc_expression_evaluate(expression, walk->arch, machine, cfa, result);
}

static bool find_cfa(const spc_walk *walk, const spc_rule *rule, uint64_t *cfa)
{
    spc_machine *machine = walk->machine;
    if (rule->cfa_register == SPC_NO_REGISTER) {
        if (!evaluate(walk, rule, rule->cfa_offset, machine, NULL, cfa))
            return false;
        *cfa -= walk->arch->cfa_bias;
        return true;
    }
    if (!spc_machine_knows(machine, rule->cfa_register))
        return false;
    *cfa = add_offset(machine, machine->registers[rule->cfa_register], rule->cfa_offset);
    return true;
}

/* Gives a register's value, or the address of its value, from the callee's registers. */
static bool locate(const spc_walk *walk, const spc_rule *rule, const spc_save *save,
                   spc_machine *callee, uint64_t cfa, uint64_t *result)
{
    if (save->kind == SPC_SAVE_AT_OFFSET || save->kind == SPC_SAVE_IS_OFFSET) {
        *result = add_offset(callee, cfa, save->operand);
        return true;
    }
    if (save->kind != SPC_SAVE_IN_REGISTER) {
        cfa += walk->arch->cfa_bias;
        return evaluate(walk, rule, save->operand, callee, &cfa, result);
    }
    if (!spc_machine_knows(callee, (unsigned)save->operand))
        return false;
    *result = callee->registers[save->operand];
    return true;
}

static void step_general(spc_walk *walk, const spc_rule *rule)
{
    spc_machine *machine = walk->machine, callee = *machine;
    const unsigned sp = walk->arch->sp;
    uint64_t cfa, value;
    if (!find_cfa(walk, rule, &cfa) || (!rule->saves_return_address && !may_keep_link(walk))) {
        spc_walk_stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
        return;
    }
    machine->registers[sp] = cfa;
    if (!may_keep_link(walk))
        spc_machine_forget(machine, rule->return_column);
    for (const spc_save *save = rule->saves; save < rule->saves + rule->save_count; save++) {
        if (!locate(walk, rule, save, &callee, cfa, &value))
            spc_machine_forget(machine, save->number);
        else if (save->kind == SPC_SAVE_AT_OFFSET || save->kind == SPC_SAVE_AT_EXPRESSION)
            restore(machine, save->number, value, callee.registers[sp]);
        else
            spc_machine_set(machine, save->number, value);
    }
    if (spc_machine_knows(machine, rule->return_column) && spc_machine_knows(machine, sp))
        finish_step(walk, rule, machine->registers[rule->return_column]);
    else
        spc_walk_stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
}

void spc_walk_step_by_rule(spc_walk *walk, const spc_rule *rule)
{
    if (rule->kind == SPC_RULE_SIMPLE)
        step_simple(walk, rule);
    else
        step_general(walk, rule);
}

/* The trampoline's link is still its own start, since the handler has returned there. */
static bool was_sampled_in_trampoline(const spc_walk *walk)
{
    const spc_machine *machine = walk->machine;
    const spc_rule *rule = walk->at.site.rule;
    if (rule->kind != SPC_RULE_NO_INFO)
        return rule->is_signal_frame && !rule->saves_return_address;
    return spc_machine_knows(machine, walk->arch->link) &&
           machine->registers[walk->arch->pc] -
                   (machine->registers[walk->arch->link] & walk->code_mask) <=
               TRAMPOLINE_SIZE;
}

/* The vDSO calls nothing outside itself, so only a signal handler returns into it from outside. */
static inline bool is_in_kernels_trampoline(const spc_walk *walk)
{
    return walk->at.site.is_in_vdso && walk->arch->leave_signal_frame &&
           (walk->at.is_exact ? was_sampled_in_trampoline(walk) : !walk->at.callee.is_in_vdso);
}

static spc_error *try_other_step(spc_walk *walk)
{
    const spc_rule *rule = walk->at.site.rule;
    if (is_in_kernels_trampoline(walk)) {
        walk->at.is_exact = true;
        if (!walk->arch->leave_signal_frame(walk->machine))
            spc_walk_stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
    } else if (rule->kind <= SPC_RULE_GENERAL) {
        step_general(walk, rule);
    } else if (rule->kind == SPC_RULE_OUTERMOST) {
        spc_walk_stop(walk, SPC_UNWIND_COMPLETE);
    } else if (rule->kind == SPC_RULE_STACK_SWITCH) {
        spc_walk_stop(walk, SPC_UNWIND_STACK_SWITCH);
    } else {
        return spc_walk_step_without_table(walk);
    }
    return NULL;
}

/* A step that fails is undone, so that the walk can be resumed. */
static spc_error *take_other_step(spc_walk *walk)
{
    spc_machine before = *walk->machine;
    const spc_walk_position position = walk->at;
    SPC_TRY(try_other_step(walk));
    if (walk->is_over) {
        before.has_missed = walk->machine->has_missed;
        before.missed_address = walk->machine->missed_address;
        *walk->machine = before;
        walk->at = position;
    }
    return NULL;
}

static inline spc_error *add_frame(spc_walk *walk, spc_site site, uint64_t pc)
{
    spc_unwinder *unwinder = walk->unwinder;
    if (SPC_UNLIKELY(unwinder->count == unwinder->capacity)) {
        spc_walk_stop(walk, SPC_UNWIND_TOO_DEEP);
        return NULL;
    }
    /* No call precedes a signal trampoline, so the byte before it is not its own. */
    if (SPC_UNLIKELY(site.rule && !walk->at.is_exact &&
                     (site.rule->is_signal_frame || is_in_kernels_trampoline(walk))))
        SPC_TRY(spc_walk_find(walk, pc, false, &site));
    if (unwinder->trace)
        unwinder->trace[unwinder->count] = (spc_frame_trace){
            pc, walk->machine->registers[walk->arch->sp], walk->at.is_exact, walk->at.was_guessed};
    unwinder->frames[unwinder->count++] = site.frame;
    return NULL;
}

spc_error *spc_walk_add_frame(spc_walk *walk, spc_site site, uint64_t pc)
{
    return add_frame(walk, site, pc);
}

/* A function that makes a call has a frame, except that on POWER it needs none to call the vDSO. */
static bool may_have_no_frame(const spc_walk *walk, bool was_exact)
{
    return was_exact || (walk->at.callee.is_in_vdso && !walk->at.site.is_in_vdso);
}

/* Checks the frame that a step has reached, and adds it. */
static inline spc_error *arrive(spc_walk *walk, uint64_t callee_sp, bool callee_was_exact)
{
    uint64_t *registers = walk->machine->registers, sp = registers[walk->arch->sp];
    uint64_t pc = registers[walk->arch->pc] &= walk->code_mask;
    if (SPC_UNLIKELY(pc == 0 && !walk->at.was_guessed && walk->at.site.rule->ends_at_zero)) {
        spc_walk_stop(walk, SPC_UNWIND_COMPLETE);
        return NULL;
    }
    /* Only a signal handler may have its stack elsewhere. */
    if (SPC_UNLIKELY(
            !walk->at.is_exact &&
            (sp < callee_sp || (sp == callee_sp && !may_have_no_frame(walk, callee_was_exact))))) {
        spc_walk_stop(walk, SPC_UNWIND_NO_PROGRESS);
        return NULL;
    }
    walk->at.callee = walk->at.site;
    SPC_TRY(spc_walk_find(walk, pc, !walk->at.is_exact, &walk->at.site));
    if (SPC_UNLIKELY(!walk->at.site.rule)) {
        spc_walk_stop(walk, walk->at.was_guessed ? SPC_UNWIND_NO_UNWIND_INFO
                                                 : SPC_UNWIND_BAD_UNWIND_INFO);
        return NULL;
    }
    return add_frame(walk, walk->at.site, pc);
}

static spc_error *walk_on(spc_walk *walk)
{
    spc_unwinder *unwinder = walk->unwinder;
    const spc_machine *machine = walk->machine;
    while (!walk->is_over) {
        const uint64_t sp = machine->registers[walk->arch->sp];
        const bool was_exact = walk->at.is_exact;
        const spc_rule *rule = walk->at.site.rule;
        if (SPC_UNLIKELY(rule->kind != SPC_RULE_SIMPLE || rule->is_signal_frame ||
                         walk->at.site.is_in_vdso))
            SPC_TRY(take_other_step(walk));
        else
            step_simple(walk, rule);
        if (!walk->is_over)
            SPC_TRY(arrive(walk, sp, was_exact));
    }
    if (unwinder->outcome != SPC_UNWIND_STACK_COPY_TOO_SMALL)
        unwinder->copy_had_room = false;
    else if (machine->missed_address - machine->stack_address >= SPC_LARGEST_STACK)
        unwinder->copy_had_room = true;
    unwinder->position = walk->at;
    return NULL;
}

static spc_walk begin(spc_unwinder *unwinder, spc_walk_position position, bool copy_is_full)
{
    unwinder->copy_had_room = !copy_is_full;
    unwinder->machine.has_missed = false;
    return (spc_walk){unwinder,       &unwinder->machine,
                      unwinder->arch, unwinder->code_mask & ~(uint64_t)unwinder->arch->mode_bits,
                      position,       false};
}

spc_error *spc_unwind_walk(spc_unwinder *unwinder, bool copy_is_full)
{
    const spc_machine *machine = &unwinder->machine;
    const spc_arch *arch = unwinder->arch;
    spc_walk walk = begin(unwinder, (spc_walk_position){.is_exact = true}, copy_is_full);
    if (!spc_machine_knows(machine, arch->pc) || !spc_machine_knows(machine, arch->sp)) {
        spc_walk_stop(&walk, SPC_UNWIND_NO_REGISTERS);
    } else {
        uint64_t pc = machine->registers[arch->pc];
        SPC_TRY(spc_walk_find(&walk, pc, false, &walk.at.site));
        SPC_TRY(unwinder->precise_ip ? spc_walk_start_precisely(&walk)
                                     : add_frame(&walk, walk.at.site, pc));
        /* Its mapping may be among lost records, or gone in an exec. */
        if (!walk.at.site.rule)
            spc_walk_stop(&walk, SPC_UNWIND_NO_UNWIND_INFO);
    }
    return walk_on(&walk);
}

spc_error *spc_unwind_resume(spc_unwinder *unwinder, bool copy_is_full)
{
    spc_walk walk = begin(unwinder, unwinder->position, copy_is_full);
    return walk_on(&walk);
}
