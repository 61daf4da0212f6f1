#include "unwind/arch.h"

#include <elf.h>

/* ax bx cx dx si di bp sp ip */
static const uint8_t from_perf[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

const spc_arch spc_arch_i386 = {
    .elf_machine = EM_386,
    .word_size = 4,
    .pc = 8,
    .sp = 4,
    .fp = 5,
    .link = SPC_NO_REGISTER,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
};
