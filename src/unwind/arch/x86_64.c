#include "unwind/arch.h"

#include <elf.h>

#define NO SPC_NO_REGISTER

/* ax bx cx dx si di bp sp ip; flags and six segment registers; r8 to r15. */
static const uint8_t from_perf[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, NO, NO, NO,
                                    NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15};

const spc_arch spc_arch_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .pc = 16,
    .sp = 7,
    .fp = 6,
    .link = SPC_NO_REGISTER,
    .from_perf = from_perf,
    .perf_count = sizeof from_perf,
};
