/*
 * getopt_long() would accept any unambiguous prefix of an option, and so make every new option a
 * break for someone's script. Here a prefix gets a suggestion.
 */
#include "arguments.h"

#include "console.h"
#include "options.h"
#include "suggest.h"

#include <stdlib.h>
#include <string.h>

struct parser {
    arguments *args;
    char **next; /* Ends with NULL. */
};

static int add_names(text_list *list, const char *value, const char *kind, name_source *names)
{
    text_list words = {0};
    list_add_split(&words, value, ',');
    int status = STATUS_OK;
    for (size_t i = 0; i < words.count && status == STATUS_OK; i++) {
        if (!choose_name(kind, words.items[i], names))
            status = STATUS_USAGE;
        else if (!list_holds(list, words.items[i]))
            list_add(list, words.items[i]);
    }
    list_free(&words);
    return status;
}

static int apply_flag(arguments *args, const option *given)
{
    switch (given->action) {
    case OPTION_MERGE:
        args->merge = true;
        break;
    case OPTION_VS:
        if (args->compare)
            return usage_error("a comparison has two sides; give --vs once");
        args->compare = true;
        args->base_count = args->inputs.count;
        break;
    case OPTION_OPEN:
        args->open = true;
        break;
    case OPTION_INFO:
        args->info = true;
        break;
    case OPTION_STRICT:
        args->is_strict_on_all = true;
        break;
    case OPTION_QUIET:
        args->verbosity = QUIET;
        break;
    case OPTION_VERBOSE:
        args->verbosity = VERBOSE;
        break;
    case OPTION_HELP:
        args->help = true;
        break;
    case OPTION_VERSION:
        args->version = true;
        break;
    default:
        args->settings[args->setting_count++] = (setting){given->name, NULL, 0};
    }
    return STATUS_OK;
}

static int apply_value(arguments *args, const option *given, const char *value)
{
    switch (given->action) {
    case OPTION_OUTPUT:
        list_add(&args->outputs, value);
        return STATUS_OK;
    case OPTION_FORMAT:
        return add_names(&args->formats, value, "format", spc_format_name);
    case OPTION_OUTPUT_DIR:
        args->output_dir = value;
        return STATUS_OK;
    case OPTION_REPORT:
        args->report = value;
        return STATUS_OK;
    case OPTION_STRICT:
        return add_names(&args->strict_codes, value, "warning code", spc_warning_code);
    case OPTION_NO_WARN:
        return add_names(&args->silenced_codes, value, "warning code", spc_warning_code);
    case OPTION_FILTER:
        args->filter = given->name;
        break;
    case OPTION_JOBS:
        args->jobs = (unsigned)strtoul(value, NULL, 10); /* The library checks it. */
        break;
    default:
        break;
    }
    unsigned kind = given->action == OPTION_FILTER  ? SETTING_FILTER
                    : given->action == OPTION_LABEL ? SETTING_LABEL
                                                    : 0;
    args->settings[args->setting_count++] = (setting){given->name, value, kind};
    return STATUS_OK;
}

static const option *find_option(const char *name, char letter)
{
    for (const option *entry = all_options; entry->name; entry++)
        if (name ? same_text(entry->name, name) : entry->letter == letter)
            return entry;
    return NULL;
}

/* Taken for a value, the --strict of "-o $UNSET --strict" would be lost. "-bash" is a value. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] &&
           (word[1] == '-' || (!word[2] && find_option(NULL, word[1])));
}

static bool starts_with_warning_code(const char *word)
{
    size_t length = strcspn(word, ",");
    const char *code;
    for (uint32_t i = 0; (code = spc_warning_code(i)); i++)
        if (strlen(code) == length && strncmp(code, word, length) == 0)
            return true;
    return false;
}

/* `value` is what was attached to the option, or NULL. */
static int apply(struct parser *parser, const option *given, const char *value)
{
    if (!given->value && value)
        return usage_error("--%s takes no value; see 'spconvert --help'", given->name);
    const char *next = *parser->next;
    if (!value && given->action == OPTION_STRICT && next && starts_with_warning_code(next))
        return usage_error("--strict takes its codes after '='; did you mean '--strict=%s'?", next);
    if (!value && (!given->value || given->action == OPTION_STRICT))
        return apply_flag(parser->args, given);
    if (!value && next && !looks_like_option(next))
        value = *parser->next++;
    if (!value || !*value)
        return usage_error("--%s needs a value; give %s", given->name, given->value);
    return apply_value(parser->args, given, value);
}

