/* What the timeline viewers say about a profile as a whole, as names and texts. */
#ifndef SPC_EXPORT_ABOUT_H
#define SPC_EXPORT_ABOUT_H

#include "export/timeline.h"

#define SPC_UNTIMED_LOSS_NAME "Records lost at unknown times"

typedef enum spc_fact_kind {
    SPC_FACT_RECORDING,
    SPC_FACT_LABEL,
    SPC_FACT_WARNING, /* Its name is the warning's code. */
    SPC_FACT_KINDS
} spc_fact_kind;

/* The strings last for the call alone. */
typedef void spc_fact_fn(void *context, const char *name, const char *text);

/* Returns false if memory ran out. */
bool spc_each_fact(const spc_timeline *timeline, spc_fact_kind kind, spc_fact_fn *show,
                   void *context);

#endif
