/* Downloads through libdebuginfod, which is loaded only when it is asked for. */
#include "binaries/search.h"

#ifdef HAVE_DEBUGINFOD

#include "base/text.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_SECONDS 90

struct spc_debuginfod {
    pthread_mutex_t lock; /* Held while the library is loaded. */
    bool was_loaded, is_usable;
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_set_progressfn) *set_progress;
    __typeof__(debuginfod_find_executable) *find_executable;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    atomic_int given_up; /* The errno value that showed the servers to be out of reach, or 0. */
};

struct download {
    const spc_options *options;
    int64_t deadline; /* For the first byte, in milliseconds; 0 for none. */
    bool has_timed_out;
};

/* The progress callback can reach its data only through the library, which it cannot name. */
static _Thread_local struct download *current;

spc_error *spc_debuginfod_create(struct spc_debuginfod **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return spc_no_memory();
    pthread_mutex_init(&(*out)->lock, NULL);
    return NULL;
}

void spc_debuginfod_destroy(struct spc_debuginfod *debuginfod)
{
    if (debuginfod)
        pthread_mutex_destroy(&debuginfod->lock);
    free(debuginfod);
}

static int64_t milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The library has the same time-out, but then tries twice more. */
static int64_t first_byte_deadline(void)
{
    const char *text = getenv("DEBUGINFOD_TIMEOUT");
    long seconds = text ? strtol(text, NULL, 10) : DEFAULT_TIMEOUT_SECONDS;
    return seconds > 0 && seconds < INT32_MAX ? milliseconds_now() + (int64_t)seconds * 1000 : 0;
}

static int on_progress(debuginfod_client *client, long done, long total)
{
    (void)client;
    if (total > 0)
        current->deadline = 0;
    current->has_timed_out |= current->deadline && milliseconds_now() >= current->deadline;
    spc_error *error = spc_progress(current->options, "downloading", (uint64_t)SPC_MAX(done, 0),
                                    (uint64_t)SPC_MAX(total, 0));
    bool should_stop = error || current->has_timed_out;
    spc_error_destroy(error);
    return should_stop;
}

#define LOAD(library, function) ((__typeof__(function) *)dlsym(library, #function))

static bool load_library(struct spc_debuginfod *debuginfod, const spc_options *options)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls) {
        spc_log(options, SPC_LOG_NOTE, "--debuginfod has no server to ask; set DEBUGINFOD_URLS");
        return false;
    }
    /* It is never unloaded: libcurl's set-up cannot be undone safely beside other threads. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        spc_log(options, SPC_LOG_NOTE, "--debuginfod cannot load libdebuginfod.so.1; install it");
        return false;
    }
    debuginfod->begin = LOAD(library, debuginfod_begin);
    debuginfod->end = LOAD(library, debuginfod_end);
    debuginfod->set_progress = LOAD(library, debuginfod_set_progressfn);
    debuginfod->find_executable = LOAD(library, debuginfod_find_executable);
    debuginfod->find_debuginfo = LOAD(library, debuginfod_find_debuginfo);
    dlclose(library);
    return debuginfod->begin && debuginfod->set_progress && debuginfod->end &&
           debuginfod->find_executable && debuginfod->find_debuginfo;
}

static bool is_usable(struct spc_debuginfod *debuginfod, const spc_options *options)
{
    pthread_mutex_lock(&debuginfod->lock);
    if (!debuginfod->was_loaded)
        debuginfod->is_usable = load_library(debuginfod, options);
    debuginfod->was_loaded = true;
    pthread_mutex_unlock(&debuginfod->lock);
    return debuginfod->is_usable;
}

/* Returns a descriptor or a negative errno value. Threads cannot share a client. */
static int fetch(const spc_finder *finder, const spc_build_id *id, spc_download what, char **path)
{
    const struct spc_debuginfod *debuginfod = finder->debuginfod;
    debuginfod_client *client = debuginfod->begin();
    if (!client)
        return -ENOMEM;
    debuginfod->set_progress(client, on_progress);
    struct download download = {finder->options, first_byte_deadline()};
    current = &download;
    int fd = what == SPC_DOWNLOAD_EXECUTABLE
                 ? debuginfod->find_executable(client, id->bytes, id->size, path)
                 : debuginfod->find_debuginfo(client, id->bytes, id->size, path);
    current = NULL;
    debuginfod->end(client);
    return fd < 0 && download.has_timed_out ? -ETIMEDOUT : fd;
}

