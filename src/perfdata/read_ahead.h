/*
 * Runs a framer on a thread of its own, for records that can only be read in order: those of a
 * pipe, and compressed ones.
 *
 * The importer takes a whole round of blocks quickly, and then works through an earlier one. So the
 * reader keeps a few blocks ahead in any case, and beyond that refills those that are released.
 */
#ifndef SPC_PERFDATA_READ_AHEAD_H
#define SPC_PERFDATA_READ_AHEAD_H

#include "perfdata/framer.h"
#include "perfdata/session.h"

/* What follows `thread` is guarded by the lock of the framer's pool. */
typedef struct spc_read_ahead {
    spc_session *session;
    spc_framer *framer;
    bool has_thread;
    pthread_t thread;
    spc_block *first, *last;
    size_t count;
    bool is_done, must_stop;
    spc_error *error;
} spc_read_ahead;

/* Like spc_framer_next(), and indexes the block. Any thread may call it. */
spc_error *spc_next_indexed(spc_session *session, spc_framer *framer, spc_block **out);

/* Without `use_thread`, blocks are read on demand. Leave the framer alone until the stop. */
void spc_read_ahead_start(spc_read_ahead *ahead, spc_session *session, spc_framer *framer,
                          bool use_thread);

/* Like spc_next_indexed(). */
spc_error *spc_read_ahead_next(spc_read_ahead *ahead, spc_block **out);

void spc_read_ahead_stop(spc_read_ahead *ahead);

#endif
