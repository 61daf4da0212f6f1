/* The table of options, which the parser and --help share. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "util.h"

typedef enum option_action {
    OPTION_SETTING, /* The library's, as are the next three. */
    OPTION_LABEL,
    OPTION_FILTER,
    OPTION_JOBS,
    OPTION_OUTPUT,
    OPTION_FORMAT,
    OPTION_OUTPUT_DIR,
    OPTION_MERGE,
    OPTION_VS,
    OPTION_OPEN,
    OPTION_INFO,
    OPTION_REPORT,
    OPTION_STRICT, /* Its value is optional, so it must follow "=". */
    OPTION_NO_WARN,
    OPTION_QUIET,
    OPTION_VERBOSE,
    OPTION_HELP,
    OPTION_VERSION
} option_action;

typedef struct option {
    option_action action;
    char letter; /* Or 0. */
    const char *name;
    const char *value; /* What --help calls it, or NULL when it takes none. */
    const char *help;
} option;

/* Ends with a NULL name. */
extern const option all_options[];

void put_help(text_buffer *out);
void put_version(text_buffer *out);

#endif
