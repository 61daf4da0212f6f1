/* The threading rules. CUnit is for one thread, so the workers only note what they saw. */
#include "scene.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define WORKERS 4

struct worker {
    pthread_t thread;
    const scene *scene;
    const spc_spool *spool;
    char output[32];
    uint64_t digest;
    spc_error *error;
};

static void run_workers(struct worker *workers, void *(*run)(void *))
{
    for (size_t i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&workers[i].thread, NULL, run, &workers[i]) == 0);
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < WORKERS; i++)
        REQUIRE_OK(workers[i].error);
}

static void *digest_spool(void *argument)
{
    struct worker *w = argument;
    spc_samples *samples = NULL;
    const spc_sample *sample;
    w->error = spc_samples_create(w->spool, &samples);
    while (!w->error && !(w->error = spc_samples_next(samples, &sample)) && sample) {
        uint32_t frames[4];
        w->digest += sample->time + strlen(spc_spool_thread(w->spool, sample->thread)->name);
        for (size_t i = spc_spool_stack(w->spool, sample->stack, frames, 4); i--;)
            w->digest = w->digest * 31 + spc_spool_frame(w->spool, frames[i])->offset +
                        strlen(spc_spool_location(w->spool, frames[i], 0)->name);
    }
    spc_samples_destroy(samples);
    return NULL;
}

UNIT_TEST(threads_walk_one_spool_at_once)
{
    scene s;
    scene_enter(&s, 30000);
    scene_save(&s, "in.spool");
    spc_spool *spool;
    REQUIRE_OK(spc_spool_open("in.spool", NULL, &spool));
    struct worker workers[WORKERS], alone = {.spool = spool};
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = alone;
    run_workers(workers, digest_spool);
    digest_spool(&alone);
    REQUIRE_OK(alone.error);
    for (size_t i = 0; i < WORKERS; i++)
        CU_ASSERT(alone.digest && workers[i].digest == alone.digest);
    spc_spool_close(spool);
    scene_leave(&s);
}

static void *convert_repeatedly(void *argument)
{
    struct worker *w = argument;
    for (int turn = 0; turn < 5 && !w->error; turn++) {
        spc_spool *spool = NULL;
        w->error = tape_play(&w->scene->records, w->scene->options, &spool);
        if (!w->error)
            w->error = spc_spool_export(spool, w->output, NULL);
        spc_spool_close(spool);
    }
    return NULL;
}

UNIT_TEST(threads_share_options_and_a_cache_that_changes_no_result)
{
    static const size_t cache_sizes[] = {0, 1}; /* The default, and one that keeps nothing. */
    scene s;
    scene_enter(&s, 200);
    scene_save(&s, "alone.json");
    for (size_t size = 0; size < SPC_COUNT(cache_sizes); size++) {
        spc_cache *cache;
        REQUIRE_OK(spc_cache_create(cache_sizes[size], &cache));
        spc_options_set_cache(s.options, cache);
        struct worker workers[WORKERS] = {0};
        for (size_t i = 0; i < WORKERS; i++) {
            workers[i].scene = &s;
            snprintf(workers[i].output, sizeof workers[i].output, "%zu-%zu.json", size, i);
        }
        run_workers(workers, convert_repeatedly);
        for (size_t i = 0; i < WORKERS; i++)
            CU_ASSERT(files_are_equal(workers[i].output, "alone.json"));
        spc_cache_destroy(cache);
    }
    scene_leave(&s);
}

UNIT_TEST(a_spool_outlives_its_cache)
{
    scene s;
    scene_enter(&s, 2);
    scene_save(&s, "alone.json");
    spc_cache *cache;
    REQUIRE_OK(spc_cache_create(0, &cache));
    spc_options_set_cache(s.options, cache);
    spc_spool *spool = scene_import(&s);
    spc_cache_destroy(cache);
    REQUIRE_OK(spc_spool_export(spool, "later.json", NULL));
    CU_ASSERT(files_are_equal("alone.json", "later.json"));
    spc_spool_close(spool);
    scene_leave(&s);
}
