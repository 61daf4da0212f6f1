#include "unwind/unwinder.h"

enum {
    /* Lazy binding pushes at most a relocation's number and the link map. */
    MAX_STUB_PUSHES = 2,
    /* Anything further off is another stack. */
    LARGEST_STACK = 8 * 1024 * 1024
};

/* Of x86-64. */
enum {
    RAX = 0,
    RCX = 2,
    SYSCALL_SIZE = 2
};

/* The frame that the walk stands in. Its address is the machine's pc. */
struct walk {
    spc_unwinder *unwinder;
    spc_machine *machine;
    const spc_arch *arch;
    spc_site site;
    spc_site callee;
    bool is_exact;    /* It was sampled or interrupted, rather than making a call. */
    bool was_guessed; /* It was reached without CFI. */
    bool may_skip;    /* A guess on the way here may have passed over callers. */
    bool is_over;
};

static void stop(struct walk *walk, spc_unwind outcome)
{
    bool is_doubtful = outcome == SPC_UNWIND_COMPLETE && walk->may_skip;
    walk->unwinder->outcome = is_doubtful ? SPC_UNWIND_UNVERIFIED : outcome;
    walk->is_over = true;
}

static void stop_at_miss(struct walk *walk, spc_unwind otherwise)
{
    stop(walk, walk->machine->has_missed ? SPC_UNWIND_STACK_COPY_TOO_SMALL : otherwise);
}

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
        machine->known &= ~((uint64_t)1 << number);
}

static inline void step_simple(struct walk *walk, const spc_rule *rule)
{
    spc_machine *machine = walk->machine;
    const unsigned sp = walk->arch->sp;
    if (SPC_UNLIKELY(!spc_machine_knows(machine, rule->cfa_register))) {
        stop_at_miss(walk, walk->was_guessed ? SPC_UNWIND_NO_UNWIND_INFO : SPC_UNWIND_NO_REGISTERS);
        return;
    }
    uint64_t old_sp = machine->registers[sp];
    uint64_t cfa = spc_machine_wrap(machine, machine->registers[rule->cfa_register] +
                                                 (uint64_t)(int64_t)rule->cfa_offset);
    machine->registers[sp] = cfa;
    if (walk->arch->link == SPC_NO_REGISTER || !walk->is_exact)
        machine->known &= ~((uint64_t)1 << rule->return_column);
    for (unsigned i = 0; i < rule->save_count; i++)
        restore(machine, rule->saves[i].number, cfa + (uint64_t)(int64_t)rule->saves[i].offset,
                old_sp);
}

static bool find_cfa(const spc_rule *rule, spc_machine *machine, uint64_t *cfa)
{
    if (rule->cfa_register == SPC_NO_REGISTER)
        return spc_expression_evaluate(rule->expressions[0], machine, NULL, cfa);
    if (!spc_machine_knows(machine, rule->cfa_register))
        return false;
    *cfa = spc_machine_wrap(machine, machine->registers[rule->cfa_register] +
                                         (uint64_t)(int64_t)rule->cfa_offset);
    return true;
}

static void step_general(struct walk *walk, const spc_rule *rule)
{
    spc_machine *machine = walk->machine, callee = *machine;
    uint64_t cfa, sp = machine->registers[walk->arch->sp];
    bool may_keep_link = walk->is_exact && walk->arch->link != SPC_NO_REGISTER;
    if (!find_cfa(rule, machine, &cfa) || (!rule->saves_return_address && !may_keep_link)) {
        stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
        return;
    }
    machine->registers[walk->arch->sp] = cfa;
    if (!may_keep_link)
        machine->known &= ~((uint64_t)1 << rule->return_column);
    for (const spc_save *save = rule->saves; save < rule->saves + rule->save_count; save++) {
        uint64_t value = cfa + (uint64_t)(int64_t)save->offset;
        if (save->kind != SPC_SAVE_AT_OFFSET &&
            !spc_expression_evaluate(rule->expressions[save->offset], &callee, &cfa, &value))
            machine->known &= ~((uint64_t)1 << save->number);
        else if (save->kind == SPC_SAVE_IS_EXPRESSION)
            spc_machine_set(machine, save->number, value);
        else
            restore(machine, save->number, value, sp);
    }
}

