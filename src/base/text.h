/* Small string tools. */
#ifndef SPC_BASE_TEXT_H
#define SPC_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct spc_text {
    const char *start; /* Not terminated. */
    size_t length;
} spc_text;

/* The room that spc_text_clean() needs for `length` bytes. */
#define SPC_CLEAN_SIZE(length) (3 * (size_t)(length) + 1)

/*
 * Copies text from a file as terminated, valid UTF-8 that is safe on a terminal: tabs and line
 * ends become spaces. Invalid bytes, other control characters, and those that are invisible or
 * change the direction of writing become U+FFFD. Returns the new length.
 */
size_t spc_text_clean(const char *text, size_t length, char *out);

bool spc_text_is_utf8(const char *text, size_t length);

/* Writes 2 * size digits and a terminator. */
void spc_text_hex(const uint8_t *bytes, size_t size, char *out);

static inline bool spc_text_is(spc_text text, const char *word)
{
    return strlen(word) == text.length && memcmp(word, text.start, text.length) == 0;
}

static inline bool spc_text_is_one_of(spc_text text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (spc_text_is(text, words[i]))
            return true;
    return false;
}

static inline bool spc_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool spc_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *spc_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#endif
