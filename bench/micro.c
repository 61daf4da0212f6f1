/*
 * micro [ROUNDS]: times the library's parts and prints Markdown tables. It leaves its files in the
 * current folder. Writing and naming have no public function of their own, so it links the
 * internals.
 */
#include "api/handle.h"
#include "shapes.h"
#include "symbols/symbolize.h"

#include <stdio.h>
#include <time.h>

#define ROUND_SECONDS 0.05
#define MAX_ROUNDS 99
#define SPOOL_FILE "micro.spool"
#define WRITE_TARGET 5e6
#define WALK_TARGET 200e6

static const shape shapes[] = {
    {"Hot reuse", 16384, 16, 16, 1, CODE_ELF},
    {"All distinct", 4096, 4096, 32, 1, CODE_ELF},
    {"Deep", 2048, 64, 96, 1, CODE_ELF},
    {"Python and kernel, 3 processes", 4096, 256, 48, 3, CODE_MIXED},
};

struct subject {
    const shape *shape;
    tape records;
    spc_options *options;
    spc_spool *unnamed;            /* The records, imported without symbols. */
    spc_spool *opened;             /* SPOOL_FILE, which has symbols. */
    SPC_VEC(spc_entry) entries;    /* The samples of `unnamed`, */
    SPC_VEC(spc_frame_def) frames; /* and the frames of each in turn, root first. */
};

static void check(spc_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "micro: %s\n", spc_error_message(error));
    exit(1);
}

static void expect(bool holds, const char *what)
{
    check(holds ? NULL : spc_fail(SPC_ERROR_CORRUPT, "wrong result: %s", what));
}

static void replay(struct subject *s)
{
    spc_spool *spool;
    check(tape_play(&s->records, s->options, &spool));
    expect(spc_spool_summary(spool)->samples == s->shape->samples, "replayed samples");
    spc_spool_close(spool);
}

static void write_definitions(const spc_model *model, spc_writer *writer)
{
    uint32_t id;
    check(spc_write_recording(writer, &model->recording));
    SPC_VEC_EACH (event, &model->events)
        check(spc_write_event(writer, event, &id));
    SPC_VEC_EACH (source, &model->sources)
        check(spc_write_source(writer, source, &id));
    SPC_VEC_EACH (module, &model->modules)
        check(spc_write_module(writer, module, &id));
    SPC_VEC_EACH (process, &model->processes)
        check(spc_write_process(writer, process, &(uint32_t){SPC_NONE}));
    SPC_VEC_EACH (thread, &model->threads)
        check(spc_write_thread(writer, thread, &(uint32_t){SPC_NONE}));
    SPC_VEC_EACH (task, &model->tasks)
        check(spc_write_task(writer, task, &id));
}

/* Interns every frame of every sample, without the importer's cache of addresses. */
static void write_spool(struct subject *s)
{
    spc_store store = {0};
    spc_writer *writer;
    check(spc_writer_create(&store, &writer));
    write_definitions(&s->unnamed->reader.model, writer);
    const spc_frame_def *next = s->frames.items;
    SPC_VEC_EACH (entry, &s->entries) {
        static uint32_t frames[SPC_MAX_FRAMES];
        for (uint32_t level = s->shape->depth; level-- > 0;)
            check(spc_write_frame(writer, next++, &frames[level]));
        check(spc_write_stack(writer, entry->task, frames, s->shape->depth, &entry->stack));
        check(spc_write_entry(writer, entry));
    }
    check(spc_writer_flush(writer));
    spc_writer_destroy(writer);
    spc_store_free(&store);
}

static void open_spool(struct subject *s)
{
    spc_spool *spool;
    check(spc_spool_open(SPOOL_FILE, NULL, &spool));
    expect(spc_spool_summary(spool)->samples == s->shape->samples, "opened samples");
    spc_spool_close(spool);
}

static void walk(struct subject *s)
{
    uint32_t frames[SPC_STACK_CAPACITY];
    spc_samples *samples;
    const spc_sample *sample;
    uint64_t count = 0;
    check(spc_samples_create(s->opened, &samples));
    while (check(spc_samples_next(samples, &sample)), sample)
        count += spc_spool_stack(s->opened, sample->stack, frames, SPC_STACK_CAPACITY);
    spc_samples_destroy(samples);
    expect(count == (uint64_t)s->shape->samples * s->shape->depth, "walked frames");
}

