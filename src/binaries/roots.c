#include "binaries/roots.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Of links and "..", each of which starts the walk again. */
#define MAX_DETOURS 64

/* A walk holds each folder open, so nothing that is renamed meanwhile can lead it outside. */
struct walk {
    char *done; /* The root, and the names below it that have been walked. */
    size_t root_length;
    char rest[PATH_MAX]; /* What is walked from the root. */
    int folder;
    bool has_detoured;
};

size_t spc_root_length(const char *path)
{
    if (!spc_starts_with(path, "/proc/"))
        return 0;
    size_t digits = strspn(path + strlen("/proc/"), "0123456789"), end = strlen("/proc/") + digits;
    return digits && spc_starts_with(path + end, "/root/") ? end + strlen("/root") : 0;
}

/* Plans another walk: to `target` from the current folder, and on along `after`. */
static int detour(struct walk *walk, const char *target, const char *after)
{
    char path[PATH_MAX];
    const char *folder = *target == '/' ? "" : walk->done + walk->root_length;
    if (snprintf(path, sizeof path, "%s/%s%s", folder, target, after) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(walk->rest, path, sizeof path);
    walk->has_detoured = true;
    return 0;
}

static int follow_link(struct walk *walk, const char *after)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->folder, "", target, sizeof target - 1);
    if (length < 0)
        return errno;
    target[length] = '\0';
    return detour(walk, target, after);
}

static int step(struct walk *walk, const char *name, size_t length, struct stat *status)
{
    if (!length || (length == 1 && *name == '.'))
        return 0;
    if (length == 2 && memcmp(name, "..", 2) == 0) {
        char *slash = strrchr(walk->done + walk->root_length, '/');
        if (slash)
            *slash = '\0';
        return detour(walk, "", name + length);
    }
    char *end = strchr(walk->done, '\0');
    size_t room = PATH_MAX - (size_t)(end - walk->done);
    if ((size_t)snprintf(end, room, "/%.*s", (int)length, name) >= room)
        return ENAMETOOLONG;
    int next = openat(walk->folder, end + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0)
        return errno;
    close(walk->folder);
    walk->folder = next;
    if (fstat(next, status) != 0)
        return errno;
    if (!S_ISLNK(status->st_mode))
        return 0;
    *end = '\0';
    return follow_link(walk, name + length);
}

static int walk_from_root(struct walk *walk, struct stat *status)
{
    walk->done[walk->root_length] = '\0';
    walk->has_detoured = false;
    walk->folder = open(walk->done, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (walk->folder < 0)
        return errno;
    int number = fstat(walk->folder, status) == 0 ? 0 : errno;
    for (const char *name = walk->rest; !number && !walk->has_detoured && *name;) {
        name += *name == '/';
        size_t length = strcspn(name, "/");
        number = step(walk, name, length, status);
        name += length;
    }
    close(walk->folder);
    return number;
}

int spc_root_resolve(const char *path, char resolved[static PATH_MAX], struct stat *status)
{
    struct walk walk = {resolved, spc_root_length(path)};
    if (snprintf(resolved, PATH_MAX, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    snprintf(walk.rest, sizeof walk.rest, "%s", path + walk.root_length);
    for (int detours = 0; detours <= MAX_DETOURS; detours++) {
        int number = walk_from_root(&walk, status);
        if (number || !walk.has_detoured)
            return number;
    }
    return ELOOP;
}
