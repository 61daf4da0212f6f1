/* Views and writers, on spools that no recording would give so precisely. */
#include "unit.h"

#include "analysis/call_tree.h"
#include "base/file.h"
#include "export/export.h"
#include "spool/writer.h"

#include <spconvert/spconvert.h>

#include <fcntl.h>
#include <unistd.h>

/* A spool in the making, with one event and one thread called "t". */
struct fixture {
    spc_reader reader;
    spc_writer *writer;
    spc_options *options;
    uint32_t source, task;
    spc_warnings warnings;
};

static void set_up(struct fixture *fixture)
{
    *fixture = (struct fixture){0};
    REQUIRE_OK(spc_options_create(&fixture->options));
    REQUIRE_OK(spc_writer_create(&fixture->reader.store, &fixture->writer));
    spc_writer *writer = fixture->writer;
    uint32_t event, process = SPC_NONE, thread = SPC_NONE;
    REQUIRE_OK(spc_write_recording(writer, &(spc_recording_def){.flags = SPC_RECORDING_TIMED}));
    REQUIRE_OK(spc_write_event(writer, &(spc_event_def){.name = "e"}, &event));
    REQUIRE_OK(spc_write_source(writer, &(spc_source_def){event, "e"}, &fixture->source));
    REQUIRE_OK(spc_write_process(writer, &(spc_process_def){1, 0, "t", SPC_NONE}, &process));
    REQUIRE_OK(spc_write_thread(writer, &(spc_thread_def){process, 1, "t"}, &thread));
    REQUIRE_OK(spc_write_task(writer, &(spc_task_def){thread, "t", "t"}, &fixture->task));
}

static void tear_down(struct fixture *fixture)
{
    spc_writer_destroy(fixture->writer);
    spc_reader_free(&fixture->reader);
    spc_options_destroy(fixture->options);
    spc_warnings_free(&fixture->warnings);
}

static uint32_t add_module(struct fixture *fixture, spc_module_kind kind, const char *path,
                           uint64_t start)
{
    spc_module_def module = {kind, path, .map_start = start, .inherited_from = SPC_NONE};
    uint32_t id;
    REQUIRE_OK(spc_write_module(fixture->writer, &module, &id));
    return id;
}

static uint32_t add_string(struct fixture *fixture, const char *text)
{
    uint32_t id;
    REQUIRE_OK(spc_write_string(fixture->writer, text, &id));
    return id;
}

static uint32_t add_frame(struct fixture *fixture, uint32_t module, uint64_t offset,
                          spc_symbol_def symbol, const spc_level_def *levels)
{
    uint32_t id;
    REQUIRE_OK(spc_write_frame(fixture->writer, &(spc_frame_def){offset, module}, &id));
    symbol.origin = symbol.name ? SPC_ORIGIN_SYMBOL_TABLE : SPC_ORIGIN_NONE;
    REQUIRE_OK(spc_write_symbol(fixture->writer, id, &symbol, levels));
    return id;
}

static uint32_t add_named(struct fixture *fixture, uint32_t module, const char *name, uint8_t kind)
{
    uint32_t string = add_string(fixture, name);
    return add_frame(fixture, module, string, (spc_symbol_def){.name = string, .kind = kind}, NULL);
}

static void add_sample_of(struct fixture *fixture, uint32_t stack, uint64_t weight)
{
    spc_entry entry = {.time = 1,
                       .weight = weight,
                       .source = fixture->source,
                       .task = fixture->task,
                       .stack = stack,
                       .cpu = SPC_NONE};
    REQUIRE_OK(spc_write_entry(fixture->writer, &entry));
}

/* The frames are root first, and end with SPC_NONE. */
static void add_sample(struct fixture *fixture, uint64_t weight, const uint32_t *frames)
{
    uint32_t stack = SPC_NONE;
    for (; *frames != SPC_NONE; frames++)
        REQUIRE_OK(spc_write_node(fixture->writer, stack, *frames, &stack));
    add_sample_of(fixture, stack, weight);
}

#define SAMPLE(fixture, weight, ...)                                                               \
    add_sample(fixture, weight, (uint32_t[]){__VA_ARGS__, SPC_NONE})

