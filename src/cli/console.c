#include "console.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum {
    FIRST_DRAW_MS = 1000,
    REDRAW_MS = 100,
    BAR_WIDTH = 30
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_bar;
static atomic_bool is_bar_shown;
static uint64_t started_at, next_draw_at;

static uint64_t now_in_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void console_erase_bar(void)
{
    if (atomic_exchange(&is_bar_shown, false))
        write_all(STDERR_FILENO, ERASE_LINE, sizeof ERASE_LINE - 1);
}

int console_write(int fd, const text_buffer *text)
{
    if (!text->size)
        return 0;
    pthread_mutex_lock(&lock);
    console_erase_bar();
    int number = write_all(fd, text->data, text->size);
    pthread_mutex_unlock(&lock);
    return number;
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_arguments(format, arguments);
    va_end(arguments);
    text_buffer line = {0};
    put_line(&line, "spconvert: %s", message);
    console_write(STDERR_FILENO, &line);
    buffer_free(&line);
    free(message);
}

void console_start_bar(void)
{
    const char *terminal = getenv("TERM");
    has_bar = isatty(STDERR_FILENO) && !(terminal && same_text(terminal, "dumb"));
    started_at = now_in_ms();
    next_draw_at = started_at + FIRST_DRAW_MS;
}

static int usable_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

/* Without a total, a short block travels along the bar. */
static void draw(const char *label, uint64_t done, uint64_t total, uint64_t elapsed)
{
    double fraction = done < total ? (double)done / (double)total : 1;
    size_t first = total ? 0 : elapsed / REDRAW_MS % (BAR_WIDTH - 2);
    size_t end = total ? (size_t)(fraction * BAR_WIDTH) : first + 3;
    char bar[BAR_WIDTH + 1] = "", percent[16] = "", text[160], line[180];
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i >= first && i < end ? '#' : '.';
    if (total)
        snprintf(percent, sizeof percent, " %3d%%", (int)(fraction * 100));
    snprintf(text, sizeof text, "[%s]%s %.60s, %u s", bar, percent, label,
             (unsigned)(elapsed / 1000));
    int length = snprintf(line, sizeof line, ERASE_LINE "%.*s", usable_columns(), text);
    is_bar_shown = true;
    write_all(STDERR_FILENO, line, (size_t)length);
}

void console_progress(const char *label, uint64_t done, uint64_t total)
{
    if (!has_bar || pthread_mutex_trylock(&lock) != 0)
        return;
    uint64_t now = now_in_ms();
    if (now >= next_draw_at) {
        next_draw_at = now + REDRAW_MS;
        draw(label, done, total, now - started_at);
    }
    pthread_mutex_unlock(&lock);
}
