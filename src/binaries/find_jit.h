/* Where perf maps and jitdumps are sought. Nothing in them ties them to a recording. */
#ifndef SPC_BINARIES_FIND_JIT_H
#define SPC_BINARIES_FIND_JIT_H

#include "binaries/search.h"
#include "binaries/spans.h"

/* What a search for one found. Its texts are in the arena. */
typedef struct spc_jit_file {
    spc_arena *arena;
    spc_module_status *status;
    int fd; /* Or -1. The caller closes it. */
} spc_jit_file;

/*
 * Opens the perf map of a recorded pid. `sampled` holds sorted addresses of its generated code: a
 * live process in a container must have one of them mapped, to pass for the recorded one.
 */
spc_error *spc_finder_open_perf_map(spc_finder *finder, int32_t pid, const spc_spans *sampled,
                                    spc_jit_file *file);

/* Whether a jitdump's name holds another pid than the recorded one, as in a container. */
bool spc_jitdump_has_inner_pid(const spc_module_def *module);

/*
 * Opens the jitdump of a module. One with an inner pid may share its name with others, so it is
 * taken only from the live process, or from a copy that is named by the recorded pid.
 */
spc_error *spc_finder_open_own_jitdump(spc_finder *finder, const spc_module_def *module,
                                       spc_jit_file *file);

/* Lists the files that have the name of a module's jitdump, and all jitdumps in each --jit-dir. */
spc_error *spc_finder_list_jitdumps(spc_finder *finder, const spc_module_def *module,
                                    spc_arena *arena, spc_text_list *paths);

/* Lists the files in each --jit-dir that are named like perf maps. */
spc_error *spc_finder_list_perf_maps(spc_finder *finder, spc_arena *arena, spc_text_list *paths);

/* Returns the number in a path that ends in PREFIX, a number and SUFFIX; or 0. */
int32_t spc_pid_in_name(const char *path, const char *prefix, const char *suffix);

#endif
