/* Numbers as people read them, the same in every locale. */
#ifndef SPC_EXPORT_REPORT_FIGURES_H
#define SPC_EXPORT_REPORT_FIGURES_H

#include "spool/model.h"

typedef struct spc_figure {
    char text[48];
} spc_figure;

spc_figure spc_count_figure(uint64_t count);    /* "12,345" */
spc_figure spc_time_figure(double nanoseconds); /* "930 ms" */

/* A time, or a count such as "12,345" or "1.23 G". */
spc_figure spc_weight_figure(const spc_event_def *event, double weight);

/* Likewise with a sign. */
spc_figure spc_growth_figure(const spc_event_def *event, double growth);

/* "12.3%". Only nothing reads as 0%, and only everything as 100%. */
spc_figure spc_share_figure(double part, double whole);

/* "+15.0%" for 0.15. */
spc_figure spc_ratio_figure(double change);

/* Likewise from two weights; or "added" or "removed". */
spc_figure spc_change_figure(double base, double weight);

/* A value that is not negative, with 0 to 2 decimal places. */
spc_figure spc_fixed_figure(double value, int places);

static inline const char *spc_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
