#include "core/options.h"

#include "base/parallel.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_JOBS = 1024
};

spc_error *spc_options_create(spc_options **out)
{
    spc_options *options = calloc(1, sizeof *options);
    if (!options)
        return spc_no_memory();
    unsigned cpus = spc_available_cpus();
    options->jobs = SPC_MIN(cpus, MAX_JOBS);
    options->symbols = SPC_SYMBOLS_FULL;
    *out = options;
    return NULL;
}

void spc_options_destroy(spc_options *options)
{
    if (!options)
        return;
    SPC_VEC_FREE(&options->events);
    SPC_VEC_FREE(&options->comms);
    SPC_VEC_FREE(&options->pids);
    SPC_VEC_FREE(&options->tids);
    SPC_VEC_FREE(&options->cpus);
    SPC_VEC_FREE(&options->debug_dirs);
    SPC_VEC_FREE(&options->jit_dirs);
    spc_arena_free(&options->arena);
    free(options);
}

static spc_error *set_text(spc_options *options, const char **field, const char *value)
{
    const char *copy = value ? spc_arena_text(&options->arena, value, strlen(value)) : NULL;
    if (value && !copy)
        return spc_no_memory();
    *field = copy;
    return NULL;
}

static spc_error *add_text(spc_options *options, spc_text_list *list, const char *value)
{
    const char *copy = NULL;
    SPC_TRY(set_text(options, &copy, value));
    return SPC_VEC_PUSH(list, copy);
}

static spc_error *copy_texts(spc_options *copy, spc_text_list *to, const spc_text_list *from)
{
    SPC_VEC_EACH (text, from)
        SPC_TRY(add_text(copy, to, *text));
    return NULL;
}

static spc_error *copy_ids(spc_id_list *to, const spc_id_list *from)
{
    SPC_VEC_EACH (range, from)
        SPC_TRY(SPC_VEC_PUSH(to, *range));
    return NULL;
}

static spc_error *copy_owned_fields(spc_options *copy, const spc_options *options)
{
    copy->arena = (spc_arena){0};
    copy->events = copy->comms = copy->debug_dirs = copy->jit_dirs = (spc_text_list){0};
    copy->pids = copy->tids = copy->cpus = (spc_id_list){0};
    SPC_TRY(copy_texts(copy, &copy->events, &options->events));
    SPC_TRY(copy_texts(copy, &copy->comms, &options->comms));
    SPC_TRY(copy_texts(copy, &copy->debug_dirs, &options->debug_dirs));
    SPC_TRY(copy_texts(copy, &copy->jit_dirs, &options->jit_dirs));
    SPC_TRY(copy_ids(&copy->pids, &options->pids));
    SPC_TRY(copy_ids(&copy->tids, &options->tids));
    SPC_TRY(copy_ids(&copy->cpus, &options->cpus));
    SPC_TRY(set_text(copy, &copy->symfs, options->symfs));
    SPC_TRY(set_text(copy, &copy->buildid_dir, options->buildid_dir));
    SPC_TRY(set_text(copy, &copy->kallsyms, options->kallsyms));
    return set_text(copy, &copy->vmlinux, options->vmlinux);
}

spc_error *spc_options_copy(const spc_options *options, spc_options **out)
{
    if (!options)
        return spc_options_create(out);
    spc_options *copy = malloc(sizeof *copy);
    if (!copy)
        return spc_no_memory();
    *copy = *options;
    spc_error *error = copy_owned_fields(copy, options);
    if (error)
        spc_options_destroy(copy);
    else
        *out = copy;
    return error;
}

