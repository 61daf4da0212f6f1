#include "binaries/processes.h"

#include "spool/paths.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NANOSECONDS INT64_C(1000000000)

struct proc_path {
    char text[48];
};

/* Pid 0 is this process. */
static struct proc_path proc_path(int32_t pid, const char *name)
{
    struct proc_path path;
    if (pid)
        snprintf(path.text, sizeof path.text, "/proc/%" PRId32 "/%s", pid, name);
    else
        snprintf(path.text, sizeof path.text, "/proc/self/%s", name);
    return path;
}

static bool examine(int32_t pid, spc_live_process *out)
{
    struct stat space, root;
    if (stat(proc_path(pid, "ns/mnt").text, &space) != 0 ||
        stat(proc_path(pid, "root").text, &root) != 0)
        return false;
    *out = (spc_live_process){pid, space.st_ino, root.st_dev, root.st_ino};
    return true;
}

bool spc_process_has_own_root(int32_t pid)
{
    spc_live_process self, process;
    return examine(pid, &process) && examine(0, &self) &&
           !spc_processes_share_root(&self, &process);
}

static int by_root(const void *left, const void *right)
{
    const spc_live_process *a = left, *b = right;
    if (a->mount_namespace != b->mount_namespace)
        return a->mount_namespace < b->mount_namespace ? -1 : 1;
    if (a->root_inode != b->root_inode)
        return a->root_inode < b->root_inode ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

spc_error *spc_processes_with_own_root(spc_live_processes *out)
{
    spc_live_process self, process;
    DIR *folder = examine(0, &self) ? opendir("/proc") : NULL;
    if (!folder)
        return NULL;
    spc_error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(folder));) {
        int32_t pid = (int32_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && examine(pid, &process) && !spc_processes_share_root(&self, &process))
            error = SPC_VEC_PUSH(out, process);
    }
    closedir(folder);
    SPC_VEC_SORT(out, by_root);
    return error;
}

/* The 22nd field of `stat`, in clock ticks since boot. The second is a name, and may hold ") ". */
static bool read_start(int32_t pid, int64_t *ticks)
{
    char text[1024];
    FILE *file = fopen(proc_path(pid, "stat").text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < 22; field++)
        at = strchr(at + 1, ' ');
    if (at)
        *ticks = strtoll(at, NULL, 10);
    return at != NULL;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

bool spc_process_may_be_recorded(int32_t pid, const spc_input_origin *origin)
{
    int64_t ticks;
    if (pid <= 0 || !read_start(pid, &ticks))
        return false;
    int64_t boot = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME);
    int64_t start = boot + ticks * (NANOSECONDS / sysconf(_SC_CLK_TCK));
    return !spc_origin_predates(origin,
                                (struct timespec){start / NANOSECONDS, start % NANOSECONDS});
}

/* "Uid:" ends with the user for files, and "NSpid:" with the pid in the innermost namespace. */
bool spc_process_read_ids(int32_t pid, spc_process_ids *out)
{
    FILE *file = fopen(proc_path(pid, "status").text, "re");
    if (!file)
        return false;
    *out = (spc_process_ids){pid};
    for (char line[512]; fgets(line, sizeof line, file);) {
        const char *last = strrchr(line, '\t');
        if (last && spc_starts_with(line, "Uid:"))
            out->user = (uid_t)strtoul(last, NULL, 10);
        else if (last && spc_starts_with(line, "NSpid:"))
            out->inner_pid = (int32_t)strtol(last, NULL, 10);
    }
    fclose(file);
    return true;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_mapping(char *line, spc_live_mapping *out)
{
    char *at = line;
    line[strcspn(line, "\n")] = '\0';
    out->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    out->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < strlen(" rwxp "))
        return false;
    out->is_executable = at[3] == 'x';
    out->offset = strtoull(at + strlen(" rwxp "), &at, 16);
    out->device_major = (uint32_t)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    out->device_minor = (uint32_t)strtoul(at + 1, &at, 16);
    out->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    out->is_deleted = spc_ends_with(at, SPC_DELETED_SUFFIX);
    if (out->is_deleted)
        at[strlen(at) - strlen(SPC_DELETED_SUFFIX)] = '\0';
    out->path = at;
    return true;
}

bool spc_process_find_mapping(int32_t pid, spc_mapping_test *test, const void *context,
                              spc_live_mapping *out)
{
    FILE *file = fopen(proc_path(pid, "maps").text, "re");
    if (!file)
        return false;
    bool is_found = false;
    for (char line[PATH_MAX + 256]; !is_found && fgets(line, sizeof line, file);)
        is_found = parse_mapping(line, out) && test(out, context);
    fclose(file);
    out->path = NULL;
    return is_found;
}