static void export_to(struct fixture *fixture, const char *format, int fd)
{
    spc_view *view;
    REQUIRE_OK(spc_writer_flush(fixture->writer));
    REQUIRE_OK(spc_reader_load_written(&fixture->reader, fixture->options));
    REQUIRE_OK(spc_view_create(&fixture->reader, fixture->options, &view));
    REQUIRE_OK(spc_export_fd(view, fd, "out", format, &fixture->warnings));
    spc_view_destroy(view);
}

static void export_bytes(struct fixture *fixture, const char *format, spc_buffer *out)
{
    int fd;
    REQUIRE_OK(spc_file_temporary(&fd));
    export_to(fixture, format, fd);
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0);
    REQUIRE_OK(spc_file_read_all(fd, SIZE_MAX, out));
    close(fd);
}

static void expect_folded(struct fixture *fixture, const char *expected)
{
    spc_buffer text = {0};
    export_bytes(fixture, "folded", &text);
    CU_ASSERT_STRING_EQUAL(text.data, expected);
    spc_buffer_free(&text);
}

UNIT_TEST(unnamed_frames_are_called_by_their_place)
{
    struct fixture f;
    set_up(&f);
    const spc_symbol_def none = {0}, ranged = {.start = 0x100, .size = 0x40, .has_range = true};
    uint32_t library = add_module(&f, SPC_MODULE_FILE, "/lib/lib\xffx.so", 0x7000);
    uint32_t kernel = add_module(&f, SPC_MODULE_KERNEL, "[kernel.kallsyms]", 0xffffffff81000000);
    uint32_t memory = add_module(&f, SPC_MODULE_ANONYMOUS, "//anon", 0x5000);
    SAMPLE(&f, 1, add_frame(&f, library, 0x110, ranged, NULL));
    SAMPLE(&f, 2, add_frame(&f, library, 0x120, ranged, NULL));
    SAMPLE(&f, 4, add_frame(&f, kernel, 0x20, none, NULL),
           add_frame(&f, kernel, -0x10, none, NULL));
    SAMPLE(&f, 8, add_frame(&f, memory, 0x5abc, none, NULL),
           add_frame(&f, SPC_NONE, 0, none, NULL));
    expect_folded(&f, "t;0x5abc;0x0 8\n"
                      "t;[kernel.kallsyms]+0x20;0xffffffff80fffff0 4\n"
                      "t;lib\uFFFDx.so+0x100 3\n");
    REQUIRE_OK(spc_options_set(f.options, "symbols", "none"));
    expect_folded(&f, "t;0x5abc;0x0 8\n"
                      "t;[kernel.kallsyms]+0x20;0xffffffff80fffff0 4\n"
                      "t;lib\uFFFDx.so+0x110 1\n"
                      "t;lib\uFFFDx.so+0x120 2\n");
    tear_down(&f);
}

UNIT_TEST(symbol_levels_apply_on_export)
{
    struct fixture f;
    set_up(&f);
    uint32_t module = add_module(&f, SPC_MODULE_FILE, "/app", 0);
    const spc_level_def levels[] = {{add_string(&f, "in_dwarf")}, {add_string(&f, "inlined")}};
    spc_symbol_def symbol = {.name = add_string(&f, "in_table"), .level_count = 2};
    SAMPLE(&f, 1, add_frame(&f, module, 1, symbol, levels));
    SAMPLE(&f, 2, add_frame(&f, module, 2, (spc_symbol_def){.level_count = 2}, levels));
    SAMPLE(&f, 4, add_frame(&f, module, 3, symbol, (spc_level_def[]){{0}, levels[1]}));
    expect_folded(&f, "t;in_dwarf;inlined 3\nt;in_table;inlined 4\n");
    REQUIRE_OK(spc_options_set(f.options, "symbols", "names"));
    expect_folded(&f, "t;app+0x2 2\nt;in_table 5\n");
    tear_down(&f);
}

