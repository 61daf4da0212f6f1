/* Paths and folders. Functions that return an int give 0 or an errno value. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "util.h"

/* False for "-", and for a device or FIFO, which is written in place and may block. */
bool is_plain_file_or_absent(const char *path);

/* Returns a path, which need not exist, as an absolute one without links. The caller frees it. */
char *resolve_path(const char *path);

/* Creates each folder that stands before a slash of the path. */
int create_folders_for(const char *path);

/* Tries whether the folder that would hold a file may be written to. */
int probe_folder_of(const char *path);

/* Writes a file so that it appears whole or not at all. "-" is standard output. */
int replace_file(const char *path, const text_buffer *text);

#endif
