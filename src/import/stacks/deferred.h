/*
 * The way from a thread to the timeline. With `--call-graph fp,defer` the kernel sends the user
 * part of a stack only when the thread returns to user space, so its entries wait here, in order.
 */
#ifndef SPC_IMPORT_STACKS_DEFERRED_H
#define SPC_IMPORT_STACKS_DEFERRED_H

#include "import/state.h"

/* Keeps the stack being built, which ended in a cookie, and gives a pending reference to it. */
spc_error *spc_deferred_keep(spc_import *import, spc_thread_state *thread, const spc_record *record,
                             spc_stack_ref *out);

/* Writes a thread's entry, or holds it. A gap gets its leaf; `stack` is NULL for other spans. */
spc_error *spc_thread_emit(spc_import *import, spc_thread_state *thread, spc_entry *entry,
                           const spc_stack_ref *stack);

spc_error *spc_deferred_on_chain(spc_import *import, const spc_record *record);

/* Writes what a thread holds, with stacks that lack their user part. */
spc_error *spc_deferred_give_up(spc_import *import, spc_thread_state *thread);

void spc_deferred_free(spc_thread_state *thread);

#endif