UNIT_TEST(folded_lines_are_merged_and_in_byte_order)
{
    struct fixture f;
    set_up(&f);
    uint32_t module = add_module(&f, SPC_MODULE_FILE, "/app", 0);
    static const char *const names[] = {"a", "a<", "a.1", "a 4", "a 6", "a;b", "a:b"};
    for (size_t i = 0; i < SPC_COUNT(names); i++)
        SAMPLE(&f, 5, add_named(&f, module, names[i], 0));
    SAMPLE(&f, UINT64_MAX, add_named(&f, module, "a", 0), add_named(&f, module, "b", 0));
    SAMPLE(&f, 1, add_named(&f, module, "a", 0), add_named(&f, module, "b", 0));
    expect_folded(&f, "t;a 4 5\nt;a 5\nt;a 6 5\nt;a.1 5\nt;a:b 10\n"
                      "t;a;b 18446744073709551615\nt;a< 5\n");
    tear_down(&f);
}

UNIT_TEST(python_stacks_lose_only_the_interpreter)
{
    struct fixture f;
    set_up(&f);
    uint32_t python = add_module(&f, SPC_MODULE_FILE, "/bin/embedder", 0);
    uint32_t extension = add_module(&f, SPC_MODULE_FILE, "/lib/ext.so", 0);
    uint32_t memory = add_module(&f, SPC_MODULE_ANONYMOUS, "//anon", 0);
    uint32_t outer = add_named(&f, memory, "outer", SPC_FRAME_PYTHON);
    uint32_t inner = add_named(&f, memory, "inner", SPC_FRAME_PYTHON);
    uint32_t eval = add_named(&f, python, "_PyEval_EvalFrameDefault", 0);
    uint32_t call = add_named(&f, python, "PyObject_Vectorcall", 0);
    uint32_t sort = add_named(&f, python, "list_sort", 0);
    uint32_t foreign = add_named(&f, extension, "ufunc_vectorcall", 0);
    uint32_t unnamed = add_frame(&f, python, 0x99, (spc_symbol_def){0}, NULL);
    SAMPLE(&f, 1, call, outer, eval, call, unnamed, inner, eval);
    uint32_t add = add_named(&f, python, "PyNumber_Add", 0);
    SAMPLE(&f, 2, call, outer, eval, add, inner);
    SAMPLE(&f, 32, outer, eval, add);
    SAMPLE(&f, 4, call, outer, eval, unnamed, sort, unnamed, call, inner, eval, unnamed);
    SAMPLE(&f, 8, call, outer, eval, call, foreign);
    SAMPLE(&f, 16, call, eval);
    expect_folded(&f, "t;PyObject_Vectorcall;_PyEval_EvalFrameDefault 16\n"
                      "t;PyObject_Vectorcall;outer;inner 3\n"
                      "t;PyObject_Vectorcall;outer;list_sort;inner;embedder+0x99 4\n"
                      "t;PyObject_Vectorcall;outer;ufunc_vectorcall 8\n"
                      "t;outer;PyNumber_Add 32\n");
    REQUIRE_OK(spc_options_set(f.options, "python-native", NULL));
    spc_buffer text = {0};
    export_bytes(&f, "folded", &text);
    CU_ASSERT(strstr((char *)text.data, ";outer;_PyEval_EvalFrameDefault;PyNumber_Add;inner 2\n") !=
              NULL);
    spc_buffer_free(&text);
    tear_down(&f);
}

UNIT_TEST(python_stacks_lose_the_interpreter_where_it_is_inlined)
{
    struct fixture f;
    set_up(&f);
    uint32_t python = add_module(&f, SPC_MODULE_FILE, "/bin/python3", 0);
    uint32_t memory = add_module(&f, SPC_MODULE_ANONYMOUS, "//anon", 0);
    uint32_t outer = add_named(&f, memory, "outer", SPC_FRAME_PYTHON);
    const spc_level_def levels[] = {{add_string(&f, "builtin_sorted")},
                                    {add_string(&f, "PyObject_Vectorcall")},
                                    {add_string(&f, "list_sort")}};
    spc_symbol_def symbol = {.name = levels[0].name, .level_count = SPC_COUNT(levels)};
    SAMPLE(&f, 1, outer, add_frame(&f, python, 1, symbol, levels));
    SAMPLE(&f, 2, add_frame(&f, python, 2, symbol, levels));
    expect_folded(&f, "t;builtin_sorted;PyObject_Vectorcall;list_sort 2\n"
                      "t;outer;builtin_sorted;list_sort 1\n");
    tear_down(&f);
}

