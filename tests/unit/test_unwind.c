#include "unit.h"

#include "unwind/arch/arm/arm.h"
#include "unwind/expression.h"
#include "unwind/unwinder.h"

#include <dwarf.h>

#define BYTES(...)                                                                                 \
    spc_cursor_make((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}), false)
#define ITEMS(type, ...)                                                                           \
    spc_cursor_make((const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}),              \
                    SPC_HOST_BIG_ENDIAN)

static bool evaluate(spc_cursor expression, uint64_t pc, uint64_t *result)
{
    spc_machine machine = {
        .stack = ITEMS(uint64_t, 11, 22), .stack_address = 0x7000, .word_size = 8};
    spc_machine_set(&machine, 7, 0x7000);
    spc_machine_set(&machine, 16, pc);
    return spc_expression_evaluate(expression, &spc_arch_x86_64, &machine, NULL, result);
}

UNIT_TEST(a_plts_cfa_follows_the_low_bits_of_the_pc)
{
    for (uint64_t pc = 0x1020; pc < 0x1030; pc++) {
        uint64_t cfa;
        REQUIRE(evaluate(BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
                               DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus),
                         pc, &cfa));
        CU_ASSERT_EQUAL(cfa, pc < 0x102b ? 0x7008 : 0x7010);
    }
}

UNIT_TEST(expressions_read_the_copy_and_rearrange_their_stack)
{
    uint64_t value;
    CU_ASSERT(evaluate(BYTES(DW_OP_breg7, 8, DW_OP_deref), 0, &value) && value == 22);
    CU_ASSERT(evaluate(BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit9, DW_OP_rot, DW_OP_swap, DW_OP_minus,
                             DW_OP_minus),
                       0, &value) &&
              value == 8);
    CU_ASSERT(
        evaluate(BYTES(DW_OP_const8s, 0, 0, 0, 0, 0, 0, 0, 0x80, DW_OP_consts, 0x7f, DW_OP_div), 0,
                 &value) &&
        value == (uint64_t)INT64_MIN);
    CU_ASSERT(
        evaluate(BYTES(DW_OP_const1s, 0xfe, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg), 0, &value) &&
        value == (uint64_t)-2);
}

UNIT_TEST(bad_expressions_fail_in_bounded_time)
{
    uint64_t value;
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_breg7, 9, DW_OP_deref), 0, &value));
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_breg3, 0), 0, &value));
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_breg7), 0, &value));
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_lit1, DW_OP_plus), 0, &value));
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div), 0, &value));
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_skip, 0xfd, 0xff), 0, &value));
    CU_ASSERT_FALSE(evaluate(BYTES(DW_OP_lit1, DW_OP_skip, 0xf0, 0xff), 0, &value));
}

/* Address 0x1000 has the rule, and all other code is outermost. */
static spc_error *find_site(void *rule, uint64_t address, bool is_return_address, spc_site *site)
{
    static const spc_rule outermost = {.kind = SPC_RULE_OUTERMOST};
    (void)is_return_address;
    *site = (spc_site){.rule = address == 0x1000 ? rule : &outermost, .frame = (uint32_t)address};
    return NULL;
}

UNIT_TEST(an_sve_frame_has_the_size_that_vg_gives_and_a_cut_walk_resumes)
{
    /* The CFA is sp + 8 * VG, and the link is just below it. */
    const spc_cfi cfi = {.bytes =
                             BYTES(DW_CFA_def_cfa_expression, 8, DW_OP_breg31, 0, DW_OP_bregx, 46,
                                   0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_CFA_offset + 30, 1)};
    const spc_fde fde = {{1, -8, 30, .instructions = cfi.bytes}, 0x1000, 4, BYTES(DW_CFA_nop)};
    spc_rule_draft draft;
    spc_draft_from_cfi(&draft, &spc_arch_aarch64, &cfi, &fde, 0x1000);

    uint32_t frames[4];
    spc_frame_trace trace[4];
    spc_unwinder unwinder = {.arch = &spc_arch_aarch64,
                             .code_mask = UINT64_MAX,
                             .find_site = find_site,
                             .context = &draft.rule,
                             .frames = frames,
                             .trace = trace,
                             .capacity = 4};
    spc_machine_load(&unwinder.machine, unwinder.arch, (uint64_t)3 << 31 | (uint64_t)1 << 46,
                     ITEMS(uint64_t, 0x7000, 0x1000, 4), ITEMS(uint64_t, 0, 0));
    REQUIRE(!spc_unwind_walk(&unwinder, true));
    CU_ASSERT(unwinder.outcome == SPC_UNWIND_STACK_COPY_TOO_SMALL && unwinder.count == 1);

    unwinder.machine.stack = ITEMS(uint64_t, 0, 0x2000);
    unwinder.machine.stack_address = 0x7010;
    REQUIRE(!spc_unwind_resume(&unwinder, true));
    REQUIRE(unwinder.outcome == SPC_UNWIND_COMPLETE && unwinder.count == 2);
    CU_ASSERT(trace[1].pc == 0x2000 && trace[1].sp == 0x7020 && !trace[1].is_exact);
}

