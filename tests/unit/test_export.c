#include "unit.h"

#include "export/encode/columns.h"
#include "export/encode/json.h"
#include "export/encode/protobuf.h"

#include "base/file.h"
#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

static void expect_text(spc_buffer *buffer, const char *expected)
{
    spc_buffer_byte(buffer, 0);
    REQUIRE_OK(spc_buffer_check(buffer));
    CU_ASSERT_STRING_EQUAL(buffer->data, expected);
    buffer->size = 0;
}

UNIT_TEST(decimals_agree_with_printf)
{
    spc_buffer text = {0};
    char expected[32];
    for (uint64_t i = 0; i < 20000; i++) {
        uint64_t power = 1;
        for (uint64_t digit = 0; digit < i % 20; digit++)
            power *= 10;
        const uint64_t values[] = {i, power - 1, power + i, spc_hash_u64(i) >> i % 64, ~i};
        for (size_t j = 0; j < SPC_COUNT(values); j++) {
            snprintf(expected, sizeof expected, "%" PRIu64, values[j]);
            spc_buffer_decimal(&text, values[j]);
            expect_text(&text, expected);
        }
    }
    spc_buffer_signed(&text, INT64_MIN);
    expect_text(&text, "-9223372036854775808");
    spc_buffer_free(&text);
}

UNIT_TEST(milliseconds_keep_every_nanosecond_and_no_more)
{
    static const struct {
        uint64_t nanoseconds;
        const char *text;
    } cases[] = {{0, "0"},
                 {1, "0.000001"},
                 {250000, "0.25"},
                 {3000000, "3"},
                 {1001001, "1.001001"},
                 {10020000, "10.02"},
                 {UINT64_MAX, "18446744073709.551615"}};
    spc_buffer text = {0};
    for (size_t i = 0; i < SPC_COUNT(cases); i++) {
        spc_json_milliseconds(&text, "", cases[i].nanoseconds);
        expect_text(&text, cases[i].text);
    }
    spc_buffer_free(&text);
}

UNIT_TEST(json_strings_are_escaped_and_cleaned)
{
    spc_buffer text = {0};
    spc_json_string(&text, ":", "\"a\\\n\xc3\xa9\xc3\"");
    expect_text(&text, ":\"\\\"a\\\\ \xc3\xa9\xef\xbf\xbd\\\"\"");
    spc_buffer_free(&text);
}

UNIT_TEST(nested_messages_get_their_lengths)
{
    static const size_t sizes[] = {0, 125, 126, 127, 128, 16380, 16384, 70000};
    for (size_t i = 0; i < SPC_COUNT(sizes); i++) {
        spc_buffer out = {0};
        size_t outer = spc_proto_begin(&out, 135), inner = spc_proto_begin(&out, 1);
        for (size_t j = 0; j < sizes[i]; j++)
            spc_buffer_byte(&out, (uint8_t)j);
        spc_proto_end(&out, inner);
        spc_proto_end(&out, outer);

        spc_cursor cursor = spc_cursor_make(out.data, out.size, false);
        CU_ASSERT_EQUAL(spc_cursor_varint(&cursor), 135 << 3 | 2);
        uint64_t length = spc_cursor_varint(&cursor);
        CU_ASSERT_EQUAL(length, spc_cursor_left(&cursor));
        CU_ASSERT_EQUAL(spc_cursor_varint(&cursor), 1 << 3 | 2);
        CU_ASSERT_EQUAL(spc_cursor_varint(&cursor), sizes[i]);
        REQUIRE(spc_cursor_left(&cursor) == sizes[i]);
        CU_ASSERT(!sizes[i] || cursor.end[-1] == (uint8_t)(sizes[i] - 1));
        spc_buffer_free(&out);
    }
}

struct capture {
    spc_options options;
    spc_sink sink;
    int fd;
};

static void start_capture(struct capture *capture, bool compress, unsigned jobs)
{
    capture->options = (spc_options){.jobs = jobs};
    REQUIRE_OK(spc_file_temporary(&capture->fd));
    REQUIRE_OK(spc_sink_init(&capture->sink, capture->fd, compress, &capture->options));
}

static void end_capture(struct capture *capture, spc_buffer *out)
{
    REQUIRE_OK(spc_sink_finish(&capture->sink));
    spc_sink_free(&capture->sink);
    REQUIRE(lseek(capture->fd, 0, SEEK_SET) == 0);
    REQUIRE_OK(spc_file_read_all(capture->fd, SIZE_MAX, out));
    close(capture->fd);
}

