/* What the unwinder needs to know of an architecture. Registers go by their DWARF numbers. */
#ifndef SPC_UNWIND_ARCH_H
#define SPC_UNWIND_ARCH_H

#include "base/cursor.h"

enum {
    SPC_REGISTER_COUNT = 33,
    SPC_NO_REGISTER = 0xff
};

/* One frame's registers, and the copy of the stack that all frames share. */
typedef struct spc_machine {
    uint64_t registers[SPC_REGISTER_COUNT];
    uint64_t known; /* A bit for each register. */
    spc_cursor stack;
    uint64_t stack_address;
    unsigned word_size;
    /* The last address that was wanted from outside the copy. */
    bool has_missed;
    uint64_t missed_address;
} spc_machine;

typedef struct spc_arch {
    unsigned elf_machine;
    unsigned word_size;
    uint8_t pc, sp, fp;
    uint8_t link; /* Where a call leaves its return address, or SPC_NO_REGISTER for the stack. */
    bool signs_return_addresses;
    /* For each bit of perf's register mask, the register or SPC_NO_REGISTER. */
    const uint8_t *from_perf;
    unsigned perf_count;
    /* These step out of the vDSO's stubs without its CFI, which may be missing. Either may be NULL.
     */
    bool (*leave_signal_frame)(spc_machine *machine);
    bool (*leave_system_call)(spc_machine *machine);
} spc_arch;

extern const spc_arch spc_arch_x86_64, spc_arch_i386, spc_arch_aarch64;

/*
 * Chooses by the recording's uname and a sample's word size, or without a name by the registers
 * that perf asked for. Returns NULL for an architecture that cannot be unwound.
 */
const spc_arch *spc_arch_find(const char *name, uint64_t register_mask, unsigned word_size);

/* Fills a machine from the registers of a sample, which are packed by the mask. */
void spc_machine_load(spc_machine *machine, const spc_arch *arch, uint64_t register_mask,
                      spc_cursor registers, spc_cursor stack);

static inline bool spc_machine_knows(const spc_machine *machine, unsigned number)
{
    return number < SPC_REGISTER_COUNT && (machine->known >> number & 1);
}

static inline void spc_machine_set(spc_machine *machine, unsigned number, uint64_t value)
{
    machine->registers[number] = value;
    machine->known |= (uint64_t)1 << number;
}

static inline uint64_t spc_machine_wrap(const spc_machine *machine, uint64_t value)
{
    return machine->word_size == 8 ? value : (uint32_t)value;
}

/* Reads an integer from the stack copy. */
__attribute__((always_inline)) static inline bool
spc_machine_read(spc_machine *machine, uint64_t address, unsigned size, uint64_t *value)
{
    spc_cursor stack = machine->stack;
    spc_cursor_bytes(&stack, address - machine->stack_address);
    *value = size == 8 ? spc_cursor_u64(&stack) : spc_cursor_uint(&stack, size);
    if (SPC_UNLIKELY(stack.overrun)) {
        machine->has_missed = true;
        machine->missed_address = address;
    }
    return !stack.overrun;
}

#endif
