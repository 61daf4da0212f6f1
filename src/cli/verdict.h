/* What the command says of a comparison: on standard error, and in the report. */
#ifndef CLI_VERDICT_H
#define CLI_VERDICT_H

#include "plan.h"

/* One line, such as "slower: +15.0% (+11.0% to +19.0%), from 5 and 5 runs". */
void put_verdict(text_buffer *out, const spc_comparison *result);

/* The value of the report's "comparison", which is null if `spool` is. */
void put_comparison(text_buffer *out, const spc_spool *spool);

#endif
