/* Reading a spool through the public functions. */
#include "allocations.h"
#include "scene.h"

#include <string.h>

struct walk {
    scene scene;
    spc_spool *spool;
    spc_sample samples[3]; /* The first of each kind. */
    uint32_t stacks[3][4];
    size_t depths[3];
};

/* Walks a saved spool, so that all it shows has been through the file. */
static void walk_begin(struct walk *w, unsigned turns)
{
    scene_enter(&w->scene, turns);
    scene_save(&w->scene, "in.spool");
    REQUIRE_OK(spc_spool_open("in.spool", NULL, &w->spool));
    spc_samples *samples;
    REQUIRE_OK(spc_samples_create(w->spool, &samples));
    for (size_t i = 0; i < 3; i++) {
        const spc_sample *sample;
        REQUIRE_OK(spc_samples_next(samples, &sample));
        REQUIRE(sample);
        w->samples[i] = *sample;
        w->depths[i] = spc_spool_stack(w->spool, sample->stack, w->stacks[i], 4);
    }
    spc_samples_destroy(samples);
}

static void walk_end(struct walk *w)
{
    spc_spool_close(w->spool);
    scene_leave(&w->scene);
}

static const spc_frame *expect_frame(const struct walk *w, uint32_t index, spc_frame_kind kind,
                                     spc_mode mode, const char *outermost_name)
{
    const spc_frame *frame = spc_spool_frame(w->spool, index);
    REQUIRE(frame && frame->location_count);
    CU_ASSERT_EQUAL(frame->kind, kind);
    CU_ASSERT_EQUAL(frame->mode, mode);
    CU_ASSERT_STRING_EQUAL(spc_spool_location(w->spool, index, frame->location_count - 1)->name,
                           outermost_name);
    CU_ASSERT_PTR_NULL(spc_spool_location(w->spool, index, frame->location_count));
    return frame;
}

UNIT_TEST(totals_events_and_threads_are_the_recorded_ones)
{
    struct walk w;
    walk_begin(&w, 10);
    const spc_summary *summary = spc_spool_summary(w.spool);
    CU_ASSERT(summary->samples == 30 && summary->frames == 70 && summary->named_frames == 70);
    const spc_event *event = spc_spool_event(w.spool, summary->main_event);
    CU_ASSERT_STRING_EQUAL(event->name, "cpu-clock");
    CU_ASSERT_STRING_EQUAL(event->unit, "nanoseconds");
    CU_ASSERT(event->samples == 30 && event->weight == 30 * TAPE_PERIOD);
    CU_ASSERT_EQUAL(spc_spool_unwind_count(w.spool, SPC_UNWIND_UNVERIFIED), 30);
    CU_ASSERT_EQUAL(spc_spool_unwind_count(w.spool, SPC_UNWIND_COMPLETE), 0);

    const spc_thread *app = spc_spool_thread(w.spool, w.samples[0].thread);
    const spc_thread *script = spc_spool_thread(w.spool, w.samples[2].thread);
    CU_ASSERT(app->pid == SCENE_APP && app->tid == SCENE_APP && app->samples == 20);
    CU_ASSERT(script->pid == SCENE_SCRIPT && script->samples == 10);
    CU_ASSERT_STRING_EQUAL(app->name, "app");
    CU_ASSERT_STRING_EQUAL(script->process_name, "script");
    CU_ASSERT_EQUAL(w.samples[2].time - w.samples[0].time, 2 * TAPE_PERIOD);
    CU_ASSERT(w.samples[0].weight == TAPE_PERIOD && w.samples[0].cpu == SPC_NONE);
    walk_end(&w);
}

UNIT_TEST(native_frames_come_leaf_first_with_their_inline_chain)
{
    struct walk w;
    walk_begin(&w, 1);
    REQUIRE(w.depths[0] == 2);
    const spc_frame *leaf =
        expect_frame(&w, w.stacks[0][0], SPC_FRAME_NATIVE, SPC_MODE_USER, "scene_leaf");
    const spc_frame *caller =
        expect_frame(&w, w.stacks[0][1], SPC_FRAME_NATIVE, SPC_MODE_USER, "scene_caller");
    CU_ASSERT(!leaf->is_return_address && caller->is_return_address);
    CU_ASSERT(caller->origin == SPC_ORIGIN_DWARF || caller->origin == SPC_ORIGIN_SYMBOL_TABLE);
    CU_ASSERT_EQUAL(caller->location_count, 2);
    const spc_location *inlined = spc_spool_location(w.spool, w.stacks[0][1], 0);
    CU_ASSERT_STRING_EQUAL(inlined->name, "scene_inlined");
    CU_ASSERT(strstr(inlined->file, "scene.c") && inlined->line == w.scene.call_line);
    const spc_module *module = spc_spool_module(w.spool, leaf->module);
    CU_ASSERT(module->file && strcmp(module->file, module->path) == 0 && module->samples == 2);
    walk_end(&w);
}

