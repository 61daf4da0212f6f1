#include "api/open.h"

#include "api/recognize.h"
#include "base/file.h"
#include "base/text.h"
#include "perfdata/container.h"
#include "spool/labels.h"
#include "stackpulse/read.h"
#include "symbols/symbolize.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

spc_error *spc_spool_create(const char *name, const spc_options *options, spc_spool **out)
{
    spc_spool *spool = calloc(1, sizeof *spool);
    if (!spool || !(spool->state = malloc(sizeof *spool->state))) {
        free(spool);
        return spc_no_memory();
    }
    *spool->state = (spc_spool_state){.lock = PTHREAD_MUTEX_INITIALIZER, .references = 1};
    spool->name = spc_arena_text(&spool->arena, name, strlen(name));
    spc_error *error = spool->name ? spc_options_copy(options, &spool->options) : spc_no_memory();
    if (error)
        spc_spool_close(spool);
    else
        *out = spool;
    return error;
}

/* Returns how many there are afterwards. */
static size_t add_references(const spc_spool *spool, int count)
{
    pthread_mutex_lock(&spool->state->lock);
    size_t references = spool->state->references += (size_t)count;
    pthread_mutex_unlock(&spool->state->lock);
    return references;
}

static void destroy(spc_spool *spool)
{
    pthread_mutex_destroy(&spool->state->lock);
    spc_warnings_free(&spool->state->export_warnings);
    free(spool->state);
    spc_diff_destroy(spool->diff);
    spc_view_destroy(spool->view);
    spc_reader_free(&spool->reader);
    spc_warnings_free(&spool->warnings);
    SPC_VEC_FREE(&spool->inputs);
    spc_options_destroy(spool->options);
    spc_arena_free(&spool->arena);
    free(spool);
}

void spc_spool_close(spc_spool *spool)
{
    while (spool && add_references(spool, -1) == 0) {
        spc_spool *owner = spool->owner;
        destroy(spool);
        spool = owner;
    }
}

static spc_error *add_symbols(spc_spool *spool, spc_finder *finder, spc_simpleperf *simpleperf)
{
    spc_reader *reader = &spool->reader;
    spc_writer *writer;
    SPC_TRY(spc_writer_resume(&reader->store, &reader->model, &writer));
    spc_error *error =
        spc_symbolize_recording(&reader->model, finder, simpleperf, spool->options, writer);
    if (!error)
        error = spc_writer_flush(writer);
    spc_writer_destroy(writer);
    return error ? error : spc_reader_load_written(reader, spool->options);
}

static spc_error *find_and_add_symbols(spc_spool *spool, const spc_input_origin *origin)
{
    spc_finder *finder;
    SPC_TRY(spc_finder_create(spool->options, origin, &spool->reader.model.recording, &finder));
    spc_error *error = add_symbols(spool, finder, NULL);
    spc_finder_destroy(finder);
    return error;
}

spc_error *spc_spool_take_import(spc_spool *spool, spc_import *import, spc_preloader *preloader)
{
    SPC_TRY(spc_import_finish(import));
    SPC_TRY(spc_reader_load_written(&spool->reader, spool->options));
    spc_preloader_stop(preloader);
    return add_symbols(spool, spc_import_finder(import), spc_import_session(import)->simpleperf);
}

spc_error *spc_spool_prepare(spc_spool *spool)
{
    SPC_TRY(spc_reader_add_labels(&spool->reader, spool->options));
    SPC_VEC_TRIM(&spool->reader.model.nodes);
    SPC_VEC_TRIM(&spool->reader.model.depths);
    SPC_TRY(spc_view_create(&spool->reader, spool->options, &spool->view));
    return spc_describe(spool);
}

static spc_error *preload_for_naming(void *preloader, const spc_module_def *module)
{
    return spc_preloader_add(preloader, module);
}

