/*
 * Writes a spool as a stream. Define a thing before anything refers to it. Definitions are
 * encoded at once, so nothing passed in is kept, and a NULL string stands for "".
 */
#ifndef SPC_SPOOL_WRITER_H
#define SPC_SPOOL_WRITER_H

#include "base/store.h"
#include "spool/model.h"

typedef struct spc_writer spc_writer;

/* Starts a spool in an empty store, which must outlive the writer. */
spc_error *spc_writer_create(spc_store *store, spc_writer **out);

/* Continues the spool that `model` was read from, to add symbols to it. */
spc_error *spc_writer_resume(spc_store *store, const spc_model *model, spc_writer **out);

/* Puts all that is pending into the store. */
spc_error *spc_writer_flush(spc_writer *writer);

/* Does not flush. Accepts NULL. */
void spc_writer_destroy(spc_writer *writer);

/* A later call supersedes an earlier one. */
spc_error *spc_write_recording(spc_writer *writer, const spc_recording_def *recording);

/* A later value of a key supersedes an earlier one. */
spc_error *spc_write_label(spc_writer *writer, const spc_label_def *label);

/* Defines or supersedes a run, once one of its processes is defined. */
spc_error *spc_write_run(spc_writer *writer, uint32_t index, const spc_run_def *run);

/* Each of these defines a new item, and gives its index. Indexes count from 0 in each table. */
spc_error *spc_write_event(spc_writer *writer, const spc_event_def *event, uint32_t *id);
spc_error *spc_write_source(spc_writer *writer, const spc_source_def *source, uint32_t *id);
spc_error *spc_write_module(spc_writer *writer, const spc_module_def *module, uint32_t *id);
spc_error *spc_write_task(spc_writer *writer, const spc_task_def *task, uint32_t *id);

/* Likewise when *id is SPC_NONE; otherwise these supersede that definition. */
spc_error *spc_write_process(spc_writer *writer, const spc_process_def *process, uint32_t *id);
spc_error *spc_write_thread(spc_writer *writer, const spc_thread_def *thread, uint32_t *id);

/* These intern: the same arguments give the same index. */
spc_error *spc_write_frame(spc_writer *writer, const spc_frame_def *frame, uint32_t *id);
spc_error *spc_write_marker(spc_writer *writer, spc_marker marker, uint32_t *frame);

/* These intern too, in a writer that was not resumed. A root's parent is SPC_NONE. */
spc_error *spc_write_node(spc_writer *writer, uint32_t parent, uint32_t frame, uint32_t *id);

/* At least one frame, leaf first. `thread` is any number that stays with a thread, for speed. */
spc_error *spc_write_stack(spc_writer *writer, uint32_t thread, const uint32_t *frames,
                           size_t count, uint32_t *id);

/* Interns the text of a symbol, cut at SPC_MAX_TEXT bytes. NULL and "" give 0. */
spc_error *spc_write_string(spc_writer *writer, const char *text, uint32_t *id);

/* These supersede earlier ones. `levels` holds symbol->level_count; first_level is ignored. */
spc_error *spc_write_symbol(spc_writer *writer, uint32_t frame, const spc_symbol_def *symbol,
                            const spc_level_def *levels);
spc_error *spc_write_module_status(spc_writer *writer, uint32_t module,
                                   const spc_module_status *status);
spc_error *spc_write_symbol_level(spc_writer *writer, spc_symbol_level level);

spc_error *spc_write_warnings(spc_writer *writer, const spc_warnings *warnings);

spc_error *spc_write_entry(spc_writer *writer, const spc_entry *entry);

#endif
