#include "signals.h"

#include "console.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static const int ignored[] = {SIGPIPE, SIGXFSZ};

static atomic_int caught;
static atomic_bool is_stopping;
static atomic_int writers;

void die_by_signal(int number)
{
    console_erase_bar();
    signal(number, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    _exit(128 + number); /* Process 1 of a container outlives its own signals. */
}

static void on_interrupt(int number)
{
    caught = number;
    is_stopping = true;
    if (!writers)
        die_by_signal(number);
}

void signals_install(void)
{
    static const int interrupts[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT(interrupts); i++) {
        struct sigaction inherited, action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
        sigemptyset(&action.sa_mask);
        /* What nohup ignored stays ignored. */
        if (sigaction(interrupts[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(interrupts[i], &action, NULL);
    }
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
}

void signals_ignored(sigset_t *set)
{
    sigemptyset(set);
    for (size_t i = 0; i < COUNT(ignored); i++)
        sigaddset(set, ignored[i]);
}

void signals_begin_writing(void)
{
    writers++;
    if (is_stopping)
        signals_end_writing();
}

void signals_end_writing(void)
{
    if (--writers == 0 && caught)
        die_by_signal(caught);
    if (is_stopping)
        signals_await_end();
}

bool signals_want_stop(void)
{
    return is_stopping;
}

void signals_await_end(void)
{
    for (;;)
        pause();
}

void signals_await_writers(void)
{
    is_stopping = true;
    /* Five seconds at most: the caller may itself be a writer, from within a callback. */
    for (int i = 0; i < 500 && writers; i++)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}
