#include "symbols/text_lines.h"

#include "base/buffer.h"
#include "spool/model.h"

#include <errno.h>
#include <unistd.h>

#define READ_SIZE (64 * 1024)

struct reader {
    spc_line_fn *receive;
    void *context;
    spc_buffer pending;
};

uint64_t spc_cursor_hex_field(spc_cursor *line)
{
    static const uint8_t value_plus_one[256] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, /* Decimal digits, */
        ['A'] = 11, 12, 13, 14, 15, 16,              /* capitals */
        ['a'] = 11, 12, 13, 14, 15, 16,              /* and small letters. */
    };
    spc_cursor_skip_blanks(line);
    if (spc_cursor_left(line) > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
        line->at += 2;
    const uint8_t *at = line->at;
    uint64_t value = 0;
    for (; at < line->end && value_plus_one[*at] && !(value >> 60); at++)
        value = value << 4 | (value_plus_one[*at] - 1U);
    if (at == line->at || at == line->end || !spc_is_blank(*at)) {
        spc_cursor_fail(line);
        return 0;
    }
    line->at = at;
    spc_cursor_skip_blanks(line);
    return value;
}

/* Returns the new size of a line that is too long. No UTF-8 character is split. */
static size_t cut_and_mark(uint8_t *line)
{
    static const uint8_t ellipsis[] = {0xe2, 0x80, 0xa6};
    size_t size = SPC_MAX_TEXT - sizeof ellipsis;
    while (size && (line[size] & 0xc0) == 0x80)
        size--;
    memcpy(line + size, ellipsis, sizeof ellipsis);
    return size + sizeof ellipsis;
}

static spc_error *pass_on(struct reader *reader, uint8_t *start, size_t size, bool is_whole)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (size > SPC_MAX_TEXT)
        size = cut_and_mark(start);
    while (size && spc_is_blank(start[size - 1]))
        size--;
    spc_cursor line = spc_cursor_make(start, size, false);
    if (size >= strlen(mark) && memcmp(start, mark, strlen(mark)) == 0)
        spc_cursor_bytes(&line, strlen(mark));
    return size ? reader->receive(reader->context, line, is_whole) : NULL;
}

/* Passes on the lines that end in the newest bytes, and keeps the rest. */
static spc_error *split(struct reader *reader, uint8_t *newest, uint8_t *end)
{
    for (uint8_t *at = newest; (at = memchr(at, '\r', (size_t)(end - at)));)
        *at = '\n';
    uint8_t *start = reader->pending.data;
    for (uint8_t *at = newest; (at = memchr(at, '\n', (size_t)(end - at))); start = ++at)
        SPC_TRY(pass_on(reader, start, (size_t)(at - start), true));
    reader->pending.size = SPC_MIN((size_t)(end - start), SPC_MAX_TEXT + 1);
    memmove(reader->pending.data, start, reader->pending.size);
    return NULL;
}

static spc_error *read_all(struct reader *reader, int fd)
{
    for (;;) {
        uint8_t *room = spc_buffer_room(&reader->pending, READ_SIZE);
        if (!room)
            return spc_no_memory();
        ssize_t got = read(fd, room, READ_SIZE);
        if (got == 0)
            return pass_on(reader, reader->pending.data, reader->pending.size, false);
        if (got > 0)
            SPC_TRY(split(reader, room, room + got));
        else if (errno != EINTR)
            return spc_fail_errno(errno, "cannot read it");
    }
}

spc_error *spc_read_lines(int fd, spc_line_fn *receive, void *context)
{
    struct reader reader = {receive, context};
    spc_error *error = read_all(&reader, fd);
    spc_buffer_free(&reader.pending);
    return error;
}
