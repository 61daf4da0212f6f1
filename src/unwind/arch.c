#include "unwind/arch.h"

#include "base/text.h"

/* What `perf record --call-graph dwarf` and, on aarch64, -g ask for. */
#define X86_64_MASK 0xff0fffU
#define X86_64_MASK_WITH_SEGMENTS 0xffffffU
#define AARCH64_MASK 0x1ffffffffU
#define AARCH64_LINK_MASK 0x40000000U

const spc_arch *spc_arch_find(const char *name, uint64_t register_mask, unsigned word_size)
{
    bool is_x86 = spc_starts_with(name, "x86") || (name[0] == 'i' && spc_ends_with(name, "86"));
    bool is_aarch64 = spc_starts_with(name, "aarch64") || spc_starts_with(name, "arm64");
    if (!*name) {
        uint32_t low = (uint32_t)register_mask;
        is_x86 = low == X86_64_MASK || low == X86_64_MASK_WITH_SEGMENTS;
        is_aarch64 = register_mask == AARCH64_MASK || register_mask == AARCH64_LINK_MASK;
    }
    if (is_x86)
        return word_size == 8 ? &spc_arch_x86_64 : &spc_arch_i386;
    return is_aarch64 && word_size == 8 ? &spc_arch_aarch64 : NULL;
}

void spc_machine_load(spc_machine *machine, const spc_arch *arch, uint64_t register_mask,
                      spc_cursor registers, spc_cursor stack)
{
    machine->known = 0;
    machine->word_size = arch->word_size;
    machine->has_missed = false;
    for (uint64_t mask = register_mask; mask; mask &= mask - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(mask);
        uint64_t value = spc_cursor_u64(&registers);
        if (bit < arch->perf_count && arch->from_perf[bit] != SPC_NO_REGISTER && !registers.overrun)
            spc_machine_set(machine, arch->from_perf[bit], spc_machine_wrap(machine, value));
    }
    machine->stack = stack;
    machine->stack_address =
        spc_machine_knows(machine, arch->sp) ? machine->registers[arch->sp] : 0;
}
