#include "symbols/demangle.h"

#ifdef HAVE_LIBIBERTY

#include "base/text.h"
#include "spool/model.h"

/* Otherwise libiberty.h declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <setjmp.h>

/*
 * libiberty refuses C++ names over 1,024 bytes, which templates often exceed, unless its own limit
 * is lifted. It then takes up to about 200 bytes of stack for each byte of the name.
 */
#define MAX_MANGLED_LENGTH 16384

typedef int demangler(const char *name, int options, demangle_callbackref receive, void *data);

struct output {
    spc_buffer *buffer;
    size_t start;
    jmp_buf escape;
};

static void receive(const char *text, size_t length, void *data)
{
    struct output *output = data;
    /* Back references let a short name expand exponentially, and there is no other way to stop. */
    if (output->buffer->failed || output->buffer->size - output->start + length > SPC_MAX_TEXT)
        longjmp(output->escape, 1);
    spc_buffer_append(output->buffer, text, length);
}

static bool attempt(demangler *demangle, const char *name, int options, spc_buffer *out)
{
    struct output output = {.buffer = out, .start = out->size};
    if (setjmp(output.escape) == 0) {
        if (demangle(name, options, receive, &output) && out->size > output.start)
            return true;
    }
    out->size = output.start;
    return false;
}

bool spc_demangle(const char *name, spc_buffer *out)
{
    if (!spc_starts_with(name, "_Z") && !spc_starts_with(name, "_R"))
        return false;
    size_t length = strcspn(name, "@"); /* Before "@plt". */
    if (length > MAX_MANGLED_LENGTH)
        return false;
    char mangled[MAX_MANGLED_LENGTH + 1];
    memcpy(mangled, name, length);
    mangled[length] = '\0';
    /* Rust first: its legacy names are valid C++ too, but would keep their escapes and hash. */
    if (!attempt(rust_demangle_callback, mangled, DMGL_NO_OPTS, out) &&
        !attempt(cplus_demangle_v3_callback, mangled,
                 DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, out))
        return false;
    spc_buffer_text(out, name + length);
    return true;
}

#else

bool spc_demangle(const char *name, spc_buffer *out)
{
    (void)name;
    (void)out;
    return false;
}

#endif