static void export_two_frames(const char *format, bool has_leftovers, spc_buffer *out)
{
    struct fixture f;
    set_up(&f);
    uint32_t module = add_module(&f, SPC_MODULE_FILE, "/app", 0);
    if (has_leftovers) {
        add_string(&f, "second");
        spc_level_def level = {add_string(&f, "old"), add_string(&f, "old.c"), 7};
        add_frame(&f, module, 1, (spc_symbol_def){.name = level.name, .level_count = 1}, &level);
    }
    uint32_t first =
        add_frame(&f, module, 1, (spc_symbol_def){.name = add_string(&f, "first")}, NULL);
    SAMPLE(&f, 1, first,
           add_frame(&f, module, 2, (spc_symbol_def){.name = add_string(&f, "second")}, NULL));
    export_bytes(&f, format, out);
    tear_down(&f);
}

UNIT_TEST(superseded_symbols_leave_no_trace)
{
    static const char *const formats[] = {"perfetto", "firefox", "pprof", "folded"};
    for (size_t i = 0; i < SPC_COUNT(formats); i++) {
        spc_buffer fresh = {0}, used = {0};
        export_two_frames(formats[i], false, &fresh);
        export_two_frames(formats[i], true, &used);
        CU_ASSERT(fresh.size == used.size && memcmp(fresh.data, used.data, used.size) == 0);
        spc_buffer_free(&fresh);
        spc_buffer_free(&used);
    }
}

/* A Perfetto stack lists all its frames, so a few hundred of the deepest make a huge trace. */
UNIT_TEST(an_output_too_large_for_a_browser_is_warned_of)
{
    struct fixture f;
    set_up(&f);
    uint32_t module = add_module(&f, SPC_MODULE_FILE, "/app", 0), stack = SPC_NONE;
    spc_level_def levels[SPC_MAX_INLINE_DEPTH] = {{0}};
    uint32_t frame =
        add_frame(&f, module, 1, (spc_symbol_def){.level_count = SPC_MAX_INLINE_DEPTH}, levels);
    int fd = open("/dev/null", O_WRONLY);
    for (uint32_t depth = 1; depth <= SPC_MAX_FRAMES; depth++) {
        REQUIRE_OK(spc_write_node(f.writer, stack, frame, &stack));
        if (depth == 1 || depth > SPC_MAX_FRAMES - 110)
            add_sample_of(&f, stack, 1);
        if (depth == 1)
            export_to(&f, "perfetto", fd);
    }
    CU_ASSERT_EQUAL(f.warnings.list.count, 0);
    export_to(&f, "perfetto", fd);
    REQUIRE(f.warnings.list.count == 1);
    CU_ASSERT_STRING_EQUAL(f.warnings.list.items[0]->code, "large-output");
    CU_ASSERT(strstr(f.warnings.list.items[0]->message, "--time") != NULL);
    close(fd);
    tear_down(&f);
}

static uint64_t next_random(uint64_t *state)
{
    return spc_hash_u64(++*state);
}

/* Small numbers, huge ones and all between. */
static uint64_t any_below(uint64_t *state, uint64_t limit)
{
    uint64_t value = next_random(state) >> next_random(state) % 64;
    return next_random(state) % 8 ? value % limit : limit - 1;
}

enum {
    ODD_COUNT = 6
};

static void add_odd_definitions(struct fixture *f, uint64_t *state)
{
    static const spc_field_def fields[] = {
        {"type", SPC_FIELD_SIGNED}, {"\"", SPC_FIELD_STRING}, {"", SPC_FIELD_POINTER}};
    for (uint32_t i = 0, id; i < ODD_COUNT; i++) {
        spc_event_def event = {"", i % 3, next_random(state) % 8, .fields = fields,
                               .field_count = 3};
        *(i % 2 ? &event.period : &event.frequency) = any_below(state, UINT64_MAX);
        REQUIRE_OK(spc_write_event(f->writer, &event, &id));
        REQUIRE_OK(spc_write_source(f->writer, &(spc_source_def){id, "e"}, &id));
        spc_thread_def thread = {
            0,     (int32_t)any_below(state, 3) - 1, "t",
            i % 4, any_below(state, SPC_TIME_LIMIT), any_below(state, SPC_TIME_LIMIT)};
        id = SPC_NONE;
        REQUIRE_OK(spc_write_thread(f->writer, &thread, &id));
        REQUIRE_OK(spc_write_task(f->writer, &(spc_task_def){id, "t", "t"}, &id));
        spc_symbol_def symbol = {any_below(state, UINT64_MAX), any_below(state, UINT64_MAX),
                                 any_below(state, UINT64_MAX), .has_range = true,
                                 .has_address = i % 2};
        id = add_module(f, any_below(state, SPC_MODULE_JITDUMP + 1), "",
                        any_below(state, UINT64_MAX));
        id = add_frame(f, id, any_below(state, UINT64_MAX), symbol, NULL);
        REQUIRE_OK(spc_write_node(f->writer, i - 1, id, &id));
    }
}

