/*
 * Prints what the public API gives for an input, one tab-separated line for each thread and each
 * sample, for the end-to-end tests: list_samples INPUT [OPTION[=VALUE]]...
 */
#include <spconvert/spconvert.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(spc_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", spc_error_message(error));
    _Exit(EXIT_FAILURE);
}

static void print_threads(const spc_spool *spool)
{
    const spc_thread *thread;
    for (uint32_t i = 0; (thread = spc_spool_thread(spool, i)); i++)
        printf("thread\t%" PRId32 "\t%" PRId32 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
               "\t%" PRIu64 "\t%s\t%s\n",
               thread->pid, thread->tid, thread->start_time, thread->end_time, thread->on_cpu_time,
               thread->off_cpu_time, thread->unknown_time, thread->name, thread->process_name);
}

static void print_sample(const spc_spool *spool, const spc_sample *sample)
{
    static uint32_t frames[SPC_STACK_CAPACITY];
    size_t count = spc_spool_stack(spool, sample->stack, frames, SPC_STACK_CAPACITY);
    const spc_frame *leaf = spc_spool_frame(spool, frames[0]);
    const spc_module *module = spc_spool_module(spool, leaf->module);
    printf("sample\t%" PRIu32 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRId32 "\t%d\t%s\t%s\t%s",
           sample->thread, sample->time, sample->weight, (int32_t)sample->cpu, (int)leaf->mode,
           spc_spool_event(spool, sample->event)->name, spc_unwind_name(sample->unwind),
           module ? module->path : "");
    while (count--)
        for (uint32_t level = spc_spool_frame(spool, frames[count])->location_count; level--;)
            printf("\t%s", spc_spool_location(spool, frames[count], level)->name);
    putchar('\n');
}

int main(int argc, char **argv)
{
    spc_options *options;
    check(spc_options_create(&options));
    for (int i = 2; i < argc; i++) {
        char *value = strchr(argv[i], '=');
        if (value)
            *value++ = '\0';
        check(spc_options_set(options, argv[i], value));
    }
    spc_spool *spool;
    spc_samples *samples;
    check(spc_spool_open(argc > 1 ? argv[1] : "perf.data", options, &spool));
    print_threads(spool);
    check(spc_samples_create(spool, &samples));
    for (const spc_sample *sample; check(spc_samples_next(samples, &sample)), sample;)
        print_sample(spool, sample);
    spc_samples_destroy(samples);
    spc_spool_close(spool);
    spc_options_destroy(options);
    return EXIT_SUCCESS;
}
