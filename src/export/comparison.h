/* Writing a comparison in one of the formats that can hold it. */
#ifndef SPC_EXPORT_COMPARISON_H
#define SPC_EXPORT_COMPARISON_H

#include "analysis/comparison.h"
#include "export/encode/sink.h"

#include <math.h>

typedef spc_error *spc_comparison_writer(const spc_diff *diff, spc_sink *sink);

spc_comparison_writer spc_compare_pprof;
spc_comparison_writer spc_compare_folded;

/* Any other format is SPC_ERROR_ARGUMENT. */
spc_error *spc_export_comparison(const spc_diff *diff, const char *format, spc_sink *sink);

/* Rounds one of a series of means. `carry` starts at 0, and keeps their sum right. */
static inline uint64_t spc_round_mean(double mean, double *carry)
{
    if (mean <= 0)
        return 0;
    double whole = fmin(floor(mean + *carry + 0.5), 0x1p62);
    *carry = fmin(*carry + mean - whole, 0.5);
    return (uint64_t)fmax(whole, 0);
}

#endif
