/* The options as the library's parts read them, and the calls to the application. */
#ifndef SPC_CORE_OPTIONS_H
#define SPC_CORE_OPTIONS_H

#include "base/arena.h"
#include "base/vec.h"

#include <spconvert/options.h>

#include <stdbool.h>

typedef enum spc_symbol_level {
    SPC_SYMBOLS_NONE,
    SPC_SYMBOLS_NAMES,
    SPC_SYMBOLS_FULL
} spc_symbol_level;

typedef enum spc_name_style {
    SPC_NAMES_BY_FORMAT, /* Neither was asked for. */
    SPC_NAMES_SHORT,
    SPC_NAMES_FULL
} spc_name_style;

/* Both ends are included. */
typedef struct spc_id_range {
    uint32_t first;
    uint32_t last;
} spc_id_range;

typedef struct spc_time_bound {
    bool is_set;
    bool is_relative; /* To the start of the recording. */
    uint64_t nanoseconds;
} spc_time_bound;

typedef SPC_VEC(const char *) spc_text_list;
typedef SPC_VEC(spc_id_range) spc_id_list;

struct spc_options {
    unsigned jobs; /* At least 1. */

    /* Filters. An empty list selects everything. */
    spc_text_list events, comms, cgroups;
    spc_id_list pids, tids, cpus;
    spc_time_bound from, to;

    /* Shaping. The lists hold valid regular expressions, for core/patterns.h. */
    spc_text_list focus, ignore, root, hide;
    bool collapse_recursion;
    spc_name_style names;
    uint64_t max_samples; /* 0 is no limit. */

    /* Reports. */
    spc_text_list labels;    /* "KEY=VALUE", as given. No key is empty or stands twice. */
    spc_text_list functions; /* Regular expressions too. */
    uint32_t top;            /* Rows in tables of functions; 0 is all. */
    uint32_t columns;        /* The width that text tables fit. */
    const char *source_dir;  /* Or NULL. */

    /* Comparisons. */
    bool normalize;
    bool has_fail_if_slower;
    double fail_if_slower; /* In percent. */

    bool stitch;
    spc_symbol_level symbols;
    bool no_demangle, python_native, no_off_cpu, resymbolize, perfetto_legacy, debuginfod;

    const char *symfs, *buildid_dir, *kallsyms, *vmlinux; /* Or NULL. */
    spc_text_list debug_dirs, jit_dirs;
    spc_cache *cache; /* Or NULL. */

    spc_log_fn *log;
    spc_progress_fn *progress;
    spc_cancel_fn *cancel;
    void *log_data, *progress_data, *cancel_data;

    spc_arena arena;
};

/* Copies options; NULL gives the defaults. */
spc_error *spc_options_copy(const spc_options *options, spc_options **out);

/* Whether some samples may be left out, by who took them, when, or what their stacks hold. */
bool spc_options_have_filters(const spc_options *options);

/* Whether --focus, --ignore, --root, --hide or --collapse-recursion is set. */
bool spc_options_have_shaping(const spc_options *options);

/* An empty list holds every id. */
bool spc_id_list_selects(const spc_id_list *list, uint32_t id);

SPC_PRINTF(3, 4)
void spc_log(const spc_options *options, spc_log_level level, const char *format, ...);

spc_error *spc_check_cancel(const spc_options *options);

/* Reports progress, then checks for cancellation. Cheap enough for every millisecond of work. */
spc_error *spc_progress(const spc_options *options, const char *stage, uint64_t done,
                        uint64_t total);

#endif
