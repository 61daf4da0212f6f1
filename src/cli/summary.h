/* The few lines that follow a conversion. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "plan.h"

/* What was written, what it holds and, with `has_hints`, where to open it. */
void put_summary(text_buffer *out, const job *one, const spc_spool *spool, bool has_hints);

/* The same in one line, for a batch. */
void put_summary_line(text_buffer *out, const job *one, const spc_spool *spool);

void put_batch_summary(text_buffer *out, const plan *work, const char *folder);

/* "99.4% of stacks complete, 99.9% of frames named". */
void put_quality(text_buffer *out, const spc_spool *spool);

#endif
