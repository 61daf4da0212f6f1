/* Finds the files that a recording refers to, and proves that they are the recorded ones. */
#ifndef SPC_BINARIES_FINDER_H
#define SPC_BINARIES_FINDER_H

#include "binaries/binary.h"
#include "spool/model.h"

#include <sys/types.h>
#include <time.h>

/* Where an input came from. */
typedef struct spc_input_origin {
    const char *folder;    /* The one that holds it, or NULL for a stream. */
    const char *directory; /* The input itself when it is a directory, with kcore_dir; or NULL. */
    bool is_file;          /* A regular one. Only then are the next two known. */
    uid_t owner;
    struct timespec modified;
} spc_input_origin;

/* Whether the input is known to have been written before that time. */
static inline bool spc_origin_predates(const spc_input_origin *origin, struct timespec time)
{
    const struct timespec *ours = &origin->modified;
    return origin->is_file && (ours->tv_sec != time.tv_sec ? ours->tv_sec < time.tv_sec
                                                           : ours->tv_nsec < time.tv_nsec);
}

#define SPC_UNVERIFIED_BINARY_ADVICE                                                               \
    "if it is another build, its names and callers are wrong: give the recorded file with "        \
    "--symfs, or record with --buildid-mmap"

/*
 * Serves one input, and any number of threads at once. It remembers its answers by the module's
 * definition, so unwinding and naming see the same files, whichever thread asks first.
 */
typedef struct spc_finder spc_finder;

/*
 * The arguments must outlive the finder. `recording` may be filled in later, before the first
 * search. Without options->cache the finder has a cache of its own.
 */
spc_error *spc_finder_create(const spc_options *options, const spc_input_origin *origin,
                             const spc_recording_def *recording, spc_finder **out);

/* Accepts NULL. */
void spc_finder_destroy(spc_finder *finder);

/*
 * Gives the binary of a FILE or VDSO module, valid as long as the finder, or NULL when it is
 * missing, another file or broken. `id` is ignored.
 */
spc_error *spc_finder_binary(spc_finder *finder, uint32_t id, const spc_module_def *module,
                             spc_binary **out);

/*
 * Gives the file with the debug information of such a binary, which may be the binary itself, or
 * NULL. Another input may get another answer. Once it is known, this takes no lock.
 */
spc_error *spc_finder_debug_file_of(spc_finder *finder, const spc_binary *binary, spc_binary **out);

/*
 * Says whether the build id that perf listed for a FILE module's path is that of another file than
 * the mapped one. perf reads the ids when it ends, from whatever has the path by then: that may
 * have replaced the mapped file, or have stood outside its container.
 */
spc_error *spc_finder_is_borrowed_id(spc_finder *finder, const spc_module_def *module,
                                     const spc_build_id *listed, bool *out);

/* Says whether there is a perf map under a process's recorded pid. */
spc_error *spc_finder_has_perf_map(spc_finder *finder, int32_t pid, bool *out);

/* Adds the warnings that concern no single module. Call it when all searches are over. */
spc_error *spc_finder_warn(const spc_finder *finder, spc_warnings *warnings);

#endif
