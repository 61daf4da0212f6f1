#include "analysis/short_names.h"

#include "analysis/script_names.h"
#include "base/print.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

enum {
    HASH_LENGTH = 16,     /* Of those that rustc and cargo add, in hexadecimal digits. */
    WHEEL_HASH_LENGTH = 8 /* Of those that auditwheel adds to the libraries in a Python wheel. */
};

static bool is_word_character(char character)
{
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') || character == '_' || character == '$' ||
           (uint8_t)character >= 0x80;
}

/* Returns where a final run of these characters starts. */
static const char *skip_back(const char *start, const char *end, const char *characters)
{
    while (end > start && strchr(characters, end[-1]))
        end--;
    return end;
}

/* Returns where `suffix` starts if the text ends in it and is longer, or NULL. */
static const char *find_suffix(const char *start, const char *end, const char *suffix)
{
    size_t length = strlen(suffix);
    return (size_t)(end - start) > length && memcmp(end - length, suffix, length) == 0
               ? end - length
               : NULL;
}

/* Returns the end of the name without its last clone suffix or hash, or NULL if it has none. */
static const char *drop_suffix(const char *start, const char *end, bool is_go)
{
    static const char *const numbered[] = {".isra.",   ".constprop.",   ".part.",
                                           ".cold.",   ".lto_priv.",    ".llvm.",
                                           ".__uniq.", ".specialized.", ".localalias."};
    const char *found = find_suffix(start, end, ".abi0");
    if (found || is_go)
        return found;
    if ((found = find_suffix(start, end, ".cold")) ||
        (found = find_suffix(start, end, ".localalias")))
        return found;
    const char *number = skip_back(start, end, DIGITS);
    for (size_t i = 0; number < end && i < SPC_COUNT(numbered); i++)
        if ((found = find_suffix(start, number, numbered[i])))
            return found;
    const char *hash = skip_back(start, end, HEX_DIGITS);
    return end - hash == HASH_LENGTH ? find_suffix(start, hash, "::h") : NULL;
}

/*
 * Returns the end of the bracketed text at `at`, or NULL if it is not closed. Within parentheses,
 * "<" and ">" may be operators, so they count only outside them.
 */
static const char *skip_brackets(const char *at, const char *end)
{
    size_t angles = 0, others = 0;
    for (const char *start = at; at < end; at++) {
        if (*at == '\'' && end - at > 2 && at[2] == '\'')
            at += 2; /* A character, as GCC spells a template's argument. */
        else if (*at == '(' || *at == '[')
            others++;
        else if ((*at == ')' || *at == ']') && others)
            others--;
        else if (*at == '<' && !others)
            angles++;
        else if (*at == '>' && !others && angles && at > start && at[-1] != '-')
            angles--;
        if (!angles && !others)
            return at + 1;
    }
    return NULL;
}

/* Steps over the sign that follows the word "operator". */
static const char *skip_operator_sign(const char *at)
{
    static const char *const signs[] = {"()",  "[]",  " new[]", " delete[]", "<=>",
                                        "<<=", ">>=", "->*",    "<<",        ">>",
                                        "<=",  ">=",  "->",     "<",         ">"};
    for (size_t i = 0; i < SPC_COUNT(signs); i++)
        if (spc_starts_with(at, signs[i]))
            return at + strlen(signs[i]);
    return at + strspn(at, "+-*/%^&|~!=,");
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < SPC_COUNT(qualifiers); i++)
        if (spc_starts_with(at, qualifiers[i]))
            at += strlen(qualifiers[i]);
    return at;
}

/*
 * Returns the end of the arguments, parameters or tags at `at`, which follows a word, or `at` if
 * there are none. C++ has "f<int>(char) const [clone .cold]" and "operator< <int>", Rust
 * "f::<u8>", and Go "f[int]".
 */
static const char *skip_arguments(const char *at, const char *end)
{
    while (at < end) {
        const char *open = at;
        if (spc_starts_with(at, "::<") && !spc_starts_with(at, "::<impl "))
            open += 2;
        else if (spc_starts_with(at, " [clone ") || (spc_starts_with(at, " <") && at[-1] == '<'))
            open += 1;
        const char *closed = strchr("<([", *open) ? skip_brackets(open, end) : NULL;
        if (!closed)
            break;
        at = *open == '(' ? skip_qualifiers(closed) : closed;
    }
    return at;
}

/* Brackets that follow no word stay, as in "(anonymous namespace)", "<T as U>::f" and "p.(*T).f".
 */
static void append_words(spc_buffer *out, const char *at, const char *end)
{
    while (at < end) {
        const char *word = at;
        while (at < end && is_word_character(*at))
            at++;
        if (at == word) {
            spc_buffer_byte(out, (uint8_t)*at++);
            continue;
        }
        if ((size_t)(at - word) == strlen("operator") && spc_starts_with(word, "operator") &&
            at < end)
            at = skip_operator_sign(at);
        spc_buffer_append(out, word, (size_t)(at - word));
        at = skip_arguments(at, end);
    }
}

