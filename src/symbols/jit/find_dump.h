/*
 * Finds a process's jitdump. In a container it is named by the pid inside, so several may share a
 * name, and a copy is matched to its process by the addresses of its code.
 */
#ifndef SPC_SYMBOLS_JIT_FIND_DUMP_H
#define SPC_SYMBOLS_JIT_FIND_DUMP_H

#include "binaries/finder.h"
#include "symbols/jit/jitdump.h"

/* An address of code in a copy. A copy has one for each megabyte that it uses, up to a limit. */
typedef struct spc_jit_landmark {
    uint64_t address;
    const char *path; /* Those of one copy follow each other, and share this pointer. */
} spc_jit_landmark;

typedef SPC_VEC(spc_jit_landmark) spc_jit_landmarks;

/* Lists the landmarks of the files that may be a module's jitdump, if that has an inner pid. */
spc_error *spc_jitdump_list_landmarks(spc_finder *finder, const spc_module_def *module,
                                      spc_arena *arena, spc_jit_landmarks *out);

/* Makes a module stand for the copy that has a landmark, in place of the file that was mapped. */
static inline void spc_jitdump_choose_copy(spc_module_def *module, const spc_jit_landmark *landmark)
{
    module->map_start = landmark->address;
    module->map_size = 0;
}

/* Gives NULL when there is none. If the status has a file then, that is no jitdump. */
spc_error *spc_jitdump_find(spc_finder *finder, const spc_module_def *module, spc_arena *arena,
                            spc_module_status *status, spc_jitdump **out);

#endif
