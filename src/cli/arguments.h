/* The command line, as it was given. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "util.h"

#include <spconvert/spconvert.h>

/* An option that goes to spc_options_set(). */
typedef struct setting {
    const char *name;
    const char *value;
    unsigned kind; /* One of the following, or 0. */
} setting;

enum {
    SETTING_FILTER = 1 << 0,
    SETTING_LABEL = 1 << 1
};

typedef enum verbosity {
    QUIET = -1,
    NORMAL,
    VERBOSE
} verbosity;

/* All zeros is an empty command line. Plain strings point into argv. */
typedef struct arguments {
    text_list inputs, outputs, formats;
    const char *output_dir; /* Or NULL, as are the next two. */
    const char *report;
    const char *filter; /* The name of one that was given. */
    unsigned jobs;      /* 0 when not given. */
    verbosity verbosity;
    bool info, open, help, version, merge, compare;
    size_t base_count; /* Of a comparison: how many inputs stood before --vs. */
    bool is_strict_on_all;
    text_list strict_codes, silenced_codes;
    setting *settings;
    size_t setting_count;
} arguments;

/* Returns an exit status, having said what was wrong. */
int arguments_parse(arguments *args, int argc, char **argv);

void arguments_free(arguments *args);

/* Returns the last value of a setting, "" if it takes none, or NULL if it was not given. */
const char *arguments_setting(const arguments *args, const char *name);

/* Creates the library's options from the settings, less those of the kinds in `left_out`. */
spc_error *arguments_create_options(const arguments *args, unsigned left_out, spc_options **out);

bool arguments_silence(const arguments *args, const spc_warning *warning);
bool arguments_forbid(const arguments *args, const spc_warning *warning);

/* Whether a path stands for standard input or output. */
static inline bool is_standard_stream(const char *path)
{
    return same_text(path, "-");
}

#endif
