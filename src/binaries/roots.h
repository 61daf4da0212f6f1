/*
 * Paths of the form /proc/PID/root/PATH. The kernel would follow an absolute link in PATH from our
 * own root, and so lead out of a container; here links and ".." stay inside the process's root.
 */
#ifndef SPC_BINARIES_ROOTS_H
#define SPC_BINARIES_ROOTS_H

#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>

/* The length of a path's "/proc/PID/root", or 0 if it does not lie below one. */
size_t spc_root_length(const char *path);

/*
 * Gives such a path without links, and the status of what it leads to. Returns 0 or an errno
 * value. The process may change its files at any time, so compare that status with what is opened.
 */
int spc_root_resolve(const char *path, char resolved[static PATH_MAX], struct stat *status);

#endif
