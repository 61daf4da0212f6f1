/*
 * Prints the functions that a recording or spool spends the most of its main event in.
 *
 *     cc top-functions.c $(pkg-config --cflags --libs spconvert) -o top-functions
 *     ./top-functions perf.data [COUNT]
 */
#include <spconvert/spconvert.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct row {
    const char *name; /* The spool's, and valid until it is closed. */
    uint64_t weight;
};

struct table {
    struct row *rows;
    size_t count;
};

static void check(spc_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "top-functions: %s\n", spc_error_message(error));
    spc_error_destroy(error);
    exit(1);
}

static struct row *row_at(struct table *table, size_t index)
{
    if (index >= table->count) {
        size_t count = 2 * index + 64;
        struct row *rows = realloc(table->rows, count * sizeof *rows);
        if (!rows) {
            perror("top-functions");
            exit(1);
        }
        memset(rows + table->count, 0, (count - table->count) * sizeof *rows);
        *table = (struct table){rows, count};
    }
    return &table->rows[index];
}

/* Adds up the samples by their leaf frame, whose index is that of its row. */
static void weigh_leaves(const spc_spool *spool, struct table *table)
{
    uint32_t event = spc_spool_summary(spool)->main_event, leaf;
    spc_samples *samples;
    const spc_sample *sample;
    check(spc_samples_create(spool, &samples));
    while (check(spc_samples_next(samples, &sample)), sample) {
        if (sample->event != event)
            continue;
        spc_spool_stack(spool, sample->stack, &leaf, 1);
        struct row *row = row_at(table, leaf);
        row->name = spc_spool_location(spool, leaf, 0)->name; /* Level 0 may be an inlined one. */
        row->weight += sample->weight;
    }
    spc_samples_destroy(samples);
}

static int by_name(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->weight == b->weight ? by_name(a, b) : a->weight < b->weight ? 1 : -1;
}

/* A function has a frame for each address that was sampled in it. */
static void merge_frames(struct table *table)
{
    struct row *rows = table->rows;
    size_t used = 0;
    for (size_t i = 0; i < table->count; i++)
        if (rows[i].weight)
            rows[used++] = rows[i];
    table->count = 0;
    if (!used)
        return;
    qsort(rows, used, sizeof *rows, by_name);
    for (size_t i = 0; i < used; i++) {
        if (table->count && by_name(&rows[table->count - 1], &rows[i]) == 0)
            rows[table->count - 1].weight += rows[i].weight;
        else
            rows[table->count++] = rows[i];
    }
    qsort(rows, table->count, sizeof *rows, heaviest_first);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: top-functions INPUT [COUNT]\n", stderr);
        return 2;
    }
    spc_spool *spool;
    check(spc_spool_open(argv[1], NULL, &spool));
    const spc_warning *warning;
    for (uint32_t i = 0; (warning = spc_spool_warning(spool, i)); i++)
        fprintf(stderr, "top-functions: %s\n", warning->message);

    struct table table = {0};
    weigh_leaves(spool, &table);
    merge_frames(&table);
    const spc_event *event = spc_spool_event(spool, spc_spool_summary(spool)->main_event);
    size_t limit = argc > 2 ? strtoul(argv[2], NULL, 10) : 10;
    for (size_t i = 0; i < table.count && i < limit; i++)
        printf("%6.2f%%  %s\n", 100.0 * (double)table.rows[i].weight / (double)event->weight,
               table.rows[i].name);
    free(table.rows);
    spc_spool_close(spool);
    return 0;
}
