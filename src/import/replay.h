/*
 * The recording, as far as it has been replayed. Records arrive in time order, so the parts of the
 * serial stage all describe the recorded machine at the moment `now`.
 */
#ifndef SPC_IMPORT_REPLAY_H
#define SPC_IMPORT_REPLAY_H

#include "binaries/finder.h"
#include "perfdata/session.h"

/* Is told of each module that is a file or kernel code, when it gets its first frame. */
typedef struct spc_module_listener {
    spc_error *(*hear)(void *context, const spc_module_def *module); /* Or NULL. */
    void *context;
} spc_module_listener;

typedef struct spc_replay {
    const spc_options *options;
    spc_session session;
    spc_finder *finder;
    spc_module_listener listener;
    spc_arena arena; /* For what lives as long as the import. */
    uint64_t now;
    bool is_timed;
} spc_replay;

static inline spc_recording_def *spc_replay_recording(spc_replay *replay)
{
    return &replay->session.features.recording;
}

/* Whether a record tells of something that happened at `now`, rather than being made up by perf. */
static inline bool spc_happens_now(const spc_replay *replay, const spc_record *record)
{
    return replay->is_timed && spc_time_is_real(record->time);
}

#endif
