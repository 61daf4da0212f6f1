/* What /proc says of the processes that are alive. One that cannot be examined counts as gone. */
#ifndef SPC_BINARIES_PROCESSES_H
#define SPC_BINARIES_PROCESSES_H

#include "binaries/finder.h"

typedef struct spc_live_process {
    int32_t pid;
    /* Processes see the same files if these three are equal. */
    uint64_t mount_namespace, root_device, root_inode;
} spc_live_process;

typedef SPC_VEC(spc_live_process) spc_live_processes;

static inline bool spc_processes_share_root(const spc_live_process *a, const spc_live_process *b)
{
    return a->mount_namespace == b->mount_namespace && a->root_device == b->root_device &&
           a->root_inode == b->root_inode;
}

bool spc_process_has_own_root(int32_t pid);

/* Lists the processes whose root is not ours, by root and then by pid. */
spc_error *spc_processes_with_own_root(spc_live_processes *out);

/* False also for a process that began after the input was written, and so only reuses a pid. */
bool spc_process_may_be_recorded(int32_t pid, const spc_input_origin *origin);

typedef struct spc_process_ids {
    int32_t inner_pid; /* What getpid() tells the process. */
    uid_t user;        /* Owns the files that it creates. */
} spc_process_ids;

bool spc_process_read_ids(int32_t pid, spc_process_ids *out);

typedef struct spc_live_mapping {
    uint64_t start, end, offset, inode;
    uint32_t device_major, device_minor;
    bool is_executable, is_deleted;
    const char *path; /* Less " (deleted)". Valid only during the test below. */
} spc_live_mapping;

typedef bool spc_mapping_test(const spc_live_mapping *mapping, const void *context);

/* Gives the first mapping of a process that passes a test. */
bool spc_process_find_mapping(int32_t pid, spc_mapping_test *test, const void *context,
                              spc_live_mapping *out);

#endif
