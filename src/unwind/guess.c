/* Steps out of code that no table describes: stubs, JIT code, and assembly without CFI. */
#include "unwind/walk.h"

enum {
    /* Lazy binding pushes at most a relocation's number and the link map. */
    MAX_STUB_PUSHES = 2
};

/* Gives the rule of the call that a word of the stack would return to, or NULL. */
static spc_error *probe_return(spc_walk *walk, unsigned word, const spc_rule **rule)
{
    spc_machine *machine = walk->machine;
    uint64_t address, slot = machine->registers[walk->arch->sp] + word * machine->word_size;
    spc_site site = {0};
    if (spc_machine_read(machine, slot, machine->word_size, &address))
        SPC_TRY(spc_walk_find(walk, address, true, &site));
    *rule = site.rule;
    return NULL;
}

static void return_through(spc_walk *walk, unsigned word)
{
    spc_machine *machine = walk->machine;
    uint64_t address, slot = machine->registers[walk->arch->sp] + word * machine->word_size;
    spc_machine_read(machine, slot, machine->word_size, &address);
    spc_machine_set(machine, walk->arch->pc, address);
    machine->registers[walk->arch->sp] = slot + machine->word_size;
    walk->at.is_exact = false;
}

static spc_error *step_out_of_stub(spc_walk *walk)
{
    spc_machine *machine = walk->machine;
    if (walk->at.is_exact && spc_machine_knows(machine, walk->arch->link)) {
        spc_machine_set(machine, walk->arch->pc, machine->registers[walk->arch->link]);
        walk->at.is_exact = false;
        return NULL;
    }
    const bool is_on_stack = walk->at.is_exact && walk->arch->link == SPC_NO_REGISTER;
    for (unsigned word = 0; is_on_stack && word <= MAX_STUB_PUSHES; word++) {
        const spc_rule *rule;
        SPC_TRY(probe_return(walk, word, &rule));
        if (rule) {
            return_through(walk, word);
            return NULL;
        }
    }
    spc_walk_stop_at_miss(walk, SPC_UNWIND_NO_UNWIND_INFO);
    return NULL;
}

static void step_by_frame_pointer(spc_walk *walk)
{
    const spc_frame_result result = walk->arch->leave_frame(walk->machine, walk->at.is_exact);
    if (result == SPC_FRAME_LEFT) {
        walk->at.is_exact = false;
        walk->at.was_guessed = true;
        return;
    }
    if (result == SPC_FRAME_OUTERMOST) {
        spc_walk_stop(walk, SPC_UNWIND_COMPLETE);
        return;
    }
    /* Past the end of the stack itself, the register was no frame pointer. */
    const bool is_cut = result == SPC_FRAME_BEYOND_COPY && !walk->unwinder->copy_had_room;
    spc_walk_stop(walk, is_cut ? SPC_UNWIND_STACK_COPY_TOO_SMALL : SPC_UNWIND_NO_UNWIND_INFO);
}

/*
 * A function that makes no frame leaves an outer one's frame pointer in the register, and following
 * that would skip callers. Where it leads to more code without CFI, it is followed all the same:
 * the parts of an interpreter share one frame.
 */
static spc_error *step_by_guess(spc_walk *walk)
{
    const spc_frame_habit habit = walk->at.site.rule->habit;
    const spc_rule *on_top = NULL;
    if (habit == SPC_HABIT_NO_FRAME && walk->at.is_exact)
        SPC_TRY(probe_return(walk, 0, &on_top));
    if (spc_rule_is_from_table(on_top)) {
        return_through(walk, 0);
        walk->at.was_guessed = true;
        return NULL;
    }
    walk->at.may_skip |= walk->at.site.rule->is_inferred;
    step_by_frame_pointer(walk);
    if (walk->is_over || habit == SPC_HABIT_OWN_FRAME)
        return NULL;
    spc_site caller;
    uint64_t pc = walk->machine->registers[walk->arch->pc] & walk->code_mask;
    SPC_TRY(spc_walk_find(walk, pc, true, &caller));
    if (spc_rule_is_from_table(caller.rule) && habit == SPC_HABIT_NO_FRAME)
        spc_walk_stop(walk, SPC_UNWIND_NO_UNWIND_INFO);
    walk->at.may_skip |= spc_rule_is_from_table(caller.rule);
    return NULL;
}

