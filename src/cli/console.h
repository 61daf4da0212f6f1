/* Standard error, shared between messages and the progress bar. Any thread may call these. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "util.h"

/* Writes text to standard output or error, clear of the bar. Returns 0 or an errno value. */
int console_write(int fd, const text_buffer *text);

/* Prints "spconvert: TEXT". */
PRINTF(1, 2) void complain(const char *format, ...);

/* Likewise, and returns STATUS_USAGE. */
#define usage_error(...) (complain(__VA_ARGS__), STATUS_USAGE)

/* Allows a bar from a second from now, if standard error is a terminal. Call it before threads. */
void console_start_bar(void);

/* Draws the bar, unless it did just now. A total of 0 is unknown. */
void console_progress(const char *label, uint64_t done, uint64_t total);

/* Safe in a signal handler. */
void console_erase_bar(void);

#endif
