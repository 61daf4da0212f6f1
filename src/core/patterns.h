/* POSIX extended regular expressions. They match bytes, whatever the application's locale is. */
#ifndef SPC_CORE_PATTERNS_H
#define SPC_CORE_PATTERNS_H

#include "core/options.h"

/* A list of expressions. NULL is the empty list, which matches nothing. */
typedef struct spc_patterns spc_patterns;

/* The list must outlive the result. A bad expression is an SPC_ERROR_ARGUMENT that names it. */
spc_error *spc_patterns_create(const spc_text_list *expressions, const char *option,
                               spc_patterns **out);

/* Accepts NULL. */
void spc_patterns_destroy(spc_patterns *patterns);

/*
 * Sets `matches` to whether any of the expressions matches a part of `text`, or equals it: a name
 * such as "app+0x1f0" is often copied from a report.
 */
spc_error *spc_patterns_match(const spc_patterns *patterns, const char *text, bool *matches);

#endif
