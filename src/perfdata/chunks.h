/*
 * Reads a plain file's records on all cores. The file is cut into chunks of one size, and a record
 * belongs to the chunk that it starts in:
 *
 *     chunks:   |               |               |               |
 *     records:  [    ][   ][        ][  ][    ][   ][      ][      ]
 *
 * Only the chunk before it shows where a chunk's first record starts. So a worker guesses, from a
 * series of likely headers, and the guess is checked when the chunks are taken in order. A wrong
 * guess costs time and nothing else.
 */
#ifndef SPC_PERFDATA_CHUNKS_H
#define SPC_PERFDATA_CHUNKS_H

#include "core/stream.h"
#include "perfdata/session.h"

/*
 * Adds records from where the stream stands, and takes their size off `*left` unless that is
 * SPC_TO_THE_END. It leaves the stream at the first that needs a framer: one that is compressed,
 * damaged, cut off or larger than a block. Of a pipe or a compressed file it reads nothing.
 * The stream must stay open until the samples are unwound, since they may be hollow.
 */
spc_error *spc_chunks_read(spc_session *session, spc_stream *stream, uint64_t *left,
                           bool *is_at_end);

#endif