static inline void step_by_cfi(struct walk *walk, const spc_rule *rule)
{
    spc_machine *machine = walk->machine;
    if (rule->kind == SPC_RULE_SIMPLE)
        step_simple(walk, rule);
    else
        step_general(walk, rule);
    if (walk->is_over)
        return;
    if (SPC_UNLIKELY(!spc_machine_knows(machine, rule->return_column) ||
                     !spc_machine_knows(machine, walk->arch->sp))) {
        stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
        return;
    }
    spc_machine_set(machine, walk->arch->pc, machine->registers[rule->return_column]);
    walk->is_exact = rule->is_signal_frame;
    walk->was_guessed = false;
}

/* Gives the rule of the call that a word of the stack would return to, or NULL. */
static spc_error *probe_return(struct walk *walk, unsigned word, const spc_rule **rule)
{
    spc_machine *machine = walk->machine;
    uint64_t address, slot = machine->registers[walk->arch->sp] + word * machine->word_size;
    spc_site site = {0};
    if (spc_machine_read(machine, slot, machine->word_size, &address))
        SPC_TRY(walk->unwinder->find_site(walk->unwinder->context, address, true, &site));
    *rule = site.rule;
    return NULL;
}

static void return_through(struct walk *walk, unsigned word)
{
    spc_machine *machine = walk->machine;
    uint64_t address, slot = machine->registers[walk->arch->sp] + word * machine->word_size;
    spc_machine_read(machine, slot, machine->word_size, &address);
    spc_machine_set(machine, walk->arch->pc, address);
    machine->registers[walk->arch->sp] = slot + machine->word_size;
    walk->is_exact = false;
}

static spc_error *step_out_of_stub(struct walk *walk)
{
    spc_machine *machine = walk->machine;
    if (walk->is_exact && spc_machine_knows(machine, walk->arch->link)) {
        spc_machine_set(machine, walk->arch->pc, machine->registers[walk->arch->link]);
        walk->is_exact = false;
        return NULL;
    }
    for (unsigned word = 0; walk->is_exact && word <= MAX_STUB_PUSHES; word++) {
        const spc_rule *rule;
        SPC_TRY(probe_return(walk, word, &rule));
        if (rule) {
            return_through(walk, word);
            return NULL;
        }
    }
    stop_at_miss(walk, SPC_UNWIND_NO_UNWIND_INFO);
    return NULL;
}

static void step_by_frame_pointer(struct walk *walk)
{
    spc_machine *machine = walk->machine;
    const spc_arch *arch = walk->arch;
    const unsigned word = machine->word_size;
    if (!spc_machine_knows(machine, arch->fp)) {
        stop_at_miss(walk, SPC_UNWIND_NO_UNWIND_INFO);
        return;
    }
    uint64_t record = machine->registers[arch->fp], caller_fp, return_address;
    if (record - machine->registers[arch->sp] >= LARGEST_STACK || record % word) {
        stop(walk, SPC_UNWIND_NO_UNWIND_INFO);
        return;
    }
    if (!spc_machine_read(machine, record, word, &caller_fp) ||
        !spc_machine_read(machine, record + word, word, &return_address)) {
        /* Past the end of the stack itself, the register was no frame pointer. */
        stop(walk, walk->unwinder->copy_had_room ? SPC_UNWIND_NO_UNWIND_INFO
                                                 : SPC_UNWIND_STACK_COPY_TOO_SMALL);
        return;
    }
    machine->known = 0;
    spc_machine_set(machine, arch->fp, caller_fp);
    spc_machine_set(machine, arch->sp, record + 2 * (uint64_t)word);
    spc_machine_set(machine, arch->pc, return_address);
    walk->is_exact = false;
    walk->was_guessed = true;
}

static bool has_cfi(const spc_rule *rule)
{
    return rule && rule->kind <= SPC_RULE_OUTERMOST;
}

/*
 * A function that makes no frame leaves an outer one's frame pointer in the register, and following
 * that would skip callers. Where it leads to more code without CFI, it is followed all the same:
 * the parts of an interpreter share one frame.
 */
static spc_error *step_by_guess(struct walk *walk)
{
    spc_unwinder *unwinder = walk->unwinder;
    const spc_frame_habit habit = walk->site.rule->habit;
    const spc_rule *on_top = NULL;
    if (habit == SPC_HABIT_NO_FRAME && walk->is_exact)
        SPC_TRY(probe_return(walk, 0, &on_top));
    if (has_cfi(on_top)) {
        return_through(walk, 0);
        walk->was_guessed = true;
        return NULL;
    }
    step_by_frame_pointer(walk);
    if (walk->is_over || habit == SPC_HABIT_OWN_FRAME)
        return NULL;
    spc_site caller;
    uint64_t pc = walk->machine->registers[walk->arch->pc] & unwinder->code_mask;
    SPC_TRY(unwinder->find_site(unwinder->context, pc, true, &caller));
    if (has_cfi(caller.rule) && habit == SPC_HABIT_NO_FRAME)
        stop(walk, SPC_UNWIND_NO_UNWIND_INFO);
    walk->may_skip |= has_cfi(caller.rule);
    return NULL;
}

