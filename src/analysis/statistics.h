/* Welch's t-test, for two small sets of observations that may vary by different amounts. */
#ifndef SPC_ANALYSIS_STATISTICS_H
#define SPC_ANALYSIS_STATISTICS_H

#include <stdint.h>

/* Sums over observations. Those of 0 need not be added. */
typedef struct spc_series {
    double sum, squares;
} spc_series;

static inline void spc_series_add(spc_series *series, double value)
{
    series->sum += value;
    series->squares += value * value;
}

/* The unbiased estimate, or 0 for one observation. */
double spc_series_variance(const spc_series *series, uint32_t count);

/* A set of observations. The variance is that of one of them. */
typedef struct spc_estimate {
    double mean, variance;
    uint32_t count;
} spc_estimate;

typedef struct spc_difference {
    double value;
    double error;   /* The standard error. */
    double freedom; /* Degrees of freedom. */
} spc_difference;

/* Degrees of freedom at which Student's t is the normal distribution, for a variance that is known.
 */
#define SPC_KNOWN_VARIANCE 1e6

/*
 * The second mean less the first. A set of one is taken to vary as the other does. If both are of
 * one, their variances count as known.
 */
spc_difference spc_welch(spc_estimate first, spc_estimate second);

/* The chance of a difference this far from 0, either way, if the means are equal. */
double spc_p_value(spc_difference difference);

/* The value that Student's t exceeds with the chance `tail`, which is below a half. */
double spc_t_quantile(double tail, double freedom);

#endif
