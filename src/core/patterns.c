#include "core/patterns.h"

#include <locale.h>
#include <regex.h>
#include <string.h>

struct spc_patterns {
    const spc_text_list *expressions;
    locale_t c_locale;
    size_t count;
    regex_t compiled[];
};

static spc_error *compile(regex_t *compiled, const char *expression, const char *option)
{
    int status = regcomp(compiled, expression, REG_EXTENDED | REG_NOSUB);
    if (!status)
        return NULL;
    if (status == REG_ESPACE)
        return spc_no_memory();
    char reason[128];
    regerror(status, compiled, reason, sizeof reason);
    return spc_fail(SPC_ERROR_ARGUMENT,
                    "bad regular expression '%s' for %s: %s; put \\ before ( ) [ { * + ? or | to "
                    "match that character",
                    expression, option, reason);
}

static spc_error *compile_all(spc_patterns *patterns, const spc_text_list *expressions,
                              const char *option)
{
    SPC_VEC_EACH (expression, expressions) {
        SPC_TRY(compile(&patterns->compiled[patterns->count], *expression, option));
        patterns->count++;
    }
    return NULL;
}

spc_error *spc_patterns_create(const spc_text_list *expressions, const char *option,
                               spc_patterns **out)
{
    if (!expressions->count) {
        *out = NULL;
        return NULL;
    }
    spc_patterns *patterns = calloc(1, sizeof *patterns + expressions->count * sizeof(regex_t));
    if (!patterns || !(patterns->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0))) {
        free(patterns);
        return spc_no_memory();
    }
    patterns->expressions = expressions;
    locale_t callers = uselocale(patterns->c_locale);
    spc_error *error = compile_all(patterns, expressions, option);
    uselocale(callers);
    if (error)
        spc_patterns_destroy(patterns);
    else
        *out = patterns;
    return error;
}

void spc_patterns_destroy(spc_patterns *patterns)
{
    if (!patterns)
        return;
    for (size_t i = 0; i < patterns->count; i++)
        regfree(&patterns->compiled[i]);
    freelocale(patterns->c_locale);
    free(patterns);
}

spc_error *spc_patterns_match(const spc_patterns *patterns, const char *text, bool *matches)
{
    *matches = false;
    if (!patterns)
        return NULL;
    locale_t callers = uselocale(patterns->c_locale);
    int status = REG_NOMATCH;
    for (size_t i = 0; i < patterns->count && status == REG_NOMATCH; i++)
        status = strcmp(patterns->expressions->items[i], text) == 0
                     ? 0
                     : regexec(&patterns->compiled[i], text, 0, NULL, 0);
    uselocale(callers);
    *matches = status == 0;
    return status == 0 || status == REG_NOMATCH ? NULL : spc_no_memory();
}
