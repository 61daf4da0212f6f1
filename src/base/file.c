#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int spc_file_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -1;
    if (S_ISREG(status->st_mode)) {
        /* The path may have been replaced since: do not block, and look again. */
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
            return fd;
        close(fd);
    }
    errno = EINVAL;
    return -1;
}

spc_error *spc_file_shrank(void)
{
    return spc_fail(SPC_ERROR_IO, "the file shrank while it was being read; convert it again once "
                                  "nothing is writing to it");
}

spc_error *spc_file_read_at(int fd, uint64_t offset, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return spc_file_shrank();
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return spc_fail_errno(errno, "cannot read");
    }
    return NULL;
}

spc_error *spc_file_read_all(int fd, size_t limit, spc_buffer *out)
{
    const size_t step = 256 * 1024, start = out->size;
    for (;;) {
        uint8_t *room = spc_buffer_room(out, step);
        if (!room)
            return spc_no_memory();
        ssize_t got = read(fd, room, step);
        if (got == 0) {
            *room = '\0';
            return NULL;
        }
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return spc_fail_errno(errno, "cannot read");
        if (out->size - start > limit)
            return spc_fail(SPC_ERROR_LIMIT, "it exceeds the size limit of %zu bytes", limit);
    }
}

int spc_file_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN) /* Whoever shares the descriptor may have made it non-blocking. */
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static spc_error *temporary_failure(int number)
{
    return spc_fail_errno(number, "cannot write a temporary file in %s (TMPDIR names the folder)",
                          temporary_folder());
}

spc_error *spc_file_temporary(int *fd)
{
    *fd = open(temporary_folder(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (*fd >= 0)
        return NULL;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/spconvert-XXXXXX", temporary_folder()) >= PATH_MAX)
        return temporary_failure(ENAMETOOLONG);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return temporary_failure(errno);
    unlink(path);
    return NULL;
}

spc_error *spc_file_write_temporary(int fd, const void *data, size_t size)
{
    int number = spc_file_write(fd, data, size);
    return number ? temporary_failure(number) : NULL;
}
