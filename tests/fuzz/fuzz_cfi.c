/*
 * Any bytes are the instructions of one FDE, expressions included, and the stack that it unwinds.
 * The first byte chooses the architecture.
 */
#include "memory_file.h"

#include "unwind/unwinder.h"

#include <gelf.h>

enum {
    CODE = 0x1000,
    CODE_SIZE = 0x100,
    STACK = 0x7000,
    MAX_INSTRUCTIONS = 256
};

/* libdw sizes a row by the highest register that it names. Let that fail, not fill memory. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=32";
}
/* NOLINTEND(bugprone-reserved-identifier) */

struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[32];
    uint8_t cie[16];
    struct {
        uint32_t length, cie_distance;
        uint64_t start, size;
        uint8_t instructions[MAX_INSTRUCTIONS];
    } fde;
    uint64_t end;
};

static void make_image(struct image *image, const spc_arch *arch, const uint8_t *data, size_t size)
{
    uint8_t column = arch->link == SPC_NO_REGISTER ? arch->pc : arch->link;
    *image = (struct image){
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = (Elf64_Half)arch->elf_machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct image, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct image, names),
                            .sh_size = sizeof image->names},
                     [2] = {.sh_name = 1,
                            .sh_type = SHT_PROGBITS,
                            .sh_offset = offsetof(struct image, cie),
                            .sh_size = sizeof *image - offsetof(struct image, cie)}},
        .names = "\0.eh_frame",
        /* Version 1, alignments 1 and -8, and DW_CFA_def_cfa of the stack pointer plus 8. */
        .cie = {12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, column, 0x0c, arch->sp, 8},
        .fde = {sizeof image->fde - 4, sizeof image->cie + 4, CODE, CODE_SIZE}};
    memcpy(image->fde.instructions, data, SPC_MIN(size, MAX_INSTRUCTIONS));
}

static spc_error *find_site(void *rule, uint64_t address, bool is_return_address, spc_site *site)
{
    const spc_rule *const rules[] = {rule, rule, &spc_rule_no_info, &spc_rule_python_jit, NULL};
    *site = (spc_site){rules[address % SPC_COUNT(rules)], is_return_address, address % 7 == 0};
    return NULL;
}

static void unwind(const spc_arch *arch, spc_rule *rule, spc_cursor stack)
{
    uint32_t frames[16];
    spc_unwinder unwinder = {
        .arch = arch,
        .machine = {.stack = stack, .stack_address = STACK, .word_size = arch->word_size},
        .code_mask = UINT64_MAX,
        .find_site = find_site,
        .context = rule,
        .frames = frames,
        .capacity = SPC_COUNT(frames)};
    for (unsigned number = 0; number <= arch->pc; number++)
        spc_machine_set(&unwinder.machine, number, number == arch->sp ? STACK : STACK + 8);
    if (spc_unwind_stack(&unwinder, true) || unwinder.count == 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const spc_arch *const arches[] = {&spc_arch_x86_64, &spc_arch_i386, &spc_arch_aarch64};
    if (size == 0)
        return 0;
    const spc_arch *arch = arches[data[0] % SPC_COUNT(arches)];
    struct image image;
    make_image(&image, arch, data + 1, size - 1);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)&image, sizeof image);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    Dwarf_Frame *row;
    if (!cfi)
        abort();
    if (dwarf_cfi_addrframe(cfi, CODE + 8, &row) == 0) {
        spc_arena arena = {0};
        spc_rule_draft draft;
        if (spc_rule_compile(row, arch, &arena, &draft))
            abort();
        free(row);
        unwind(arch, &draft.rule, spc_cursor_make(data, size, false));
        spc_arena_free(&arena);
    }
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return 0;
}
