#include "export/destination.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40,
    MAX_ATTEMPTS = 1000
};

static spc_error *cannot_create(int number)
{
    return spc_fail_errno(number, "cannot create the file");
}

static void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Moves to the folder and name that a path, relative to the present folder, leads to. */
static spc_error *step_to(spc_destination *destination, const char *path)
{
    size_t length = strlen(path), folder_length = (size_t)(spc_base_name(path) - path);
    if (length >= sizeof destination->name)
        return cannot_create(ENAMETOOLONG);
    if (folder_length == length)
        return cannot_create(length ? EISDIR : ENOENT);
    memcpy(destination->name, path, folder_length);
    destination->name[folder_length] = '\0';
    int folder = openat(destination->folder < 0 ? AT_FDCWD : destination->folder,
                        folder_length ? destination->name : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return cannot_create(errno);
    close_descriptor(&destination->folder);
    destination->folder = folder;
    memcpy(destination->name, path + folder_length, length - folder_length + 1);
    return NULL;
}

static spc_error *follow_links(spc_destination *destination, const char *path, bool *is_descriptor)
{
    char target[PATH_MAX + 1];
    for (int links = 0; links < MAX_LINKS; links++) {
        SPC_TRY(step_to(destination, path));
        ssize_t length = readlinkat(destination->folder, destination->name, target, PATH_MAX);
        /* /dev/stdout and its like lead through /proc to a file that is already open. */
        struct statfs system;
        *is_descriptor = length >= 0 && fstatfs(destination->folder, &system) == 0 &&
                         system.f_type == PROC_SUPER_MAGIC;
        if (length < 0 || *is_descriptor)
            return NULL;
        target[length] = '\0';
        path = target;
    }
    return cannot_create(ELOOP);
}

static void descriptor_path(int fd, char path[static 32])
{
    snprintf(path, 32, "/proc/self/fd/%d", fd);
}

/* Gives the open file a temporary name, or else creates a file under one. */
static spc_error *take_temporary_name(spc_destination *destination, mode_t mode)
{
    char source[32];
    descriptor_path(destination->fd, source);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        snprintf(destination->temporary, sizeof destination->temporary, ".spconvert-%ld-%d-%d",
                 (long)getpid(), destination->folder, attempt);
        int result;
        if (destination->fd >= 0)
            result = linkat(AT_FDCWD, source, destination->folder, destination->temporary,
                            AT_SYMLINK_FOLLOW);
        else
            result = destination->fd = openat(destination->folder, destination->temporary,
                                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (result >= 0)
            return NULL;
        if (errno != EEXIST)
            break;
    }
    destination->temporary[0] = '\0';
    return cannot_create(errno);
}

/* A file without a name leaves nothing behind even when the process is killed. */
static spc_error *create_temporary(spc_destination *destination, mode_t mode)
{
    destination->fd = openat(destination->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    char source[32];
    descriptor_path(destination->fd, source);
    if (destination->fd >= 0 && access(source, F_OK) == 0)
        return NULL;
    close_descriptor(&destination->fd);
    return take_temporary_name(destination, mode);
}

static spc_error *create_replacement(spc_destination *destination, const struct stat *old)
{
    if (faccessat(destination->folder, destination->name, W_OK, AT_EACCESS) != 0)
        return spc_fail_errno(errno, "cannot replace the file");
    SPC_TRY(create_temporary(destination, 0600));
    /* Only root can give a file away, and some file systems have no modes: both may fail. */
    if (fchown(destination->fd, old->st_uid, old->st_gid) != 0)
        (void)!fchown(destination->fd, (uid_t)-1, old->st_gid);
    (void)fchmod(destination->fd, old->st_mode & 0777);
    return NULL;
}

static spc_error *open_directly(spc_destination *destination, const char *path, int flags)
{
    close_descriptor(&destination->folder);
    destination->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | flags);
    return destination->fd < 0 ? spc_fail_errno(errno, "cannot open for writing") : NULL;
}

spc_error *spc_destination_open(spc_destination *destination, const char *path)
{
    destination->fd = destination->folder = -1;
    destination->temporary[0] = '\0';
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return cannot_create(errno);
    if (exists && !S_ISREG(old.st_mode))
        return open_directly(destination, path, 0);
    bool is_descriptor = false;
    SPC_TRY(follow_links(destination, path, &is_descriptor));
    if (is_descriptor)
        return open_directly(destination, path, O_APPEND);
    return exists ? create_replacement(destination, &old) : create_temporary(destination, 0666);
}

spc_error *spc_destination_commit(spc_destination *destination)
{
    bool is_direct = destination->folder < 0;
    if (!is_direct && !destination->temporary[0])
        SPC_TRY(take_temporary_name(destination, 0));
    int result = close(destination->fd);
    destination->fd = -1;
    if (result != 0)
        return spc_fail_errno(errno, "cannot write");
    if (!is_direct && renameat(destination->folder, destination->temporary, destination->folder,
                               destination->name) != 0)
        return cannot_create(errno);
    destination->temporary[0] = '\0';
    return NULL;
}

void spc_destination_close(spc_destination *destination)
{
    close_descriptor(&destination->fd);
    if (destination->temporary[0])
        unlinkat(destination->folder, destination->temporary, 0);
    close_descriptor(&destination->folder);
}