static void symbolize(struct subject *s)
{
    const spc_model *model = &s->unnamed->reader.model;
    spc_input_origin origin = {0};
    spc_store store = {0};
    spc_finder *finder;
    spc_writer *writer;
    check(spc_finder_create(s->options, &origin, &model->recording, &finder));
    check(spc_writer_resume(&store, model, &writer));
    check(spc_symbolize(model, finder, s->options, writer));
    check(spc_writer_flush(writer));
    spc_writer_destroy(writer);
    spc_finder_destroy(finder);
    spc_store_free(&store);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compare_times(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Returns the seconds of one call: the median, over the rounds, of each round's mean. */
static double measure(void (*step)(struct subject *), struct subject *s, size_t rounds)
{
    double times[MAX_ROUNDS];
    step(s);
    for (size_t i = 0; i < rounds; i++) {
        double start = now();
        unsigned calls = 0;
        do {
            step(s);
            calls++;
        } while (now() - start < ROUND_SECONDS);
        times[i] = (now() - start) / calls;
    }
    qsort(times, rounds, sizeof *times, compare_times);
    return times[rounds / 2];
}

static spc_error *keep_sample(void *context, const spc_entry *entry)
{
    struct subject *s = context;
    const spc_model *model = &s->unnamed->reader.model;
    expect(model->depths.items[entry->stack] == s->shape->depth, "imported depth");
    SPC_TRY(SPC_VEC_RESIZE(&s->frames, s->frames.count + s->shape->depth));
    size_t at = s->frames.count;
    for (uint32_t node = entry->stack; node != SPC_NONE; node = model->nodes.items[node].parent)
        s->frames.items[--at] = model->frames.items[model->nodes.items[node].frame];
    return SPC_VEC_PUSH(&s->entries, *entry);
}

/* Leaves the options at `--symbols none`. */
static void subject_init(struct subject *s, const shape *of, code_source source)
{
    *s = (struct subject){.shape = of, .records = shape_record(of, source)};
    check(spc_options_create(&s->options));
    check(spc_options_set(s->options, "kallsyms", KALLSYMS_FILE));
    check(spc_options_set(s->options, "jit-dir", "."));
    spc_spool *named;
    check(tape_play(&s->records, s->options, &named));
    /* Some addresses fall into the padding between this program's functions. */
    const spc_summary *summary = spc_spool_summary(named);
    expect(summary->named_frames > summary->frames / 4 * 3, "named frames");
    check(spc_spool_export(named, SPOOL_FILE, NULL));
    spc_spool_close(named);

    spc_options *every_frame;
    check(spc_options_create(&every_frame));
    check(spc_options_set(every_frame, "python-native", NULL));
    check(spc_spool_open(SPOOL_FILE, every_frame, &s->opened));
    spc_options_destroy(every_frame);

    check(spc_options_set(s->options, "symbols", "none"));
    check(tape_play(&s->records, s->options, &s->unnamed));
    check(spc_view_each(s->unnamed->view, keep_sample, s));
}

static void subject_free(struct subject *s)
{
    tape_free(&s->records);
    spc_options_destroy(s->options);
    spc_spool_close(s->unnamed);
    spc_spool_close(s->opened);
    SPC_VEC_FREE(&s->entries);
    SPC_VEC_FREE(&s->frames);
}

static const char *verdict(bool is_met)
{
    return is_met ? "met" : "**missed**";
}

static void time_spool(const shape *of, size_t rounds)
{
    struct subject s;
    subject_init(&s, of, of->source);
    double replayed = of->samples / measure(replay, &s, rounds);
    double written = of->samples / measure(write_spool, &s, rounds);
    double opening = measure(open_spool, &s, rounds);
    double walked = of->samples * of->depth / measure(walk, &s, rounds);
    printf("| %s (%u / %u / %u) | %.2f | %.2f | %.2f ms | %.0f | ", of->name, of->samples,
           of->stacks, of->depth, replayed / 1e6, written / 1e6, opening * 1e3, walked / 1e6);
    if (of == shapes)
        printf("write %.0f: %s; ", WRITE_TARGET / 1e6, verdict(written >= WRITE_TARGET));
    printf("walk %.0f: %s |\n", WALK_TARGET / 1e6, verdict(walked >= WALK_TARGET));
    subject_free(&s);
}

static void time_naming(const shape *of, code_source source, size_t rounds)
{
    struct subject s;
    spc_cache *cache;
    subject_init(&s, of, source);
    check(spc_options_set(s.options, "symbols", "full"));
    double cold = measure(symbolize, &s, rounds);
    check(spc_cache_create(0, &cache));
    spc_options_set_cache(s.options, cache);
    double warm = measure(symbolize, &s, rounds);
    if (source == CODE_ELF)
        printf("| %s | %zu |", of->name, s.unnamed->reader.model.frames.count);
    printf(" %.2f / %.2f ms |", cold * 1e3, warm * 1e3);
    subject_free(&s);
    spc_cache_destroy(cache);
}

int main(int argc, char **argv)
{
    size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 5;
    rounds = SPC_MAX(SPC_MIN(rounds, MAX_ROUNDS), 1);
    shapes_write_symbol_files();
    puts("### Library\n\n| Shape (samples / stacks / depth) | Replay, M samples/s | "
         "Write, M samples/s | Open | Walk, M frames/s | Target |\n|---|---|---|---|---|---|");
    for (size_t i = 0; i < SPC_COUNT(shapes); i++)
        time_spool(&shapes[i], rounds);
    puts(
        "\n### Naming, cold / warm\n\n"
        "| Shape | Distinct frames | ELF and DWARF | Perf map | kallsyms |\n|---|---|---|---|---|");
    for (size_t i = 0; i < SPC_COUNT(shapes); i++) {
        for (code_source source = CODE_ELF; source < CODE_MIXED; source++)
            time_naming(&shapes[i], source, rounds);
        puts("");
    }
    puts("");
    return 0;
}