static spc_error *bad_value(const char *name, const char *value, const char *expected)
{
    return spc_fail(SPC_ERROR_ARGUMENT, "bad value '%s' for %s; give %s", value, name, expected);
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Steps over a decimal number that is at most `largest`, which is far below UINT64_MAX. */
static bool parse_number(const char **at, uint64_t largest, uint64_t *out)
{
    if (!is_digit(**at))
        return false;
    for (*out = 0; is_digit(**at) && *out <= largest; ++*at)
        *out = *out * 10 + (uint64_t)(**at - '0');
    return *out <= largest;
}

static spc_error *parse_ids(spc_id_list *list, const char *name, const char *value)
{
    for (const char *at = value;; at++) {
        uint64_t first = 0;
        bool good = parse_number(&at, INT32_MAX, &first);
        uint64_t last = first;
        if (good && *at == '-') {
            at++;
            good = parse_number(&at, INT32_MAX, &last) && first <= last;
        }
        if (!good || (*at && *at != ','))
            return bad_value(name, value, "numbers or ranges, such as 1,4-7");
        SPC_TRY(SPC_VEC_PUSH(list, (spc_id_range){(uint32_t)first, (uint32_t)last}));
        if (!*at)
            return NULL;
    }
}

static spc_error *add_ids(spc_id_list *list, const char *name, const char *value)
{
    size_t count = list->count;
    spc_error *error = parse_ids(list, name, value);
    if (error)
        list->count = count;
    return error;
}

/* Steps over "", "SECONDS" or "+SECONDS". Integer arithmetic keeps every nanosecond. */
static bool parse_time(const char **at, spc_time_bound *bound)
{
    const uint64_t second = 1000000000;
    *bound = (spc_time_bound){.is_set = **at && **at != ',', .is_relative = **at == '+'};
    if (!bound->is_set)
        return true;
    *at += bound->is_relative;
    uint64_t seconds = 0;
    bool starts_with_point = **at == '.' && is_digit((*at)[1]);
    if (!starts_with_point && !parse_number(at, INT64_MAX / second - 1, &seconds))
        return false;
    bound->nanoseconds = seconds * second;
    if (**at == '.') {
        uint64_t unit = second / 10;
        for (++*at; is_digit(**at); ++*at, unit /= 10)
            bound->nanoseconds += unit * (uint64_t)(**at - '0');
    }
    return true;
}

static spc_error *set_time(spc_options *options, const char *value)
{
    spc_time_bound from, to;
    const char *at = value;
    if (!parse_time(&at, &from) || *at++ != ',' || !parse_time(&at, &to) || *at)
        return bad_value("time", value, "START,END in seconds, such as 995.5,996 or +1.5,+3");
    if (from.is_set && to.is_set && from.is_relative == to.is_relative &&
        from.nanoseconds > to.nanoseconds)
        return bad_value("time", value, "a start that is not after the end");
    options->from = from;
    options->to = to;
    return NULL;
}

static spc_error *set_jobs(spc_options *options, const char *value)
{
    uint64_t jobs;
    const char *at = value;
    if (!parse_number(&at, MAX_JOBS, &jobs) || *at || jobs == 0)
        return bad_value("jobs", value, "a number from 1 to 1024");
    options->jobs = (unsigned)jobs;
    return NULL;
}

static spc_error *set_symbols(spc_options *options, const char *value)
{
    static const char *const levels[] = {
        [SPC_SYMBOLS_NONE] = "none", [SPC_SYMBOLS_NAMES] = "names", [SPC_SYMBOLS_FULL] = "full"};
    for (size_t level = 0; level < SPC_COUNT(levels); level++) {
        if (strcmp(value, levels[level]) == 0) {
            options->symbols = (spc_symbol_level)level;
            return NULL;
        }
    }
    return bad_value("symbols", value, "full, names or none");
}

/* Exactly one of the pointers is set. */
struct setting {
    const char *name;
    bool *flag;
    const char **text;
    spc_text_list *texts;
    spc_id_list *ids;
    spc_error *(*parse)(spc_options *options, const char *value);
};

static spc_error *apply(spc_options *options, const struct setting *setting, const char *value)
{
    if (setting->flag) {
        if (value)
            return spc_fail(SPC_ERROR_ARGUMENT, "%s takes no value", setting->name);
#ifndef HAVE_DEBUGINFOD
        if (setting->flag == &options->debuginfod)
            return spc_fail(SPC_ERROR_UNSUPPORTED, "this build has no debuginfod support; install "
                                                   "libdebuginfod's headers and build again");
#endif
        *setting->flag = true;
        return NULL;
    }
    if (!value || !*value)
        return spc_fail(SPC_ERROR_ARGUMENT, "%s needs a value", setting->name);
    if (setting->text)
        return set_text(options, setting->text, value);
    if (setting->texts)
        return add_text(options, setting->texts, value);
    if (setting->ids)
        return add_ids(setting->ids, setting->name, value);
    return setting->parse ? setting->parse(options, value) : NULL;
}

spc_error *spc_options_set(spc_options *options, const char *name, const char *value)
{
    const struct setting settings[] = {
        {"jobs", .parse = set_jobs},
        {"symbols", .parse = set_symbols},
        {"time", .parse = set_time},
        {"symfs", .text = &options->symfs},
        {"buildid-dir", .text = &options->buildid_dir},
        {"kallsyms", .text = &options->kallsyms},
        {"vmlinux", .text = &options->vmlinux},
        {"event", .texts = &options->events},
        {"comm", .texts = &options->comms},
        {"debug-dir", .texts = &options->debug_dirs},
        {"jit-dir", .texts = &options->jit_dirs},
        {"pid", .ids = &options->pids},
        {"tid", .ids = &options->tids},
        {"cpu", .ids = &options->cpus},
        {"no-demangle", .flag = &options->no_demangle},
        {"python-native", .flag = &options->python_native},
        {"no-off-cpu", .flag = &options->no_off_cpu},
        {"resymbolize", .flag = &options->resymbolize},
        {"perfetto-legacy", .flag = &options->perfetto_legacy},
        {"debuginfod", .flag = &options->debuginfod},
    };
    for (size_t i = 0; i < SPC_COUNT(settings); i++)
        if (strcmp(name, settings[i].name) == 0)
            return apply(options, &settings[i], value);
    return spc_fail(SPC_ERROR_ARGUMENT, "there is no option '%s'", name);
}

void spc_options_set_log(spc_options *options, spc_log_fn *log, void *data)
{
    options->log = log;
    options->log_data = data;
}

void spc_options_set_progress(spc_options *options, spc_progress_fn *progress, void *data)
{
    options->progress = progress;
    options->progress_data = data;
}

void spc_options_set_cancel(spc_options *options, spc_cancel_fn *cancel, void *data)
{
    options->cancel = cancel;
    options->cancel_data = data;
}

void spc_options_set_cache(spc_options *options, spc_cache *cache)
{
    options->cache = cache;
}

bool spc_options_have_filters(const spc_options *options)
{
    return options->events.count || options->comms.count || options->pids.count ||
           options->tids.count || options->cpus.count || options->from.is_set || options->to.is_set;
}

bool spc_id_list_selects(const spc_id_list *list, uint32_t id)
{
    SPC_VEC_EACH (range, list)
        if (id >= range->first && id <= range->last)
            return true;
    return list->count == 0;
}

void spc_log(const spc_options *options, spc_log_level level, const char *format, ...)
{
    if (!options->log)
        return;
    char text[1024], clean[SPC_CLEAN_SIZE(sizeof text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    spc_text_clean(text, strlen(text), clean);
    options->log(options->log_data, level, clean);
}

spc_error *spc_check_cancel(const spc_options *options)
{
    if (options->cancel && options->cancel(options->cancel_data))
        return spc_fail(SPC_ERROR_CANCELLED, "cancelled");
    return NULL;
}

spc_error *spc_progress(const spc_options *options, const char *stage, uint64_t done,
                        uint64_t total)
{
    if (options->progress)
        options->progress(options->progress_data, stage, done, total);
    return spc_check_cancel(options);
}
