/* Conversions, errors, callbacks and the importer's contract. */
#include "scene.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

UNIT_TEST(every_format_is_the_same_by_path_by_descriptor_and_from_a_saved_spool)
{
    scene s;
    scene_enter(&s, 100);
    scene_save(&s, "in.spool");
    spc_spool *spool = scene_import(&s);
    const char *format;
    uint32_t count = 0;
    for (; (format = spc_format_name(count)); count++) {
        char direct[64], later[64];
        snprintf(direct, sizeof direct, "direct%s", spc_format_suffix(format, 0));
        snprintf(later, sizeof later, "later%s", spc_format_suffix(format, 0));
        CU_ASSERT_STRING_EQUAL(spc_format_of_path(direct), format);
        REQUIRE_OK(spc_spool_export(spool, direct, NULL));
        REQUIRE_OK(spc_convert("in.spool", later, NULL));
        int fd = creat("by-descriptor", 0600);
        REQUIRE_OK(spc_spool_export_fd(spool, fd, "a descriptor", format));
        REQUIRE(close(fd) == 0);
        CU_ASSERT(files_are_equal(direct, later) && files_are_equal(direct, "by-descriptor"));
    }
    CU_ASSERT(count >= 6);
    spc_spool_close(spool);
    scene_leave(&s);
}

UNIT_TEST(a_descriptor_is_read_from_its_position_and_may_be_closed_at_once)
{
    scene s;
    scene_enter(&s, 5);
    spc_spool *spool = scene_import(&s);
    int fd = open("bundle", O_RDWR | O_CREAT, 0600);
    REQUIRE(write(fd, "head", 4) == 4);
    REQUIRE_OK(spc_spool_export_fd(spool, fd, "bundle", "spool"));
    REQUIRE_OK(spc_spool_export(spool, "first.folded", NULL));
    spc_spool_close(spool);
    REQUIRE(lseek(fd, 4, SEEK_SET) == 4);
    REQUIRE_OK(spc_spool_open_fd(fd, "bundle", NULL, &spool));
    REQUIRE(close(fd) == 0);
    REQUIRE_OK(spc_spool_export(spool, "second.folded", NULL));
    CU_ASSERT(files_are_equal("first.folded", "second.folded"));
    spc_spool_close(spool);
    scene_leave(&s);
}

static void expect_open_to_fail(const char *path, const spc_options *options, spc_code code)
{
    spc_spool *spool = NULL;
    spc_error *error = spc_spool_open(path, options, &spool);
    REQUIRE(error && !spool);
    const char *message = spc_error_message(error);
    CU_ASSERT(strncmp(message, path, strlen(path)) == 0 && !strchr(message, '\n'));
    CU_ASSERT_EQUAL(spc_error_errno(error), code == SPC_ERROR_IO ? ENOENT : 0);
    REQUIRE_CODE(error, code);
}

UNIT_TEST(each_kind_of_bad_input_has_its_code_and_names_the_file)
{
    scene s;
    scene_enter(&s, 1);
    scene_save(&s, "in.spool");
    write_file("text", "This is no recording, though it is long enough for one's header.\n");
    write_file("future", "SPULSE9 and more");
    write_file("cut", "SPULSE3");
    expect_open_to_fail("absent", NULL, SPC_ERROR_IO);
    expect_open_to_fail("text", NULL, SPC_ERROR_UNRECOGNIZED);
    expect_open_to_fail("future", NULL, SPC_ERROR_UNSUPPORTED);
    expect_open_to_fail("cut", NULL, SPC_ERROR_CORRUPT);
    REQUIRE_OK(spc_options_set(s.options, "pid", "1"));
    expect_open_to_fail("in.spool", s.options, SPC_ERROR_EMPTY);
    scene_leave(&s);
}

UNIT_TEST(bad_arguments_are_refused_and_change_nothing)
{
    scene s;
    scene_enter(&s, 1);
    REQUIRE_CODE(spc_options_set(s.options, "colour", "red"), SPC_ERROR_ARGUMENT);
    REQUIRE_CODE(spc_options_set(s.options, "pid", "1,x"), SPC_ERROR_ARGUMENT);
    REQUIRE_CODE(spc_options_set(s.options, "symbols", NULL), SPC_ERROR_ARGUMENT);
    scene_save(&s, "in.spool");
    scene_save(&s, "copy.spool");
    REQUIRE_CODE(spc_convert("in.spool", "out.xyz", NULL), SPC_ERROR_ARGUMENT);
    REQUIRE_CODE(spc_convert("in.spool", "./in.spool", NULL), SPC_ERROR_ARGUMENT);
    REQUIRE_CODE(spc_convert("in.spool", "absent/out.folded", NULL), SPC_ERROR_IO);
    CU_ASSERT(access("out.xyz", F_OK) != 0 && files_are_equal("in.spool", "copy.spool"));
    scene_leave(&s);
}

UNIT_TEST(null_is_no_error_and_may_be_destroyed)
{
    CU_ASSERT(spc_error_code(NULL) == SPC_OK && spc_error_errno(NULL) == 0);
    CU_ASSERT_STRING_EQUAL(spc_code_name(SPC_ERROR_CORRUPT), "corrupt");
    spc_error_destroy(NULL);
    spc_options_destroy(NULL);
    spc_cache_destroy(NULL);
    spc_importer_destroy(NULL);
    spc_samples_destroy(NULL);
    spc_spool_close(NULL);
}

