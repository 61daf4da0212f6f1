/* --report. Its keys are a promise: add, never remove or rename. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "plan.h"

typedef struct failure {
    const char *code;
    char *message; /* NULL when nothing failed. */
} failure;

/* `spool` is NULL when the input could not be opened. The entry has the same keys. */
void put_report_entry(text_buffer *out, const arguments *args, const job *one,
                      const spc_spool *spool, const failure *error);

/* Joins the jobs' entries into the document, and frees them. */
void put_report(text_buffer *out, plan *work);

#endif