static bool are_equal(const spc_buffer *a, const spc_buffer *b)
{
    return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

/* Makes blocks of many sizes. */
static void gzip_in_parts(const spc_buffer *plain, unsigned jobs, spc_buffer *packed)
{
    struct capture capture;
    start_capture(&capture, true, jobs);
    for (size_t done = 0, part = 0; done < plain->size; part++) {
        size_t size = SPC_MIN(part < 40 ? part : part * 9001, plain->size - done);
        REQUIRE_OK(spc_sink_flush(&capture.sink));
        REQUIRE_OK(spc_sink_write(&capture.sink, plain->data + done, size));
        done += size;
    }
    end_capture(&capture, packed);
}

static void expect_one_member(const spc_buffer *packed, const spc_buffer *plain)
{
    spc_buffer unpacked = {0};
    z_stream stream = {.next_in = packed->data,
                       .avail_in = (uInt)packed->size,
                       .next_out = spc_buffer_room(&unpacked, plain->size + 1),
                       .avail_out = (uInt)plain->size + 1};
    REQUIRE(inflateInit2(&stream, 15 + 16) == Z_OK);
    CU_ASSERT_EQUAL(inflate(&stream, Z_FINISH), Z_STREAM_END);
    CU_ASSERT_EQUAL(stream.avail_in, 0);
    unpacked.size = stream.total_out;
    CU_ASSERT(are_equal(&unpacked, plain));
    inflateEnd(&stream);
    spc_buffer_free(&unpacked);
}

UNIT_TEST(gzip_is_one_member_and_the_same_for_any_jobs)
{
    static const size_t sizes[] = {0, 1, 3, 3000000};
    for (size_t i = 0; i < SPC_COUNT(sizes); i++) {
        spc_buffer plain = {0}, alone = {0}, together = {0};
        for (size_t j = 0; j < sizes[i]; j++)
            spc_buffer_byte(&plain, (uint8_t)spc_hash_u64(j));
        gzip_in_parts(&plain, 1, &alone);
        gzip_in_parts(&plain, 3, &together);
        CU_ASSERT(are_equal(&alone, &together));
        expect_one_member(&together, &plain);
        spc_buffer_free(&plain);
        spc_buffer_free(&alone);
        spc_buffer_free(&together);
    }
}

static spc_error *encode_numbered_part(void *context, spc_part *part)
{
    (void)context;
    for (size_t i = 0; i < part->index * part->index * 40; i++)
        spc_buffer_byte(&part->bytes, (uint8_t)part->index);
    return NULL;
}

UNIT_TEST(parts_of_any_size_are_written_in_order)
{
    spc_part expected = {0};
    for (; expected.index < 70; expected.index++)
        REQUIRE_OK(encode_numbered_part(NULL, &expected));
    for (unsigned jobs = 1; jobs <= 64; jobs *= 8) {
        struct capture capture;
        spc_buffer written = {0};
        start_capture(&capture, false, jobs);
        REQUIRE_OK(spc_sink_write_parts(&capture.sink, expected.index, encode_numbered_part, NULL));
        end_capture(&capture, &written);
        CU_ASSERT(are_equal(&written, &expected.bytes));
        spc_buffer_free(&written);
    }
    spc_buffer_free(&expected.bytes);
}

UNIT_TEST(phrases_are_spelled_out_between_plain_text)
{
    spc_columns columns = {0};
    spc_buffer expected = {0}, drained = {0};
    uint32_t first, id = 0;
    REQUIRE_OK(spc_columns_add(&columns, 1, &first));
    for (uint64_t i = 0; i < 900000; i++) {
        size_t start = expected.size, before = columns.list.items->tail.size;
        spc_json_integer(&expected, ",text ", (int64_t)i);
        const uint8_t *text = expected.data + start;
        if (i % 3)
            REQUIRE_OK(spc_columns_add_phrase(&columns, text, expected.size - start, &id));
        if (i % 3 && id != SPC_NONE)
            spc_column_append_phrase(columns.list.items, id);
        else
            spc_buffer_append(&columns.list.items->tail, text, expected.size - start);
        REQUIRE_OK(spc_columns_grew(&columns, columns.list.items->tail.size - before));
    }
    CU_ASSERT(id == SPC_NONE && columns.list.items->last.size);
    struct capture capture;
    start_capture(&capture, false, 1);
    REQUIRE_OK(spc_columns_drain(&columns, 0, &capture.sink));
    end_capture(&capture, &drained);
    CU_ASSERT(are_equal(&drained, &expected));
    spc_buffer_free(&expected);
    spc_buffer_free(&drained);
    spc_columns_free(&columns);
}

UNIT_TEST(columns_come_back_whole_after_spilling)
{
    enum {
        COLUMNS = 40
    };
    spc_columns columns = {0};
    spc_buffer copies[COLUMNS] = {0}, expected = {0}, drained = {0};
    uint32_t first;
    REQUIRE_OK(spc_columns_add(&columns, COLUMNS, &first));
    for (uint64_t i = 0; i < 2500000; i++) {
        /* A few are busy and the rest rare, and the busy ones change halfway. */
        size_t index = (size_t)__builtin_ctzll(spc_hash_u64(i) | 1 << 19) + (i > 1250000 ? 15 : 0);
        spc_buffer_append(&columns.list.items[index].tail, &i, sizeof i);
        spc_buffer_append(&copies[index], &i, sizeof i);
        REQUIRE_OK(spc_columns_grew(&columns, sizeof i));
    }
    CU_ASSERT(columns.store.has_file);
    struct capture capture;
    start_capture(&capture, false, 1);
    for (uint32_t i = 0; i < COLUMNS; i++) {
        REQUIRE_OK(spc_columns_drain(&columns, i, &capture.sink));
        spc_buffer_append(&expected, copies[i].data, copies[i].size);
        spc_buffer_free(&copies[i]);
    }
    end_capture(&capture, &drained);
    CU_ASSERT(are_equal(&drained, &expected));
    spc_buffer_free(&expected);
    spc_buffer_free(&drained);
    spc_columns_free(&columns);
}
