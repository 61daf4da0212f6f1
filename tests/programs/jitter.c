/* jitter: a JIT compiler in miniature, for x86-64. Its files go to the current folder.
 *
 * jitter map|memfd   runs "fresh", which a perf map lists after "stale" at the same address.
 * jitter fork        the same, in a child that writes no map of its own.
 * jitter dump        runs "first", then "second" at the same address, then that again after a
 *                    move, all described in a jitdump.
 *
 * With a second argument it then prints a line, and stays alive for five minutes.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#endif
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define WRITE(file, type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, file)

/* push %rbp; mov %rsp,%rbp; mov $0x100000,%eax; 1: dec %eax; jnz 1b; pop %rbp; ret */
static const char code[] = "\x55\x48\x89\xe5\xb8\x00\x00\x10\x00\xff\xc8\x75\xfc\x5d\xc3";

static char *place(char *at, int fd)
{
    int flags = (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (at ? MAP_FIXED : 0);
    char *page = mmap(at, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, 0);
    if (page == MAP_FAILED)
        exit(1);
    return memcpy(page, code, sizeof code);
}

static void run(char *function)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        ((void (*)(void))function)();
}

#define CALLER(name)                                                                               \
    __attribute__((noinline)) void name(char *function)                                            \
    {                                                                                              \
        run(function);                                                                             \
        __asm__ volatile("# " #name);                                                              \
    }
CALLER(call_first)
CALLER(call_second)
CALLER(call_moved)

static FILE *create(const char *prefix, const char *suffix)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%d.%s", prefix, getpid(), suffix);
    FILE *file = fopen(name, "w+");
    if (!file)
        exit(1);
    return file;
}

static int with_map(const char *mode)
{
    int fd = strcmp(mode, "memfd") == 0 ? memfd_create("code", 0) : -1;
    if (fd >= 0 && ftruncate(fd, PAGE) != 0)
        return 1;
    char *function = place(NULL, fd);
    FILE *map = create("perf", "map");
    fprintf(map, "%p 100 stale\n%p 10 fresh\n", function, function);
    fclose(map);
    if (strcmp(mode, "fork") == 0 && fork() != 0)
        return wait(NULL) < 0;
    call_first(function);
    return 0;
}

static void begin_record(FILE *dump, uint32_t type, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    WRITE(dump, uint32_t, type, 16 + size);
    WRITE(dump, uint64_t, now.tv_sec * 1000000000ULL + now.tv_nsec);
}

static void announce(FILE *dump, const char *name, uintptr_t address, uint64_t index)
{
    static const char file[] = "/toy/loop.toy";
    begin_record(dump, 2, 32 + sizeof file);
    WRITE(dump, uint64_t, address, 1, address);
    WRITE(dump, uint32_t, 10 * index, 0);
    fwrite(file, sizeof file, 1, dump);
    begin_record(dump, 0, 40 + strlen(name) + 1 + sizeof code);
    WRITE(dump, uint32_t, getpid(), getpid());
    WRITE(dump, uint64_t, address, address, sizeof code, index);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, sizeof code, 1, dump);
}

static int with_dump(void)
{
    FILE *dump = create("jit", "dump");
    WRITE(dump, uint32_t, 0x4A695444, 1, 40, 62, 0, getpid());
    WRITE(dump, uint64_t, 0, 0);
    if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    char *function = place(NULL, -1), *elsewhere = place(NULL, -1);
    announce(dump, "first", (uintptr_t)function, 1);
    call_first(function);
    announce(dump, "second", (uintptr_t)place(function, -1), 2);
    call_second(function);
    begin_record(dump, 1, 48);
    WRITE(dump, uint32_t, getpid(), getpid());
    WRITE(dump, uint64_t, (uintptr_t)elsewhere, (uintptr_t)function, (uintptr_t)elsewhere,
          sizeof code, 2);
    call_moved(elsewhere);
    return fclose(dump) != 0;
}

int main(int argc, char **argv)
{
    int status = argc < 2 || strcmp(argv[1], "dump") == 0 ? with_dump() : with_map(argv[1]);
    if (argc > 2 && puts("done") >= 0 && fflush(stdout) == 0)
        sleep(300);
    return status;
}
