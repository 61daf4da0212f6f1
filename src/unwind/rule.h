/*
 * A rule says how to get from a frame to its caller at one address. It gives the canonical frame
 * address (CFA), which here is always the caller's stack pointer, and says where the caller's other
 * registers were saved. Rules never change, and are shared by threads, processes and inputs.
 */
#ifndef SPC_UNWIND_RULE_H
#define SPC_UNWIND_RULE_H

#include "binaries/cfi.h"
#include "unwind/arch.h"

typedef enum spc_rule_kind {
    SPC_RULE_SIMPLE,  /* The CFA is a register plus an offset; all saves lie at offsets from it. */
    SPC_RULE_GENERAL, /* Any other row. */
    SPC_RULE_OUTERMOST,
    SPC_RULE_STACK_SWITCH, /* The caller is on another stack. */
    SPC_RULE_STUB,         /* A PLT entry without CFI. */
    SPC_RULE_NO_INFO,      /* Code without CFI: only frame pointers can help. */
    SPC_RULE_PYTHON_JIT,   /* Likewise, but it may be one of Python's trampolines. */
    SPC_RULE_UNKNOWABLE,   /* Likewise, and frame pointers would mislead. */
    SPC_RULE_BAD_INFO,
    SPC_RULE_MISSING_BINARY
} spc_rule_kind;

/* Each says what a save's `operand` is. */
typedef enum spc_save_kind {
    SPC_SAVE_AT_OFFSET,     /* Added to the CFA, it gives the address of the value. */
    SPC_SAVE_IS_OFFSET,     /* Added to the CFA, it gives the value. */
    SPC_SAVE_IN_REGISTER,   /* The register that holds the value, or SPC_NO_REGISTER. */
    SPC_SAVE_AT_EXPRESSION, /* The place in `expressions` of one that gives the address. */
    SPC_SAVE_IS_EXPRESSION  /* Likewise, for the value. */
} spc_save_kind;

/* Where a register of the caller is. One without a save is unchanged. */
typedef struct spc_save {
    uint16_t number;
    uint16_t kind;
    int32_t operand;
} spc_save;

typedef struct spc_rule {
    uint8_t kind;
    uint8_t cfa_register; /* SPC_NO_REGISTER when cfa_offset is the place of an expression. */
    uint8_t return_column;
    uint8_t save_count;
    bool saves_return_address; /* If so, that is the first save. */
    bool is_signal_frame;      /* It is returned to without a call before it. */
    bool interrupts_caller;    /* The caller's pc is exact, and no return address. */
    bool ends_at_zero;         /* A return address of 0 is the outermost frame, not a misreading. */
    bool is_inferred;          /* It rests on no table, so following it may skip callers. */
    uint8_t habit;
    int32_t cfa_offset;
    const spc_save *saves;
    const spc_cursor *expressions; /* Or NULL. Each has its size before it, as in CFI. */
    const spc_binary *binary;      /* Whose table it is from; NULL for JIT code. */
} spc_rule;

extern const spc_rule spc_rule_no_info, spc_rule_python_jit, spc_rule_missing_binary;

/* A JVM keeps frame pointers only when told to, and otherwise following them skips callers. */
extern const spc_rule spc_rule_jvm_code;

/* For the page of signal trampolines that 32-bit Arm has beside its vDSO. */
extern const spc_rule spc_rule_signal_page;

/* Whether a table describes the code. */
static inline bool spc_rule_is_from_table(const spc_rule *rule)
{
    return rule && rule->kind <= SPC_RULE_STACK_SWITCH;
}

/* Whether the return address is still in the link register, and so in no frame record. */
static inline bool spc_rule_keeps_link(const spc_rule *rule)
{
    return (rule->kind == SPC_RULE_GENERAL && !rule->saves_return_address) ||
           rule->kind == SPC_RULE_STUB;
}

/*
 * Gives the rule at a file offset. It lives as long as the finder. Any number of threads may call
 * this at once; they wait only for a table that another is loading.
 */
spc_error *spc_rule_find(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                         const spc_rule **out);

/* Reads the instruction at a file offset. Its effect is none where the file cannot be read. */
spc_error *spc_effect_find(const spc_binary *binary, uint64_t file_offset, spc_effect *out);

/* A rule in the making, with room for its saves. */
typedef struct spc_rule_draft {
    spc_rule rule;
    spc_save saves[SPC_MAX_REGISTERS];
} spc_rule_draft;

static inline void spc_draft_init(spc_rule_draft *draft, spc_rule_kind kind)
{
    draft->rule = (spc_rule){.kind = (uint8_t)kind, .saves = draft->saves};
}

/* Set return_column first, and add its save before the others. */
void spc_draft_add_save(spc_rule_draft *draft, unsigned number, spc_save_kind kind,
                        int32_t operand);

/* Makes it SPC_RULE_SIMPLE or SPC_RULE_GENERAL, once its CFA and saves are set. */
void spc_draft_finish(spc_rule_draft *draft);

/* Makes the rule at an address that the FDE covers. It may refer to cfi->bytes. */
void spc_draft_from_cfi(spc_rule_draft *draft, const spc_arch *arch, const spc_cfi *cfi,
                        const spc_fde *fde, uint64_t address);

#endif
