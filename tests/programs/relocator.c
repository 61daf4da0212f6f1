/* relocator: runs code that is not where its file was mapped.
 *
 * relocator anonymous|memfd   copies leaf() to such memory at the same address, as programs do
 *                             to get huge pages, and runs it.
 * relocator LIBRARY           loads this source, built as a library, from a memfd and runs that.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#define PAGE 65536

/* The padding keeps other code off the page of leaf(). */
__asm__(".pushsection moved, 1, \"ax\", %progbits; .balign 65536; .popsection");

__attribute__((noinline, section("moved"), aligned(PAGE))) void leaf(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

__attribute__((noinline)) int outer(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        leaf();
    return 0;
}

static int move_leaf(int fd)
{
    static char copy[PAGE];
    void *page = (void *)leaf;
    memcpy(copy, page, PAGE);
    if (fd >= 0)
        return write(fd, copy, PAGE) != PAGE ||
               mmap(page, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) != page;
    if (mmap(page, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page)
        return 1;
    memcpy(page, copy, PAGE);
    __builtin___clear_cache(page, (char *)page + PAGE);
    return mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

static int run_from_memory(const char *library)
{
    char path[40];
    int fd = memfd_create("libplugin.so", 0);
    if (sendfile(fd, open(library, O_RDONLY), NULL, 1 << 24) <= 0)
        return 1;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *loaded = dlopen(path, RTLD_NOW);
    return !loaded || ((int (*)(void))dlsym(loaded, "outer"))();
}

int main(int argc, char **argv)
{
    if (argc < 2 || strchr(argv[1], '/'))
        return argc < 2 || run_from_memory(argv[1]);
    return move_leaf(strcmp(argv[1], "memfd") == 0 ? memfd_create("text", 0) : -1) || outer();
}
