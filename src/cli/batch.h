/* Runs the jobs in parallel, and prints what each has to say in the order of the inputs. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "plan.h"

/* Returns 0, or the errno value of a failed write of --info's text. */
int run_batch(const arguments *args, plan *work);

#endif
