#include "unwind/arch.h"

#include <elf.h>

#define NO SPC_NO_REGISTER

enum {
    RAX = 0,
    RCX = 2,
    RBP = 6,
    RSP = 7,
    RIP = 16,
    SYSCALL_SIZE = 2
};

/* ax bx cx dx si di bp sp ip; flags and six segment registers; r8 to r15. */
static const uint8_t from_perf[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, NO, NO, NO,
                                    NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15};

static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    (void)is_exact;
    return spc_leave_frame_record(machine, &spc_arch_x86_64, 0);
}

/* The syscall instruction shows itself by leaving its own end in rcx. */
static bool find_system_call(const spc_machine *machine, spc_system_call *call)
{
    const uint64_t *registers = machine->registers;
    if (!spc_machine_knows(machine, RAX) || !spc_machine_knows(machine, RCX) ||
        registers[RCX] != registers[RIP])
        return false;
    *call = (spc_system_call){registers[RIP] - SYSCALL_SIZE, registers[RAX]};
    return true;
}

/* Looks for `mov %rsp, %rbp`, in either encoding. */
static spc_frame_habit read_habit(const uint8_t *code, size_t size)
{
    return memmem(code, size, "\x48\x89\xe5", 3) || memmem(code, size, "\x48\x8b\xec", 3)
               ? SPC_HABIT_OWN_FRAME
               : SPC_HABIT_NO_FRAME;
}

static spc_effect read_effect(spc_cursor code)
{
    return spc_x86_read_effect(code, true);
}

const spc_arch spc_arch_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .plain_count = RIP + 1,
    .pc = RIP,
    .sp = RSP,
    .fp = RBP,
    .link = SPC_NO_REGISTER,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .python_word = 1,
    .leave_frame = leave_frame,
    .read_effect = read_effect,
    .find_system_call = find_system_call,
    .read_habit = read_habit,
};
