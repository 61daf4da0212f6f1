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

/* Both a function ("get size") and a script may have spaces in them. */
static const char *find_separator(const char *text)
{
    if (*text == ' ')
        return text;
    for (const char *at = text; (at = strchr(at, ' ')); at++)
        if (at[1] == '/' || spc_starts_with(at + 1, "file:"))
            return at;
    return strrchr(text, ' ');
}

/* Returns the colon of a final ":DIGITS", or `end`. */
static const char *find_number(const char *start, const char *end)
{
    const char *at = end;
    while (at > start && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return at < end && end - at <= 9 && at > start && at[-1] == ':' ? at - 1 : end;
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

bool spc_script_name_parse(const char *name, spc_script_name *out)
{
    bool is_top_level;
    const char *text = skip_tag(name, &is_top_level);
    if (!text)
        return false;
    *out = (spc_script_name){.script = {""}, .position = {""}};
    if (parse_webassembly(text, out))
        return true;
    text = skip_tier(text, &out->tier);
    const char *separator = find_separator(text);
    if (!separator)
        return false;
    parse_place(separator + 1, out);
    out->function = (spc_string){text, (size_t)(separator - text)};
    out->is_nameless = separator == text;
    if (out->is_nameless) {
        const char *label = is_top_level ? "(script)" : "(anonymous)";
        out->function = (spc_string){label, strlen(label)};
    }
    return true;
}
