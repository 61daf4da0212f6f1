#include "analysis/statistics.h"

#include <math.h>

double spc_series_variance(const spc_series *series, uint32_t count)
{
    if (count < 2)
        return 0;
    return fmax(series->squares - series->sum * series->sum / count, 0) / (count - 1);
}

spc_difference spc_welch(spc_estimate first, spc_estimate second)
{
    spc_difference result = {.value = second.mean - first.mean};
    if ((first.count == 1) != (second.count == 1)) {
        const spc_estimate *many = first.count == 1 ? &second : &first;
        double variance = fmax(first.variance, second.variance);
        result.error = sqrt(variance + variance / many->count);
        result.freedom = many->count - 1;
        return result;
    }
    double a = first.variance / first.count, b = second.variance / second.count;
    result.error = sqrt(a + b);
    result.freedom = SPC_KNOWN_VARIANCE;
    if (first.count > 1 && a + b > 0)
        result.freedom =
            (a + b) * (a + b) / (a * a / (first.count - 1) + b * b / (second.count - 1));
    return result;
}

/* lgamma() writes to a global. */
static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/*
 * The regularized incomplete beta function, for x up to (a + 1) / (a + b + 2), where its continued
 * fraction (DLMF 8.17.22) converges fast. The fraction is evaluated by Lentz's method.
 */
static double lower_beta(double x, double a, double b)
{
    enum {
        MAX_TERMS = 2000
    };
    const double tiny = 1e-300, precision = 1e-13;
    double fraction = 1, numerators = 1, denominators = 0, step = 0;
    for (int n = 1; n < MAX_TERMS && fabs(step - 1) > precision; n++) {
        double m = floor(n / 2.0);
        double term = (n % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + n - 1) * (a + n));
        numerators = 1 + term / numerators;
        denominators = 1 + term * denominators;
        numerators = fabs(numerators) < tiny ? tiny : numerators;
        denominators = 1 / (fabs(denominators) < tiny ? tiny : denominators);
        step = numerators * denominators;
        fraction *= step;
    }
    double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

/* The chance that Student's t lies further from 0 than `t`. */
static double both_tails(double t, double freedom)
{
    double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);
    if (x <= 0 || x >= 1)
        return x >= 1;
    return x <= (a + 1) / (a + b + 2) ? lower_beta(x, a, b) : 1 - lower_beta(1 - x, b, a);
}

double spc_p_value(spc_difference difference)
{
    if (difference.error <= 0)
        return difference.value == 0;
    return both_tails(difference.value / difference.error, difference.freedom);
}

double spc_t_quantile(double tail, double freedom)
{
    enum {
        HALVINGS = 50
    };
    double low = 0, high = 1;
    while (both_tails(high, freedom) > 2 * tail)
        high *= 2;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        *(both_tails(middle, freedom) > 2 * tail ? &low : &high) = middle;
    }
    return high;
}
