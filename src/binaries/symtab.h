/* The indexes of an ELF file that name its code. Each is built once, and is the binary's. */
#ifndef SPC_BINARIES_SYMTAB_H
#define SPC_BINARIES_SYMTAB_H

#include "binaries/elf_file.h"
#include "binaries/spans.h"

/* A symbol's value is the offset of its name, and these. */
#define SPC_SYMBOL_UNSIZED 0x80000000U /* It has been stretched to the next one. */
#define SPC_SYMBOL_LOCAL 0x40000000U
#define SPC_SYMBOL_INDIRECT 0x20000000U /* It is at the resolver that chooses its code. */
#define SPC_SYMBOL_NAME_MASK 0x1fffffffU

typedef struct spc_symtab {
    spc_spans symbols;   /* One for each address. */
    spc_spans aliases;   /* The others that have a size, sorted. */
    spc_spans arm_modes; /* On 32-bit Arm, the functions again; a value is 1 for Thumb code. */
    spc_buffer names;
    bool is_complete; /* It has local functions too. */
} spc_symtab;

static inline const char *spc_symtab_name(const spc_symtab *table, const spc_span *symbol)
{
    return (const char *)table->names.data + (symbol->value & SPC_SYMBOL_NAME_MASK);
}

/* The length of a name without its "@VERSION". */
size_t spc_symbol_name_length(const char *name);

/* .symtab, with .dynsym if that has more. Of a kernel module, only the symbols in .text. */
spc_error *spc_binary_symbols(spc_binary *binary, const spc_symtab **out);

/* The symbols in .gnu_debugdata; empty without one. */
spc_error *spc_binary_mini_symbols(spc_binary *binary, const spc_symtab **out);

/* The functions that .eh_frame describes. */
spc_error *spc_binary_fdes(spc_binary *binary, const spc_spans **out);

/* A stub that jumps to an imported function, or to the one that a local resolver chose. */
typedef struct spc_plt_stub {
    uint64_t start;
    uint64_t size;    /* 0 when there is no stub. */
    const char *name; /* Of its target, or NULL. */
    uint64_t resolver;
    const char *section; /* In place of a target, for code that has none. Or NULL. */
} spc_plt_stub;

/* Whether an address is in a section of stubs. */
bool spc_binary_is_plt_section(const spc_binary *binary, uint64_t address);

/* Whether a stub may be at an address. POWER has its stubs among the functions. */
bool spc_binary_is_plt(const spc_binary *binary, uint64_t address);

/* The rest of a PLT section, which is the code of lazy binding, counts as stubs with no target. */
spc_error *spc_binary_plt_stub(spc_binary *binary, uint64_t address, spc_plt_stub *stub);

/* Reads an entry of a symbol table. */
GElf_Sym spc_read_elf_symbol(const spc_binary *binary, spc_cursor *entries);

#endif
