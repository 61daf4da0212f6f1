#include "analysis/script_names.h"

#include "base/text.h"

/* Older versions of V8 use the last three. */
static const char *skip_tag(const char *name, bool *is_top_level)
{
    static const char *const tags[] = {
        "Script:", "Eval:", "JS:", "LazyCompile:", "Function:", "InterpretedFunction:"};
    for (size_t i = 0; i < SPC_COUNT(tags); i++) {
        if (spc_starts_with(name, tags[i])) {
            *is_top_level = i < 2;
            return name + strlen(tags[i]);
        }
    }
    return NULL;
}

/* An "o" before the mark is for on-stack replacement, and a quote after it for specialized code. */
static const char *skip_tier(const char *at, spc_js_tier *tier)
{
    at += at[0] == 'o' && (at[1] == '+' || at[1] == '*');
    *tier = *at == '*'   ? SPC_TIER_OPTIMIZED
            : *at == '+' ? SPC_TIER_MAGLEV
            : *at == '^' ? SPC_TIER_BASELINE
                         : SPC_TIER_INTERPRETED;
    if (!*at || !strchr("~^+*?", *at))
        return at;
    return at + 1 + (at[1] == '\'');
}

/* Returns the colon of a final ":DIGITS", or `end`. */
static const char *find_number(const char *start, const char *end)
{
    const char *at = end;
    while (at > start && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return at < end && end - at <= 9 && at > start && at[-1] == ':' ? at - 1 : end;
}

static bool starts_like_a_script(const char *text)
{
    return *text == '/' || spc_starts_with(text, "file:") || spc_starts_with(text, "node:");
}

/*
 * Both a function ("get size") and a script may have spaces in them. Returns the space between the
 * two, or NULL if that cannot be told.
 */
static const char *find_separator(const char *text, const char *known_script)
{
    if (*text == ' ')
        return text;
    const char *end = find_number(text, find_number(text, text + strlen(text))), *found = NULL;
    const size_t known_length = strlen(known_script);
    size_t count = 0;
    for (const char *at = text; (at = strchr(at, ' ')); at++) {
        if ((size_t)(end - at) == known_length + 1 && spc_starts_with(at + 1, known_script))
            return at;
        if (starts_like_a_script(at + 1)) {
            found = at;
            count++;
        }
    }
    if (count)
        return count == 1 ? found : NULL;
    const bool is_accessor = spc_starts_with(text, "get ") || spc_starts_with(text, "set ");
    const char *first = strchr(text, ' '), *last = strrchr(text, ' ');
    return first == last || (is_accessor && strchr(first + 1, ' ') == last) ? last : NULL;
}

static void parse_place(const char *place, spc_script_name *out)
{
    const char *end = place + strlen(place);
    const char *position = find_number(place, find_number(place, end));
    out->script = (spc_string){place, (size_t)(position - place)};
    out->position = (spc_string){position, (size_t)(end - position)};
    for (const char *at = position + (position < end); *at && *at != ':'; at++)
        out->line = out->line * 10 + (uint32_t)(*at - '0');
}

static bool parse_webassembly(const char *text, spc_script_name *out)
{
    bool is_optimized = spc_ends_with(text, "-turbofan");
    if (!is_optimized && !spc_ends_with(text, "-liftoff"))
        return false;
    out->function = (spc_string){text, (size_t)(strrchr(text, '-') - text)};
    out->tier = is_optimized ? SPC_TIER_OPTIMIZED : SPC_TIER_BASELINE;
    return out->function.length > 0;
}

bool spc_script_name_parse_in(const char *name, const char *known_script, spc_script_name *out)
{
    bool is_top_level;
    const char *text = skip_tag(name, &is_top_level);
    if (!text)
        return false;
    *out = (spc_script_name){.script = {""}, .position = {""}};
    if (parse_webassembly(text, out))
        return true;
    text = skip_tier(text, &out->tier);
    const char *separator = find_separator(text, known_script);
    if (!separator) {
        out->function = (spc_string){text, strlen(text)};
        return strchr(text, ' ') != NULL;
    }
    parse_place(separator + 1, out);
    out->function = (spc_string){text, (size_t)(separator - text)};
    out->is_nameless = separator == text;
    if (out->is_nameless) {
        const char *label = is_top_level ? "(script)" : "(anonymous)";
        out->function = (spc_string){label, strlen(label)};
    }
    return true;
}

bool spc_script_name_parse(const char *name, spc_script_name *out)
{
    return spc_script_name_parse_in(name, "", out);
}
