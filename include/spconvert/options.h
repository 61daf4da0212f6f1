/* Options, callbacks and the cache of binaries. */
#ifndef SPCONVERT_OPTIONS_H
#define SPCONVERT_OPTIONS_H

#include <spconvert/error.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Settings for opening an input. Functions that take options copy them, and take NULL for the
 * defaults. Many threads may read one object at once while none changes it.
 */
typedef struct spc_options spc_options;

/** Creates options that hold the defaults. */
SPC_API spc_error *spc_options_create(spc_options **out);

/** Frees options. Accepts NULL. */
SPC_API void spc_options_destroy(spc_options *options);

/**
 * Sets an option. Names and values are those of the spconvert command, without the dashes.
 *
 * - With a value: "jobs", "symbols", "time", "symfs", "buildid-dir", "kallsyms", "vmlinux",
 *   "max-samples", "top", "source", "fail-if-slower"; and "columns", the width of the "text"
 *   format, which is 100 unless set.
 * - With a value, adding to earlier calls: "event", "pid", "tid", "comm", "cpu", "cgroup",
 *   "debug-dir", "jit-dir", "label".
 * - With a POSIX extended regular expression, adding to earlier calls: "focus", "ignore", "root",
 *   "hide", "function".
 * - With NULL for a value: "no-demangle", "python-native", "no-off-cpu", "resymbolize",
 *   "perfetto-legacy", "debuginfod", "stitch", "collapse-recursion", "short-names", "full-names",
 *   "normalize".
 *
 * An unknown name or a bad value is SPC_ERROR_ARGUMENT and changes nothing.
 */
SPC_API spc_error *spc_options_set(spc_options *options, const char *name, const char *value);

/** Later versions may add levels. Warnings are not logged: see spc_spool_warning(). */
typedef enum spc_log_level {
    SPC_LOG_NOTE = 1,  /**< Worth showing by default, though nothing is wrong. */
    SPC_LOG_DETAIL = 2 /**< For a verbose mode. */
} spc_log_level;

/*
 * Callbacks may be called from the library's worker threads, several at once, but only while a
 * call into the library is under way. They must not call back into the same object. A string
 * argument is valid during the call alone. A spool keeps the callbacks that it was opened with,
 * so their data must outlive it.
 */
typedef void spc_log_fn(void *data, spc_log_level level, const char *message);
typedef void spc_progress_fn(void *data, const char *stage, uint64_t done, uint64_t total);
typedef int spc_cancel_fn(void *data);

/** Sets the receiver of one-line messages, or none with NULL. */
SPC_API void spc_options_set_log(spc_options *options, spc_log_fn *log, void *data);

/**
 * Sets the receiver of progress, or none with NULL. A stage is a word for people, such as
 * "reading". Each counts in its own unit; a total of 0 is unknown.
 */
SPC_API void spc_options_set_progress(spc_options *options, spc_progress_fn *progress, void *data);

/**
 * Sets a function that is polled during long work, or none with NULL. When it returns nonzero,
 * the work fails with SPC_ERROR_CANCELLED.
 */
SPC_API void spc_options_set_cancel(spc_options *options, spc_cancel_fn *cancel, void *data);

/**
 * Keeps binaries open and indexed from one input to the next. Many threads may share one.
 * It never changes a result.
 */
typedef struct spc_cache spc_cache;

/** Creates a cache that keeps about max_bytes of binaries that are not in use; 0 means 1 GiB. */
SPC_API spc_error *spc_cache_create(size_t max_bytes, spc_cache **out);

/** Frees a cache, once no call or importer is using it. Accepts NULL. */
SPC_API void spc_cache_destroy(spc_cache *cache);

/** Makes inputs opened with these options share a cache, or each use its own with NULL. */
SPC_API void spc_options_set_cache(spc_options *options, spc_cache *cache);

#ifdef __cplusplus
}
#endif

#endif
