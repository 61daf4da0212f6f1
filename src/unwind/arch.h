/* What the unwinder needs to know of an architecture. Each has its table in arch/. */
#ifndef SPC_UNWIND_ARCH_H
#define SPC_UNWIND_ARCH_H

#include "binaries/binary.h"
#include "unwind/machine.h"

struct spc_rule;
struct spc_rule_draft;
struct spc_chain_start;

/* Of code without CFI: whether the frame pointer is its own, or still an outer function's. */
typedef enum spc_frame_habit {
    SPC_HABIT_UNKNOWN,
    SPC_HABIT_OWN_FRAME,
    SPC_HABIT_NO_FRAME
} spc_frame_habit;

typedef enum spc_frame_result {
    SPC_FRAME_LEFT,   /* The machine is the caller's. */
    SPC_FRAME_ABSENT, /* The register or word cannot be a frame's address. */
    SPC_FRAME_OUTERMOST,
    SPC_FRAME_BEYOND_COPY
} spc_frame_result;

/* The system call that a thread is in, when its pc is just after the instruction. */
typedef struct spc_system_call {
    uint64_t address; /* Of the instruction. */
    uint64_t result;
} spc_system_call;

/* What an instruction does to the stack, which a precise sample's registers already show. */
typedef enum spc_effect_kind {
    SPC_EFFECT_NONE,
    SPC_EFFECT_FRAME, /* It may change the frame, and goes on with the next instruction. */
    SPC_EFFECT_CALL,
    SPC_EFFECT_RETURN
} spc_effect_kind;

typedef struct spc_effect {
    uint8_t kind;
    uint8_t size; /* Of the instruction. */
} spc_effect;

typedef struct spc_arch {
    unsigned elf_machine;
    unsigned word_size;
    bool is_big_endian;

    /* DWARF's numbers below `plain_count` are ours too. `far_register` becomes `far_becomes`. */
    uint8_t plain_count, far_register, far_becomes;
    uint8_t pc, sp;
    uint8_t fp;   /* Or SPC_NO_REGISTER where frames are chained through the stack pointer. */
    uint8_t link; /* Where a call leaves its return address, or SPC_NO_REGISTER for the stack. */
    /* For each bit of perf's register mask, the register or SPC_NO_REGISTER. */
    const uint8_t *from_perf;
    unsigned perf_count;

    bool signs_return_addresses;
    bool has_link_in_chains; /* The kernel's call chains list the link register, stale or not. */
    uint8_t mode_bits;       /* Of a return address: they choose an instruction set. */
    uint8_t cfa_bias;        /* How far the CFA lies above the caller's stack pointer. */
    uint8_t python_word;     /* If not 0, the word of its frame that returns from a trampoline. */

    /* Steps to the caller by frame pointer or back chain. `is_exact`: the link is still set. */
    spc_frame_result (*leave_frame)(spc_machine *machine, bool is_exact);

    /* The remaining hooks may be NULL. These two leave the vDSO's stubs without its file. */
    bool (*leave_signal_frame)(spc_machine *machine);
    bool (*leave_system_call)(spc_machine *machine);
    bool (*find_system_call)(const spc_machine *machine, spc_system_call *call);

    /* Judges a function without CFI by its code from the start up to the pc. */
    spc_frame_habit (*read_habit)(const uint8_t *code, size_t size);
    /* For processors whose precise samples pair an address with the registers from after it. */
    spc_effect (*read_effect)(spc_cursor code);
    /* Changes a rule that was made from CFI. */
    void (*amend_rule)(struct spc_rule *rule);
    /* Makes a rule for code without CFI, or leaves the draft as it is. */
    spc_error *(*make_rule)(spc_binary *binary, uint64_t file_offset, uint64_t address,
                            struct spc_rule_draft *draft);
    /*
     * Mends a chain that the kernel walked. `leaf` is the sampled address's rule, or NULL if that
     * is not known, as in the kernel. `machine` has the sample's registers, if any.
     */
    void (*mend_chain)(const struct spc_rule *leaf, const spc_machine *machine, uint64_t code_mask,
                       struct spc_chain_start *start);
} spc_arch;

extern const spc_arch spc_arch_x86_64, spc_arch_i386, spc_arch_aarch64, spc_arch_arm,
    spc_arch_riscv64, spc_arch_ppc64, spc_arch_s390x;

/*
 * Chooses by the recording's uname and a sample's word size, or without a name by the registers
 * that perf asked for. Returns NULL for an architecture that cannot be unwound.
 */
const spc_arch *spc_arch_find(const char *name, uint64_t register_mask, unsigned word_size);

/* Returns NULL likewise. */
const spc_arch *spc_arch_of_binary(const spc_binary *binary);

/* Translates a DWARF register number. Returns SPC_NO_REGISTER for one that is not kept. */
static inline unsigned spc_arch_register(const spc_arch *arch, uint64_t number)
{
    if (number < arch->plain_count)
        return (unsigned)number;
    return number == arch->far_register ? arch->far_becomes : SPC_NO_REGISTER;
}

/* Fills a machine from the registers of a sample, which are packed by the mask. */
void spc_machine_load(spc_machine *machine, const spc_arch *arch, uint64_t register_mask,
                      spc_cursor registers, spc_cursor stack);

/* The read_effect of both x86 architectures. */
spc_effect spc_x86_read_effect(spc_cursor code, bool has_rex);

/*
 * For leave_frame: follows a frame record, which is the caller's frame pointer and then the return
 * address, at `offset` from the frame pointer. The caller's stack starts after it.
 */
spc_frame_result spc_leave_frame_record(spc_machine *machine, const spc_arch *arch, int offset);

/*
 * For leave_frame: follows a back chain. The stack pointer points at the caller's, and the return
 * address is at `offset` from that.
 */
spc_frame_result spc_leave_back_chain(spc_machine *machine, const spc_arch *arch, unsigned offset);

#endif
