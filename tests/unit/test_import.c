#include "unit.h"

#include "base/hash.h"
#include "import/machine/space.h"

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
