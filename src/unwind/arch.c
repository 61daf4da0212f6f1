#include "unwind/arch.h"

#include "base/text.h"
#include "binaries/elf_file.h"

#define LOW_BITS(count) (((uint64_t)1 << (count)) - 1)

/* A kernel, and the processes that it runs. */
static const struct family {
    const char *name; /* How its uname starts. */
    const spc_arch *arch_32, *arch_64;
} families[] = {
    {"x86", &spc_arch_i386, &spc_arch_x86_64},  {"i386", &spc_arch_i386, &spc_arch_x86_64},
    {"i486", &spc_arch_i386, &spc_arch_x86_64}, {"i586", &spc_arch_i386, &spc_arch_x86_64},
    {"i686", &spc_arch_i386, &spc_arch_x86_64}, {"aarch64", &spc_arch_arm, &spc_arch_aarch64},
    {"arm", &spc_arch_arm, &spc_arch_aarch64},  {"riscv64", NULL, &spc_arch_riscv64},
    {"ppc64le", NULL, &spc_arch_ppc64},         {"s390x", NULL, &spc_arch_s390x},
};

/* Knows what `perf record --call-graph dwarf` and, on aarch64, -g ask for. */
static const char *name_by_registers(uint64_t mask)
{
    const uint64_t x86_segments = 0xf000, aarch64_link = 1 << 30, aarch64_vg = (uint64_t)1 << 46;
    if (((uint32_t)mask | x86_segments) == LOW_BITS(24))
        return "x86_64";
    if ((mask & ~aarch64_vg) == LOW_BITS(33) || (mask & ~aarch64_vg) == aarch64_link)
        return "aarch64";
    if (mask == LOW_BITS(32))
        return "riscv64";
    if (mask == LOW_BITS(34))
        return "s390x";
    /* i386 asks for the same 16 bits as Arm. POWER's mask grows with each processor. */
    return (mask & LOW_BITS(43)) == LOW_BITS(43) ? "ppc64le" : "";
}

const spc_arch *spc_arch_find(const char *name, uint64_t register_mask, unsigned word_size)
{
    if (!*name)
        name = name_by_registers(register_mask);
    for (size_t i = 0; i < SPC_COUNT(families); i++)
        if (spc_starts_with(name, families[i].name))
            return word_size == 8 ? families[i].arch_64 : families[i].arch_32;
    return NULL;
}

const spc_arch *spc_arch_of_binary(const spc_binary *binary)
{
    for (size_t i = 0; i < SPC_COUNT(families); i++) {
        const struct family *family = &families[i];
        if (family->arch_64->elf_machine == binary->machine)
            return family->arch_64;
        if (family->arch_32 && family->arch_32->elf_machine == binary->machine)
            return family->arch_32;
    }
    return NULL;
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

static bool is_on_stack(const spc_machine *machine, const spc_arch *arch, uint64_t address)
{
    return address - machine->registers[arch->sp] < SPC_LARGEST_STACK &&
           address % arch->word_size == 0;
}

spc_frame_result spc_leave_frame_record(spc_machine *machine, const spc_arch *arch, int offset)
{
    const unsigned word = arch->word_size;
    if (!spc_machine_knows(machine, arch->fp))
        return machine->has_missed ? SPC_FRAME_BEYOND_COPY : SPC_FRAME_ABSENT;
    uint64_t record = machine->registers[arch->fp] + (uint64_t)offset, caller_fp, return_address;
    if (!is_on_stack(machine, arch, record))
        return SPC_FRAME_ABSENT;
    if (!spc_machine_read(machine, record, word, &caller_fp) ||
        !spc_machine_read(machine, record + word, word, &return_address))
        return SPC_FRAME_BEYOND_COPY;
    machine->known = 0;
    spc_machine_set(machine, arch->fp, caller_fp);
    spc_machine_set(machine, arch->sp, record + 2 * (uint64_t)word);
    spc_machine_set(machine, arch->pc, return_address);
    return SPC_FRAME_LEFT;
}

spc_frame_result spc_leave_back_chain(spc_machine *machine, const spc_arch *arch, unsigned offset)
{
    uint64_t sp = machine->registers[arch->sp], caller_sp, return_address;
    if (!spc_machine_read(machine, sp, arch->word_size, &caller_sp))
        return SPC_FRAME_BEYOND_COPY;
    if (caller_sp == sp || !is_on_stack(machine, arch, caller_sp))
        return SPC_FRAME_ABSENT;
    if (!spc_machine_read(machine, caller_sp + offset, arch->word_size, &return_address))
        return SPC_FRAME_BEYOND_COPY;
    machine->known = 0;
    spc_machine_set(machine, arch->sp, caller_sp);
    spc_machine_set(machine, arch->pc, return_address);
    return SPC_FRAME_LEFT;
}
