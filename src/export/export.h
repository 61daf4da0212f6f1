/* Writing a view in one of the output formats. Errors do not name the file yet. */
#ifndef SPC_EXPORT_EXPORT_H
#define SPC_EXPORT_EXPORT_H

#include "analysis/view.h"

/* Whether a format shows short names unless the options say otherwise. */
bool spc_format_has_short_names(const char *format);

/* `format` may be NULL, as in spc_spool_export(). Writers may add to `warnings`. */
spc_error *spc_export_path(const spc_view *view, const char *path, const char *format,
                           spc_warnings *warnings);

spc_error *spc_export_fd(const spc_view *view, int fd, const char *name, const char *format,
                         spc_warnings *warnings);

#endif
