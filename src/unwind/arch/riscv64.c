#include "unwind/arch.h"

#include <elf.h>

enum {
    RA = 1,
    SP = 2,
    FP = 8,
    PC = 32,
    /* In struct rt_sigframe: the siginfo, and the start of the ucontext. */
    SAVED_REGISTERS_OFFSET = 128 + 176,
    /* The frame pointer points just past its record. */
    RECORD_OFFSET = -16
};

/* The pc in the place of x0, then x1 to x31. A signal frame has the same order. */
static const uint8_t from_perf[] = {PC, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

/* gcc's leaf functions save only the frame pointer, where the others have the return address. */
static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    const bool has_link = is_exact && spc_machine_knows(machine, RA);
    const spc_frame_result result =
        spc_leave_frame_record(machine, &spc_arch_riscv64, RECORD_OFFSET);
    if (result == SPC_FRAME_LEFT && has_link &&
        machine->registers[PC] - machine->registers[SP] < SPC_LARGEST_STACK) {
        machine->registers[FP] = machine->registers[PC];
        machine->registers[PC] = machine->registers[RA];
    }
    return result;
}

static bool leave_signal_frame(spc_machine *machine)
{
    const uint64_t saved = machine->registers[SP] + SAVED_REGISTERS_OFFSET;
    return spc_machine_restore(machine, PC, 1, saved) &&
           spc_machine_restore(machine, 1, 31, saved + 8);
}

const spc_arch spc_arch_riscv64 = {
    .elf_machine = EM_RISCV,
    .word_size = 8,
    .plain_count = 32,
    .pc = PC,
    .sp = SP,
    .fp = FP,
    .link = RA,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .leave_frame = leave_frame,
    .leave_signal_frame = leave_signal_frame,
};