static spc_error *load_recording(spc_spool *spool, spc_stream *stream,
                                 const spc_input_origin *origin)
{
    spc_import *import;
    SPC_TRY(spc_import_create(spool->options, origin, &spool->reader.store, &import));
    spc_preloader *preloader;
    spc_error *error = spc_preloader_create(spc_import_finder(import), &preloader);
    if (preloader)
        spc_import_listen(import, (spc_module_listener){preload_for_naming, preloader});
    if (!error)
        error = spc_container_read(spc_import_session(import), stream, origin->directory);
    if (!error)
        error = spc_spool_take_import(spool, import, preloader);
    spc_preloader_destroy(preloader);
    spc_import_destroy(import);
    return error;
}

static spc_error *load_stackpulse(spc_spool *spool, spc_stream *stream,
                                  const spc_input_origin *origin)
{
    spc_writer *writer;
    SPC_TRY(spc_writer_create(&spool->reader.store, &writer));
    spc_error *error = spc_stackpulse_import(stream, spool->options, writer);
    if (!error)
        error = spc_writer_flush(writer);
    spc_writer_destroy(writer);
    SPC_TRY(error);
    SPC_TRY(spc_reader_load_written(&spool->reader, spool->options));
    return find_and_add_symbols(spool, origin);
}

static bool names_places(const spc_options *options)
{
    return options->symfs || options->buildid_dir || options->kallsyms || options->vmlinux ||
           options->debug_dirs.count || options->jit_dirs.count || options->debuginfod;
}

static spc_error *load_spool(spc_spool *spool, spc_stream *stream, const spc_input_origin *origin)
{
    const spc_options *options = spool->options;
    SPC_TRY(spc_stream_to_store(stream, &spool->reader.store));
    SPC_TRY(spc_reader_load_saved(&spool->reader, options));
    if (options->resymbolize)
        return find_and_add_symbols(spool, origin);
    if (names_places(options))
        spc_log(options, SPC_LOG_NOTE,
                "a spool has its names already; add --resymbolize to seek more in those places");
    else if (options->symbols > spool->reader.model.symbol_level && !spool->reader.is_damaged)
        spc_log(options, SPC_LOG_NOTE,
                "it was saved with --symbols %s; --resymbolize seeks the rest",
                spool->reader.model.symbol_level == SPC_SYMBOLS_NONE ? "none" : "names");
    return NULL;
}

static spc_error *load(spc_spool *spool, spc_stream *stream, const spc_input_origin *origin)
{
    spc_input_kind kind;
    SPC_TRY(spc_recognize(stream, &kind));
    if (kind != SPC_INPUT_SPOOL)
        spool->recording_origin = *origin;
    if (kind == SPC_INPUT_RECORDING)
        return load_recording(spool, stream, origin);
    return kind == SPC_INPUT_SPOOL ? load_spool(spool, stream, origin)
                                   : load_stackpulse(spool, stream, origin);
}

static spc_error *protect(spc_spool *spool, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return NULL;
    return SPC_VEC_PUSH(&spool->inputs, (spc_file_identity){status->st_dev, status->st_ino});
}

/* A damaged spool that yields nothing should be called damaged, not empty. */
static spc_error *blame_damage(const spc_spool *spool, spc_error *error)
{
    const spc_warnings *warnings = &spool->reader.model.warnings;
    if (spc_error_code(error) != SPC_ERROR_EMPTY || !spool->reader.has_unsaved_warnings ||
        spc_options_have_filters(spool->options))
        return error;
    spc_error_destroy(error);
    return spc_fail(SPC_ERROR_CORRUPT, "no samples could be read: %s",
                    warnings->list.items[warnings->list.count - 1]->message);
}

static spc_error *open_descriptor(spc_spool *spool, int fd, spc_input_origin origin)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return spc_fail_errno(errno, "cannot read");
    SPC_TRY(protect(spool, &status));
    origin.is_file = S_ISREG(status.st_mode);
    origin.owner = status.st_uid;
    origin.modified = status.st_mtim;
    spc_stream *stream;
    SPC_TRY(spc_stream_open(fd, spool->options, &stream));
    spc_error *error = load(spool, stream, &origin);
    spc_stream_close(stream);
    return error ? error : blame_damage(spool, spc_spool_prepare(spool));
}

