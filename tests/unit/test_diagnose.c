#include "unit.h"

#include "analysis/diagnose.h"

#include <string.h>

enum {
    MODULES = 12, /* Frame N lies in module N, and the even ones have names. */
    JUNK = MODULES,
    TRUNCATED,
    FRAMES,
    NODES = 3000
};

/* A view with one event, whose stacks each test adds. */
struct scene {
    spc_view view;
    spc_model model;
    spc_options options;
    spc_event_def event;
    spc_view_event totals;
    spc_module modules[MODULES];
    spc_module_def definitions[MODULES];
    spc_module_census counts[MODULES]; /* Only their cuts. */
    spc_symbol_def symbols[FRAMES];
    bool node_is_used[NODES];
    spc_module_status statuses[MODULES];
    spc_frame_def frames[FRAMES];
    spc_view_frame shown[FRAMES];
    spc_view_line lines[FRAMES]; /* All in the one function, which has no name. */
    spc_view_function function;
    spc_string name;
    spc_node nodes[NODES];
    uint64_t node_samples[NODES];
};

static struct scene scene;

static void set_scene(spc_stack_method method)
{
    scene = (struct scene){
        .view = {.model = &scene.model,
                 .options = &scene.options,
                 .end_time = 1000000000,
                 .events = &scene.totals,
                 .frames = scene.shown,
                 .lines = {scene.lines, FRAMES},
                 .functions = {&scene.function, 1},
                 .strings = {.list = {&scene.name, 1}},
                 .node_is_used = scene.node_is_used,
                 .nodes = scene.nodes,
                 .node_samples = scene.node_samples},
        .model = {.recording = spc_blank_recording(),
                  .symbol_level = SPC_SYMBOLS_FULL,
                  .events = {&scene.event, 1},
                  .modules = {scene.definitions, MODULES},
                  .symbols = {scene.symbols, FRAMES},
                  .module_statuses = {scene.statuses, MODULES},
                  .frames = {scene.frames, FRAMES}},
        .name = {.text = ""},
        .options = {.symbols = SPC_SYMBOLS_FULL},
        .event = {.stack_method = method, .stack_copy_size = 8192},
    };
    for (uint32_t i = 0; i < FRAMES; i++)
        scene.shown[i] = (spc_view_frame){i, 1};
    for (uint32_t i = 0; i < MODULES; i++) {
        scene.definitions[i].path = scene.modules[i].path = &"abcdefghijkl"[MODULES - 1 - i];
        scene.statuses[i] =
            (spc_module_status){.file = "", .warning_code = "", .cause = "why", .advice = "do"};
        scene.frames[i] = (spc_frame_def){.module = i, .mode = SPC_MODE_USER};
        scene.shown[i].origin = i % 2 ? SPC_ORIGIN_NONE : SPC_ORIGIN_DWARF;
    }
    scene.frames[JUNK] = (spc_frame_def){.module = SPC_NONE, .mode = SPC_MODE_USER};
    scene.frames[TRUNCATED] = (spc_frame_def){SPC_MARKER_TRUNCATED, SPC_NONE, .is_marker = true};
}

static uint32_t add_node(uint32_t parent, uint32_t frame, uint64_t samples)
{
    scene.nodes[scene.view.node_count] = (spc_node){parent, frame};
    scene.node_samples[scene.view.node_count] = samples;
    scene.node_is_used[scene.view.node_count] = true;
    scene.totals.samples += samples;
    return (uint32_t)scene.view.node_count++;
}

static void add_samples(uint64_t count, uint32_t outcome, uint32_t root, uint32_t leaf)
{
    add_node(add_node(SPC_NONE, root, 0), leaf, count);
    if (outcome > SPC_UNWIND_UNVERIFIED)
        scene.counts[leaf].cuts[outcome] += count;
    else
        scene.view.unwind_counts[outcome] += count;
}

static void take_census(spc_census *census, spc_module_census modules[MODULES])
{
    *census = (spc_census){.event = SPC_NONE, .modules = modules};
    memcpy(modules, scene.counts, sizeof scene.counts);
    for (size_t i = 0; i < MODULES; i++)
        for (size_t cause = 0; cause < SPC_CUT_COUNT; cause++)
            census->cuts[cause] += modules[i].cuts[cause];
    REQUIRE_OK(spc_census_count_stacks(&scene.view, scene.node_samples, census));
}

