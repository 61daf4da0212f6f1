#include "unwind/arch.h"

#include <elf.h>

enum {
    /* In struct rt_sigframe: the siginfo, the start of the ucontext, and the fault address. */
    SAVED_REGISTERS_OFFSET = 128 + 176 + 8
};

/* x0 to x30, sp and pc, which a signal frame holds in the same order. */
static const uint8_t from_perf[SPC_REGISTER_COUNT] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                      22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

static bool leave_signal_frame(spc_machine *machine)
{
    uint64_t address = machine->registers[spc_arch_aarch64.sp] + SAVED_REGISTERS_OFFSET;
    for (unsigned number = 0; number < SPC_REGISTER_COUNT; number++, address += 8) {
        uint64_t value;
        if (!spc_machine_read(machine, address, 8, &value))
            return false;
        spc_machine_set(machine, number, value);
    }
    return true;
}

const spc_arch spc_arch_aarch64 = {
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .pc = 32,
    .sp = 31,
    .fp = 29,
    .link = 30,
    .signs_return_addresses = true,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .leave_signal_frame = leave_signal_frame,
};
