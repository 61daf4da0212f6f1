/* 32-bit Arm, on its own kernel or on aarch64's. Code without CFI is the subject of arm/. */
#include "unwind/arch/arm/arm.h"

#include <elf.h>

enum {
    FP = SPC_ARM_FP,
    SP = SPC_ARM_SP,
    LR = SPC_ARM_LR,
    PC = SPC_ARM_PC,
    /* The kernel starts a signal frame with this, unless it starts it with a siginfo. */
    PLAIN_FRAME_MARK = 0x5ac3c35a,
    SIGINFO_SIZE = 128,
    /* The start of the ucontext, and three words of the sigcontext. */
    SAVED_REGISTERS_OFFSET = 20 + 12
};

static const uint8_t from_perf[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, FP, 12, SP, LR, PC};

/*
 * clang and JIT compilers point r11 at the record, and gcc at its second word. Thumb code keeps
 * anything in r11, so the record must also lead on up the stack.
 */
static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    (void)is_exact;
    spc_frame_result result = SPC_FRAME_ABSENT;
    for (int offset = 0; offset >= -4 && result == SPC_FRAME_ABSENT; offset -= 4) {
        spc_machine caller = *machine;
        result = spc_leave_frame_record(&caller, &spc_arch_arm, offset);
        if (result == SPC_FRAME_LEFT &&
            caller.registers[FP] - caller.registers[SP] >= SPC_LARGEST_STACK)
            result = SPC_FRAME_ABSENT;
        if (result != SPC_FRAME_ABSENT)
            *machine = caller;
    }
    return result;
}

static bool leave_signal_frame(spc_machine *machine)
{
    const uint64_t sp = machine->registers[SP];
    const uint64_t context =
        spc_machine_holds(machine, sp, PLAIN_FRAME_MARK) ? sp : sp + SIGINFO_SIZE;
    return spc_machine_restore(machine, 0, PC + 1, context + SAVED_REGISTERS_OFFSET);
}

const spc_arch spc_arch_arm = {
    .elf_machine = EM_ARM,
    .word_size = 4,
    .plain_count = PC + 1,
    .pc = PC,
    .sp = SP,
    .fp = FP,
    .link = LR,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .mode_bits = 1,
    .leave_frame = leave_frame,
    .leave_signal_frame = leave_signal_frame,
    .make_rule = spc_arm_make_rule,
};
