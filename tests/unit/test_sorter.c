#include "base/hash.h"
#include "perfdata/sorter.h"
#include "unit.h"

enum {
    RECORDS_PER_BLOCK = 50,
    RECORD_SIZE = 1000
};

struct sorting {
    spc_block_pool pool;
    spc_sorter sorter;
    uint32_t added, delivered, wrong;
    uint64_t last_key;
    uint32_t most_slots;
    size_t most_runs;
};

/* A record starts with its own position in the file, which must break ties. */
static spc_error *check_order(void *context, spc_block *block, const spc_queued *records,
                              size_t count)
{
    struct sorting *sorting = context;
    for (const spc_queued *record = records; record < records + count; record++) {
        uint32_t position;
        memcpy(&position, block->bytes.data + record->offset, sizeof position);
        uint64_t key = record->time << 32 | position;
        sorting->wrong += key < sorting->last_key || position != record->cpu;
        sorting->last_key = key;
        sorting->delivered++;
    }
    return NULL;
}

static void begin(struct sorting *sorting, size_t budget)
{
    *sorting = (struct sorting){.sorter = {check_order, sorting, budget, &sorting->pool}};
    spc_block_pool_init(&sorting->pool);
}

static void add_block(struct sorting *sorting, uint64_t first_time, uint64_t spread)
{
    spc_block *block;
    REQUIRE_OK(spc_block_take(&sorting->pool, &block));
    for (uint32_t i = 0; i < RECORDS_PER_BLOCK; i++) {
        const uint32_t position = sorting->added++, bytes[RECORD_SIZE / 4] = {position};
        const spc_queued record = {.time = first_time + spc_hash_u64(position) % spread,
                                   .cpu = position,
                                   .offset = (uint32_t)block->bytes.size,
                                   .size = RECORD_SIZE};
        spc_buffer_append(&block->bytes, bytes, sizeof bytes);
        REQUIRE_OK(SPC_VEC_PUSH(&block->entries, record));
        REQUIRE_OK(spc_sorter_push(&sorting->sorter, block, i, 1));
    }
    spc_block_release(block);
    sorting->most_slots = SPC_MAX(sorting->most_slots, sorting->sorter.spill.slot_count);
    sorting->most_runs = SPC_MAX(sorting->most_runs, sorting->sorter.runs.count);
}

static void finish(struct sorting *sorting)
{
    REQUIRE_OK(spc_sorter_release(&sorting->sorter, UINT64_MAX));
    CU_ASSERT_EQUAL(sorting->delivered, sorting->added);
    CU_ASSERT_EQUAL(sorting->wrong, 0);
    CU_ASSERT_EQUAL(sorting->sorter.held_bytes, 0);
    CU_ASSERT_EQUAL(sorting->sorter.spill.slot_count, 0);
    spc_sorter_free(&sorting->sorter);
    spc_block_pool_free(&sorting->pool);
}

UNIT_TEST(sorter_is_exact_and_stable_and_reuses_its_temporary_space)
{
    static const size_t budgets[] = {SIZE_MAX, 3 * SPC_BLOCK_SIZE};
    for (size_t i = 0; i < SPC_COUNT(budgets); i++) {
        struct sorting sorting;
        begin(&sorting, budgets[i]);
        for (uint64_t round = 0; round < 200; round++) {
            add_block(&sorting, 10 * round + 1, 100);
            REQUIRE_OK(spc_sorter_release(&sorting.sorter, 10 * round));
        }
        CU_ASSERT_EQUAL(sorting.most_slots > 0, budgets[i] != SIZE_MAX);
        CU_ASSERT(sorting.most_slots <= 2);
        finish(&sorting);
    }
}

UNIT_TEST(sorter_merges_any_number_of_spilled_runs)
{
    struct sorting sorting;
    begin(&sorting, 0);
    for (int i = 0; i < 300; i++)
        add_block(&sorting, 1, 1000);
    CU_ASSERT_EQUAL(sorting.delivered, 0);
    CU_ASSERT(sorting.most_runs < 70 + RECORDS_PER_BLOCK);
    finish(&sorting);
}