static spc_error *cannot_open(int number)
{
    if (number == EACCES)
        return spc_fail_errno(number, "cannot open it (a recording made with sudo belongs to root; "
                                      "chown it, or convert it with sudo)");
    return spc_fail_errno(number, "cannot open it");
}

static spc_error *protect_directory(spc_spool *spool, const char *path)
{
    DIR *listing = opendir(path);
    if (!listing)
        return cannot_open(errno);
    spc_error *error = NULL;
    struct stat status;
    for (const struct dirent *entry; !error && (entry = readdir(listing));)
        if (spc_starts_with(entry->d_name, "data.") &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0)
            error = protect(spool, &status);
    closedir(listing);
    return error;
}

static spc_error *open_directory(spc_spool *spool, const char *path, int *fd)
{
    const char *header = spc_arena_printf(&spool->arena, "%s/data", path);
    if (!header)
        return spc_no_memory();
    SPC_TRY(protect_directory(spool, path));
    struct stat status;
    *fd = spc_file_open_regular(header, &status);
    if (*fd < 0 && (errno == ENOENT || errno == EINVAL))
        return spc_fail(SPC_ERROR_UNRECOGNIZED, "it is a directory, but not one that perf record "
                                                "made; name the recordings in it");
    return *fd < 0 ? cannot_open(errno) : NULL;
}

static const char *folder_of(spc_spool *spool, const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    while (length > 0 && path[length - 1] != '/')
        length--;
    return length ? spc_arena_text(&spool->arena, path, length - (length > 1)) : ".";
}

static spc_error *open_path(spc_spool *spool, const char *path)
{
    spc_input_origin origin = {.folder = folder_of(spool, path)};
    struct stat status;
    if (!origin.folder)
        return spc_no_memory();
    if (stat(path, &status) != 0)
        return cannot_open(errno);
    int fd = -1;
    if (S_ISDIR(status.st_mode)) {
        origin.directory = spool->name;
        SPC_TRY(open_directory(spool, path, &fd));
    } else if ((fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) < 0) {
        /* O_NONBLOCK moves the wait for a FIFO's writer to the stream, where it can be cancelled.
         */
        return cannot_open(errno);
    }
    spc_error *error = open_descriptor(spool, fd, origin);
    close(fd);
    return error;
}

static spc_error *conclude(spc_spool *spool, spc_error *error, spc_spool **out)
{
    if (!error) {
        *out = spool;
        return NULL;
    }
    error = spc_error_in(spool->name, error);
    spc_spool_close(spool);
    return error;
}

spc_error *spc_spool_open(const char *path, const spc_options *options, spc_spool **out)
{
    spc_spool *spool;
    SPC_TRY(spc_spool_create(path, options, &spool));
    return conclude(spool, open_path(spool, path), out);
}

spc_error *spc_spool_open_fd(int fd, const char *name, const spc_options *options, spc_spool **out)
{
    spc_spool *spool;
    SPC_TRY(spc_spool_create(name, options, &spool));
    return conclude(spool, open_descriptor(spool, fd, (spc_input_origin){0}), out);
}

static spc_error *open_view(spc_spool *view, spc_spool *owner)
{
    add_references(owner, 1);
    view->owner = owner;
    view->recording_origin = owner->recording_origin;
    SPC_VEC_EACH (input, &owner->inputs)
        SPC_TRY(SPC_VEC_PUSH(&view->inputs, *input));
    SPC_TRY(spc_view_create(&owner->reader, view->options, &view->view));
    return spc_describe(view);
}

spc_error *spc_spool_open_view(const spc_spool *spool, const spc_options *options, spc_spool **out)
{
    spc_spool *view;
    SPC_TRY(spc_spool_create(spool->name, options, &view));
    return conclude(view, open_view(view, spool->owner ? spool->owner : (spc_spool *)spool), out);
}
