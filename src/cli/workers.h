/* Threads that run the library. */
#ifndef CLI_WORKERS_H
#define CLI_WORKERS_H

/*
 * Runs `work` on up to `count` threads at once, and waits for them. The caller's thread is one, so
 * the work gets done even if no other can be started.
 */
void run_workers(unsigned count, void *(*work)(void *data), void *data);

#endif
