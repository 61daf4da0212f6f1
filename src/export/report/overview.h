/* What every report says first: what was recorded, and how far to trust it. */
#ifndef SPC_EXPORT_REPORT_OVERVIEW_H
#define SPC_EXPORT_REPORT_OVERVIEW_H

#include "analysis/comparison.h"

typedef struct spc_fact {
    const char *name; /* Both may come from the recording. */
    const char *value;
    bool is_key; /* Even a brief report shows it: a label, or an option that narrows the data. */
} spc_fact;

typedef struct spc_quality {
    uint32_t event;
    const char *text; /* Our own words, such as "3.5% of stacks cut". */
    bool is_poor;
} spc_quality;

/* All zeros can be freed. */
typedef struct spc_overview {
    const char *title;    /* From the recording. */
    const char *subtitle; /* This and the next two are our own words, and may be empty. */
    const char *verdict;
    const char *gate;
    SPC_VEC(spc_fact) facts;
    SPC_VEC(spc_quality) quality; /* At first, of the main or the compared event alone. */
    SPC_VEC(const spc_warning *) warnings;
    spc_arena arena;
} spc_overview;

/* `diff` is NULL unless the view's runs are compared. On failure, still free the overview. */
spc_error *spc_overview_init(spc_overview *overview, const spc_view *view, const spc_diff *diff);

void spc_overview_free(spc_overview *overview);

/* Adds the quality of a further event. */
spc_error *spc_overview_rate(spc_overview *overview, const spc_view *view, uint32_t event);

/* Sets the subtitle, the verdict and the gate of a comparison. */
spc_error *spc_overview_judge(spc_overview *overview, const spc_diff *diff);

/* "Base" or "New". */
static inline const char *spc_side_name(int side)
{
    return side == SPC_BASE ? "Base" : "New";
}

#endif
