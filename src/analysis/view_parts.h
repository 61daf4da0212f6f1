/* The steps of making a view that have files of their own. */
#ifndef SPC_ANALYSIS_VIEW_PARTS_H
#define SPC_ANALYSIS_VIEW_PARTS_H

#include "analysis/view.h"

/*
 * If the used stacks have Python frames, fills in `own_nodes` and `shown_stacks` with those
 * stacks less the interpreter's own frames.
 */
spc_error *spc_view_hide_interpreter(spc_view *view);

/* Whether a function of the interpreter only evaluates bytecode or passes a call on. */
bool spc_is_python_machinery(const char *name);

/* Fills in the frames of the used nodes, with their lines, functions and strings. */
spc_error *spc_view_name_frames(spc_view *view);

#endif
