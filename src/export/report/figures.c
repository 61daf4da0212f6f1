#include "export/report/figures.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
    double size;
    const char *name;
};

static spc_figure joined(const char *before, spc_figure number, const char *after)
{
    spc_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.4s%.32s%.8s", before, number.text, after);
    return figure;
}

static uint64_t rounded(double value)
{
    return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)(value + 0.5) : 0;
}

spc_figure spc_count_figure(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    spc_figure figure = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

spc_figure spc_fixed_figure(double value, int places)
{
    unsigned scale = places == 2 ? 100 : places == 1 ? 10 : 1;
    uint64_t scaled = rounded(value * scale);
    spc_figure figure;
    /* With a precision of 0, printf writes no digit for 0. */
    snprintf(figure.text, sizeof figure.text, "%" PRIu64 "%s%.*u", scaled / scale,
             scale > 1 ? "." : "", scale == 100 ? 2 : scale == 10, (unsigned)(scaled % scale));
    return figure;
}

static spc_figure three_digits(double value)
{
    return value >= 99.95 ? spc_count_figure(rounded(value))
                          : spc_fixed_figure(value, value >= 9.995 ? 1 : 2);
}

/* `units` has three, the largest first. */
static spc_figure in_units(double value, const struct unit *units, const char *smallest)
{
    for (const struct unit *unit = units; unit != units + 3; unit++)
        if (value >= unit->size * 0.9995)
            return joined("", three_digits(value / unit->size), unit->name);
    return joined("", spc_count_figure(rounded(value)), rounded(value) ? smallest : "");
}

spc_figure spc_time_figure(double nanoseconds)
{
    static const struct unit units[] = {{1e9, " s"}, {1e6, " ms"}, {1e3, " µs"}};
    return in_units(nanoseconds, units, " ns");
}

spc_figure spc_weight_figure(const spc_event_def *event, double weight)
{
    static const struct unit units[] = {{1e12, " T"}, {1e9, " G"}, {1e6, " M"}};
    if (event->flags & SPC_EVENT_IN_NANOSECONDS)
        return spc_time_figure(weight);
    bool is_small_mean = weight < 99.95 && rounded(weight * 10) % 10;
    return is_small_mean ? spc_fixed_figure(weight, 1) : in_units(weight, units, "");
}

spc_figure spc_growth_figure(const spc_event_def *event, double growth)
{
    return joined(growth < 0 ? "-" : "+", spc_weight_figure(event, growth < 0 ? -growth : growth),
                  "");
}

spc_figure spc_share_figure(double part, double whole)
{
    double percent = whole > 0 ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.05)
        return (spc_figure){"<0.1%"};
    return joined("", spc_fixed_figure(part < whole ? SPC_MIN(percent, 99.9) : percent, 1), "%");
}

spc_figure spc_ratio_figure(double change)
{
    return joined(change < 0 ? "-" : "+", spc_fixed_figure(change * (change < 0 ? -100 : 100), 1),
                  "%");
}

spc_figure spc_change_figure(double base, double weight)
{
    if (base <= 0)
        return weight > 0 ? (spc_figure){"added"} : spc_ratio_figure(0);
    return weight > 0 ? spc_ratio_figure(weight / base - 1) : (spc_figure){"removed"};
}
