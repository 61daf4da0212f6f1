/*
 * Stacks that are hard to unwind, each with a call chain that is known: oddities NAME [ARGUMENT].
 * Every case spends its time in spin(), or says where else. No call here is a tail call.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static volatile unsigned sink;
static char **arguments;
static long repeats;

static KEEP void spin(void)
{
    for (unsigned i = 0; i < 100000000; i++)
        sink = sink * 33 + i;
}

static KEEP void recurse(int depth)
{
    volatile char padding[200];
    padding[0] = 1;
    if (depth)
        recurse(depth - 1);
    else
        spin();
    sink += padding[0];
}

static KEEP void deep(void)
{
    recurse(100);
}

/* gcc describes this frame with DWARF expressions. */
static KEEP void realigned(int size)
{
    volatile char wide[64] __attribute__((aligned(64)));
    volatile char *varying = __builtin_alloca((size_t)size);
    wide[0] = varying[0] = 1;
    spin();
    sink += wide[0] + varying[0];
}

static KEEP void realign(void)
{
    realigned(100);
}

static KEEP void on_signal(int number)
{
    spin();
    _exit(number == SIGILL || number == SIGTRAP ? 0 : 1);
}

/* It faults on its first byte, so an address less one would name the function before it. */
static KEEP void trap(void)
{
    __builtin_trap();
}

static KEEP void handle_trap(int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    trap();
}

static KEEP void handler(void)
{
    handle_trap(0);
}

static KEEP void alternate(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    handle_trap(SA_ONSTACK);
}

static void ignore(int number)
{
    (void)number;
}

/* The time goes to the kernel, and much of it to returning from the handler. */
static KEEP void signals(void)
{
    signal(SIGUSR1, ignore);
    for (int i = 0; i < 100000; i++)
        raise(SIGUSR1);
}

/* The time goes to the vDSO. */
static KEEP void clocks(void)
{
    struct timespec now;
    for (int i = 0; i < 10000000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

/* The time goes to calling labs(), as often as the argument says. Build with -fno-builtin. */
static KEEP void stubs(void)
{
    for (long i = repeats; i > 0; i--)
        sink = (unsigned)labs(i);
}

/* x86-64 code without CFI that keeps a frame pointer, and calls its argument. */
static KEEP void jit(void)
{
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(spin);
}

#ifdef __x86_64__
/* Spins by itself, while its CFA is found through the word below the stack pointer. */
void in_red_zone(void);
__asm__(".pushsection .text\n"
        ".globl in_red_zone\n"
        ".type in_red_zone, @function\n"
        "in_red_zone: .cfi_startproc\n"
        "mov $500000000, %ecx\n"
        "mov %rsp, -8(%rsp)\n"
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n" /* CFA = *(rsp - 8) + 8 */
        "1: dec %ecx\n"
        "jnz 1b\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size in_red_zone, . - in_red_zone\n"
        ".popsection");
#endif

static KEEP void red_zone(void)
{
#ifdef __x86_64__
    in_red_zone();
#endif
}

static KEEP void work_in_child(void)
{
    spin();
    _exit(0);
}

static KEEP void forks(void)
{
    if (fork() == 0)
        work_in_child();
    wait(NULL);
}

static KEEP void *exec_from_thread(void *unused)
{
    spin();
    execl(arguments[2], arguments[2], "realign", (char *)NULL);
    return unused;
}

static KEEP void execs(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_from_thread, NULL);
    pthread_join(thread, NULL);
}

/* Each library is loaded where the one before it was, and calls spin() through a function. */
static KEEP void reloads(void)
{
    for (char **path = arguments + 2; *path; path++) {
        void *library = dlopen(*path, RTLD_LAZY);
        void (*enter)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "enter");
        printf("%p\n", (void *)enter);
        enter(spin);
        dlclose(library);
    }
}

static void spawns(void)
{
    char *words[] = {arguments[0], NULL};
    for (int i = 0; i < 20; i++) {
        pid_t child;
        if (posix_spawn(&child, words[0], NULL, NULL, words, NULL) == 0)
            waitpid(child, NULL, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"deep", deep},        {"realign", realign}, {"handler", handler},
                 {"clocks", clocks},    {"stubs", stubs},     {"alternate", alternate},
                 {"jit", jit},          {"forks", forks},     {"execs", execs},
                 {"reloads", reloads},  {"spawns", spawns},   {"signals", signals},
                 {"red_zone", red_zone}};
    arguments = argv;
    repeats = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    return 0;
}