static void add_odd_entry(struct fixture *f, uint64_t *state, uint64_t time_limit)
{
    uint64_t noise = next_random(state), kind = next_random(state) % (SPC_ENTRY_THROTTLE + 1);
    spc_entry entry = {.kind = (uint8_t)kind,
                       .time = any_below(state, time_limit),
                       .source = SPC_NONE,
                       .task = kind >= SPC_ENTRY_LOSS ? SPC_NONE : any_below(state, ODD_COUNT),
                       .stack = kind > SPC_ENTRY_GAP ? SPC_NONE : any_below(state, ODD_COUNT),
                       .cpu = (uint32_t)any_below(state, SPC_MAX_CPUS + 1) - 1,
                       .wait = any_below(state, SPC_WAIT_PREEMPTED + 1),
                       .flags = noise % 16 ? 0 : SPC_ENTRY_UNTIMED,
                       .fields = (const uint8_t *)&noise,
                       .fields_size = noise % sizeof noise};
    uint64_t length = any_below(state, time_limit - entry.time);
    bool is_span = kind >= SPC_ENTRY_GAP && kind <= SPC_ENTRY_UNKNOWN;
    entry.weight = is_span ? length : any_below(state, UINT64_MAX);
    entry.duration = any_below(state, length + 1);
    if (kind <= SPC_ENTRY_GAP || kind == SPC_ENTRY_THROTTLE)
        entry.source = kind == SPC_ENTRY_GAP ? 3 : (uint32_t)any_below(state, 3);
    REQUIRE_OK(spc_write_entry(f->writer, &entry));
}

UNIT_TEST(every_format_takes_any_values_that_a_spool_can_hold)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct fixture f;
        set_up(&f);
        uint64_t state = seed << 32;
        add_odd_definitions(&f, &state);
        add_sample_of(&f, 0, 0);
        for (int i = 0; i < 60; i++)
            add_odd_entry(&f, &state, seed % 2 ? SPC_TIME_LIMIT : 1000);
        if (seed % 3 == 0)
            REQUIRE_OK(spc_options_set(f.options, "time", "0.000000001,0.0000005"));
        for (uint32_t i = 0; spc_format_name(i); i++) {
            spc_buffer out = {0};
            export_bytes(&f, spc_format_name(i), &out);
            CU_ASSERT(out.size > 0);
            spc_buffer_free(&out);
        }
        tear_down(&f);
    }
}

/* A frame of these functions, each inlined into the one before. The names end with NULL. */
static uint32_t add_inlined(struct fixture *fixture, uint32_t module, const char *const *names)
{
    spc_level_def levels[8];
    spc_symbol_def symbol = {0};
    for (; names[symbol.level_count]; symbol.level_count++)
        levels[symbol.level_count] =
            (spc_level_def){add_string(fixture, names[symbol.level_count])};
    static uint64_t offset;
    return add_frame(fixture, module, ++offset, symbol, levels);
}

#define INLINED(fixture, module, ...)                                                              \
    add_inlined(fixture, module, (const char *[]){__VA_ARGS__, NULL})

static void expect_shaped(struct fixture *fixture, const char *option, const char *value,
                          const char *expected)
{
    spc_options_destroy(fixture->options);
    REQUIRE_OK(spc_options_create(&fixture->options));
    REQUIRE_OK(spc_options_set(fixture->options, option, value));
    expect_folded(fixture, expected);
}

