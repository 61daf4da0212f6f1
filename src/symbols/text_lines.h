/* Reads the line-based symbol files: perf maps and kallsyms. */
#ifndef SPC_SYMBOLS_TEXT_LINES_H
#define SPC_SYMBOLS_TEXT_LINES_H

#include "base/cursor.h"

/* `is_whole` is false for a last line without an end, which may have been cut. */
typedef spc_error *spc_line_fn(void *context, spc_cursor line, bool is_whole);

/*
 * Passes on each line of a file, without its end, trailing blanks or a byte order mark. LF, CRLF
 * and CR all end a line. One of over SPC_MAX_TEXT bytes is cut, and ends with an ellipsis.
 */
spc_error *spc_read_lines(int fd, spc_line_fn *receive, void *context);

static inline bool spc_is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static inline void spc_cursor_skip_blanks(spc_cursor *line)
{
    while (line->at < line->end && spc_is_blank(*line->at))
        line->at++;
}

/* Reads a hexadecimal number, with or without 0x, and the blanks that must follow it. */
uint64_t spc_cursor_hex_field(spc_cursor *line);

#endif
