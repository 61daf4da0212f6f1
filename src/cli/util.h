/* Memory and text for the command. When memory runs out, these say so and exit. */
#ifndef CLI_UTIL_H
#define CLI_UTIL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Exit statuses. */
enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_STRICT = 3,
    STATUS_SLOWER = 4
};

_Noreturn void die_of_no_memory(void);

/* Returns `count` zeroed items. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t item_size);

/* Returns `items`, moved if need be, with room for item `index`. New items are zeroed. */
__attribute__((returns_nonnull)) void *reach(void *items, size_t *capacity, size_t index,
                                             size_t item_size);

/* These return a string that the caller frees. */
__attribute__((returns_nonnull)) PRINTF(1, 2) char *format_text(const char *format, ...);
PRINTF(1, 0) char *format_arguments(const char *format, va_list arguments);

/* Strings that the list owns. All zeros is an empty one. */
typedef struct text_list {
    char **items;
    size_t count;
    size_t capacity;
} text_list;

void list_add(text_list *list, const char *text);
void list_add_split(text_list *list, const char *text, char separator);
bool list_holds(const text_list *list, const char *text);
void list_free(text_list *list);

/* Text that is gathered in memory. All zeros is an empty one. */
typedef struct text_buffer {
    char *data;
    size_t size;
    size_t capacity;
} text_buffer;

void put_bytes(text_buffer *out, const char *bytes, size_t size);
PRINTF(2, 3) void put(text_buffer *out, const char *format, ...);

/* Like put(), as one line of UTF-8 that is safe on a terminal, whatever the arguments hold. */
PRINTF(2, 3) void put_line(text_buffer *out, const char *format, ...);

void buffer_free(text_buffer *buffer);

/* Writes all the bytes. Returns 0 or an errno value. */
int write_all(int fd, const char *bytes, size_t size);

/* Returns the length of the printable UTF-8 character that starts `text`, or 0 if none does. */
size_t printable_length(const char *text);

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool same_text(const char *a, const char *b);
bool has_suffix(const char *text, const char *suffix);
const char *base_name(const char *path);

/* A number as people read it. */
typedef struct figure {
    char text[48];
} figure;

figure count_figure(uint64_t count);                /* "12,345" */
figure size_figure(uint64_t bytes);                 /* "1.2 MB" */
figure time_figure(uint64_t nanoseconds);           /* "930 ms" */
figure share_figure(uint64_t part, uint64_t whole); /* "99.4%", rounded down. */

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