/* A function without a name goes by its place, so that it stays apart from the others. */
static void append_script_name(spc_buffer *out, const spc_script_name *name)
{
    spc_buffer_append(out, name->function.text, name->function.length);
    if (!name->is_nameless || !name->script.length)
        return;
    const char *slash = memrchr(name->script.text, '/', name->script.length);
    spc_buffer_byte(out, ' ');
    spc_buffer_text(out, slash ? slash + 1 : name->script.text);
}

/*
 * The JVM and .NET write "RESULT CLASS.METHOD(PARAMETERS)", and .NET adds "[TIER]". The JVM numbers
 * the class of a lambda anew in each run.
 */
static bool append_method_name(spc_buffer *out, const char *name)
{
    const char *parameters = strrchr(name, '(');
    if (!parameters || spc_starts_with(name, "RegExp:") ||
        !(spc_ends_with(name, ")") || (spc_ends_with(name, "]") && strstr(parameters, ")["))))
        return false;
    const char *space = memrchr(name, ' ', (size_t)(parameters - name));
    const char *start = space ? space + 1 : name;
    if (start == parameters || (space && !memchr(start, '.', (size_t)(parameters - start))))
        return false;
    const char *lambda = strstr(start, "$$Lambda");
    const char *method = memrchr(start, '.', (size_t)(parameters - start));
    if (lambda && method && lambda < method) {
        spc_buffer_append(out, start, (size_t)(lambda - start) + strlen("$$Lambda"));
        start = method;
    }
    spc_buffer_append(out, start, (size_t)(parameters - start));
    return true;
}

void spc_append_short_name(spc_buffer *out, const char *name, spc_frame_kind kind, const char *file)
{
    spc_script_name script;
    if (kind == SPC_FRAME_NATIVE || kind == SPC_FRAME_KERNEL) {
        const char *end = name + strlen(name);
        for (const char *shorter; (shorter = drop_suffix(name, end, spc_ends_with(file, ".go")));)
            end = shorter;
        append_words(out, name, end);
    } else if (kind == SPC_FRAME_JIT && spc_script_name_parse(name, &script)) {
        append_script_name(out, &script);
    } else if (kind != SPC_FRAME_JIT || !append_method_name(out, name)) {
        spc_buffer_text(out, name);
    }
}

/* Returns the end of the name without a final "-1.2.3", or a hash in that place. */
static const char *drop_version(const char *start, const char *end)
{
    const char *version = skip_back(start, end, HEX_DIGITS);
    if (end - version != HASH_LENGTH) {
        version = skip_back(start, end, DIGITS ".");
        if (!memchr(version, '.', (size_t)(end - version)))
            return end;
    }
    const char *dash = find_suffix(start, version, "-");
    return dash ? dash : end;
}

/* Returns where a dotted number or Python's ABI tag begins, or `end`. */
static const char *find_dotted_version(const char *start, const char *end)
{
    for (const char *at = start + 1; at < end; at++)
        if (*at == '.' && (strspn(at + 1, DIGITS) || spc_starts_with(at, ".cpython-") ||
                           spc_starts_with(at, ".pypy") || spc_starts_with(at, ".abi3.")))
            return at;
    return end;
}

/* Drops the version before ".so", as in "libpython3.11", "libLLVM-14" and "libz-1a2b3c4d.1". */
static const char *drop_library_version(const char *start, const char *end)
{
    end = find_dotted_version(start, end);
    while (!find_suffix(start, end, "x86-64")) {
        const char *part = skip_back(start, end, HEX_DIGITS);
        if (end - part != HASH_LENGTH && end - part != WHEEL_HASH_LENGTH)
            part = skip_back(start, end, DIGITS);
        const char *dash = part < end ? find_suffix(start, part, "-") : NULL;
        if (!dash)
            break;
        end = dash;
    }
    return end;
}

void spc_append_module_name(spc_buffer *out, const spc_module_def *module)
{
    if (module->kind >= SPC_MODULE_ANONYMOUS) {
        spc_buffer_text(out, "[jit]");
        return;
    }
    const char *name = spc_base_name(module->path), *end = name + strlen(name);
    const char *extension = find_suffix(name, skip_back(name, end, DIGITS "."), ".so");
    if (module->kind == SPC_MODULE_FILE)
        end = extension ? drop_library_version(name, extension) : drop_version(name, end);
    spc_buffer_clean_text(out, name, (size_t)(end - name));
    if (module->kind == SPC_MODULE_FILE && extension)
        spc_buffer_text(out, ".so");
}
