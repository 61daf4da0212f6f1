#include "batch.h"

#include "console.h"
#include "convert.h"
#include "workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_THREADS = 1024,
    /* Descriptors for one input at work: itself, temporary files, binaries being read, outputs. */
    FILES_OF_A_WORKER = 8,
    SPARE_FILES = 32
};

struct batch {
    const arguments *args;
    plan *work;
    spc_cache *cache;
    gathering *gathering; /* Or NULL. */
    unsigned threads, workers;
    uint64_t total_size;
    atomic_size_t started, finished;

    pthread_mutex_t lock; /* Guards the rest. */
    bool *is_finished;
    size_t printed;
    bool has_printed_info;
    int write_error;
};

static unsigned default_threads(void)
{
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) != 0) /* More CPUs than a set holds. */
        return MOST_THREADS;
    return (unsigned)CPU_COUNT(&usable);
}

/* More would run out of descriptors. */
static size_t most_workers(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return MOST_THREADS;
    return limit.rlim_cur < SPARE_FILES + FILES_OF_A_WORKER
               ? 1
               : (size_t)(limit.rlim_cur - SPARE_FILES) / FILES_OF_A_WORKER;
}

/* An even share, but more for an input so large that it would finish long after the others. */
static unsigned threads_for(const struct batch *batch, const job *one)
{
    double share = batch->total_size ? (double)one->input_size / (double)batch->total_size : 0;
    unsigned by_size = (unsigned)(share * batch->threads + 0.5);
    unsigned even = batch->threads / batch->workers;
    return by_size > even ? by_size : even;
}

static void show_stage(void *data, const char *stage, uint64_t done, uint64_t total)
{
    (void)data;
    console_progress(stage, done, total);
}

static void show_inputs(void *data, const char *stage, uint64_t done, uint64_t total)
{
    (void)stage, (void)done, (void)total;
    struct batch *batch = data;
    size_t finished = batch->finished;
    char label[64];
    snprintf(label, sizeof label, "%zu of %zu inputs", finished, batch->work->job_count);
    console_progress(label, finished, batch->work->job_count);
}

static void print_job(struct batch *batch, job *one)
{
    if (one->info.size && !batch->write_error) {
        if (batch->has_printed_info)
            console_write(STDOUT_FILENO, &(text_buffer){.data = (char[]){'\n'}, .size = 1});
        batch->has_printed_info = true;
        batch->write_error = console_write(STDOUT_FILENO, &one->info);
    }
    console_write(STDERR_FILENO, &one->messages);
    buffer_free(&one->info);
    buffer_free(&one->messages);
}

/* Returns whether anyone still awaits the remaining jobs' results. */
static bool finish_job(struct batch *batch, size_t index)
{
    pthread_mutex_lock(&batch->lock);
    batch->finished++;
    batch->is_finished[index] = true;
    while (batch->printed < batch->work->job_count && batch->is_finished[batch->printed])
        print_job(batch, &batch->work->jobs[batch->printed++]);
    bool is_wanted = !batch->write_error || batch->args->report;
    pthread_mutex_unlock(&batch->lock);
    return is_wanted;
}

static void *work_through_jobs(void *data)
{
    struct batch *batch = data;
    bool is_alone = batch->work->job_count == 1;
    conversion_setup setup = {.args = batch->args,
                              .is_alone = is_alone,
                              .cache = batch->cache,
                              .progress = is_alone ? show_stage : show_inputs,
                              .progress_data = batch};
    for (size_t index; (index = batch->started++) < batch->work->job_count;) {
        job *one = &batch->work->jobs[index];
        setup.threads = threads_for(batch, one);
        if (batch->gathering)
            convert_run(&setup, one, batch->gathering, index);
        else
            convert(&setup, one);
        if (!finish_job(batch, index))
            break;
    }
    return NULL;
}

static void run_inputs(void *data, gathering *inputs)
{
    struct batch *batch = data;
    batch->gathering = inputs;
    /* A lone input's own cache is freed before the export, which keeps the peak lower. */
    if (batch->work->job_count > 1 && spc_cache_create(0, &batch->cache))
        die_of_no_memory();
    run_workers(batch->workers, work_through_jobs, batch);
    spc_cache_destroy(batch->cache);
}

static void run_whole(struct batch *batch)
{
    conversion_setup setup = {
        .args = batch->args, .is_alone = true, .threads = batch->threads, .progress = show_stage};
    convert_whole(&setup, batch->work, run_inputs, batch);
    print_job(batch, batch->work->whole);
}

int run_batch(const arguments *args, plan *work)
{
    struct batch batch = {.args = args, .work = work, .lock = PTHREAD_MUTEX_INITIALIZER};
    batch.threads = args->jobs ? args->jobs : default_threads();
    size_t workers = work->job_count < most_workers() ? work->job_count : most_workers();
    batch.workers = workers < batch.threads ? (unsigned)workers : batch.threads;
    /* Each thread of a worker may hold a file open too. */
    if (batch.threads > batch.workers && workers < work->job_count)
        batch.threads = batch.workers;
    batch.is_finished = allocate(work->job_count, sizeof *batch.is_finished);
    for (size_t i = 0; i < work->job_count; i++)
        batch.total_size += work->jobs[i].input_size;
    if (work->whole)
        run_whole(&batch);
    else
        run_inputs(&batch, NULL);
    console_erase_bar();
    free(batch.is_finished);
    pthread_mutex_destroy(&batch.lock);
    return batch.write_error;
}
