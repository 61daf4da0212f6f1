#include "viewer.h"

#include "console.h"
#include "server.h"
#include "signals.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLAIN_CHARACTERS "-._~"

/*
 * Perfetto folds all groups of tracks away, so that a trace looks empty. This is
 * [{"id":"dev.perfetto.ExpandTracksByRegex","args":[" [0-9]+$|^Global"]}], for the processes,
 * whose names end in the pid, and our notes. It allows no command at startup that selects samples.
 */
#define EXPAND_PROCESSES                                                                           \
    "&startupCommands=%5B%7B%22id%22%3A%22dev.perfetto.ExpandTracksByRegex%22%2C%22args%22%3A%5B"  \
    "%22%20%5B0-9%5D%2B%24%7C%5EGlobal%22%5D%7D%5D"

struct web_viewer {
    const char *format;
    const char *origin;
    const char *page; /* The file's address follows it. */
    const char *ending;
    bool wants_escapes;
    uint16_t port; /* The only one that its security policy lets it fetch from; 0 for any. */
};

static const struct web_viewer web_viewers[] = {
    {"perfetto", "https://ui.perfetto.dev", "/#!/?url=", EXPAND_PROCESSES, false, 9001},
    {"firefox", "https://profiler.firefox.com", "/from-url/", "", true, 0},
};

static const struct web_viewer *web_viewer_for(const char *format)
{
    for (size_t i = 0; i < COUNT(web_viewers); i++)
        if (same_text(web_viewers[i].format, format))
            return &web_viewers[i];
    return NULL;
}

bool viewer_exists(const char *format)
{
    return web_viewer_for(format) || same_text(format, "pprof") || same_text(format, "html");
}

static bool is_plain(char character, const char *others)
{
    return isalnum((unsigned char)character) || strchr(others, character);
}

/* Returns a path as one word for a shell. The caller frees it. */
static char *shell_word(const char *path)
{
    bool needs_quotes = false;
    for (const char *at = path; *at; at++)
        needs_quotes |= !is_plain(*at, "-._/+,:@");
    const char *quote = needs_quotes ? "'" : "";
    text_buffer word = {0};
    put(&word, "%s%s", quote, *path == '-' ? "./" : "");
    for (const char *at = path; *at; at++)
        put(&word, *at == '\'' ? "'\\'%c" : "%c", *at);
    put(&word, "%s", quote);
    return word.data;
}

void put_viewer_hint(text_buffer *out, const output *file, bool is_sole)
{
    const struct web_viewer *viewer = web_viewer_for(file->format);
    char *word = shell_word(file->path);
    if (viewer)
        put_line(out, "  Open %s at %s%s", word, viewer->origin, is_sole ? ", or add --open" : "");
    else if (same_text(file->format, "html"))
        put_line(out, "  Open %s in a browser%s", word, is_sole ? ", or add --open" : "");
    else if (same_text(file->format, "pprof"))
        put_line(out, "  View it with: go tool pprof -http=localhost: %s", word);
    else if (same_text(file->format, "folded"))
        put_line(out, "  Open %s at https://www.speedscope.app, or give it to flamegraph.pl", word);
    else if (same_text(file->format, "spool"))
        put_line(out, "  View it on any machine with: spconvert %s --open", word);
    free(word);
}

static bool has_several_processes(const spc_spool *spool)
{
    const spc_thread *thread, *first = NULL;
    for (uint32_t i = 0; (thread = spc_spool_thread(spool, i)); i++) {
        if (thread->samples && first && thread->pid != first->pid)
            return true;
        if (thread->samples)
            first = thread;
    }
    return false;
}

void put_viewer_advice(text_buffer *out, const output *file, const spc_spool *spool)
{
    if (!same_text(file->format, "perfetto") || !has_several_processes(spool))
        return;
    const spc_event *event = spc_spool_event(spool, spc_spool_summary(spool)->main_event);
    put_line(out,
             "  Its flame graph, in %s, starts with one process; for all, type "
             "\">Select all perf samples\"",
             same_text(event->unit, "count") ? "events" : event->unit);
}

/* The browser gets a session of its own, so that it outlives us and holds none of our pipes. */
static bool spawn_detached(char *const *words)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    if (posix_spawn_file_actions_init(&files) != 0 || posix_spawnattr_init(&attributes) != 0)
        die_of_no_memory();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    sigset_t ignored;
    signals_ignored(&ignored);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    pid_t child;
    int number = posix_spawnp(&child, words[0], &files, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return number == 0;
}

