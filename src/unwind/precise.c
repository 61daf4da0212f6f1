/*
 * A precise sample names the instruction that caused its event, but has the registers and the stack
 * from after it. The kernel may put that instruction's address in the registers, as it does for
 * Intel's PEBS, or leave them as the interrupt found them.
 */
#include "binaries/elf_file.h"
#include "unwind/walk.h"

enum {
    LONGEST_INSTRUCTION = 15,
    LONGEST_CALL = 8
};

spc_error *spc_effect_find(const spc_binary *binary, uint64_t file_offset, spc_effect *out)
{
    const spc_arch *arch = spc_arch_of_binary(binary);
    const uint64_t file_size = (uint64_t)binary->file->status.st_size;
    uint8_t code[LONGEST_INSTRUCTION];
    *out = (spc_effect){SPC_EFFECT_NONE, 0};
    if (!arch || !arch->read_effect || file_offset >= file_size)
        return NULL;
    const size_t size = (size_t)SPC_MIN(file_size - file_offset, sizeof code);
    spc_error *error = spc_cached_file_read(binary->file, file_offset, code, size);
    if (!error) {
        /* Assigned whole, it draws a false warning of an overflow from gcc 12. */
        const spc_effect effect = arch->read_effect(spc_cursor_make(code, size, false));
        out->kind = effect.kind;
        out->size = effect.size;
    }
    return spc_error_keep_fatal(error);
}

/* The pc is the instruction's own, so it does not match the other registers. */
static spc_error *start_after_instruction(spc_walk *walk, spc_site leaf, uint64_t ip)
{
    spc_machine *machine = walk->machine;
    const spc_effect effect = walk->unwinder->precise_effect;
    uint64_t *sp = &machine->registers[walk->arch->sp];
    if (effect.kind == SPC_EFFECT_CALL && spc_machine_holds(machine, *sp, ip + effect.size))
        *sp += machine->word_size;
    if (effect.kind == SPC_EFFECT_FRAME) {
        machine->registers[walk->arch->pc] += effect.size;
        SPC_TRY(spc_walk_find(walk, ip + effect.size, false, &walk->at.site));
    }
    SPC_TRY(spc_walk_add_frame(walk, leaf, ip));
    /* The return address has been popped, and perf copies nothing below the stack pointer. */
    if (effect.kind == SPC_EFFECT_RETURN)
        spc_walk_stop(walk, SPC_UNWIND_NO_REGISTERS);
    return NULL;
}

/* If the instruction was a call and the registers are the callee's, steps back to the caller. */
static void leave_callee(spc_walk *walk, spc_site leaf, uint64_t ip)
{
    const spc_rule *rule = walk->at.site.rule;
    if (!rule || rule->kind > SPC_RULE_GENERAL)
        return;
    spc_machine caller = *walk->machine;
    spc_walk trial = *walk;
    trial.machine = &caller;
    spc_walk_step_by_rule(&trial, rule);
    if (trial.is_over ||
        (caller.registers[walk->arch->pc] & walk->code_mask) - ip - 1 >= LONGEST_CALL)
        return;
    *walk->machine = caller;
    walk->machine->registers[walk->arch->pc] = ip;
    walk->at.site = leaf;
}

spc_error *spc_walk_start_precisely(spc_walk *walk)
{
    const uint64_t ip = walk->unwinder->precise_ip, pc = walk->machine->registers[walk->arch->pc];
    if (pc == ip)
        return start_after_instruction(walk, walk->at.site, ip);
    spc_site leaf;
    SPC_TRY(spc_walk_find(walk, ip, false, &leaf));
    if (walk->unwinder->precise_effect.kind != SPC_EFFECT_RETURN) {
        leave_callee(walk, leaf, ip);
        return spc_walk_add_frame(walk, leaf, ip);
    }
    SPC_TRY(spc_walk_add_frame(walk, leaf, ip));
    return spc_walk_add_frame(walk, walk->at.site, pc);
}
