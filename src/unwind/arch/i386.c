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

static bool holds(spc_machine *machine, uint64_t address, uint64_t expected)
{
    uint64_t value;
    return spc_machine_read(machine, address, 4, &value) && value == expected;
}

static bool restore(spc_machine *machine, unsigned number, uint64_t address)
{
    uint64_t value;
    if (!spc_machine_read(machine, address, 4, &value))
        return false;
    spc_machine_set(machine, number, value);
    return true;
}

static bool leave_signal_frame(spc_machine *machine)
{
    static const uint8_t saved[] = {DI, SI, BP, SP, BX, DX, CX, AX};
    uint64_t sp = machine->registers[SP];
    bool is_realtime = holds(machine, sp + 4, sp + REALTIME_INFO) &&
                       holds(machine, sp + 8, sp + REALTIME_UCONTEXT);
    uint64_t context = sp + (is_realtime ? REALTIME_CONTEXT : PLAIN_CONTEXT);
    for (unsigned i = 0; i < sizeof saved; i++)
        if (!restore(machine, saved[i], context + CONTEXT_DI + 4 * i))
            return false;
    return restore(machine, IP, context + CONTEXT_IP);
}

/* __kernel_vsyscall pushes three registers, which the kernel's copy of them must equal. */
static bool leave_system_call(spc_machine *machine)
{
    static const uint8_t pushed[] = {BP, DX, CX};
    uint64_t sp = machine->registers[SP];
    for (unsigned i = 0; i < sizeof pushed; i++, sp += 4)
        if (!spc_machine_knows(machine, pushed[i]) ||
            !holds(machine, sp, machine->registers[pushed[i]]))
            return false;
    machine->registers[SP] = sp + 4;
    return restore(machine, IP, sp);
}

const spc_arch spc_arch_i386 = {
    .elf_machine = EM_386,
    .word_size = 4,
    .pc = IP,
    .sp = SP,
    .fp = BP,
    .link = SPC_NO_REGISTER,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .leave_signal_frame = leave_signal_frame,
    .leave_system_call = leave_system_call,
};