/*
 * Two system calls of glibc lie outside their CFI, where a sample in the kernel finds the pc.
 *
 * rt_sigreturn never returns, so its row ends with it. clone and clone3 end theirs just before the
 * call, which returns on two stacks: that row holds for the parent, and the child has no caller.
 * x86-64's syscall instruction shows itself by leaving its own end in rcx.
 */
static spc_error *step_without_cfi(struct walk *walk)
{
    spc_unwinder *unwinder = walk->unwinder;
    const spc_machine *machine = walk->machine;
    const uint64_t pc = machine->registers[walk->arch->pc];
    if (!walk->is_exact || !walk->site.rule->binary)
        return step_by_guess(walk);
    spc_site before;
    SPC_TRY(unwinder->find_site(unwinder->context, pc, true, &before));
    if (before.rule && before.rule->kind <= SPC_RULE_GENERAL && before.rule->is_signal_frame) {
        unwinder->frames[unwinder->count - 1] = before.frame;
        step_by_cfi(walk, before.rule);
        return NULL;
    }
    if (walk->arch != &spc_arch_x86_64 || !spc_machine_knows(machine, RAX) ||
        !spc_machine_knows(machine, RCX) || machine->registers[RCX] != pc)
        return step_by_guess(walk);
    SPC_TRY(unwinder->find_site(unwinder->context, pc - SYSCALL_SIZE, true, &before));
    if (!before.rule || before.rule->kind != SPC_RULE_SIMPLE)
        return step_by_guess(walk);
    if (machine->registers[RAX] == 0)
        stop(walk, SPC_UNWIND_COMPLETE);
    else
        step_by_cfi(walk, before.rule);
    return NULL;
}

/*
 * On x86-64, Python's perf trampolines keep one word on the stack around their call, and before
 * 3.14 it is no frame pointer. They are called from the interpreter, and call back into it.
 */
static spc_error *step_out_of_python_jit(struct walk *walk)
{
    const spc_machine *machine = walk->machine;
    const spc_arch *arch = walk->arch;
    bool has_frame = spc_machine_knows(machine, arch->fp) &&
                     machine->registers[arch->fp] == machine->registers[arch->sp];
    const spc_rule *caller = NULL;
    if (!walk->is_exact && !has_frame && arch == &spc_arch_x86_64)
        SPC_TRY(probe_return(walk, 1, &caller));
    if (caller && caller->binary && caller->binary == walk->callee.rule->binary)
        return_through(walk, 1);
    else
        step_by_frame_pointer(walk);
    return NULL;
}

/* The vDSO calls nothing outside itself, so only a signal handler returns into it from outside. */
static inline bool is_bare_signal_frame(const struct walk *walk)
{
    return walk->site.is_in_vdso && walk->arch->leave_signal_frame && !walk->is_exact &&
           !walk->callee.is_in_vdso;
}

static inline spc_error *step(struct walk *walk)
{
    const spc_rule *rule = walk->site.rule;
    if (SPC_UNLIKELY(is_bare_signal_frame(walk))) {
        walk->is_exact = true;
        if (!walk->arch->leave_signal_frame(walk->machine))
            stop_at_miss(walk, SPC_UNWIND_BAD_UNWIND_INFO);
    } else if (rule->kind <= SPC_RULE_GENERAL) {
        step_by_cfi(walk, rule);
    } else if (rule->kind == SPC_RULE_OUTERMOST) {
        stop(walk, SPC_UNWIND_COMPLETE);
    } else if (rule->kind == SPC_RULE_STUB) {
        return step_out_of_stub(walk);
    } else if (rule->kind == SPC_RULE_PYTHON_JIT) {
        return step_out_of_python_jit(walk);
    } else if (rule->kind == SPC_RULE_NO_INFO) {
        return step_without_cfi(walk);
    } else if (walk->site.is_in_vdso && walk->is_exact && walk->arch->leave_system_call &&
               walk->arch->leave_system_call(walk->machine)) {
        walk->is_exact = false;
    } else {
        stop(walk, rule->kind == SPC_RULE_BAD_INFO ? SPC_UNWIND_BAD_UNWIND_INFO
                                                   : SPC_UNWIND_MISSING_BINARY);
    }
    return NULL;
}

