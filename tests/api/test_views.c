/* Views of an open spool, ranked functions, labels, and exports from several threads. */
#include "scene.h"

#include <pthread.h>
#include <string.h>

static spc_spool *open_view(const spc_spool *spool, const char *name, const char *value)
{
    spc_options *options;
    spc_spool *view;
    REQUIRE_OK(spc_options_create(&options));
    REQUIRE_OK(spc_options_set(options, name, value));
    REQUIRE_OK(spc_spool_open_view(spool, options, &view));
    spc_options_destroy(options);
    return view;
}

static size_t first_depth(const spc_spool *spool)
{
    spc_samples *samples;
    const spc_sample *sample;
    uint32_t frames[8];
    REQUIRE_OK(spc_samples_create(spool, &samples));
    REQUIRE_OK(spc_samples_next(samples, &sample));
    size_t depth = spc_spool_stack_depth(spool, sample->stack);
    CU_ASSERT(depth == spc_spool_stack(spool, sample->stack, frames, 8));
    CU_ASSERT(!sample->is_stitched && !*sample->cgroup && !spc_unwind_is_truncated(sample->unwind));
    spc_samples_destroy(samples);
    return depth;
}

UNIT_TEST(a_view_has_its_own_filters_and_outlives_its_spool)
{
    scene s;
    scene_enter(&s, 5);
    REQUIRE_OK(spc_options_set(s.options, "comm", "script"));
    REQUIRE_OK(spc_options_set(s.options, "label", "commit=4f2a"));
    spc_spool *spool = scene_import(&s), *kernel = open_view(spool, "root", "sys_work");
    CU_ASSERT(spc_spool_summary(spool)->samples == 5 && first_depth(spool) == 2);
    spc_spool_close(spool);
    spc_spool *app = open_view(kernel, "comm", "app");
    CU_ASSERT(spc_spool_summary(kernel)->samples == 5 && first_depth(kernel) == 1);
    spc_spool_close(kernel);
    CU_ASSERT(spc_spool_summary(app)->samples == 10);
    CU_ASSERT_STRING_EQUAL(spc_spool_label(app, SPC_NONE, 0)->value, "4f2a");
    CU_ASSERT(!spc_spool_label(app, SPC_NONE, 1) && !spc_spool_label(app, 0, 0) &&
              !spc_spool_run(app, 0));

    REQUIRE_OK(spc_options_set(s.options, "focus", "sys_work"));
    REQUIRE_CODE(spc_spool_open_view(app, s.options, &kernel), SPC_ERROR_EMPTY);
    spc_spool_close(app);
    scene_leave(&s);
}

UNIT_TEST(functions_are_ranked_by_self_and_then_total)
{
    scene s;
    scene_enter(&s, 5);
    REQUIRE_OK(spc_options_set(s.options, "comm", "app"));
    REQUIRE_OK(spc_options_set(s.options, "top", "2"));
    spc_spool *spool = scene_import(&s);
    spc_functions *functions;
    REQUIRE_CODE(spc_functions_create(spool, 99, &functions), SPC_ERROR_ARGUMENT);
    REQUIRE_OK(spc_functions_create(spool, 0, &functions));
    const spc_function *first = spc_functions_get(functions, 0),
                       *second = spc_functions_get(functions, 1);
    uint64_t weight = spc_spool_event(spool, 0)->weight;
    CU_ASSERT(first->self + second->self == weight && first->total + second->total > weight);
    CU_ASSERT_STRING_EQUAL((first->total == weight ? second : first)->name, "sys_work");
    CU_ASSERT(!spc_functions_get(functions, 2));
    spc_functions_destroy(functions);
    spc_spool_close(spool);
    scene_leave(&s);
}

struct export_job {
    const spc_spool *spool;
    const char *path, *alone;
    pthread_t thread;
    spc_error *error;
};

static void *run_export(void *argument)
{
    struct export_job *job = argument;
    job->error = spc_spool_export(job->spool, job->path, NULL);
    return NULL;
}

UNIT_TEST(threads_export_one_spool_at_once)
{
    scene s;
    scene_enter(&s, 1000);
    spc_spool *spool = scene_import(&s);
    struct export_job jobs[] = {{spool, "a.pftrace", "b.pftrace"},
                                {spool, "a.json", "b.json"},
                                {spool, "a.pb", "b.pb"},
                                {spool, "a.html", "b.html"}};
    for (size_t i = 0; i < SPC_COUNT(jobs); i++)
        REQUIRE(pthread_create(&jobs[i].thread, NULL, run_export, &jobs[i]) == 0);
    for (size_t i = 0; i < SPC_COUNT(jobs); i++)
        pthread_join(jobs[i].thread, NULL);
    for (size_t i = 0; i < SPC_COUNT(jobs); i++) {
        REQUIRE_OK(jobs[i].error);
        REQUIRE_OK(spc_spool_export(spool, jobs[i].alone, NULL));
        CU_ASSERT(files_are_equal(jobs[i].path, jobs[i].alone));
    }
    spc_spool_close(spool);
    scene_leave(&s);
}
