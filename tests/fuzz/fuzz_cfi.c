/*
 * Any bytes are an .eh_frame or a .debug_frame; then the instructions of one FDE, expressions
 * included. They are also the stack that the rules unwind. The first byte chooses the architecture.
 */
#include "any_stack.h"

#include "unwind/rule_set.h"

#include <dwarf.h>

static void read_table(const spc_arch *arch, spc_cfi *cfi)
{
    if (spc_cfi_index(cfi, 0))
        abort();
    SPC_VEC_EACH (span, &cfi->fdes) {
        const uint64_t address = span->start + span->size / 2;
        spc_fde fde;
        spc_rule_draft draft;
        if (!spc_cfi_find(cfi, address, &fde))
            continue;
        spc_draft_from_cfi(&draft, arch, cfi, &fde, address);
        unwind_any_stack(arch, &draft.rule, cfi->bytes);
    }
    SPC_VEC_FREE(&cfi->fdes);
}

static void run_instructions(const spc_arch *arch, const spc_cfi *cfi)
{
    const uint8_t start[] = {DW_CFA_def_cfa, arch->sp, 8};
    const unsigned link = arch->link == arch->far_becomes ? arch->far_register : arch->link;
    const spc_fde fde = {.cie = {.code_alignment = 1,
                                 .data_alignment = -8,
                                 .return_column = link == SPC_NO_REGISTER ? arch->pc : link,
                                 .instructions = spc_cursor_make(start, sizeof start, false)},
                         .size = 256,
                         .instructions = cfi->bytes};
    spc_rule_draft draft;
    spc_draft_from_cfi(&draft, arch, cfi, &fde, 8);
    unwind_any_stack(arch, &draft.rule, cfi->bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const spc_arch *const arches[] = {&spc_arch_x86_64, &spc_arch_i386,    &spc_arch_aarch64,
                                      &spc_arch_arm,    &spc_arch_riscv64, &spc_arch_ppc64,
                                      &spc_arch_s390x};
    if (size == 0)
        return 0;
    const spc_arch *arch = arches[data[0] % SPC_COUNT(arches)];
    spc_cfi cfi = {.bytes = spc_cursor_make(data + 1, size - 1, arch == &spc_arch_s390x),
                   .section = data[0] & 0x80 ? SPC_CFI_DEBUG_FRAME : SPC_CFI_EH_FRAME,
                   .word_size = arch->word_size};
    read_table(arch, &cfi);
    run_instructions(arch, &cfi);

    static spc_rule_set rules;
    const spc_rule *rule = &spc_rule_no_info;
    if (spc_rule_of_jit_code(&rules, arch, cfi.bytes, 1, &rule))
        abort();
    unwind_any_stack(arch, rule, cfi.bytes);
    spc_rule_set_free(&rules);
    return 0;
}
