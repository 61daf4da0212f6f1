/* Downloads through libdebuginfod, which is loaded only when it is asked for. */
#include "binaries/search.h"

#ifdef HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

struct spc_debuginfod {
    debuginfod_client *client; /* NULL when the library is missing. */
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_executable) *find_executable;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
};

/* The progress callback can reach its data only through the library, which it cannot name. */
static _Thread_local const spc_options *downloading_for;

static int on_progress(debuginfod_client *client, long done, long total)
{
    (void)client;
    spc_error *error = spc_progress(downloading_for, "downloading", (uint64_t)SPC_MAX(done, 0),
                                    (uint64_t)SPC_MAX(total, 0));
    bool should_stop = error != NULL;
    spc_error_destroy(error);
    return should_stop;
}

#define LOAD(library, function) ((__typeof__(function) *)dlsym(library, #function))

static void connect_client(struct spc_debuginfod *debuginfod, const spc_options *options)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls) {
        spc_log(options, SPC_LOG_NOTE, "--debuginfod has no server to ask; set DEBUGINFOD_URLS");
        return;
    }
    /* It is never unloaded: libcurl's set-up cannot be undone safely beside other threads. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        spc_log(options, SPC_LOG_NOTE, "--debuginfod cannot load libdebuginfod.so.1; install it");
        return;
    }
    __typeof__(debuginfod_begin) *begin = LOAD(library, debuginfod_begin);
    __typeof__(debuginfod_set_progressfn) *set_progress = LOAD(library, debuginfod_set_progressfn);
    debuginfod->end = LOAD(library, debuginfod_end);
    debuginfod->find_executable = LOAD(library, debuginfod_find_executable);
    debuginfod->find_debuginfo = LOAD(library, debuginfod_find_debuginfo);
    dlclose(library);
    if (begin && set_progress && debuginfod->end && debuginfod->find_executable &&
        debuginfod->find_debuginfo && (debuginfod->client = begin()))
        set_progress(debuginfod->client, on_progress);
}

void spc_search_debuginfod(spc_search *search, const spc_build_id *id, spc_download what)
{
    spc_finder *finder = search->finder;
    if (!finder->options->debuginfod || !id->size || spc_search_is_over(search))
        return;
    if (!finder->debuginfod) {
        finder->debuginfod = calloc(1, sizeof *finder->debuginfod);
        if (!finder->debuginfod) {
            search->error = spc_no_memory();
            return;
        }
        connect_client(finder->debuginfod, finder->options);
    }
    struct spc_debuginfod *debuginfod = finder->debuginfod;
    if (!debuginfod->client)
        return;
    char *path = NULL;
    downloading_for = finder->options;
    int fd = what == SPC_DOWNLOAD_EXECUTABLE
                 ? debuginfod->find_executable(debuginfod->client, id->bytes, id->size, &path)
                 : debuginfod->find_debuginfo(debuginfod->client, id->bytes, id->size, &path);
    search->error = spc_check_cancel(finder->options);
    if (fd >= 0) {
        close(fd);
        spc_search_try(search, "%s", path);
        free(path);
    } else if (fd != -ENOENT && !search->error) {
        char reason[128];
        spc_log(finder->options, SPC_LOG_NOTE, "debuginfod failed: %s; check DEBUGINFOD_URLS",
                strerror_r(-fd, reason, sizeof reason));
    }
}

void spc_debuginfod_destroy(struct spc_debuginfod *client)
{
    if (client && client->client)
        client->end(client->client);
    free(client);
}

#else

void spc_search_debuginfod(spc_search *search, const spc_build_id *id, spc_download what)
{
    (void)search;
    (void)id;
    (void)what;
}

void spc_debuginfod_destroy(struct spc_debuginfod *client)
{
    (void)client;
}

#endif
