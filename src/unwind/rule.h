/*
 * How to get from a frame to its caller. libdw decodes a CFI row once; the compact rule made of it
 * is kept with the binary, by address, for all processes and inputs.
 */
#ifndef SPC_UNWIND_RULE_H
#define SPC_UNWIND_RULE_H

#include "base/arena.h"
#include "binaries/binary.h"
#include "unwind/expression.h"

typedef enum spc_rule_kind {
    SPC_RULE_SIMPLE,  /* The CFA is a register plus an offset; all saves lie at offsets from it. */
    SPC_RULE_GENERAL, /* Any other row. */
    SPC_RULE_OUTERMOST,
    SPC_RULE_STUB,       /* A PLT entry without CFI. */
    SPC_RULE_NO_INFO,    /* Code without CFI: only frame pointers can help. */
    SPC_RULE_PYTHON_JIT, /* Likewise, but it may be one of Python's trampolines. */
    SPC_RULE_BAD_INFO,
    SPC_RULE_MISSING_BINARY
} spc_rule_kind;

/* Of code without CFI: whether the frame pointer is its own, or still an outer function's. */
typedef enum spc_frame_habit {
    SPC_HABIT_UNKNOWN,
    SPC_HABIT_OWN_FRAME,
    SPC_HABIT_NO_FRAME
} spc_frame_habit;

typedef enum spc_save_kind {
    SPC_SAVE_AT_OFFSET,
    SPC_SAVE_AT_EXPRESSION,
    SPC_SAVE_IS_EXPRESSION
} spc_save_kind;

/* Where a register of the caller is. One without a save is unchanged. */
typedef struct spc_save {
    uint16_t number;
    uint16_t kind;
    int32_t offset; /* From the CFA; or which of the rule's expressions. */
} spc_save;

typedef struct spc_rule {
    uint8_t kind;
    uint8_t cfa_register; /* SPC_NO_REGISTER when the CFA is the first expression. */
    uint8_t return_column;
    uint8_t save_count;
    bool saves_return_address; /* If so, that is the first save. */
    bool is_signal_frame;
    bool ends_at_zero; /* A return address of 0 is the outermost frame, not a misreading. */
    uint8_t habit;
    int32_t cfa_offset;
    const spc_save *saves;
    const spc_expression *expressions; /* Or NULL. */
    const spc_binary *binary;          /* NULL for the shared rules below. */
} spc_rule;

extern const spc_rule spc_rule_no_info, spc_rule_python_jit, spc_rule_missing_binary;

/* Gives the rule at a file offset. It lives as long as the binary. */
spc_error *spc_rule_find(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                         const spc_rule **out);

/* A rule with room for its saves, which it points to. */
typedef struct spc_rule_draft {
    spc_rule rule;
    spc_save saves[SPC_REGISTER_COUNT];
} spc_rule_draft;

/* Makes the rule of a row that libdw has decoded. Its expressions go into the arena. */
spc_error *spc_rule_compile(Dwarf_Frame *row, const spc_arch *arch, spc_arena *arena,
                            spc_rule_draft *out);

#endif