static inline spc_error *add_frame(struct walk *walk, uint64_t pc)
{
    spc_unwinder *unwinder = walk->unwinder;
    if (SPC_UNLIKELY(unwinder->count == unwinder->capacity)) {
        stop(walk, SPC_UNWIND_TOO_DEEP);
        return NULL;
    }
    spc_site site = walk->site;
    /* No call precedes a signal trampoline, so the byte before it is not its own. */
    if (SPC_UNLIKELY(site.rule && !walk->is_exact &&
                     (site.rule->is_signal_frame || is_bare_signal_frame(walk))))
        SPC_TRY(unwinder->find_site(unwinder->context, pc, false, &site));
    if (unwinder->trace)
        unwinder->trace[unwinder->count] = (spc_frame_trace){
            pc, walk->machine->registers[walk->arch->sp], walk->is_exact, walk->was_guessed};
    unwinder->frames[unwinder->count++] = site.frame;
    return NULL;
}

/* Checks the frame that a step has reached, and adds it. */
static inline spc_error *arrive(struct walk *walk, uint64_t callee_sp, bool callee_was_exact)
{
    spc_unwinder *unwinder = walk->unwinder;
    uint64_t *registers = walk->machine->registers, sp = registers[walk->arch->sp];
    uint64_t pc = registers[walk->arch->pc] &= unwinder->code_mask;
    if (SPC_UNLIKELY(pc == 0 && !walk->was_guessed && walk->site.rule->ends_at_zero)) {
        stop(walk, SPC_UNWIND_COMPLETE);
        return NULL;
    }
    /* Only a signal handler may have its stack elsewhere. */
    if (SPC_UNLIKELY(!walk->is_exact &&
                     (sp < callee_sp || (sp == callee_sp && !callee_was_exact)))) {
        stop(walk, SPC_UNWIND_NO_PROGRESS);
        return NULL;
    }
    walk->callee = walk->site;
    SPC_TRY(unwinder->find_site(unwinder->context, pc, !walk->is_exact, &walk->site));
    if (SPC_UNLIKELY(!walk->site.rule)) {
        stop(walk, walk->was_guessed ? SPC_UNWIND_NO_UNWIND_INFO : SPC_UNWIND_BAD_UNWIND_INFO);
        return NULL;
    }
    return add_frame(walk, pc);
}

static spc_error *walk_on(struct walk *walk)
{
    spc_unwinder *unwinder = walk->unwinder;
    spc_machine *machine = walk->machine, last = *machine;
    bool was_exact = walk->is_exact;
    while (!walk->is_over) {
        last = *machine;
        was_exact = walk->is_exact;
        SPC_TRY(step(walk));
        if (!walk->is_over)
            SPC_TRY(arrive(walk, last.registers[walk->arch->sp], was_exact));
    }
    if (unwinder->outcome != SPC_UNWIND_STACK_COPY_TOO_SMALL)
        unwinder->copy_had_room = false;
    else if (machine->missed_address - machine->stack_address >= LARGEST_STACK)
        unwinder->copy_had_room = true;
    *machine = last;
    unwinder->position =
        (spc_walk_position){walk->site, walk->callee, was_exact, walk->was_guessed, walk->may_skip};
    return NULL;
}

spc_error *spc_unwind_walk(spc_unwinder *unwinder, bool copy_is_full)
{
    spc_machine *machine = &unwinder->machine;
    const spc_arch *arch = unwinder->arch;
    struct walk walk = {unwinder, machine, arch, .is_exact = true};
    unwinder->copy_had_room = !copy_is_full;
    if (!spc_machine_knows(machine, arch->pc) || !spc_machine_knows(machine, arch->sp)) {
        stop(&walk, SPC_UNWIND_NO_REGISTERS);
    } else {
        uint64_t pc = machine->registers[arch->pc];
        SPC_TRY(unwinder->find_site(unwinder->context, pc, false, &walk.site));
        SPC_TRY(add_frame(&walk, pc));
        /* Its mapping may be among lost records, or gone in an exec. */
        if (!walk.site.rule)
            stop(&walk, SPC_UNWIND_NO_UNWIND_INFO);
    }
    return walk_on(&walk);
}

spc_error *spc_unwind_resume(spc_unwinder *unwinder, bool copy_is_full)
{
    const spc_walk_position *at = &unwinder->position;
    struct walk walk = {unwinder,   &unwinder->machine, unwinder->arch,  at->site,
                        at->callee, at->is_exact,       at->was_guessed, at->may_skip};
    unwinder->copy_had_room = !copy_is_full;
    unwinder->machine.has_missed = false;
    return walk_on(&walk);
}
