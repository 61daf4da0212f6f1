/* Files. Nothing is ever mapped into memory: a file that shrinks must not raise SIGBUS. */
#ifndef SPC_BASE_FILE_H
#define SPC_BASE_FILE_H

#include "base/buffer.h"

#include <sys/stat.h>

/*
 * Opens an untrusted path for reading, if it is a regular file; a FIFO or device is never opened.
 * Returns the descriptor, or -1 with errno set (EINVAL for another kind of file).
 */
int spc_file_open_regular(const char *path, struct stat *status);

/* Reads exactly `size` bytes that the file is known to have had. */
spc_error *spc_file_read_at(int fd, uint64_t offset, void *data, size_t size);

/* Appends the rest of a file, and a terminator that `size` does not count. */
spc_error *spc_file_read_all(int fd, size_t limit, spc_buffer *out);

/* Writes all the bytes at the current position. Returns 0 or an errno value. */
int spc_file_write(int fd, const void *data, size_t size);

/* Creates an unlinked file under TMPDIR. */
spc_error *spc_file_temporary(int *fd);

/* Appends to such a file. */
spc_error *spc_file_write_temporary(int fd, const void *data, size_t size);

SPC_RETURNS_ERROR spc_error *spc_file_shrank(void);

#endif
