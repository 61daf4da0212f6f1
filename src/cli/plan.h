/* What will be written for each input, settled and checked before any work. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "arguments.h"

typedef struct output {
    char *path;
    const char *format;
    bool is_written;
} output;

/* One input, or the merge of all. What it has to say waits here until the inputs before it have
 * spoken. */
typedef struct job {
    const char *input;
    uint64_t input_size; /* 0 when unknown. */
    output *outputs;
    size_t output_count;

    text_buffer messages;  /* For standard error. */
    text_buffer info;      /* For standard output. */
    text_buffer report;    /* Its entry in the report. */
    text_buffer index_row; /* Its row in a batch's index page. */
    bool has_failed, has_warnings, has_forbidden_warning, met_closed_pipe, fails_gate;
} job;

typedef struct plan {
    job *jobs;
    size_t job_count;
    /* Under --merge or --vs, the job that has the outputs. It follows the inputs' jobs. Or NULL. */
    job *whole;
    text_buffer report_ending; /* The report's keys after "inputs", each with a comma before it. */
} plan;

/* Where the jobs end, with the whole. */
static inline job *plan_end(const plan *work)
{
    return work->jobs + work->job_count + (work->whole != NULL);
}

/* The first job that may have outputs. */
static inline job *plan_writer(const plan *work)
{
    return work->whole ? work->whole : work->jobs;
}

bool job_writes(const job *one, const char *path);

/* Returns an exit status, having said what was wrong. Free the plan either way. */
int plan_create(const arguments *args, plan *out);

void plan_free(plan *work);

/* What messages call the input, and an output. */
const char *input_name(const job *one);
const char *output_name(const char *path);

#endif
