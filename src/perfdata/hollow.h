/*
 * Stack copies are nearly all of a DWARF recording, and only unwinding needs them. So where many
 * wait in a plain file, they stay there: the sample that waits for its turn is hollow, with the
 * copy's offset in place of the copy, and the worker that unwinds it reads the part that is valid.
 */
#ifndef SPC_PERFDATA_HOLLOW_H
#define SPC_PERFDATA_HOLLOW_H

#include "perfdata/session.h"

/*
 * Replaces an indexed block, which was read from `offset` of the file, by a small one with hollow
 * samples, if that saves most of it. It must be the next block that the session is given.
 */
spc_error *spc_block_hollow(const spc_session *session, uint64_t offset, spc_block **block);

/* Reads a decoded hollow sample's stack into SPC_PERF_MAX_RECORD bytes. Any thread may. */
spc_error *spc_sample_fetch_stack(const spc_session *session, spc_perf_sample *sample,
                                  uint8_t *room);

#endif
