/*
 * measure RESULT COMMAND...: runs a command and writes its seconds, and its peak bytes of memory,
 * open files and bytes of temporary files.
 *
 * Linux starts a child's peak memory at its parent's, so the parent has to be this small. Files
 * are polled only when MEASURE_FILES is set, since polling takes time from the command.
 */
#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

struct files {
    int count;
    long long temporary_bytes; /* What those without a name take on disk. */
};

static void widen_to_open_files(struct files *peak, pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct files now_open = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        now_open.count++;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && status.st_nlink == 0)
            now_open.temporary_bytes += status.st_blocks * 512LL;
    }
    closedir(folder);
    if (now_open.count > peak->count)
        peak->count = now_open.count;
    if (now_open.temporary_bytes > peak->temporary_bytes)
        peak->temporary_bytes = now_open.temporary_bytes;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: measure RESULT COMMAND...\n", stderr);
        return 2;
    }
    bool polls = getenv("MEASURE_FILES");
    double start = now();
    pid_t child = fork(), ended = child < 0 ? -1 : 0;
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status = 0;
    struct files peak = {0};
    struct rusage usage;
    while (!ended && !(ended = wait4(child, &status, polls ? WNOHANG : 0, &usage))) {
        widen_to_open_files(&peak, child);
        usleep(200);
    }
    double seconds = now() - start;

    FILE *result = ended < 0 ? NULL : fopen(argv[1], "w");
    if (!result) {
        perror("measure");
        return 1;
    }
    fprintf(result, "%.6f %lld %d %lld\n", seconds, usage.ru_maxrss * 1024LL, peak.count,
            peak.temporary_bytes);
    return fclose(result) || !WIFEXITED(status) ? 1 : WEXITSTATUS(status);
}
