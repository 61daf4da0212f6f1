#include "files.h"

#include "arguments.h"
#include "console.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_plain_file_or_absent(const char *path)
{
    struct stat status;
    return !is_standard_stream(path) && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

char *resolve_path(const char *path)
{
    /* Drop components from the end until what is left exists. */
    char *known = format_text("%s%s", *path == '/' ? "/" : "./", path), *real, *slash;
    char *whole = format_text("%s", known);
    while (!(real = realpath(*known ? known : "/", NULL)) && (slash = strrchr(known, '/')))
        *slash = '\0';
    text_buffer result = {0};
    put(&result, "%s", real && !same_text(real, "/") ? real : "");
    text_list rest = {0};
    list_add_split(&rest, whole + (real ? strlen(known) : 0), '/');
    for (size_t i = 0; i < rest.count; i++)
        if (*rest.items[i] && !same_text(rest.items[i], "."))
            put(&result, "/%s", rest.items[i]);
    list_free(&rest);
    free(real);
    free(whole);
    free(known);
    return result.data;
}

int create_folders_for(const char *path)
{
    char *copy = format_text("%s", path);
    int number = 0;
    for (char *slash = copy; !number && (slash = strchr(slash + 1, '/'));) {
        struct stat status;
        *slash = '\0';
        int refusal = mkdir(copy, 0777) == 0 ? 0 : errno;
        if (refusal && (stat(copy, &status) != 0 || !S_ISDIR(status.st_mode)))
            number = refusal == EEXIST ? ENOTDIR : refusal;
        *slash = '/';
    }
    free(copy);
    return number;
}

int probe_folder_of(const char *path)
{
    char *real = resolve_path(path);
    real[base_name(real) - real] = '\0';
    int number = access(real, W_OK) == 0 ? 0 : errno;
    free(real);
    return number;
}

static int write_and_close(int fd, const text_buffer *text)
{
    int number = write_all(fd, text->data, text->size);
    return close(fd) != 0 && !number ? errno : number;
}

static mode_t mode_for(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return status.st_mode & 0777;
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static int replace_through(char *temporary, const char *path, const text_buffer *text)
{
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return errno;
    fchmod(fd, mode_for(path)); /* Some file systems have no modes. */
    int number = write_and_close(fd, text);
    if (!number && rename(temporary, path) != 0)
        number = errno;
    if (number)
        unlink(temporary);
    return number;
}

/* Through /dev/stdout and the like, a path can name the log that we are appending to. */
static int stream_behind(const char *path)
{
    struct stat named, stream;
    if (is_standard_stream(path))
        return STDOUT_FILENO;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && fstat(fd, &stream) == 0 && named.st_dev == stream.st_dev &&
            named.st_ino == stream.st_ino)
            return fd;
    return -1;
}

int replace_file(const char *path, const text_buffer *text)
{
    int stream = stream_behind(path);
    if (stream >= 0)
        return console_write(stream, text);
    if (!is_plain_file_or_absent(path)) {
        int fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        return fd < 0 ? errno : write_and_close(fd, text);
    }
    char *real = resolve_path(path);
    char *temporary = format_text("%.*s.spconvert-XXXXXX", (int)(base_name(real) - real), real);
    signals_begin_writing();
    int number = replace_through(temporary, real, text);
    signals_end_writing();
    free(temporary);
    free(real);
    return number;
}