struct listener {
    atomic_uint notes, steps, bad_steps, polls;
    unsigned polls_before_cancel;
};

static void on_log(void *data, spc_log_level level, const char *message)
{
    struct listener *listener = data;
    listener->notes += level == SPC_LOG_NOTE && strstr(message, "stackpulse");
}

static void on_progress(void *data, const char *stage, uint64_t done, uint64_t total)
{
    struct listener *listener = data;
    listener->steps++;
    listener->bad_steps += !*stage || (total && done > total);
}

static int on_poll(void *data)
{
    struct listener *listener = data;
    return listener->polls++ >= listener->polls_before_cancel;
}

UNIT_TEST(log_and_progress_reach_their_callbacks)
{
    scene s;
    struct listener listener = {0};
    scene_enter(&s, 20000);
    spc_options_set_log(s.options, on_log, &listener);
    spc_options_set_progress(s.options, on_progress, &listener);
    scene_save(&s, "out.stackpulse");
    REQUIRE_OK(spc_convert("out.stackpulse", "out.json.gz", s.options));
    CU_ASSERT(listener.notes == 1 && listener.steps > 2 && !listener.bad_steps);
    scene_leave(&s);
}

static spc_error *convert_scene(const scene *s, const char *input, const char *output)
{
    if (input)
        return spc_convert(input, output, s->options);
    spc_spool *spool = NULL;
    spc_error *error = tape_play(&s->records, s->options, &spool);
    if (!error)
        error = spc_spool_export(spool, output, NULL);
    spc_spool_close(spool);
    return error;
}

UNIT_TEST(cancelling_at_any_poll_fails_cleanly_and_spares_the_old_output)
{
    static const char *const inputs[] = {NULL, "in.spool", "in.stackpulse"};
    scene s;
    scene_enter(&s, 2000);
    scene_save(&s, inputs[1]);
    scene_save(&s, inputs[2]);
    write_file("old", "old");
    for (size_t i = 0; i < SPC_COUNT(inputs); i++) {
        write_file("out.json.gz", "old");
        struct listener listener = {0};
        spc_options_set_cancel(s.options, on_poll, &listener);
        for (spc_error *error; (error = convert_scene(&s, inputs[i], "out.json.gz"));) {
            REQUIRE_CODE(error, SPC_ERROR_CANCELLED);
            REQUIRE(files_are_equal("out.json.gz", "old"));
            listener.polls = 0;
            listener.polls_before_cancel++;
        }
        CU_ASSERT(listener.polls_before_cancel > 2 && !files_are_equal("out.json.gz", "old"));
    }
    scene_leave(&s);
}

/* Plays every other record, as one of two ring buffers would hold them. */
static void play_ring(const tape *t, spc_importer *importer, size_t ring)
{
    struct perf_event_header header;
    for (size_t at = 0, index = 0; at < t->size; at += header.size, index++) {
        memcpy(&header, t->data + at, sizeof header);
        uint8_t reused[4200];
        memcpy(reused, t->data + at, header.size);
        if (index % 2 == ring)
            REQUIRE_OK(spc_importer_add_record(importer, reused, header.size));
    }
}

static spc_importer *importer_with_event(const spc_options *options)
{
    struct perf_event_attr attr = tape_attr();
    spc_importer *importer = NULL;
    REQUIRE_OK(spc_importer_create(options, &importer));
    REQUIRE_OK(spc_importer_add_event(importer, &attr, sizeof attr, NULL, NULL, 0));
    return importer;
}

UNIT_TEST(the_importer_orders_the_records_of_several_buffers)
{
    scene s;
    scene_enter(&s, 500);
    scene_save(&s, "ordered.pftrace");
    spc_importer *importer = importer_with_event(s.options);
    play_ring(&s.records, importer, 1);
    REQUIRE_OK(spc_importer_end_round(importer));
    play_ring(&s.records, importer, 0);
    spc_spool *spool;
    REQUIRE_OK(spc_importer_finish(importer, &spool));
    spc_importer_destroy(importer);
    REQUIRE_OK(spc_spool_export(spool, "merged.pftrace", NULL));
    CU_ASSERT(files_are_equal("ordered.pftrace", "merged.pftrace"));
    spc_spool_close(spool);
    scene_leave(&s);
}

UNIT_TEST(the_importer_refuses_misuse)
{
    struct perf_event_attr attr = tape_attr();
    struct perf_event_header longer = {PERF_RECORD_SAMPLE, 0, 64};
    spc_spool *spool = NULL;
    spc_importer *importer = importer_with_event(NULL);
    REQUIRE_CODE(spc_importer_add_record(importer, &longer, sizeof longer), SPC_ERROR_ARGUMENT);
    spc_importer_destroy(importer);

    importer = importer_with_event(NULL);
    REQUIRE_CODE(spc_importer_add_event(importer, &attr, 8, NULL, NULL, 0), SPC_ERROR_ARGUMENT);
    spc_importer_destroy(importer);

    importer = importer_with_event(NULL);
    REQUIRE_CODE(spc_importer_finish(importer, &spool), SPC_ERROR_EMPTY);
    CU_ASSERT_PTR_NULL(spool);
    spc_importer_destroy(importer);
}
