/* Feeds a session from a perf.data: a file, a pipe or a directory. */
#ifndef SPC_PERFDATA_CONTAINER_H
#define SPC_PERFDATA_CONTAINER_H

#include "perfdata/file_header.h"
#include "perfdata/framer.h"

/*
 * Reads all the records. `directory` is the one whose file "data" the stream is, or NULL.
 * Call spc_session_finish() afterwards.
 */
spc_error *spc_container_read(spc_session *session, spc_stream *stream, const char *directory);

/* Reads the data.N files that `perf record --threads` writes. */
spc_error *spc_directory_read(spc_session *session, const char *directory);

/* Adds an indexed block's records, and releases it. */
spc_error *spc_container_add_block(spc_session *session, spc_block *block);

/* Warns if a framer's records ended early. `subject` names the file: "it", or "data.3". */
spc_error *spc_container_check_ending(spc_session *session, const spc_framer *framer,
                                      const char *subject);

#endif
