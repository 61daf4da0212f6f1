#include "core/options.h"

#include "base/parallel.h"
#include "base/text.h"
#include "core/patterns.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_JOBS = 1024,
    DEFAULT_TOP = 20,
    DEFAULT_COLUMNS = 100,
    BILLION = 1000000000
};

/* The members that own memory. */
#define AT(member) offsetof(spc_options, member)
static const size_t text_lists[] = {AT(events),    AT(comms),      AT(cgroups), AT(focus),
                                    AT(ignore),    AT(root),       AT(hide),    AT(labels),
                                    AT(functions), AT(debug_dirs), AT(jit_dirs)};
static const size_t id_lists[] = {AT(pids), AT(tids), AT(cpus)};
static const size_t texts[] = {AT(symfs), AT(buildid_dir), AT(kallsyms), AT(vmlinux),
                               AT(source_dir)};

static void *member(const spc_options *options, size_t offset)
{
    return (char *)options + offset;
}

spc_error *spc_options_create(spc_options **out)
{
    spc_options *options = calloc(1, sizeof *options);
    if (!options)
        return spc_no_memory();
    unsigned cpus = spc_available_cpus();
    options->jobs = SPC_MIN(cpus, MAX_JOBS);
    options->symbols = SPC_SYMBOLS_FULL;
    options->top = DEFAULT_TOP;
    options->columns = DEFAULT_COLUMNS;
    *out = options;
    return NULL;
}

