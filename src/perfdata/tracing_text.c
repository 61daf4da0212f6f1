#include "perfdata/tracing_text.h"

#define DIGITS "0123456789"
#define WORD DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

enum {
    MAX_LINE = 1024,
    MAX_FIELD_LINES = 1024
};

bool spc_cursor_skip_text(spc_cursor *cursor, const char *text)
{
    size_t length = strlen(text);
    return spc_cursor_left(cursor) >= length && memcmp(cursor->at, text, length) == 0 &&
           spc_cursor_bytes(cursor, length);
}

/* Steps over the characters that are in `set`, or that are not, and returns them. */
static spc_cursor take_run(spc_cursor *cursor, const char *set, bool is_in_set)
{
    size_t length = 0;
    while (length < spc_cursor_left(cursor) &&
           (cursor->at[length] && strchr(set, cursor->at[length])) == is_in_set)
        length++;
    return spc_cursor_take(cursor, length);
}

static void copy(spc_buffer *out, spc_cursor text)
{
    spc_buffer_append(out, text.at, spc_cursor_left(&text));
}

static bool skip_number(spc_cursor *cursor, const char *label, uint64_t *value)
{
    if (!spc_cursor_skip_text(cursor, label))
        return false;
    spc_cursor digits = take_run(cursor, DIGITS, true);
    size_t count = spc_cursor_left(&digits);
    for (*value = 0; spc_cursor_left(&digits);)
        *value = *value * 10 + (uint64_t)(spc_cursor_u8(&digits) - '0');
    return count > 0 && count < 10;
}

/* Kernels built with clang tag pointers with attributes. */
static void skip_parentheses(spc_cursor *text)
{
    for (int depth = 0; spc_cursor_left(text) && (depth > 0 || *text->at == '(');) {
        uint8_t character = spc_cursor_u8(text);
        depth += (character == '(') - (character == ')');
    }
}

/* Copies "TYPE NAME", "TYPE NAME[COUNT]" or "__data_loc TYPE[] NAME". */
static bool copy_declaration(spc_cursor text, spc_buffer *out)
{
    unsigned words = 0;
    bool ends_in_word = false;
    for (take_run(&text, " ", true); spc_cursor_left(&text); take_run(&text, " ", true)) {
        spc_cursor word = take_run(&text, WORD, true), rest = word;
        if (spc_cursor_skip_text(&rest, "__attribute__")) {
            skip_parentheses(&text);
        } else if (spc_cursor_left(&word)) {
            spc_buffer_text(out, words++ ? " " : "");
            copy(out, word);
            ends_in_word = true;
        } else if (words && spc_cursor_skip_text(&text, "*")) {
            spc_buffer_text(out, " *");
            ends_in_word = false;
        } else {
            break;
        }
    }
    if (words < 2 || !ends_in_word || !spc_cursor_skip_text(&text, "["))
        return words >= 2 && ends_in_word && !spc_cursor_left(&text);
    spc_cursor count = take_run(&text, DIGITS, true);
    bool is_number = spc_cursor_left(&count) < 10 && spc_cursor_skip_text(&text, "]");
    spc_buffer_text(out, "[");
    if (is_number)
        copy(out, count);
    spc_buffer_text(out, "]");
    if (!is_number || !spc_cursor_skip_text(&text, " "))
        return true;
    spc_cursor name = take_run(&text, WORD, true);
    spc_buffer_text(out, " ");
    copy(out, name);
    return spc_cursor_left(&name) && !spc_cursor_left(&text);
}

static bool copy_field(spc_cursor line, spc_buffer *out)
{
    uint64_t number;
    if (spc_cursor_left(&line) > MAX_LINE || !spc_cursor_skip_text(&line, "\tfield:"))
        return false;
    spc_buffer_text(out, "\tfield:");
    if (!copy_declaration(take_run(&line, ";", false), out))
        return false;
    copy(out, line);
    spc_buffer_text(out, "\n");
    if (!skip_number(&line, ";\toffset:", &number) || !skip_number(&line, ";\tsize:", &number))
        return false;
    if (spc_cursor_left(&line) > 1 && !skip_number(&line, ";\tsigned:", &number))
        return false;
    return spc_cursor_skip_text(&line, ";") && !spc_cursor_left(&line);
}

/* Copies the fields up to an empty line. One that is malformed is left out. */
static bool copy_fields(spc_cursor *format, spc_buffer *out)
{
    for (unsigned count = 0; count < MAX_FIELD_LINES; count++) {
        spc_cursor line = take_run(format, "\n", false);
        if (!spc_cursor_skip_text(format, "\n"))
            return false;
        if (!spc_cursor_left(&line)) {
            spc_buffer_text(out, "\n");
            return true;
        }
        size_t size = out->size;
        if (!copy_field(line, out))
            out->size = size;
    }
    return false;
}

bool spc_tracing_copy_layout(spc_cursor format, spc_buffer *out, uint64_t *id)
{
    const uint8_t *start = format.at;
    if (!spc_cursor_skip_text(&format, "name: "))
        return false;
    spc_cursor name = take_run(&format, WORD, true);
    if (!spc_cursor_left(&name) || !skip_number(&format, "\nID: ", id) ||
        !spc_cursor_skip_text(&format, "\nformat:\n"))
        return false;
    out->size = 0;
    spc_buffer_append(out, start, (size_t)(format.at - start));
    /* The fields that all tracepoints have come first, then its own. */
    for (int group = 0; group < 2; group++)
        if (!copy_fields(&format, out))
            return false;
    spc_buffer_text(out, "print fmt: \"\"\n");
    return true;
}
