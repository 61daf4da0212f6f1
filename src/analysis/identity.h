/* Which of a view's functions are the same one. call_tree.h says what identifies a function. */
#ifndef SPC_ANALYSIS_IDENTITY_H
#define SPC_ANALYSIS_IDENTITY_H

#include "analysis/call_tree.h"

/* Fills in `functions`, `view_functions` and `strings` of a tree that has only its view. */
spc_error *spc_identify_functions(spc_call_tree *tree);

#endif