static void note_failure(const spc_finder *finder, int number)
{
    char reason[128];
    if (number == ETIME || number == ETIMEDOUT || number == ECONNREFUSED ||
        number == EHOSTUNREACH || number == ENETUNREACH)
        atomic_store(&finder->debuginfod->given_up, number == ETIME ? ETIMEDOUT : number);
    else if (number != ENOENT)
        spc_log(finder->options, SPC_LOG_NOTE, "debuginfod failed: %s; check DEBUGINFOD_URLS",
                strerror_r(number, reason, sizeof reason));
}

/* What was downloaded earlier serves without a server, however soon that was given up. */
static void search_downloads(spc_search *search, const spc_build_id *id, spc_download what)
{
    const char *name = what == SPC_DOWNLOAD_EXECUTABLE ? "executable" : "debuginfo";
    const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    char text[2 * SPC_MAX_BUILD_ID + 1];
    spc_text_hex(id->bytes, id->size, text);
    size_t listed = search->searched.count;
    if (chosen)
        spc_search_try(search, "%s/%s/%s", chosen, text, name);
    if (!chosen && home)
        spc_search_try(search, "%s/.debuginfod_client_cache/%s/%s", home, text, name);
    if (!chosen && (caches || home))
        spc_search_try(search, "%s%s/debuginfod_client/%s/%s", caches ? caches : home,
                       caches ? "" : "/.cache", text, name);
    /* List the places as a download does: the file alone, if there is one. */
    if (search->found && search->searched.count > listed)
        search->searched.items[listed++] = search->searched.items[search->searched.count - 1];
    search->searched.count = listed;
}

static void search_servers(spc_search *search, const spc_build_id *id, spc_download what)
{
    const spc_finder *finder = search->finder;
    if (!finder->debuginfod || !id->size || spc_search_is_over(search) ||
        !is_usable(finder->debuginfod, finder->options))
        return;
    if (atomic_load(&finder->debuginfod->given_up)) {
        search_downloads(search, id, what);
        return;
    }
    char *path = NULL;
    int fd = fetch(finder, id, what, &path);
    search->error = spc_check_cancel(finder->options);
    if (fd >= 0) {
        close(fd);
        spc_search_try(search, "%s", path);
        free(path);
    } else if (!search->error) {
        note_failure(finder, -fd);
    }
}

void spc_search_debuginfod(spc_search *search, const spc_build_id *id, spc_download what)
{
    spc_build_id unpadded;
    if (spc_build_id_unpad(id, &unpadded))
        search_servers(search, &unpadded, what);
    search_servers(search, id, what);
}

spc_error *spc_finder_warn(const spc_finder *finder, spc_warnings *warnings)
{
    int number = finder->debuginfod ? atomic_load(&finder->debuginfod->given_up) : 0;
    if (!number)
        return NULL;
    return spc_warn(warnings, SPC_WARN_DEBUGINFOD, "%s",
                    number == ETIMEDOUT
                        ? "debuginfod gave no answer in time, and was not asked again; check "
                          "DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT"
                        : "debuginfod could not be reached, and was not asked again; check "
                          "DEBUGINFOD_URLS");
}

#else

spc_error *spc_debuginfod_create(struct spc_debuginfod **out)
{
    *out = NULL;
    return NULL;
}

void spc_debuginfod_destroy(struct spc_debuginfod *debuginfod)
{
    (void)debuginfod;
}

void spc_search_debuginfod(spc_search *search, const spc_build_id *id, spc_download what)
{
    (void)search;
    (void)id;
    (void)what;
}

spc_error *spc_finder_warn(const spc_finder *finder, spc_warnings *warnings)
{
    (void)finder;
    (void)warnings;
    return NULL;
}

#endif
