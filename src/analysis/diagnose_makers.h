/* What made each module's code, where that decides the advice about its stacks. */
#ifndef SPC_ANALYSIS_DIAGNOSE_MAKERS_H
#define SPC_ANALYSIS_DIAGNOSE_MAKERS_H

#include "analysis/view.h"

typedef enum spc_maker {
    SPC_MAKER_COMPILER,
    SPC_MAKER_MUSL,
    SPC_MAKER_GO,
    SPC_MAKER_RUST,
    SPC_MAKER_JAVA,
    SPC_MAKER_JIT, /* Any other. */
    SPC_MAKER_COUNT
} spc_maker;

/* Gives an array, for free(), of the spc_maker of each of the model's modules. */
spc_error *spc_find_makers(const spc_view *view, uint8_t **out);

#endif
