/* Writes a job's outputs, side by side where there are threads for it. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "plan.h"

typedef struct output_result {
    int folder_error; /* An errno value, if its folder could not be created. */
    spc_error *error;
} output_result;

/* Returns a result for each output. The caller frees the array and the errors. */
output_result *write_outputs(const arguments *args, const job *one, const spc_spool *spool,
                             unsigned threads);

#endif
