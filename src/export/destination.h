/* An output file that appears whole or not at all. FIFOs and devices are written directly. */
#ifndef SPC_EXPORT_DESTINATION_H
#define SPC_EXPORT_DESTINATION_H

#include "base/error.h"

#include <limits.h>

typedef struct spc_destination {
    int fd;
    int folder;          /* -1 when the file is written directly. */
    char name[PATH_MAX]; /* In the folder, after following symbolic links. */
    char temporary[64];  /* In the folder; empty while the file has no name. */
} spc_destination;

/* Whether this succeeds or not, follow it with spc_destination_close(). */
spc_error *spc_destination_open(spc_destination *destination, const char *path);

/* Puts the finished file in its place. */
spc_error *spc_destination_commit(spc_destination *destination);

/* Removes whatever was not committed. */
void spc_destination_close(spc_destination *destination);

#endif
