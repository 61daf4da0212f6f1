#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef spc_no_memory
#undef spc_fail
#undef spc_fail_errno

struct spc_error {
    spc_code code;
    int number;
    const char *message;
};

static const spc_error no_memory = {SPC_ERROR_NO_MEMORY, 0, "out of memory"};

spc_error *spc_no_memory(void)
{
    return (spc_error *)&no_memory;
}

SPC_PRINTF(3, 0)
static spc_error *create(spc_code code, int number, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return spc_no_memory();
    size_t length = strlen(text);
    spc_error *error = malloc(sizeof *error + SPC_CLEAN_SIZE(length));
    if (error) {
        char *message = (char *)(error + 1);
        spc_text_clean(text, length, message);
        *error = (spc_error){code, number, message};
    }
    free(text);
    return error ? error : spc_no_memory();
}

SPC_PRINTF(3, 4)
static spc_error *create_formatted(spc_code code, int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    spc_error *error = create(code, number, format, arguments);
    va_end(arguments);
    return error;
}

spc_error *spc_fail(spc_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    spc_error *error = create(code, 0, format, arguments);
    va_end(arguments);
    return error;
}

spc_error *spc_fail_errno(int number, const char *format, ...)
{
    if (number == ENOMEM)
        return spc_no_memory();
    va_list arguments;
    va_start(arguments, format);
    spc_error *action = create(SPC_ERROR_IO, number, format, arguments);
    va_end(arguments);
    if (action == &no_memory)
        return action;
    char reason[128];
    spc_error *error = create_formatted(SPC_ERROR_IO, number, "%s: %s", action->message,
                                        strerror_r(number, reason, sizeof reason));
    free(action);
    return error;
}

spc_error *spc_error_in(const char *name, spc_error *error)
{
    if (!error || error == &no_memory)
        return error;
    spc_error *named = create_formatted(error->code, error->number, "%s: %s", name, error->message);
    free(error);
    return named;
}

spc_error *spc_error_keep_fatal(spc_error *error)
{
    if (!error || error->code == SPC_ERROR_NO_MEMORY || error->code == SPC_ERROR_CANCELLED)
        return error;
    free(error);
    return NULL;
}

spc_code spc_error_code(const spc_error *error)
{
    return error ? error->code : SPC_OK;
}

const char *spc_code_name(spc_code code)
{
    static const char *const names[] = {
        [SPC_OK] = "ok",
        [SPC_ERROR_NO_MEMORY] = "no-memory",
        [SPC_ERROR_IO] = "io",
        [SPC_ERROR_ARGUMENT] = "argument",
        [SPC_ERROR_UNRECOGNIZED] = "unrecognized",
        [SPC_ERROR_UNSUPPORTED] = "unsupported",
        [SPC_ERROR_CORRUPT] = "corrupt",
        [SPC_ERROR_LIMIT] = "limit",
        [SPC_ERROR_EMPTY] = "empty",
        [SPC_ERROR_CANCELLED] = "cancelled",
    };
    return (size_t)code < SPC_COUNT(names) ? names[code] : "unknown";
}

const char *spc_error_message(const spc_error *error)
{
    return error ? error->message : "";
}

int spc_error_errno(const spc_error *error)
{
    return error ? error->number : 0;
}

void spc_error_destroy(spc_error *error)
{
    if (error != &no_memory)
        free(error);
}
