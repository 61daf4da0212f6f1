/* One frame's registers, and the copy of the stack that all frames share. */
#ifndef SPC_UNWIND_MACHINE_H
#define SPC_UNWIND_MACHINE_H

#include "base/cursor.h"

/* Each architecture packs the registers that unwinding can need into the numbers from 0. */
enum {
    SPC_MAX_REGISTERS = 34,
    SPC_NO_REGISTER = 0xff
};

typedef struct spc_machine {
    uint64_t registers[SPC_MAX_REGISTERS];
    uint64_t known; /* A bit for each register. */
    spc_cursor stack;
    uint64_t stack_address;
    unsigned word_size;
    /* The last address that was wanted from outside the copy. */
    bool has_missed;
    uint64_t missed_address;
} spc_machine;

/* An address further than this from the stack pointer is on another stack. */
#define SPC_LARGEST_STACK ((uint64_t)8 << 20)

static inline bool spc_machine_knows(const spc_machine *machine, unsigned number)
{
    return number < SPC_MAX_REGISTERS && (machine->known >> number & 1);
}

static inline void spc_machine_set(spc_machine *machine, unsigned number, uint64_t value)
{
    machine->registers[number] = value;
    machine->known |= (uint64_t)1 << number;
}

static inline void spc_machine_forget(spc_machine *machine, unsigned number)
{
    machine->known &= ~((uint64_t)1 << number);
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

/* Whether the copy has this word at an address. */
static inline bool spc_machine_holds(spc_machine *machine, uint64_t address, uint64_t expected)
{
    uint64_t value;
    return spc_machine_read(machine, address, machine->word_size, &value) && value == expected;
}

/* Sets `count` registers, from `first` on, to consecutive words of the copy. */
static inline bool spc_machine_restore(spc_machine *machine, unsigned first, unsigned count,
                                       uint64_t address)
{
    for (unsigned number = first; number < first + count; number++) {
        uint64_t value;
        if (!spc_machine_read(machine, address, machine->word_size, &value))
            return false;
        spc_machine_set(machine, number, value);
        address += machine->word_size;
    }
    return true;
}

#endif