/*
 * Two system calls of glibc lie outside their CFI, where a sample in the kernel finds the pc.
 *
 * rt_sigreturn never returns, so its row ends with it. clone and clone3 end theirs just before the
 * call, which returns on two stacks: that row holds for the parent, and the child has no caller.
 */
static spc_error *step_without_cfi(spc_walk *walk)
{
    spc_unwinder *unwinder = walk->unwinder;
    const spc_machine *machine = walk->machine;
    const uint64_t pc = machine->registers[walk->arch->pc];
    if (!walk->at.is_exact || !walk->at.site.rule->binary)
        return step_by_guess(walk);
    spc_site before;
    SPC_TRY(spc_walk_find(walk, pc, true, &before));
    if (before.rule && before.rule->kind <= SPC_RULE_GENERAL && before.rule->is_signal_frame) {
        unwinder->frames[unwinder->count - 1] = before.frame;
        spc_walk_step_by_rule(walk, before.rule);
        return NULL;
    }
    spc_system_call call;
    if (!walk->arch->find_system_call || !walk->arch->find_system_call(machine, &call))
        return step_by_guess(walk);
    SPC_TRY(spc_walk_find(walk, call.address, true, &before));
    if (!before.rule || before.rule->kind != SPC_RULE_SIMPLE)
        return step_by_guess(walk);
    if (call.result == 0)
        spc_walk_stop(walk, SPC_UNWIND_COMPLETE);
    else
        spc_walk_step_by_rule(walk, before.rule);
    return NULL;
}

/*
 * On x86-64, Python's perf trampolines keep one word on the stack around their call, and before
 * 3.14 it is no frame pointer. They are called from the interpreter, and call back into it.
 */
static spc_error *step_out_of_python_jit(spc_walk *walk)
{
    const spc_machine *machine = walk->machine;
    const spc_arch *arch = walk->arch;
    bool has_frame = spc_machine_knows(machine, arch->fp) &&
                     machine->registers[arch->fp] == machine->registers[arch->sp];
    const spc_rule *caller = NULL;
    if (!walk->at.is_exact && !has_frame && arch->python_word)
        SPC_TRY(probe_return(walk, arch->python_word, &caller));
    if (caller && caller->binary && caller->binary == walk->at.callee.rule->binary)
        return_through(walk, arch->python_word);
    else
        step_by_frame_pointer(walk);
    return NULL;
}

spc_error *spc_walk_step_without_table(spc_walk *walk)
{
    const spc_arch *arch = walk->arch;
    const spc_rule_kind kind = walk->at.site.rule->kind;
    if (kind == SPC_RULE_STUB)
        return step_out_of_stub(walk);
    if (kind == SPC_RULE_PYTHON_JIT)
        return step_out_of_python_jit(walk);
    if (kind == SPC_RULE_NO_INFO)
        return step_without_cfi(walk);
    if (walk->at.site.is_in_vdso && walk->at.is_exact && arch->leave_system_call &&
        arch->leave_system_call(walk->machine))
        walk->at.is_exact = false;
    else if (kind == SPC_RULE_UNKNOWABLE)
        spc_walk_stop(walk, SPC_UNWIND_NO_UNWIND_INFO);
    else if (kind == SPC_RULE_BAD_INFO)
        spc_walk_stop(walk, SPC_UNWIND_BAD_UNWIND_INFO);
    else
        spc_walk_stop(walk, SPC_UNWIND_MISSING_BINARY);
    return NULL;
}
