#include "unit.h"

#include "base/hash.h"
#include "import/machine/space.h"
#include "perfdata/sorter.h"
#include "unwind/expression.h"

#include <dwarf.h>

static uint32_t next_random(uint64_t *state, uint32_t bound)
{
    return (uint32_t)(spc_hash_u64(++*state) % bound);
}

enum {
    ADDRESSES = 200,
    SPACES = 4
};

UNIT_TEST(forked_spaces_agree_with_a_table_of_every_address)
{
    spc_space_pool pool = {0};
    spc_space spaces[SPACES] = {0};
    uint64_t offsets[SPACES][ADDRESSES] = {0}, state = 0, wrong = 0;
    for (uint64_t step = 1; step < 3000; step++) {
        uint32_t which = next_random(&state, SPACES), parent = next_random(&state, 8 * SPACES);
        if (parent < SPACES && parent != which) {
            spc_space_clear(&pool, &spaces[which]);
            spaces[which] = spc_space_share(spaces[parent]);
            memcpy(offsets[which], offsets[parent], sizeof offsets[which]);
        }
        spc_mapping mapping = {.start = next_random(&state, ADDRESSES - 20), .offset = step << 8};
        mapping.last = mapping.start + next_random(&state, 20);
        REQUIRE_OK(spc_space_map(&pool, &spaces[which], &mapping));
        for (uint64_t address = mapping.start; address <= mapping.last; address++)
            offsets[which][address] = mapping.offset + address - mapping.start;
        for (unsigned i = 0; i < SPACES * ADDRESSES; i++) {
            uint64_t address = i % ADDRESSES;
            const spc_mapping *found = spc_space_find(spaces[i / ADDRESSES], address);
            wrong += (found ? found->offset + address - found->start : 0) !=
                     offsets[i / ADDRESSES][address];
        }
    }
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT(pool.arena.total < 200 * 1024);
    spc_arena_free(&pool.arena);
}

struct delivery {
    uint64_t last_key;
    uint32_t count, wrong;
};

/* A record is its own position in the file, which must break ties. */
static spc_error *check_order(void *context, const spc_queued *record)
{
    struct delivery *delivery = context;
    uint32_t position;
    memcpy(&position, record->bytes, sizeof position);
    uint64_t key = record->time << 32 | position;
    delivery->wrong += key < delivery->last_key || position != record->attr;
    delivery->last_key = key;
    delivery->count++;
    return NULL;
}

UNIT_TEST(sorter_is_exact_and_stable_in_memory_and_spilled)
{
    static const size_t budgets[] = {SIZE_MAX, 3 * SPC_BLOCK_SIZE};
    for (size_t i = 0; i < SPC_COUNT(budgets); i++) {
        struct delivery delivery = {0};
        spc_sorter sorter = {check_order, &delivery, budgets[i]};
        spc_block_pool pool;
        spc_block_pool_init(&pool);
        uint64_t state = 0;
        uint32_t position = 0;
        for (uint64_t round = 0; round < 40; round++) {
            spc_block *block;
            REQUIRE_OK(spc_block_take(&pool, &block));
            for (; position < 500 * (round + 1); position++) {
                const uint8_t *bytes = block->bytes.data + block->bytes.size;
                spc_buffer_append(&block->bytes, &position, sizeof position);
                uint64_t time = 10 * round + next_random(&state, 100);
                REQUIRE_OK(spc_sorter_push(
                    &sorter, &(spc_queued){time, bytes, block, sizeof position, position}));
            }
            spc_block_release(block);
            REQUIRE_OK(spc_sorter_release(&sorter, 10 * round));
        }
        CU_ASSERT_EQUAL(sorter.spilled.count > 0, budgets[i] != SIZE_MAX);
        REQUIRE_OK(spc_sorter_release(&sorter, UINT64_MAX));
        CU_ASSERT_TRUE(delivery.count == position && delivery.wrong == 0);
        CU_ASSERT_EQUAL(sorter.held_bytes, 0);
        spc_sorter_free(&sorter);
        spc_block_pool_free(&pool);
    }
}

#define EVALUATE(pc, result, ...)                                                                  \
    evaluate((const Dwarf_Op[]){__VA_ARGS__},                                                      \
             sizeof((const Dwarf_Op[]){__VA_ARGS__}) / sizeof(Dwarf_Op), pc, result)

static bool evaluate(const Dwarf_Op *operations, size_t count, uint64_t pc, uint64_t *result)
{
    static const uint64_t stack[] = {11, 22};
    spc_machine machine = {.stack = spc_cursor_make(stack, sizeof stack, SPC_HOST_BIG_ENDIAN),
                           .stack_address = 0x7000,
                           .word_size = 8};
    spc_machine_set(&machine, 7, 0x7000);
    spc_machine_set(&machine, 16, pc);
    return spc_expression_evaluate((spc_expression){operations, count}, &machine, NULL, result);
}

UNIT_TEST(a_plts_cfa_follows_the_low_bits_of_the_pc)
{
    for (uint64_t pc = 0x1020; pc < 0x1030; pc++) {
        uint64_t cfa;
        REQUIRE(EVALUATE(pc, &cfa, {DW_OP_breg7, 8}, {DW_OP_breg16}, {DW_OP_lit15}, {DW_OP_and},
                         {DW_OP_lit11}, {DW_OP_ge}, {DW_OP_lit3}, {DW_OP_shl}, {DW_OP_plus}));
        CU_ASSERT_EQUAL(cfa, pc < 0x102b ? 0x7008 : 0x7010);
    }
}

UNIT_TEST(expressions_read_the_copy_and_rearrange_their_stack)
{
    uint64_t value;
    CU_ASSERT(EVALUATE(0, &value, {DW_OP_breg7, 8}, {DW_OP_deref}) && value == 22);
    CU_ASSERT(EVALUATE(0, &value, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit9}, {DW_OP_rot},
                       {DW_OP_swap}, {DW_OP_minus}, {DW_OP_minus}) &&
              value == 8);
    CU_ASSERT(EVALUATE(0, &value, {DW_OP_consts, (Dwarf_Word)INT64_MIN},
                       {DW_OP_consts, (Dwarf_Word)-1}, {DW_OP_div}) &&
              value == (uint64_t)INT64_MIN);
}

UNIT_TEST(bad_expressions_fail_in_bounded_time)
{
    uint64_t value;
    CU_ASSERT_FALSE(EVALUATE(0, &value, {DW_OP_breg7, 9}, {DW_OP_deref}));
    CU_ASSERT_FALSE(EVALUATE(0, &value, {DW_OP_breg3}));
    CU_ASSERT_FALSE(EVALUATE(0, &value, {DW_OP_lit1}, {DW_OP_plus}));
    CU_ASSERT_FALSE(EVALUATE(0, &value, {DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div}));
    CU_ASSERT_FALSE(EVALUATE(0, &value, {DW_OP_skip, (Dwarf_Word)-3}));
    CU_ASSERT_FALSE(EVALUATE(0, &value, {DW_OP_lit1}, {DW_OP_skip, (Dwarf_Word)-4, 0, 1}));
}