UNIT_TEST(shaping_sees_inline_frames)
{
    struct fixture f;
    set_up(&f);
    uint32_t app = add_module(&f, SPC_MODULE_FILE, "/app", 0);
    uint32_t outer = INLINED(&f, app, "a", "b", "c"), inner = INLINED(&f, app, "c", "c", "d");
    SAMPLE(&f, 1, outer, outer);
    SAMPLE(&f, 2, outer, inner);
    SAMPLE(&f, 4, inner);
    expect_shaped(&f, "focus", "d", "t;a;b;c;c;c;d 2\nt;c;c;d 4\n");
    expect_shaped(&f, "ignore", "b", "t;c;c;d 4\n");
    expect_shaped(&f, "root", "b", "t;b;c;a;b;c 1\nt;b;c;c;c;d 2\n");
    expect_shaped(&f, "hide", "a|c", "t;b;b 1\nt;b;d 2\nt;d 4\n");
    expect_shaped(&f, "hide", "c|d", "t;[hidden] 4\nt;a;b 2\nt;a;b;a;b 1\n");
    expect_shaped(&f, "collapse-recursion", NULL, "t;a;b;c;a;b;c 1\nt;a;b;c;d 2\nt;c;d 4\n");
    tear_down(&f);
}

UNIT_TEST(short_names_join_a_function_and_its_split_off_part)
{
    struct fixture f;
    set_up(&f);
    uint32_t app = add_module(&f, SPC_MODULE_FILE, "/app", 0);
    uint32_t whole = add_named(&f, app, "parse", 0), part = add_named(&f, app, "parse.part.0", 0);
    SAMPLE(&f, 1, whole, part);
    SAMPLE(&f, 2, whole, whole);
    expect_shaped(&f, "short-names", NULL, "t;parse 1\nt;parse;parse 2\n");
    tear_down(&f);
}

static uint32_t add_code(struct fixture *fixture, uint32_t module, uint64_t start, const char *file,
                         uint32_t line)
{
    spc_level_def level = {add_string(fixture, "run"), add_string(fixture, file), line, 10};
    spc_symbol_def symbol = {start, 100, .level_count = 1, .has_range = true};
    return add_frame(fixture, module, start + line, symbol, &level);
}

UNIT_TEST(a_function_is_told_by_the_file_that_it_begins_in)
{
    struct fixture f;
    set_up(&f);
    uint32_t app = add_module(&f, SPC_MODULE_FILE, "/app", 0);
    uint32_t own = add_code(&f, app, 100, "/src/a.c", 12);
    SAMPLE(&f, 1, add_code(&f, app, 100, "/src/cases.h", 50));
    SAMPLE(&f, 2, own, own);
    SAMPLE(&f, 4, own, add_code(&f, app, 200, "/src/b.c", 12));
    spc_view *view;
    spc_call_tree tree;
    uint64_t *weights;
    REQUIRE_OK(spc_writer_flush(f.writer));
    REQUIRE_OK(spc_reader_load_written(&f.reader, f.options));
    REQUIRE_OK(spc_view_create(&f.reader, f.options, &view));
    REQUIRE_OK(spc_call_tree_init(&tree, view));
    REQUIRE_OK(spc_stack_weights(view, 0, &weights));
    REQUIRE_OK(spc_call_tree_weigh(&tree, weights));
    REQUIRE_OK(spc_call_tree_weigh_lines(&tree, weights));
    REQUIRE(tree.functions.count == 2 && tree.lines.count == 3 && tree.nodes.count == 3);
    const spc_tree_function *a = &tree.functions.items[0], *b = &tree.functions.items[1];
    CU_ASSERT(strcmp(a->file_name, "a.c") == 0 && a->self == 3 && a->total == 7);
    CU_ASSERT(strcmp(b->file_name, "b.c") == 0 && b->self == 4 && b->total == 4);
    const spc_tree_line *line = &tree.lines.items[0];
    CU_ASSERT(line->line == 12 && line->self == 2 && line->total == 6);
    CU_ASSERT_STRING_EQUAL(tree.lines.items[1].file, "/src/cases.h");
    free(weights);
    spc_call_tree_free(&tree);
    spc_view_destroy(view);
    tear_down(&f);
}
