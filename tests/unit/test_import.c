#include "unit.h"

#include "base/hash.h"
#include "import/machine/space.h"
#include "perfdata/sorter.h"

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
