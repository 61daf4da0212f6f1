#include "util.h"

#include "signals.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void die_of_no_memory(void)
{
    static const char message[] = "spconvert: out of memory\n";
    write_all(STDERR_FILENO, message, sizeof message - 1);
    signals_await_writers();
    _exit(STATUS_FAILED);
}

void *allocate(size_t count, size_t item_size)
{
    void *items = calloc(count ? count : 1, item_size);
    if (!items)
        die_of_no_memory();
    return items;
}

void *reach(void *items, size_t *capacity, size_t index, size_t item_size)
{
    if (items && index < *capacity)
        return items;
    size_t wanted = index + index / 2 + 16;
    char *grown = wanted > index ? reallocarray(items, wanted, item_size) : NULL;
    if (!grown)
        die_of_no_memory();
    memset(grown + *capacity * item_size, 0, (wanted - *capacity) * item_size);
    *capacity = wanted;
    return grown;
}

char *format_arguments(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        die_of_no_memory();
    return text;
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    return text;
}

static void list_add_part(text_list *list, const char *text, size_t length)
{
    list->items = reach(list->items, &list->capacity, list->count, sizeof *list->items);
    list->items[list->count++] = memcpy(allocate(length + 1, 1), text, length);
}

void list_add(text_list *list, const char *text)
{
    list_add_part(list, text, strlen(text));
}

void list_add_split(text_list *list, const char *text, char separator)
{
    for (const char *end; (end = strchr(text, separator)); text = end + 1)
        list_add_part(list, text, (size_t)(end - text));
    list_add(list, text);
}

bool list_holds(const text_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (same_text(list->items[i], text))
            return true;
    return false;
}

void list_free(text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (text_list){0};
}

/* The zeros that reach() leaves keep the text terminated. */
void put_bytes(text_buffer *out, const char *bytes, size_t size)
{
    out->data = reach(out->data, &out->capacity, out->size + size, 1);
    if (size)
        memcpy(out->data + out->size, bytes, size);
    out->size += size;
}

void put(text_buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    put_bytes(out, text, strlen(text));
    free(text);
}

void put_line(text_buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    for (const char *at = text; *at;) {
        size_t length = printable_length(at);
        if (length)
            put_bytes(out, at, length);
        else
            put(out, REPLACEMENT_CHARACTER);
        at += length ? length : 1;
    }
    put_bytes(out, "\n", 1);
    free(text);
}

void buffer_free(text_buffer *buffer)
{
    free(buffer->data);
    *buffer = (text_buffer){0};
}

int write_all(int fd, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

/* Line ends, and what changes the direction of writing: U+200E, 200F, 2028 to 202E, 2066 to 2069.
 */
static bool rearranges_text(const unsigned char *bytes)
{
    unsigned code = bytes[0] == 0xe2 ? 0x2000 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU) : 0;
    return code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t printable_length(const char *text)
{
    /* The second byte's range rules out C1 controls, overlong forms, surrogates and excess. */
    static const struct {
        unsigned char last_lead, length, low, high;
    } forms[] = {{0xc1, 0, 0x00, 0xff}, {0xc2, 2, 0xa0, 0xbf}, {0xdf, 2, 0x80, 0xbf},
                 {0xe0, 3, 0xa0, 0xbf}, {0xec, 3, 0x80, 0xbf}, {0xed, 3, 0x80, 0x9f},
                 {0xef, 3, 0x80, 0xbf}, {0xf0, 4, 0x90, 0xbf}, {0xf3, 4, 0x80, 0xbf},
                 {0xf4, 4, 0x80, 0x8f}, {0xff, 0, 0x00, 0xff}};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x7f)
        return bytes[0] >= ' ';
    size_t form = 0;
    while (bytes[0] > forms[form].last_lead)
        form++;
    if (bytes[1] < forms[form].low || bytes[1] > forms[form].high)
        return 0;
    for (size_t i = 2; i < forms[form].length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return rearranges_text(bytes) ? 0 : forms[form].length;
}

bool same_text(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool has_suffix(const char *text, const char *suffix)
{
    const char *end = strchr(text, '\0');
    return (size_t)(end - text) >= strlen(suffix) && same_text(end - strlen(suffix), suffix);
}

const char *base_name(const char *path)
{
    const char *last = strrchr(path, '/');
    return last ? last + 1 : path;
}

figure count_figure(uint64_t count)
{
    char digits[24];
    figure result = {{0}};
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

/* Three digits, in the largest of four units that are a thousand apart. */
static figure scaled_figure(uint64_t count, const char *const units[4])
{
    double value = (double)count;
    size_t unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    figure result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

figure size_figure(uint64_t bytes)
{
    return scaled_figure(bytes, (const char *const[]){"bytes", "kB", "MB", "GB"});
}

figure time_figure(uint64_t nanoseconds)
{
    return scaled_figure(nanoseconds, (const char *const[]){"ns", "us", "ms", "s"});
}

figure share_figure(uint64_t part, uint64_t whole)
{
    figure result = {"100%"};
    if (part < whole || !whole) {
        unsigned tenths = whole ? (unsigned)((double)part * 1000 / (double)whole) : 0;
        snprintf(result.text, sizeof result.text, "%u.%u%%", tenths / 10, tenths % 10);
    }
    return result;
}
