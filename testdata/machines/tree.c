/*
 * Each function has one caller, so a sample's leaf tells what its whole stack must be. Most are
 * short, so that many samples fall in prologues and epilogues.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static

unsigned library_entry(unsigned value, unsigned (*back)(unsigned));

static volatile unsigned sink;
static volatile sig_atomic_t signals;

FUNCTION unsigned leaf(unsigned value)
{
    return value * 2654435761U + (value >> 7);
}

FUNCTION unsigned framed_leaf(unsigned value)
{
    volatile unsigned words[6];
    words[value % 6] = value;
    return words[value % 6] + 1;
}

FUNCTION unsigned saves_many(unsigned value)
{
    unsigned a = sink, b = sink, c = sink, d = sink, e = sink;
    double real = value;
    value = leaf(value);
    return (framed_leaf(value) + a) * b + (c ^ value) * d + e + (unsigned)(real * 1.5);
}

/* Its frame is made only on one path. */
FUNCTION unsigned exits_early(unsigned value)
{
    return value & 1 ? value : saves_many(value) + 3;
}

FUNCTION unsigned fill(volatile char *bytes, unsigned size)
{
    bytes[size - 1] = 1;
    return size;
}

FUNCTION unsigned with_alloca(unsigned value)
{
    unsigned size = value % 64 + 8;
    return fill(alloca(size), size) + value;
}

FUNCTION unsigned called_back(unsigned value)
{
    return value ^ sink;
}

FUNCTION void calls(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink = exits_early(i) + with_alloca(i) + library_entry(i, called_back);
}

FUNCTION void clocks(unsigned rounds)
{
    struct timespec now;
    while (rounds--)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void handler_work(void)
{
    for (unsigned i = 0; i < 20000; i++)
        sink = i;
}

FUNCTION void handler(int number)
{
    (void)number;
    handler_work();
    signals++;
}

FUNCTION void interrupted(int count)
{
    for (int end = signals + count; signals < end;)
        sink = 0;
}

/* Without the C library's help, a handler returns through code that the kernel provides. */
FUNCTION void takes_signals(int count)
{
    static const unsigned long flags[] = {0, SA_SIGINFO};
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
    interrupted(count);
    for (int i = 0; i < 2; i++) {
        unsigned long action[5] = {(unsigned long)handler, flags[i]};
        syscall(SYS_rt_sigaction, SIGALRM, action, NULL, 8);
        interrupted(count);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

FUNCTION void thread_work(unsigned rounds)
{
    while (rounds--)
        sink = rounds;
}

FUNCTION void *thread_main(void *rounds)
{
    thread_work(*(unsigned *)rounds);
    return NULL;
}

int main(int count, char **arguments)
{
    unsigned scale = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 1;
    unsigned rounds = 200000 * scale;
    pthread_t thread;
    calls(100000 * scale);
    clocks(5000 * scale);
    takes_signals(8 * (int)scale);
    return pthread_create(&thread, NULL, thread_main, &rounds) || pthread_join(thread, NULL);
}
