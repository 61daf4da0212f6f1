/*
 * Converts an input once for each allocation that it takes, failing that one:
 * fail_allocations INPUT FORMAT. Each run must report "out of memory" or give the usual bytes.
 * Kernel symbols come from the file "kallsyms".
 *
 * With glibc, the allocations of zlib, libzstd and libelf fail too. A sanitizer owns malloc, so
 * there the linker's --wrap reaches only ours, and the sanitizer looks for leaks on the way out.
 */
#include "base/file.h"

#include <spconvert/spconvert.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SANITIZER
#endif
#endif
#if defined(__GLIBC__) && !defined(HAS_SANITIZER) && !defined(__SANITIZE_ADDRESS__) &&             \
    !defined(__SANITIZE_THREAD__)
#define REACHES_LIBRARIES 1
#else
#define REACHES_LIBRARIES 0
#endif

static atomic_long countdown = -1;

/* libdw and libtraceevent leave some allocations unchecked, their own and those of strdup(). */
static bool must_fail(const void *caller)
{
    Dl_info object;
    if (atomic_load(&countdown) < 0 || atomic_fetch_sub(&countdown, 1) != 0)
        return false;
    if (dladdr(caller, &object) &&
        (strstr(object.dli_fname, "/libdw") || strstr(object.dli_fname, "/libtraceevent") ||
         strstr(object.dli_fname, "/libc.")))
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#if REACHES_LIBRARIES
#define FAILING(name, parameters, arguments)                                                       \
    void *__libc_##name parameters;                                                                \
    __attribute__((used)) void *__wrap_##name parameters;                                          \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return must_fail(__builtin_return_address(0)) ? NULL : __libc_##name arguments;            \
    }                                                                                              \
    SPC_API void *name parameters __attribute__((alias("__wrap_" #name)));
#else
#define FAILING(name, parameters, arguments)                                                       \
    void *__real_##name parameters;                                                                \
    __attribute__((used)) void *__wrap_##name parameters;                                          \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return must_fail(__builtin_return_address(0)) ? NULL : __real_##name arguments;            \
    }
#endif
FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t nmemb, size_t size), (nmemb, size))
FAILING(realloc, (void *ptr, size_t size), (ptr, size))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static spc_error *convert(const char *input, const char *format, int fd)
{
    spc_options *options;
    spc_spool *spool = NULL;
    SPC_TRY(spc_options_create(&options));
    spc_error *error = spc_options_set(options, "jobs", "1");
    /* Reading the running kernel's symbols thousands of times would take minutes. */
    if (!error)
        error = spc_options_set(options, "kallsyms", "kallsyms");
    if (!error)
        error = spc_spool_open(input, options, &spool);
    if (!error)
        error = spc_spool_export_fd(spool, fd, "output", format);
    spc_spool_close(spool);
    spc_options_destroy(options);
    return error;
}

/* Gives the output, and whether the allocation that was to fail came up. */
static spc_error *try_failing(char **argv, long allocation, spc_buffer *output, bool *was_reached)
{
    int fd;
    SPC_TRY(spc_file_temporary(&fd));
    atomic_store(&countdown, allocation);
    spc_error *error = convert(argv[1], argv[2], fd);
    *was_reached = atomic_exchange(&countdown, -1) < 0;
    output->size = 0;
    if (!error && lseek(fd, 0, SEEK_SET) == 0)
        error = spc_file_read_all(fd, SIZE_MAX, output);
    close(fd);
    return error;
}

int main(int argc, char **argv)
{
    spc_buffer usual = {0}, output = {0};
    bool was_reached;
    if (argc != 3 || try_failing(argv, -1, &usual, &was_reached) || !usual.data)
        return 2;
    long allocation = 0, wrong = 0;
    for (was_reached = true; was_reached; allocation++) {
        spc_error *error = try_failing(argv, allocation, &output, &was_reached);
        bool is_right = error ? spc_error_code(error) == SPC_ERROR_NO_MEMORY
                              : output.data && output.size == usual.size &&
                                    memcmp(output.data, usual.data, usual.size) == 0;
        if (!is_right)
            fprintf(stderr, "allocation %ld: %s\n", allocation,
                    error ? spc_error_message(error) : "the output differs");
        wrong += !is_right;
        spc_error_destroy(error);
    }
    printf("%ld\n", allocation - 1);
    spc_buffer_free(&usual);
    spc_buffer_free(&output);
    return wrong != 0;
}
