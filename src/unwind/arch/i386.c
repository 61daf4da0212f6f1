/* A 64-bit perf does not save the 32-bit vDSO, so its two stubs are recognised by their frames. */
#include "unwind/arch.h"

#include <elf.h>

enum {
    AX,
    CX,
    DX,
    BX,
    SP,
    BP,
    SI,
    DI,
    IP
};

/* Offsets from the stack pointer once a handler has returned, and in a struct sigcontext. */
enum {
    PLAIN_CONTEXT = 4,
    REALTIME_INFO = 12,
    REALTIME_UCONTEXT = REALTIME_INFO + 128,
    REALTIME_CONTEXT = REALTIME_UCONTEXT + 20,
    CONTEXT_DI = 16,
    CONTEXT_IP = 56
};

static const uint8_t from_perf[] = {AX, BX, CX, DX, SI, DI, BP, SP, IP};

static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    (void)is_exact;
    return spc_leave_frame_record(machine, &spc_arch_i386, 0);
}

static bool leave_signal_frame(spc_machine *machine)
{
    static const uint8_t saved[] = {DI, SI, BP, SP, BX, DX, CX, AX};
    uint64_t sp = machine->registers[SP];
    bool is_realtime = spc_machine_holds(machine, sp + 4, sp + REALTIME_INFO) &&
                       spc_machine_holds(machine, sp + 8, sp + REALTIME_UCONTEXT);
    uint64_t context = sp + (is_realtime ? REALTIME_CONTEXT : PLAIN_CONTEXT);
    for (unsigned i = 0; i < sizeof saved; i++)
        if (!spc_machine_restore(machine, saved[i], 1, context + CONTEXT_DI + 4 * i))
            return false;
    return spc_machine_restore(machine, IP, 1, context + CONTEXT_IP);
}

/* __kernel_vsyscall pushes three registers, which the kernel's copy of them must equal. */
static bool leave_system_call(spc_machine *machine)
{
    static const uint8_t pushed[] = {BP, DX, CX};
    uint64_t sp = machine->registers[SP];
    for (unsigned i = 0; i < sizeof pushed; i++, sp += 4)
        if (!spc_machine_knows(machine, pushed[i]) ||
            !spc_machine_holds(machine, sp, machine->registers[pushed[i]]))
            return false;
    machine->registers[SP] = sp + 4;
    return spc_machine_restore(machine, IP, 1, sp);
}

static spc_effect read_effect(spc_cursor code)
{
    return spc_x86_read_effect(code, false);
}

const spc_arch spc_arch_i386 = {
    .elf_machine = EM_386,
    .word_size = 4,
    .plain_count = IP + 1,
    .pc = IP,
    .sp = SP,
    .fp = BP,
    .link = SPC_NO_REGISTER,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .leave_frame = leave_frame,
    .read_effect = read_effect,
    .leave_signal_frame = leave_signal_frame,
    .leave_system_call = leave_system_call,
};
