#include "unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "base/store.h"
#include "base/text.h"
#include "core/options.h"

UNIT_TEST(cursor_reads_both_byte_orders)
{
    static const uint8_t bytes[] = {1, 2, 3, 4, 5, 6};
    spc_cursor big = spc_cursor_make(bytes, sizeof bytes, true);
    CU_ASSERT_EQUAL(spc_cursor_u32(&big), 0x01020304);
    spc_cursor little = spc_cursor_make(bytes, sizeof bytes, false);
    CU_ASSERT_EQUAL(spc_cursor_u32(&little), 0x04030201);
    CU_ASSERT_FALSE(little.overrun);
    CU_ASSERT_EQUAL(spc_cursor_u32(&little), 0);
    CU_ASSERT_TRUE(little.overrun);
}

UNIT_TEST(cursor_refuses_a_count_that_overflows)
{
    static const uint8_t bytes[16];
    spc_cursor cursor = spc_cursor_make(bytes, sizeof bytes, false);
    spc_cursor array = spc_cursor_take_array(&cursor, ((uint64_t)1 << 61) + 1, 8);
    CU_ASSERT_TRUE(array.overrun && cursor.overrun);
    CU_ASSERT_EQUAL(spc_cursor_left(&array), 0);
}

UNIT_TEST(varints_round_trip_and_end_at_64_bits)
{
    static const int64_t values[] = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    uint8_t bytes[SPC_VARINT_MAX];
    for (size_t i = 0; i < SPC_COUNT(values); i++) {
        size_t size = (size_t)(spc_varint_put(bytes, spc_zigzag(values[i])) - bytes);
        spc_cursor cursor = spc_cursor_make(bytes, size, false);
        CU_ASSERT_EQUAL(spc_cursor_zigzag(&cursor), values[i]);
        CU_ASSERT_FALSE(cursor.overrun);
    }
    bytes[SPC_VARINT_MAX - 1] = 2;
    spc_cursor cursor = spc_cursor_make(bytes, sizeof bytes, false);
    spc_cursor_varint(&cursor);
    CU_ASSERT_TRUE(cursor.overrun);
}

UNIT_TEST(cleaned_text_is_valid_and_has_no_control_codes)
{
    static const char dirty[] = "caf\xc3\xa9\n\x1b[\xc2\x9b\xe2\x82";
    char clean[SPC_CLEAN_SIZE(sizeof dirty)];
    spc_text_clean(dirty, sizeof dirty - 1, clean);
    CU_ASSERT_STRING_EQUAL(clean, "caf\xc3\xa9 \uFFFD[\uFFFD\uFFFD\uFFFD\uFFFD");
}

UNIT_TEST(map_keeps_its_entries_as_it_grows)
{
    spc_map map = {0};
    for (uint32_t i = 0; i < 10000; i++)
        REQUIRE_OK(spc_map_set(&map, (uint64_t)i << 40, i));
    REQUIRE_OK(spc_map_set(&map, 0, 7));
    CU_ASSERT_EQUAL(map.count, 10000);
    CU_ASSERT_EQUAL(spc_map_get(&map, 0), 7);
    CU_ASSERT_EQUAL(spc_map_get(&map, (uint64_t)9999 << 40), 9999);
    CU_ASSERT_EQUAL(spc_map_get(&map, 1), SPC_NONE);
    spc_map_free(&map);
}

UNIT_TEST(strings_are_interned_by_content)
{
    spc_strings strings = {0};
    uint32_t first, second, third;
    REQUIRE_OK(spc_strings_intern(&strings, "leaf", 4, &first));
    REQUIRE_OK(spc_strings_intern(&strings, "leaf", 3, &second));
    REQUIRE_OK(spc_strings_intern(&strings, "leafy", 4, &third));
    CU_ASSERT_TRUE(first == 0 && second == 1 && third == 0);
    spc_strings_free(&strings);
}

UNIT_TEST(store_reads_across_its_file_and_its_tail)
{
    spc_store store = {0};
    uint32_t words[1000];
    const uint32_t count = 3000 * 1000;
    for (uint32_t first = 0; first < count; first += SPC_COUNT(words)) {
        for (uint32_t i = 0; i < SPC_COUNT(words); i++)
            words[i] = first + i;
        REQUIRE_OK(spc_store_append(&store, words, sizeof words));
    }
    REQUIRE(store.file_size > 0 && store.tail.size > 0);
    REQUIRE_OK(spc_store_read(&store, store.file_size - 4, words, 8));
    CU_ASSERT_EQUAL(words[0], store.file_size / 4 - 1);
    CU_ASSERT_EQUAL(words[1], store.file_size / 4);
    spc_store_free(&store);
}

static spc_error *fail_from_ten(void *context, size_t index, unsigned worker)
{
    (void)worker;
    ((bool *)context)[index] = true;
    return index >= 10 ? spc_fail(SPC_ERROR_IO, "task %zu", index) : NULL;
}

UNIT_TEST(parallel_for_returns_the_first_error)
{
    bool ran[100] = {false};
    spc_error *error = spc_parallel_for(4, SPC_COUNT(ran), fail_from_ten, ran);
    CU_ASSERT_STRING_EQUAL(spc_error_message(error), "task 10");
    CU_ASSERT_TRUE(ran[0] && ran[9] && !ran[99]);
    spc_error_destroy(error);
}

UNIT_TEST(time_option_keeps_every_nanosecond)
{
    spc_options *options;
    REQUIRE_OK(spc_options_create(&options));
    REQUIRE_OK(spc_options_set(options, "time", "1766632254.000000001,+1.5"));
    CU_ASSERT_EQUAL(options->from.nanoseconds, 1766632254000000001U);
    CU_ASSERT_TRUE(options->to.is_relative && options->to.nanoseconds == 1500000000);
    REQUIRE_CODE(spc_options_set(options, "time", "3,2"), SPC_ERROR_ARGUMENT);
    REQUIRE_CODE(spc_options_set(options, "time", "3"), SPC_ERROR_ARGUMENT);
    REQUIRE_CODE(spc_options_set(options, "pid", "1,x"), SPC_ERROR_ARGUMENT);
    CU_ASSERT_EQUAL(options->pids.count, 0);
    spc_options_destroy(options);
}
