/*
 * Rules for 32-bit Arm code that has no CFI.
 *
 * Arm's own tables, .ARM.exidx and .ARM.extab, exist for exceptions. They have one entry for a
 * whole function, which holds only while it makes a call: in a prologue or an epilogue it names
 * words that are not on the stack. So from a sampled address we follow the instructions, noting
 * what they do to the stack, until they return or reach a call. Only then is the entry applied.
 */
#ifndef SPC_UNWIND_ARM_H
#define SPC_UNWIND_ARM_H

#include "unwind/rule.h"

enum {
    SPC_ARM_THUMB_FP = 7,
    SPC_ARM_FP = 11,
    SPC_ARM_SP = 13,
    SPC_ARM_LR = 14,
    SPC_ARM_PC = 15,
    SPC_ARM_REGISTERS = 16
};

/* A value in terms of the registers at the start: base + offset, or the word at that address. */
typedef struct spc_arm_value {
    uint8_t base; /* SPC_NO_REGISTER when the value is unknown. */
    bool is_loaded;
    uint32_t offset;
} spc_arm_value;

#define SPC_ARM_UNKNOWN ((spc_arm_value){SPC_NO_REGISTER, false, 0})

/* What a run of instructions, or of unwinding opcodes, has done. */
typedef struct spc_arm_state {
    spc_arm_value registers[SPC_ARM_REGISTERS];
    struct {
        spc_arm_value address, value;
    } stores[24];
    unsigned store_count;
} spc_arm_state;

void spc_arm_state_init(spc_arm_state *state);
spc_arm_value spc_arm_add(spc_arm_value value, uint32_t offset);
spc_arm_value spc_arm_load(const spc_arm_state *state, spc_arm_value address);
void spc_arm_store(spc_arm_state *state, spc_arm_value address, spc_arm_value value);

/* Makes the rule of a state that has returned to the caller. Fails if that is not known well. */
bool spc_arm_state_to_rule(const spc_arm_state *state, spc_rule_draft *draft);

typedef enum spc_arm_entry_result {
    SPC_ARM_NO_ENTRY, /* The state is unchanged. */
    SPC_ARM_BAD_ENTRY,
    SPC_ARM_RETURNED,
    SPC_ARM_LEFT_SIGNAL_FRAME /* It has loaded every register, as only a trampoline's entry does. */
} spc_arm_entry_result;

/* Runs the opcodes of the entry that covers an address. */
spc_arm_entry_result spc_arm_run_entry(const spc_arm_tables *tables, uint32_t address,
                                       spc_arm_state *state);

typedef enum spc_arm_effect {
    SPC_ARM_NOTHING,
    SPC_ARM_SET,    /* target = source + offset; unknown if source is SPC_NO_REGISTER. */
    SPC_ARM_LOAD,   /* `list` from source + offset on; then source += writeback. */
    SPC_ARM_STORE,  /* Likewise. */
    SPC_ARM_BRANCH, /* By offset, from the instruction's own address. */
    SPC_ARM_SWITCH, /* Through a table of `offset`-byte entries that follows it. */
    SPC_ARM_CALL,
    SPC_ARM_IF_THEN, /* The next `offset` instructions are conditional. */
    SPC_ARM_DEAD_END /* A trap. */
} spc_arm_effect;

/* What unwinding needs of an instruction. A jump to a register is a SET or a LOAD of the pc. */
typedef struct spc_arm_instruction {
    spc_arm_effect effect;
    uint8_t size;
    bool is_conditional;
    bool looks_like_data; /* It is common in padding and among constants, and rare in code. */
    uint8_t target, source;
    uint8_t list[SPC_ARM_REGISTERS], list_size;
    uint32_t offset, writeback;
} spc_arm_instruction;

/* These read one instruction. The cursor overruns if it is not whole. */
spc_arm_instruction spc_arm_decode(spc_cursor *code);
spc_arm_instruction spc_thumb_decode(spc_cursor *code);

/* The code around an address, and the tables of its file. */
typedef struct spc_arm_code {
    const spc_arm_tables *tables;
    bool is_thumb;
    /* Gives bytes from an address on; none outside the code. */
    spc_cursor (*read)(void *context, uint32_t address);
    bool (*is_stub)(void *context, uint32_t address);
    void *context;
} spc_arm_code;

/*
 * Makes the rule at an address, or leaves the draft as it is. An odd address is the byte before a
 * return address.
 */
void spc_arm_follow(const spc_arm_code *code, uint32_t address, spc_rule_draft *draft);

/* The architecture's make_rule. */
spc_error *spc_arm_make_rule(spc_binary *binary, uint64_t file_offset, uint64_t address,
                             spc_rule_draft *draft);

#endif