UNIT_TEST(kernel_jit_and_python_frames_say_where_their_names_came_from)
{
    struct walk w;
    walk_begin(&w, 1);
    REQUIRE(w.depths[1] == 3 && w.depths[2] == 2);
    const spc_frame *frame =
        expect_frame(&w, w.stacks[1][0], SPC_FRAME_KERNEL, SPC_MODE_KERNEL, "sys_work");
    CU_ASSERT(frame->origin == SPC_ORIGIN_KALLSYMS && frame->offset == 0x1010);
    frame = expect_frame(&w, w.stacks[2][0], SPC_FRAME_PYTHON, SPC_MODE_USER, "greet");
    CU_ASSERT_EQUAL(frame->origin, SPC_ORIGIN_PERF_MAP);
    CU_ASSERT_STRING_EQUAL(spc_spool_location(w.spool, w.stacks[2][0], 0)->file, "/srv/hello.py");
    frame = expect_frame(&w, w.stacks[2][1], SPC_FRAME_JIT, SPC_MODE_USER, "handler");
    CU_ASSERT(frame->origin == SPC_ORIGIN_PERF_MAP && frame->offset == SCENE_JIT + 0x20);
    walk_end(&w);
}

UNIT_TEST(indexes_out_of_range_and_short_buffers_are_safe)
{
    struct walk w;
    walk_begin(&w, 1);
    uint32_t frames[2] = {SPC_NONE, SPC_NONE};
    CU_ASSERT_EQUAL(spc_spool_stack(w.spool, w.samples[1].stack, NULL, 0), 0);
    CU_ASSERT_EQUAL(spc_spool_stack(w.spool, w.samples[1].stack, frames, 1), 1);
    CU_ASSERT(frames[0] == w.stacks[1][0] && frames[1] == SPC_NONE);
    for (uint32_t index = 1000; index; index = index == SPC_NONE ? 0 : SPC_NONE) {
        CU_ASSERT(!spc_spool_event(w.spool, index) && !spc_spool_module(w.spool, index));
        CU_ASSERT(!spc_spool_thread(w.spool, index) && !spc_spool_frame(w.spool, index));
        CU_ASSERT(!spc_spool_location(w.spool, index, 0) && !spc_spool_warning(w.spool, index));
        CU_ASSERT(!spc_spool_stack(w.spool, index, frames, 2) && !spc_format_name(index));
        CU_ASSERT(!spc_spool_unwind_count(w.spool, index) && !spc_unwind_name(index));
    }
    walk_end(&w);
}

UNIT_TEST(a_walk_over_many_chunks_allocates_only_its_buffers)
{
    struct walk w;
    walk_begin(&w, 150000);
    unsigned long before = allocations_so_far();
    spc_samples *samples;
    REQUIRE_OK(spc_samples_create(w.spool, &samples));
    REQUIRE(allocations_so_far() > before);

    before = allocations_so_far();
    uint64_t count = 0, name_bytes = 0;
    const spc_sample *sample;
    spc_error *error;
    while (!(error = spc_samples_next(samples, &sample)) && sample) {
        uint32_t frames[4];
        for (size_t i = spc_spool_stack(w.spool, sample->stack, frames, 4); i--;)
            name_bytes += strlen(spc_spool_location(w.spool, frames[i], 0)->name);
        count++;
    }
    CU_ASSERT(allocations_so_far() - before <= 6);
    REQUIRE_OK(error);
    CU_ASSERT(count == 450000 && name_bytes > count);
    REQUIRE_OK(spc_samples_next(samples, &sample));
    CU_ASSERT_PTR_NULL(sample);
    spc_samples_destroy(samples);
    walk_end(&w);
}

UNIT_TEST(filters_select_the_samples_and_the_totals_alike)
{
    scene s;
    scene_enter(&s, 4);
    REQUIRE_OK(spc_options_set(s.options, "comm", "script"));
    spc_spool *spool = scene_import(&s);
    REQUIRE_OK(spc_options_set(s.options, "comm", "app")); /* The spool has its own copy. */
    spc_samples *samples;
    const spc_sample *sample;
    unsigned count = 0;
    REQUIRE_OK(spc_samples_create(spool, &samples));
    for (; REQUIRE_OK(spc_samples_next(samples, &sample)), sample; count++)
        CU_ASSERT_EQUAL(spc_spool_thread(spool, sample->thread)->pid, SCENE_SCRIPT);
    CU_ASSERT(count == 4 && spc_spool_summary(spool)->samples == 4);
    spc_samples_destroy(samples);
    spc_spool_close(spool);
    scene_leave(&s);
}