/* `name` is the word without its dashes and value. */
static int refuse_option(const char *word, const char *name)
{
    suggestion found = {0};
    for (const option *entry = all_options; entry->name; entry++)
        suggestion_offer(&found, name, entry->name);
    if (found.best)
        return usage_error("unknown option '%s'; did you mean '--%s'?", word, found.best);
    return usage_error("unknown option '%s'; see 'spconvert --help'", word);
}

static int parse_letters(struct parser *parser, const char *word, const char *name)
{
    /* "-open" is a slip, not a request for a file called "pen". */
    if (find_option(name, 0))
        return refuse_option(word, name);
    for (const char *at = word + 1; *at; at++) {
        const option *given = find_option(NULL, *at);
        if (!given && same_text(word, "-i"))
            return usage_error("unknown option '-i'; name the input without it");
        if (!given)
            return refuse_option(word, name);
        if (given->value)
            return apply(parser, given, at[1] ? at + 1 : NULL);
        apply_flag(parser->args, given);
    }
    return STATUS_OK;
}

static int parse_option(struct parser *parser, const char *word)
{
    bool is_long = word[1] == '-';
    const char *start = word + 1 + is_long, *equals = strchr(start, '=');
    char *name = format_text("%.*s", (int)strcspn(start, "="), start);
    const option *given = find_option(name, 0);
    int status = !is_long ? parse_letters(parser, word, name)
                 : given  ? apply(parser, given, equals ? equals + 1 : NULL)
                          : refuse_option(word, name);
    free(name);
    return status;
}

static int check_settings(const arguments *args)
{
    spc_options *options = NULL;
    spc_error *error = arguments_create_options(args, 0, &options);
    spc_options_destroy(options);
    if (spc_error_code(error) == SPC_ERROR_NO_MEMORY)
        die_of_no_memory();
    int status = error ? usage_error("%s", spc_error_message(error)) : STATUS_OK;
    spc_error_destroy(error);
    return status;
}

int arguments_parse(arguments *args, int argc, char **argv)
{
    args->settings = allocate((size_t)argc, sizeof *args->settings);
    struct parser parser = {args, argv + (argc > 0)};
    for (bool has_options = true; *parser.next;) {
        const char *word = *parser.next++;
        if (has_options && same_text(word, "--"))
            has_options = false;
        else if (!has_options || word[0] != '-' || !word[1])
            list_add(&args->inputs, word);
        else if (parse_option(&parser, word) != STATUS_OK)
            return STATUS_USAGE;
    }
    if (!args->inputs.count)
        list_add(&args->inputs, "perf.data");
    return check_settings(args);
}

void arguments_free(arguments *args)
{
    list_free(&args->inputs);
    list_free(&args->outputs);
    list_free(&args->formats);
    list_free(&args->strict_codes);
    list_free(&args->silenced_codes);
    free(args->settings);
}

const char *arguments_setting(const arguments *args, const char *name)
{
    for (size_t i = args->setting_count; i--;)
        if (same_text(args->settings[i].name, name))
            return args->settings[i].value ? args->settings[i].value : "";
    return NULL;
}

spc_error *arguments_create_options(const arguments *args, unsigned left_out, spc_options **out)
{
    spc_options *options = NULL;
    spc_error *error = spc_options_create(&options);
    for (size_t i = 0; !error && i < args->setting_count; i++)
        if (!(args->settings[i].kind & left_out))
            error = spc_options_set(options, args->settings[i].name, args->settings[i].value);
    if (error)
        spc_options_destroy(options);
    else
        *out = options;
    return error;
}

bool arguments_silence(const arguments *args, const spc_warning *warning)
{
    return list_holds(&args->silenced_codes, warning->code);
}

bool arguments_forbid(const arguments *args, const spc_warning *warning)
{
    return args->is_strict_on_all || list_holds(&args->strict_codes, warning->code);
}
