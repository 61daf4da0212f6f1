/* Making and passing errors. The file's name is added once, where the error leaves the library. */
#ifndef SPC_BASE_ERROR_H
#define SPC_BASE_ERROR_H

#include <spconvert/error.h>

#define SPC_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define SPC_RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result, cold))
#define SPC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SPC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SPC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SPC_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Returns from the calling function when `call` fails. */
#define SPC_TRY(call)                                                                              \
    do {                                                                                           \
        spc_error *spc_try_error = (call);                                                         \
        if (SPC_UNLIKELY(spc_try_error))                                                           \
            return spc_try_error;                                                                  \
    } while (0)

/* Static, so that reporting it cannot fail. */
SPC_RETURNS_ERROR spc_error *spc_no_memory(void);

SPC_RETURNS_ERROR SPC_PRINTF(2, 3) spc_error *spc_fail(spc_code code, const char *format, ...);

/* An SPC_ERROR_IO that reads "TEXT: the system's reason". */
SPC_RETURNS_ERROR SPC_PRINTF(2, 3) spc_error *spc_fail_errno(int number, const char *format, ...);

#ifdef __clang_analyzer__
/* It ignores returns_nonnull, and would follow each failure on as if it were a success. */
static inline spc_error *spc_never_null(spc_error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}
#define spc_no_memory() spc_never_null(spc_no_memory())
#define spc_fail(...) spc_never_null(spc_fail(__VA_ARGS__))
#define spc_fail_errno(...) spc_never_null(spc_fail_errno(__VA_ARGS__))
#endif

/* Consumes `error` and returns it with "NAME: " in front. Passes NULL through. */
spc_error *spc_error_in(const char *name, spc_error *error);

/*
 * For work whose failure is an ordinary result, such as reading a broken binary: returns the
 * errors that must still end the conversion (no memory, cancelled) and destroys the others.
 */
spc_error *spc_error_keep_fatal(spc_error *error);

#endif
