/*
 * libspconvert: from perf recordings to spools, and from spools to profile viewers.
 *
 * The library has no global state. It never prints, exits, aborts or installs a signal handler,
 * though libdw, which it uses, can abort when memory runs out. Separate objects may be used from
 * separate threads. A function that fails does not set its `out` argument. No pointer may be NULL
 * unless that is said.
 */
#ifndef SPCONVERT_SPCONVERT_H
#define SPCONVERT_SPCONVERT_H

#include <spconvert/error.h>
#include <spconvert/importer.h>
#include <spconvert/merge.h>
#include <spconvert/options.h>
#include <spconvert/spool.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Opens `input` and exports it to `output`, in the format that its suffix implies. Warnings, as of
 * a cut recording, are dropped: to see them, use spc_spool_open() and spc_spool_export().
 */
SPC_API spc_error *spc_convert(const char *input, const char *output, const spc_options *options);

/* The strings that the following functions return are static. */

/** Returns the name of an output format, such as "perfetto", or NULL past the last. */
SPC_API const char *spc_format_name(uint32_t index);

/** Returns a suffix of a format, the default first, or NULL past the last or for no format. */
SPC_API const char *spc_format_suffix(const char *format, uint32_t index);

/** Returns the format that a path's suffix implies, or NULL. */
SPC_API const char *spc_format_of_path(const char *path);

/** Returns a code that spc_spool_warning() can give, or NULL past the last. */
SPC_API const char *spc_warning_code(uint32_t index);

/** Returns the library's version, such as "0.2.0". */
SPC_API const char *spc_version(void);

/** Returns the optional features of this build, separated by spaces. */
SPC_API const char *spc_features(void);

#ifdef __cplusplus
}
#endif

#endif
