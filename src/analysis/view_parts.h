/* The steps of making a view that have files of their own. */
#ifndef SPC_ANALYSIS_VIEW_PARTS_H
#define SPC_ANALYSIS_VIEW_PARTS_H

#include "analysis/stack_tree.h"

/*
 * Makes a pass over the timeline, and sets the totals and the arrays of the view's nodes from
 * scratch. Selecting nothing is SPC_ERROR_EMPTY.
 */
spc_error *spc_view_count(spc_view *view);

/* Applies the filters to an entry and gives it its shown stack. Returns whether it is selected. */
static inline bool spc_view_admit(const spc_view *view, spc_entry *entry)
{
    if (!view->selection.is_everything && !spc_selection_apply(&view->selection, entry))
        return false;
    if (!view->shown_stacks || entry->kind >= SPC_ENTRY_LOSS)
        return true;
    if (!spc_entry_has_stack(entry))
        return !view->dropped_threads ||
               !view->dropped_threads[view->model->tasks.items[entry->task].thread];
    entry->stack = view->shown_stacks[entry->stack];
    return entry->stack != SPC_NONE;
}

/* Other stacks to show. All zeros is none. */
typedef struct spc_new_stacks {
    spc_stack_tree tree;
    uint32_t
        *of_node; /* For each of the view's used nodes, one of these; or SPC_NONE to drop it. */
} spc_new_stacks;

/* If there are Python frames, gives the used stacks less the interpreter's own frames. */
spc_error *spc_view_hide_interpreter(spc_view *view, spc_new_stacks *stacks);

/* Whether a function of the interpreter only evaluates bytecode or passes a call on. */
bool spc_is_python_machinery(const char *name);

/* Fills in the frames of the used nodes, with their lines, functions and strings. */
spc_error *spc_view_name_frames(spc_view *view);

/* Adds its file to the name of each Python function that could be taken for another. */
spc_error *spc_view_qualify_python_names(spc_view *view);

/*
 * Gives the used stacks as the shaping options have them, unless that would change nothing. With
 * `only_selects`, stacks are dropped but none is changed.
 */
spc_error *spc_view_shape(spc_view *view, bool only_selects, spc_new_stacks *stacks);

/* Forgets the frames, functions and strings that no used stack holds. */
spc_error *spc_view_prune(spc_view *view);

#endif
