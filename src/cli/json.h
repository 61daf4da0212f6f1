/* JSON for the report. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "util.h"

/* Writes the JSON text that comes before a string, then the string. NULL is null. */
void put_string(text_buffer *out, const char *before, const char *text);

#endif
