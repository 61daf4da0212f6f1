/* The machine that is converting, and whether it is the one that recorded. */
#ifndef SPC_BINARIES_HOST_H
#define SPC_BINARIES_HOST_H

#include "binaries/cache.h"
#include "spool/model.h"

bool spc_host_recorded(const spc_recording_def *recording);

/* Also true of a recording that names no host, as when perf was killed. */
bool spc_host_may_have_recorded(const spc_recording_def *recording);

/* Whether it did, and still runs a kernel of that release. */
bool spc_host_runs_release(const spc_recording_def *recording);

/* The id's size is 0 when the kernel does not tell. */
void spc_host_kernel_build_id(spc_build_id *id);

/*
 * Returns "_text" or "_stext", whichever the running kernel lists first, or NULL. Its address is 0
 * when the kernel hides it.
 */
const char *spc_host_kernel_start(uint64_t *address);

/* Copies this process's vDSO; gives NULL without one. */
spc_error *spc_host_vdso(spc_cached_file **out);

/* Returns false where the file system does not tell. */
bool spc_host_inode_generation(const spc_cached_file *file, uint32_t *generation);

#endif
