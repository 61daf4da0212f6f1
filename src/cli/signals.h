/*
 * An interrupt ends the process by that same signal, so that shells and make see it. It does so at
 * once, unless a file is half written: then the work is cancelled, and the last writer to have
 * cleaned up ends the process.
 */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Also turns SIGPIPE and SIGXFSZ into failed writes. */
void signals_install(void);

/* Gives the signals that signals_install() ignores, which a child should not. */
void signals_ignored(sigset_t *set);

/* These enclose work that would leave a file behind. It must not block for long. */
void signals_begin_writing(void);
void signals_end_writing(void);

bool signals_want_stop(void);

/* For a thread whose work was cancelled: another is about to end the process. */
_Noreturn void signals_await_end(void);

/* Cancels the writers and waits for them, before an exit. */
void signals_await_writers(void);

_Noreturn void die_by_signal(int number);

#endif