static spc_cursor read_code(void *code, uint32_t address)
{
    spc_cursor rest = *(spc_cursor *)code;
    spc_cursor_bytes(&rest, address);
    return rest;
}

static bool is_never_stub(void *code, uint32_t address)
{
    (void)code;
    (void)address;
    return false;
}

enum {
    NO_ENTRY = 1,
    IN_LINK = -1,
    NOT_KNOWN = -2
};

/* The size of the frame at an address in Thumb code that starts at 0, and has one index entry. */
static int frame_size(spc_cursor halves, uint32_t entry, uint32_t address)
{
    const spc_arm_tables tables = {ITEMS(uint32_t, 0, entry), ITEMS(uint32_t, 0)};
    const spc_arm_code code = {&tables, true, read_code, is_never_stub, &halves};
    spc_rule_draft draft;
    spc_draft_init(&draft, SPC_RULE_NO_INFO);
    spc_arm_follow(&code, address, &draft);
    if (draft.rule.kind > SPC_RULE_GENERAL)
        return NOT_KNOWN;
    return draft.rule.saves_return_address ? draft.rule.cfa_offset : IN_LINK;
}

UNIT_TEST(an_arm_frame_is_right_in_its_prologue_and_epilogue)
{
    /* push {r4, lr}; sub sp, #16; blx r3; add sp, #16; pop {r4, pc} */
    const spc_cursor code = ITEMS(uint16_t, 0xb510, 0xb084, 0x4798, 0xb004, 0xbd10);
    const int sizes[] = {IN_LINK, 8, 24, 24, 8};
    for (uint32_t i = 0; i < SPC_COUNT(sizes); i++) {
        CU_ASSERT_EQUAL(frame_size(code, 0x8003a8b0, 2 * i), sizes[i]);
        CU_ASSERT_EQUAL(frame_size(code, NO_ENTRY, 2 * i), sizes[i]);
    }
    CU_ASSERT_EQUAL(frame_size(code, 0x8003a8b0, 5), 24);
    CU_ASSERT_EQUAL(frame_size(code, NO_ENTRY, 5), 24);
}

UNIT_TEST(an_arm_entry_is_not_applied_where_it_may_be_wrong)
{
    /* bx r3, which may be a switch or a tail call. */
    CU_ASSERT_EQUAL(frame_size(ITEMS(uint16_t, 0x4718), 0x8003a8b0, 0), NOT_KNOWN);
    /* b . */
    CU_ASSERT_EQUAL(frame_size(ITEMS(uint16_t, 0xe7fe), 0x8003a8b0, 0), 24);
    /* A call that never returns, and then the next function. */
    CU_ASSERT_EQUAL(frame_size(ITEMS(uint16_t, 0x4798, 0xb510, 0xbd10), NO_ENTRY, 1), NOT_KNOWN);
    /* An entry that refuses, and one that lies outside .ARM.extab. */
    CU_ASSERT_EQUAL(frame_size(ITEMS(uint16_t, 0x4798), 0x808000b0, 1), NOT_KNOWN);
    CU_ASSERT_EQUAL(frame_size(ITEMS(uint16_t, 0x4798), 0x100, 1), NOT_KNOWN);
}
