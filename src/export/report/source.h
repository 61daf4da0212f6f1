/*
 * Source lines for --source. A recorded path is that of the build, so it is sought under the
 * folder by ever shorter endings. Nothing outside the folder is read, whatever links or ".." say.
 */
#ifndef SPC_EXPORT_REPORT_SOURCE_H
#define SPC_EXPORT_REPORT_SOURCE_H

#include "base/buffer.h"
#include "base/intern.h"

/* All zeros has no folder, and finds nothing. */
typedef struct spc_sources {
    char *folder; /* Resolved. */
    spc_strings paths;
    SPC_VEC(struct spc_source_file) files; /* One for each of `paths`. */
    spc_buffer line;
} spc_sources;

/* `folder` may be NULL. On failure, still free the sources. */
spc_error *spc_sources_init(spc_sources *sources, const char *folder);

void spc_sources_free(spc_sources *sources);

/*
 * Gives a line of a function as clean text without its indentation, or "". It lasts until the next
 * call. A file that was found by an ending of its path must mention the function, since a library
 * and the program may each have a util.c.
 */
spc_error *spc_sources_line(spc_sources *sources, const char *path, uint32_t line,
                            const char *function, const char **out);

#endif