void spc_options_destroy(spc_options *options)
{
    if (!options)
        return;
    for (size_t i = 0; i < SPC_COUNT(text_lists); i++)
        SPC_VEC_FREE((spc_text_list *)member(options, text_lists[i]));
    for (size_t i = 0; i < SPC_COUNT(id_lists); i++)
        SPC_VEC_FREE((spc_id_list *)member(options, id_lists[i]));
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
    for (size_t i = 0; i < SPC_COUNT(text_lists); i++)
        *(spc_text_list *)member(copy, text_lists[i]) = (spc_text_list){0};
    for (size_t i = 0; i < SPC_COUNT(id_lists); i++)
        *(spc_id_list *)member(copy, id_lists[i]) = (spc_id_list){0};

    for (size_t i = 0; i < SPC_COUNT(text_lists); i++)
        SPC_TRY(copy_texts(copy, member(copy, text_lists[i]), member(options, text_lists[i])));
    for (size_t i = 0; i < SPC_COUNT(id_lists); i++)
        SPC_TRY(copy_ids(member(copy, id_lists[i]), member(options, id_lists[i])));
    for (size_t i = 0; i < SPC_COUNT(texts); i++) {
        const char **text = member(copy, texts[i]);
        SPC_TRY(set_text(copy, text, *text));
    }
    return NULL;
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

/* Steps over a number such as "2", "2.5" or ".5". Integer arithmetic keeps nine places exact. */
static bool parse_decimal(const char **at, uint64_t *billionths)
{
    uint64_t whole = 0;
    bool starts_with_point = **at == '.' && is_digit((*at)[1]);
    if (!starts_with_point && !parse_number(at, INT64_MAX / BILLION - 1, &whole))
        return false;
    *billionths = whole * BILLION;
    if (**at == '.') {
        uint64_t unit = BILLION / 10;
        for (++*at; is_digit(**at); ++*at, unit /= 10)
            *billionths += unit * (uint64_t)(**at - '0');
    }
    return true;
}

/* Steps over "", "SECONDS" or "+SECONDS". */
static bool parse_time(const char **at, spc_time_bound *bound)
{
    *bound = (spc_time_bound){.is_set = **at && **at != ',', .is_relative = **at == '+'};
    *at += bound->is_relative;
    return !bound->is_set || parse_decimal(at, &bound->nanoseconds);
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

static spc_error *set_top(spc_options *options, const char *value)
{
    uint64_t rows;
    const char *at = value;
    if (!parse_number(&at, UINT32_MAX, &rows) || *at)
        return bad_value("top", value, "a number of rows, or 0 for all");
    options->top = (uint32_t)rows;
    return NULL;
}

static spc_error *set_columns(spc_options *options, const char *value)
{
    uint64_t columns;
    const char *at = value;
    if (!parse_number(&at, UINT16_MAX, &columns) || *at || columns == 0)
        return bad_value("columns", value, "a number from 1 to 65535");
    options->columns = (uint32_t)columns;
    return NULL;
}

static spc_error *set_max_samples(spc_options *options, const char *value)
{
    uint64_t samples;
    const char *at = value;
    if (!parse_number(&at, UINT64_MAX / 16, &samples) || *at || samples == 0)
        return bad_value("max-samples", value, "a number above 0, such as 200000");
    options->max_samples = samples;
    return NULL;
}

/* Takes "5", "2.5" or "5%". strtod() would heed the locale. */
static spc_error *set_fail_if_slower(spc_options *options, const char *value)
{
    uint64_t billionths;
    const char *at = value;
    if (!parse_decimal(&at, &billionths) || at[*at == '%'])
        return bad_value("fail-if-slower", value, "a percentage, such as 5 or 2.5");
    options->has_fail_if_slower = true;
    options->fail_if_slower = (double)billionths / BILLION;
    return NULL;
}

/* A key that is given again takes the later value. */
static spc_error *add_label(spc_options *options, const char *value)
{
    size_t key_length = strcspn(value, "=");
    if (!key_length || !value[key_length])
        return bad_value("label", value, "KEY=VALUE, such as commit=4f2a91c");
    SPC_VEC_EACH (label, &options->labels)
        if (strncmp(*label, value, key_length + 1) == 0)
            return set_text(options, label, value);
    return add_text(options, &options->labels, value);
}

static spc_error *add_pattern(spc_options *options, spc_text_list *list, const char *name,
                              const char *value)
{
    spc_patterns *trial;
    SPC_TRY(spc_patterns_create(&(spc_text_list){&value, 1}, name, &trial));
    spc_patterns_destroy(trial);
    return add_text(options, list, value);
}

/* Exactly one member after the name is set. */
struct setting {
    const char *name;
    bool *flag;
    const char **text;
    spc_text_list *texts;
    spc_text_list *patterns;
    spc_id_list *ids;
    spc_name_style names;
    spc_error *(*parse)(spc_options *options, const char *value);
};

static spc_error *apply(spc_options *options, const struct setting *setting, const char *value)
{
    if (setting->flag || setting->names) {
        if (value)
            return spc_fail(SPC_ERROR_ARGUMENT, "%s takes no value", setting->name);
#ifndef HAVE_DEBUGINFOD
        if (setting->flag == &options->debuginfod)
            return spc_fail(SPC_ERROR_UNSUPPORTED, "this build has no debuginfod support; install "
                                                   "libdebuginfod's headers and build again");
#endif
        if (setting->flag)
            *setting->flag = true;
        else
            options->names = setting->names;
        return NULL;
    }
    if (!value || !*value)
        return spc_fail(SPC_ERROR_ARGUMENT, "%s needs a value", setting->name);
    if (setting->text)
        return set_text(options, setting->text, value);
    if (setting->texts)
        return add_text(options, setting->texts, value);
    if (setting->patterns)
        return add_pattern(options, setting->patterns, setting->name, value);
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
        {"top", .parse = set_top},
        {"columns", .parse = set_columns},
        {"max-samples", .parse = set_max_samples},
        {"fail-if-slower", .parse = set_fail_if_slower},
        {"label", .parse = add_label},
        {"source", .text = &options->source_dir},
        {"symfs", .text = &options->symfs},
        {"buildid-dir", .text = &options->buildid_dir},
        {"kallsyms", .text = &options->kallsyms},
        {"vmlinux", .text = &options->vmlinux},
        {"event", .texts = &options->events},
        {"comm", .texts = &options->comms},
        {"cgroup", .texts = &options->cgroups},
        {"debug-dir", .texts = &options->debug_dirs},
        {"jit-dir", .texts = &options->jit_dirs},
        {"focus", .patterns = &options->focus},
        {"ignore", .patterns = &options->ignore},
        {"root", .patterns = &options->root},
        {"hide", .patterns = &options->hide},
        {"function", .patterns = &options->functions},
        {"pid", .ids = &options->pids},
        {"tid", .ids = &options->tids},
        {"cpu", .ids = &options->cpus},
        {"short-names", .names = SPC_NAMES_SHORT},
        {"full-names", .names = SPC_NAMES_FULL},
        {"stitch", .flag = &options->stitch},
        {"collapse-recursion", .flag = &options->collapse_recursion},
        {"normalize", .flag = &options->normalize},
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
           options->tids.count || options->cpus.count || options->from.is_set ||
           options->to.is_set || options->cgroups.count || options->focus.count ||
           options->ignore.count || options->root.count;
}

bool spc_options_have_shaping(const spc_options *options)
{
    return options->focus.count || options->ignore.count || options->root.count ||
           options->hide.count || options->collapse_recursion;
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
