#include "core/warnings.h"

#include <spconvert/spconvert.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *spc_warning_code(uint32_t index)
{
    static const char *const codes[] = {
        SPC_WARN_UNFINISHED_RECORDING,
        SPC_WARN_TRUNCATED_INPUT,
        SPC_WARN_DAMAGED_INPUT,
        SPC_WARN_LOST_RECORDS,
        SPC_WARN_THROTTLED,
        SPC_WARN_NO_TIMESTAMPS,
        SPC_WARN_NO_OFF_CPU,
        SPC_WARN_TRACEPOINT_FORMAT,
        SPC_WARN_NO_CALL_GRAPH,
        SPC_WARN_STACK_COPY_TOO_SMALL,
        SPC_WARN_TRUNCATED_STACKS,
        SPC_WARN_BROKEN_FRAME_POINTERS,
        SPC_WARN_UNSUPPORTED_ARCHITECTURE,
        SPC_WARN_MISSING_MAPPINGS,
        SPC_WARN_MISSING_BINARY,
        SPC_WARN_MISMATCHED_BINARY,
        SPC_WARN_UNVERIFIED_BINARY,
        SPC_WARN_BROKEN_BINARY,
        SPC_WARN_BROKEN_DEBUG_INFO,
        SPC_WARN_MISSING_KERNEL_SYMBOLS,
        SPC_WARN_KERNEL_HIDDEN,
        SPC_WARN_MISSING_JIT_SYMBOLS,
        SPC_WARN_JIT_CLOCK,
        SPC_WARN_LARGE_OUTPUT,
        SPC_WARN_STRIPPED_BINARY,
        SPC_WARN_INTERPRETED_CODE,
        SPC_WARN_DEBUGINFOD,
        SPC_WARN_UNLIKE_RUNS,
        SPC_WARN_INCONCLUSIVE_COMPARISON,
        SPC_WARN_REUSED_JIT_ADDRESSES,
    };
    return index < SPC_COUNT(codes) ? codes[index] : NULL;
}

spc_error *spc_warn(spc_warnings *warnings, const char *code, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return spc_no_memory();
    const char *message = spc_arena_clean_text(&warnings->arena, text, (size_t)length);
    free(text);
    const char *code_copy = spc_arena_clean_text(&warnings->arena, code, strlen(code));
    spc_warning *warning = spc_arena_alloc(&warnings->arena, 1, sizeof *warning);
    if (!message || !code_copy || !warning)
        return spc_no_memory();
    SPC_VEC_EACH (known, &warnings->list)
        if (strcmp((*known)->message, message) == 0)
            return NULL;
    *warning = (spc_warning){code_copy, message};
    return SPC_VEC_PUSH(&warnings->list, warning);
}

void spc_warnings_free(spc_warnings *warnings)
{
    SPC_VEC_FREE(&warnings->list);
    spc_arena_free(&warnings->arena);
}

bool spc_warning_is_of_damage(const spc_warning *warning)
{
    return strcmp(warning->code, SPC_WARN_UNFINISHED_RECORDING) == 0 ||
           strcmp(warning->code, SPC_WARN_TRUNCATED_INPUT) == 0 ||
           strcmp(warning->code, SPC_WARN_DAMAGED_INPUT) == 0;
}

bool spc_warning_means_missing_samples(const spc_warning *warning)
{
    return spc_warning_is_of_damage(warning) && !strstr(warning->message, SPC_LACKS_FEW_RECORDS) &&
           !strstr(warning->message, SPC_LACKS_ONLY_FEATURES);
}
