#include "unwind/arch.h"

#include <elf.h>

#define NO SPC_NO_REGISTER

enum {
    LINK = 14,
    SP = 15,
    FIRST_FLOAT = 16,
    PC = 32,
    DWARF_PC = 65,
    /* Each frame starts with room for its callees to save registers in. */
    SAVE_AREA_SIZE = 160
};

/* Offsets from the stack pointer once a handler has returned, and in a struct _sigregs. */
enum {
    PLAIN_POINTER = SAVE_AREA_SIZE + 8,
    PLAIN_REGISTERS = SAVE_AREA_SIZE + 16,
    REALTIME_REGISTERS = SAVE_AREA_SIZE + 8 + 128 + 40,
    SAVED_PC = 8,
    SAVED_GENERAL = 16,
    SAVED_FLOATS = SAVED_GENERAL + 128 + 64 + 8
};

/* r0 to r15; f0 to f15, in which leaf functions save those; the PSW's mask and address. */
static const uint8_t from_perf[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                    12, 13, 14, 15, 16, 20, 17, 21, 18, 22, 19, 23,
                                    24, 28, 25, 29, 26, 30, 27, 31, NO, PC};

/* Only code that was built with -mbackchain has one. */
static spc_frame_result leave_frame(spc_machine *machine, bool is_exact)
{
    (void)is_exact;
    return spc_leave_back_chain(machine, &spc_arch_s390x, 8 * LINK);
}

static bool leave_signal_frame(spc_machine *machine)
{
    const uint64_t sp = machine->registers[SP];
    const bool is_plain = spc_machine_holds(machine, sp + PLAIN_POINTER, sp + PLAIN_REGISTERS);
    const uint64_t saved = sp + (is_plain ? PLAIN_REGISTERS : REALTIME_REGISTERS);
    for (uint64_t i = 0; i < 16; i++)
        if (!spc_machine_restore(machine, from_perf[FIRST_FLOAT + i], 1,
                                 saved + SAVED_FLOATS + 8 * i))
            return false;
    return spc_machine_restore(machine, PC, 1, saved + SAVED_PC) &&
           spc_machine_restore(machine, 0, 16, saved + SAVED_GENERAL);
}

const spc_arch spc_arch_s390x = {
    .elf_machine = EM_S390,
    .word_size = 8,
    .is_big_endian = true,
    .plain_count = 32,
    .far_register = DWARF_PC,
    .far_becomes = PC,
    .pc = PC,
    .sp = SP,
    .fp = SPC_NO_REGISTER,
    .link = LINK,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
    .cfa_bias = SAVE_AREA_SIZE,
    .leave_frame = leave_frame,
    .leave_signal_frame = leave_signal_frame,
};