/* A command is words between spaces. The address takes the place of "%s", or comes last. */
static bool run_browser(const char *command, char *address)
{
    text_list given = {0};
    list_add_split(&given, command, ' ');
    char **words = allocate(given.count + 2, sizeof *words);
    size_t count = 0;
    for (size_t i = 0; i < given.count; i++)
        if (*given.items[i])
            words[count++] = same_text(given.items[i], "%s") ? address : given.items[i];
    if (!list_holds(&given, "%s"))
        words[count] = address;
    bool has_started = count && spawn_detached(words);
    free(words);
    list_free(&given);
    return has_started;
}

static void start_browser(char *address)
{
    const char *chosen = getenv("BROWSER");
    const char *choices = chosen && *chosen ? chosen : "xdg-open";
    text_list commands = {0};
    list_add_split(&commands, choices, ':');
    bool has_started = false;
    for (size_t i = 0; i < commands.count && !has_started; i++)
        has_started = run_browser(commands.items[i], address);
    if (!has_started)
        complain("cannot run the browser '%s'; open the address yourself, or set BROWSER", choices);
    list_free(&commands);
}

/* Appends text with percent escapes for all but letters, digits and `plain`. */
static void put_escaped(text_buffer *out, const char *text, const char *plain)
{
    for (const char *at = text; *at; at++)
        put(out, is_plain(*at, plain) ? "%c" : "%%%02X", (unsigned char)*at);
}

static void announce(const struct web_viewer *viewer, const server *serving)
{
    char *url = format_text("http://127.0.0.1:%u%s", serving->port, serving->path);
    text_buffer page = {0}, message = {0};
    put(&page, "%s%s", viewer->origin, viewer->page);
    put_escaped(&page, url, viewer->wants_escapes ? PLAIN_CHARACTERS : PLAIN_CHARACTERS ":/");
    put(&page, "%s", viewer->ending);
    put_line(&message, "Serving %s until it is fetched; Ctrl-C stops", url);
    put_line(&message, "Opening %s", page.data);
    console_write(STDERR_FILENO, &message);
    start_browser(page.data);
    buffer_free(&message);
    buffer_free(&page);
    free(url);
}

static int open_on_the_web(const struct web_viewer *viewer, const char *path)
{
    /* The viewer shows the last part of the address as the title. */
    char *title = format_text("%s", base_name(path));
    for (char *at = title; *at; at++)
        if (!is_plain(*at, PLAIN_CHARACTERS))
            *at = '_';
    server serving = {.origin = viewer->origin, .port = viewer->port};
    int number = server_start(&serving, path, title);
    if (!number) {
        announce(viewer, &serving);
        number = server_run(&serving);
    }
    server_stop(&serving);
    free(title);
    if (number == EADDRINUSE && viewer->port)
        complain("%s: port %u is taken, and the viewer accepts no other; stop what uses it (such "
                 "as trace_processor), or open the file at %s",
                 path, viewer->port, viewer->origin);
    else if (number)
        complain("%s: cannot serve it: %s; open the file at %s", path, strerror(number),
                 viewer->origin);
    return number ? STATUS_FAILED : STATUS_OK;
}

static int open_page(const char *path)
{
    char *absolute = realpath(path, NULL);
    if (!absolute) {
        complain("%s: cannot open it: %s", path, strerror(errno));
        return STATUS_FAILED;
    }
    text_buffer page = {0}, message = {0};
    put(&page, "file://");
    put_escaped(&page, absolute, PLAIN_CHARACTERS "/");
    put_line(&message, "Opening %s", page.data);
    console_write(STDERR_FILENO, &message);
    start_browser(page.data);
    buffer_free(&message);
    buffer_free(&page);
    free(absolute);
    return STATUS_OK;
}

int viewer_open(const output *file)
{
    const struct web_viewer *viewer = web_viewer_for(file->format);
    if (viewer)
        return open_on_the_web(viewer, file->path);
    if (same_text(file->format, "html"))
        return open_page(file->path);
    text_buffer hint = {0};
    put_viewer_hint(&hint, file, true);
    console_write(STDERR_FILENO, &hint);
    buffer_free(&hint);
    return STATUS_OK;
}
