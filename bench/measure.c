/*
 * measure RESULT COMMAND...: runs a command and writes "SECONDS PEAK_BYTES PEAK_OPEN_FILES".
 *
 * Linux starts a child's peak memory at its parent's, so the parent has to be this small. Open
 * files are polled only when MEASURE_FILES is set, since polling takes time from the command.
 */
#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int count_open_files(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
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
    int status = 0, peak_files = 0;
    struct rusage usage;
    while (!ended && !(ended = wait4(child, &status, polls ? WNOHANG : 0, &usage))) {
        int files = count_open_files(child);
        peak_files = files > peak_files ? files : peak_files;
        usleep(200);
    }
    double seconds = now() - start;

    FILE *result = ended < 0 ? NULL : fopen(argv[1], "w");
    if (!result) {
        perror("measure");
        return 1;
    }
    fprintf(result, "%.6f %lld %d\n", seconds, usage.ru_maxrss * 1024LL, peak_files);
    return fclose(result) || !WIFEXITED(status) ? 1 : WEXITSTATUS(status);
}