/* Checks the number of warnings, and the start of the last. */
static void expect_warnings(size_t count, const char *code, const char *start)
{
    spc_census census;
    spc_module_census modules[MODULES];
    spc_warnings warnings = {0};
    take_census(&census, modules);
    memcpy(census.unwind_counts, scene.view.unwind_counts, sizeof census.unwind_counts);
    REQUIRE_OK(
        spc_diagnose(&scene.view, &census, scene.modules, &(spc_input_origin){0}, &warnings));
    CU_ASSERT_EQUAL(warnings.list.count, count);
    if (count && warnings.list.count) {
        const spc_warning *last = warnings.list.items[warnings.list.count - 1];
        CU_ASSERT_STRING_EQUAL(last->code, code);
        CU_ASSERT_NSTRING_EQUAL(last->message, start, strlen(start));
    }
    spc_warnings_free(&warnings);
}

static void count_stack_by_hand(uint32_t leaf, spc_census *census)
{
    uint64_t samples = scene.node_samples[leaf];
    uint32_t seen = 0, in_modules = 0, last = 0;
    for (uint32_t node = leaf; node != SPC_NONE; node = scene.nodes[node].parent) {
        uint32_t frame = scene.nodes[node].frame;
        census->frames += frame == TRUNCATED ? 0 : samples;
        if (frame >= MODULES)
            continue;
        in_modules++;
        census->named_frames += frame % 2 ? 0 : samples;
        census->modules[frame].samples += seen & 1U << frame ? 0 : samples;
        seen |= 1U << frame;
        census->modules[frame].unnamed_frames += frame % 2 ? samples : 0;
        census->modules[frame].unnamed_leaves += frame % 2 && node == leaf ? samples : 0;
        census->modules[frame].roots += scene.nodes[node].parent == SPC_NONE ? samples : 0;
        last = frame;
    }
    census->modules[last].callerless += in_modules == 1 ? samples : 0;
    census->user_samples += in_modules ? samples : 0;
    census->callerless += in_modules == 1 ? samples : 0;
}

UNIT_TEST(census_agrees_with_following_every_stack)
{
    set_scene(SPC_STACKS_DWARF);
    spc_module_census modules[MODULES] = {{0}};
    spc_census expected = {.modules = modules}, census;
    for (uint32_t i = 0; i < NODES; i++) {
        uint64_t random = spc_hash_u64(i + 1);
        bool is_root = i % 100 == 0;
        uint32_t parent = is_root ? SPC_NONE : i - 1 - (uint32_t)(random >> 32) % SPC_MIN(i, 150);
        uint32_t frame = i % 200 == 0 ? TRUNCATED : (uint32_t)(random >> 8) % (JUNK + 1);
        count_stack_by_hand(add_node(parent, frame, random % 3 * 7), &expected);
    }
    spc_module_census counted[MODULES];
    take_census(&census, counted);
    CU_ASSERT(expected.callerless > 0);
    CU_ASSERT_EQUAL(census.frames, expected.frames);
    CU_ASSERT_EQUAL(census.named_frames, expected.named_frames);
    CU_ASSERT_EQUAL(census.user_samples, expected.user_samples);
    CU_ASSERT_EQUAL(census.callerless, expected.callerless);
    CU_ASSERT(memcmp(census.modules, modules, sizeof modules) == 0);
}

UNIT_TEST(a_few_cut_stacks_are_healthy)
{
    set_scene(SPC_STACKS_DWARF);
    add_samples(95, SPC_UNWIND_COMPLETE, 0, 1);
    add_samples(4, SPC_UNWIND_NO_UNWIND_INFO, TRUNCATED, 1);
    expect_warnings(0, "", "");
    add_samples(1, SPC_UNWIND_NO_PROGRESS, TRUNCATED, 1);
    expect_warnings(
        1, "truncated-stacks",
        "5% of stacks were cut short (chiefly at kl), most often in code without unwind tables;");
}

