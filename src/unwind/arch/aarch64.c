#include "unwind/chain.h"

#include <elf.h>

#define NO SPC_NO_REGISTER

enum {
    FP = 29,
    LR = 30,
    SP = 31,
    PC = 32,
    /* The length of SVE's vectors, which the size of a frame may depend on. */
    VG = 33,
    DWARF_VG = 46,
    /* In struct rt_sigframe: the siginfo, the start of the ucontext, and the fault address. */
    SAVED_REGISTERS_OFFSET = 128 + 176 + 8
};

/* x0 to x30, sp and pc, which a signal frame holds in the same order; then VG. */
static const uint8_t from_perf[DWARF_VG + 1] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
    24, 25, 26, 27, 28, FP, LR, SP, PC, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, VG};

static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    (void)is_exact;
    const uint64_t knew_vg = machine->known & (uint64_t)1 << VG;
    const spc_frame_result result = spc_leave_frame_record(machine, &spc_arch_aarch64, 0);
    machine->known |= knew_vg;
    return result;
}

static bool leave_signal_frame(spc_machine *machine)
{
    return spc_machine_restore(machine, 0, PC + 1, machine->registers[SP] + SAVED_REGISTERS_OFFSET);
}

/* A function that has not saved its link has no frame record, so the kernel misses its caller. */
static void mend_chain(const spc_rule *leaf, const spc_machine *machine, uint64_t code_mask,
                       spc_chain_start *start)
{
    if (leaf && spc_rule_keeps_link(leaf) && spc_machine_knows(machine, LR) &&
        (machine->registers[LR] & code_mask) != start->returns[0])
        start->missing_caller = machine->registers[LR] & code_mask;
}

const spc_arch spc_arch_aarch64 = {
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .plain_count = PC + 1,
    .far_register = DWARF_VG,
    .far_becomes = VG,
    .pc = PC,
    .sp = SP,
    .fp = FP,
    .link = LR,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .signs_return_addresses = true,
    .leave_frame = leave_frame,
    .leave_signal_frame = leave_signal_frame,
    .mend_chain = mend_chain,
};
