/* 64-bit POWER with the ELFv2 ABI, which little-endian systems use. */
#include "unwind/chain.h"

#include <dwarf.h>
#include <elf.h>

#define NO SPC_NO_REGISTER

enum {
    SP = 1,
    ALLOCA_BASE = 31,
    PC = 32,
    LR = 33,
    DWARF_LR = 65,
    PERF_LR = 36,
    /* Where a function saves its link, from its caller's stack pointer. */
    LINK_OFFSET = 16,
    /* A frame for the handler's use, the start of the ucontext, and that of the sigcontext. */
    SAVED_REGISTERS_OFFSET = 128 + 168 + 64
};

/* r0 to r31, nip, msr, orig_r3, ctr and link. A signal frame has the same order. */
static const uint8_t from_perf[PERF_LR + 1] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12,
                                               13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
                                               26, 27, 28, 29, 30, 31, PC, NO, NO, NO, LR};

/* The first frame of a stack has a back chain of 0. A leaf may be using its caller's frame. */
static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    if (!is_exact && spc_machine_holds(machine, machine->registers[SP], 0))
        return SPC_FRAME_OUTERMOST;
    return spc_leave_back_chain(machine, &spc_arch_ppc64, LINK_OFFSET);
}

static bool leave_signal_frame(spc_machine *machine)
{
    const uint64_t saved = machine->registers[SP] + SAVED_REGISTERS_OFFSET;
    return spc_machine_restore(machine, 0, PC + 1, saved) &&
           spc_machine_restore(machine, LR, 1, saved + 8 * (uint64_t)PERF_LR);
}

/*
 * The entry code ends the stack with a link of 0. And a leaf may have saved r31 below the stack
 * pointer, where perf copies nothing, so a frame that is based on r31 is left by its back chain.
 */
static void amend_rule(spc_rule *rule)
{
    static const uint8_t code[] = {3, DW_OP_breg0 + SP, 0, DW_OP_deref};
    static const spc_cursor back_chain = {code, code + sizeof code, false, false};
    rule->ends_at_zero = true;
    if (rule->cfa_register == ALLOCA_BASE && !rule->expressions) {
        rule->kind = SPC_RULE_GENERAL;
        rule->cfa_register = SPC_NO_REGISTER;
        rule->cfa_offset = 0;
        rule->expressions = &back_chain;
    }
}

/*
 * The kernel lists the link register, and then the link that is saved above each frame. The first
 * is stale once the sampled function has made a call, and the second until it has saved its link.
 */
static void mend_chain(const spc_rule *leaf, const spc_machine *machine, uint64_t code_mask,
                       spc_chain_start *start)
{
    (void)machine;
    (void)code_mask;
    uint64_t *link = &start->returns[0], *saved = &start->returns[1];
    if (!leaf || (leaf->kind > SPC_RULE_GENERAL && leaf->kind != SPC_RULE_STUB)) {
        /* In its own chains, the kernel zeroes whichever of the two is no code. */
        if (*saved)
            *link = 0;
        return;
    }
    const bool has_frame =
        leaf->kind != SPC_RULE_STUB && (leaf->cfa_register != SP || leaf->cfa_offset != 0);
    const bool is_saved = leaf->saves_return_address && leaf->saves->kind == SPC_SAVE_AT_OFFSET;
    if (has_frame)
        *(is_saved ? link : saved) = 0;
    else
        start->is_cut = is_saved; /* The frame is gone, and the link is not yet back. */
}

const spc_arch spc_arch_ppc64 = {
    .elf_machine = EM_PPC64,
    .word_size = 8,
    .plain_count = 32,
    .far_register = DWARF_LR,
    .far_becomes = LR,
    .pc = PC,
    .sp = SP,
    .fp = SPC_NO_REGISTER,
    .link = LR,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .has_link_in_chains = true,
    .leave_frame = leave_frame,
    .leave_signal_frame = leave_signal_frame,
    .amend_rule = amend_rule,
    .mend_chain = mend_chain,
};