UNIT_TEST(a_small_stack_copy_gets_the_size_to_use)
{
    set_scene(SPC_STACKS_DWARF);
    add_samples(69, SPC_UNWIND_COMPLETE, 0, 1);
    add_samples(31, SPC_UNWIND_STACK_COPY_TOO_SMALL, TRUNCATED, 1);
    expect_warnings(1, "stack-copy-too-small",
                    "31% of stacks were cut by the 8 kB stack copy; convert the recording with "
                    "--stitch, or record with --call-graph dwarf,32768 -m 8M");
    scene.model.recording.flags = SPC_RECORDING_STITCHED;
    scene.model.recording.needed_copy_size = 12288;
    scene.model.recording.command = "perf record -m 32M ./app";
    expect_warnings(1, "stack-copy-too-small",
                    "31% of stacks were cut by the 8 kB stack copy; record with --call-graph "
                    "dwarf,20480 -m 32M");
    scene.event.stack_copy_size = 20000;
    expect_warnings(1, "stack-copy-too-small",
                    "31% of stacks were cut by the 20000 byte stack copy; record with --call-graph "
                    "dwarf,65528");
    scene.event.stack_copy_size = 65528;
    expect_warnings(1, "stack-copy-too-small",
                    "31% of stacks were cut by the 64 kB stack copy, the largest there is;");
}

UNIT_TEST(no_larger_copy_is_advised_where_it_cannot_help)
{
    set_scene(SPC_STACKS_DWARF);
    add_samples(31, SPC_CUT_COPY_HAD_ROOM, TRUNCATED, 1);
    expect_warnings(1, "truncated-stacks",
                    "100% of stacks were cut short (chiefly at kl) where the copied");
    set_scene(SPC_STACKS_DWARF);
    scene.definitions[1].path = "/lib/ld-musl-x86_64.so.1";
    add_samples(31, SPC_UNWIND_STACK_COPY_TOO_SMALL, TRUNCATED, 1);
    expect_warnings(1, "truncated-stacks",
                    "100% of stacks were cut short in code without unwind tables; musl has none");
}

UNIT_TEST(a_missing_binary_accounts_for_the_stacks_it_cut)
{
    set_scene(SPC_STACKS_DWARF);
    scene.statuses[1].warning_code = SPC_WARN_MISSING_BINARY;
    add_samples(70, SPC_UNWIND_COMPLETE, 0, 0);
    add_samples(10, SPC_UNWIND_COMPLETE, 1, 1);
    expect_warnings(1, "missing-binary", "kl (12% of samples): why; do");
    scene.options.symbols = SPC_SYMBOLS_NONE;
    expect_warnings(0, "", "");
    add_samples(20, SPC_UNWIND_MISSING_BINARY, TRUNCATED, 1);
    expect_warnings(1, "missing-binary", "kl (30% of samples, cutting 20% of stacks short): why");
}

UNIT_TEST(small_missing_binaries_matter_together)
{
    set_scene(SPC_STACKS_DWARF);
    add_samples(996, SPC_UNWIND_COMPLETE, 0, 0);
    for (uint32_t module = 1; module < MODULES; module++)
        scene.statuses[module].warning_code = SPC_WARN_MISSING_BINARY;
    add_samples(4, SPC_UNWIND_COMPLETE, 0, 1);
    expect_warnings(0, "", "");
    for (uint32_t module = 2; module < MODULES; module++)
        add_samples(3, SPC_UNWIND_COMPLETE, 0, module);
    expect_warnings(9, "missing-binary", "3 more files have the same trouble");
}

UNIT_TEST(junk_is_broken_only_in_place_of_callers)
{
    set_scene(SPC_STACKS_FRAME_POINTERS);
    add_node(add_node(add_node(SPC_NONE, JUNK, 0), 0, 0), 1, 100);
    add_samples(90, SPC_UNWIND_UNVERIFIED, JUNK, 1);
    expect_warnings(0, "", "");
    add_node(SPC_NONE, 1, 60);
    expect_warnings(1, "broken-frame-pointers", "60% of user stacks have no callers");
}

UNIT_TEST(only_sampled_events_need_call_graphs)
{
    set_scene(SPC_STACKS_NONE);
    add_node(SPC_NONE, 0, 100);
    expect_warnings(1, "no-call-graph", "no call graphs were recorded");
    scene.event.kind = SPC_EVENT_TRACEPOINT;
    expect_warnings(0, "", "");
}

UNIT_TEST(brief_throttling_is_healthy)
{
    set_scene(SPC_STACKS_DWARF);
    add_samples(100, SPC_UNWIND_COMPLETE, 0, 1);
    scene.view.throttled_time = 4000000;
    expect_warnings(0, "", "");
    scene.view.throttled_time = 12050000;
    expect_warnings(1, "throttled", "the kernel throttled sampling for 12.050 ms");
}
