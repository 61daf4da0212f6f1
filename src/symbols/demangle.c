#include "symbols/demangle.h"

#include "base/text.h"
#include "spool/model.h"

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* "caml", a module, and a path within it. "__" parts modules, and "$2b" stands for "+". */
static bool demangle_ocaml(const char *name, spc_buffer *out)
{
    if (!spc_starts_with(name, "caml"))
        return false;
    name += strlen("caml");
    if (*name < 'A' || *name > 'Z' || (!strstr(name, "__") && !strpbrk(name, ".$")))
        return false;
    while (*name) {
        int high = *name == '$' ? hex_value(name[1]) : -1;
        int low = high > 0 ? hex_value(name[2]) : -1;
        bool is_dot = spc_starts_with(name, "__");
        spc_buffer_byte(out, (uint8_t)(low >= 0 ? high * 16 + low : is_dot ? '.' : *name));
        name += low >= 0 ? 3 : is_dot ? 2 : 1;
    }
    return true;
}

#ifdef HAVE_LIBIBERTY

/* Otherwise libiberty.h declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>

/*
 * libiberty refuses C++ names over 1,024 bytes, which templates often exceed, unless its own limit
 * is lifted. It then takes up to about 200 bytes of stack for each byte of the name.
 */
#define MAX_MANGLED_LENGTH 16384
#define CPP_OPTIONS (DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT)

/* Bounds the nodes that are searched for packs, times the bytes that are printed. */
#define MAX_SEARCH_WORK ((size_t)1 << 30)

typedef int demangler(const char *name, int options, demangle_callbackref receive, void *data);

enum outcome {
    DEMANGLED,
    FAILED,
    TOO_LONG
};

struct output {
    spc_buffer *buffer;
    size_t start, limit;
    jmp_buf escape;
};

static void receive(const char *text, size_t length, void *data)
{
    struct output *output = data;
    /* Back references let a short name expand exponentially, and there is no other way to stop. */
    if (output->buffer->failed || output->buffer->size - output->start + length > output->limit)
        longjmp(output->escape, 1);
    spc_buffer_append(output->buffer, text, length);
}

static enum outcome attempt(demangler *demangle, const char *name, int options, size_t limit,
                            spc_buffer *out)
{
    struct output output = {out, out->size, limit};
    if (setjmp(output.escape)) {
        out->size = output.start;
        return TOO_LONG;
    }
    if (demangle(name, options, receive, &output) && out->size > output.start)
        return DEMANGLED;
    out->size = output.start;
    return FAILED;
}

/* A parsed name. Back references make it a graph, which printing walks as a tree. */
struct graph {
    const struct demangle_component *first, *end; /* All its nodes lie between these. */
    size_t visited;
    size_t searched; /* Those visited within the expansion of a parameter pack. */
};

static bool is_node(const struct graph *graph, const struct demangle_component *node)
{
    return (uintptr_t)node >= (uintptr_t)graph->first && (uintptr_t)node < (uintptr_t)graph->end;
}

static void visit(struct graph *graph, const struct demangle_component *node, bool is_searched)
{
    if (!is_node(graph, node) || ++graph->visited > SPC_MAX_TEXT)
        return;
    graph->searched += is_searched;
    switch (node->type) {
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
        return;
    case DEMANGLE_COMPONENT_CTOR:
        visit(graph, node->u.s_ctor.name, is_searched);
        return;
    case DEMANGLE_COMPONENT_DTOR:
        visit(graph, node->u.s_dtor.name, is_searched);
        return;
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
        visit(graph, node->u.s_extended_operator.name, is_searched);
        return;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        visit(graph, node->u.s_unary_num.sub, is_searched);
        return;
    default:
        break;
    }
    /* Names, operators and built-in types start with a pointer to something else. */
    if (node->u.s_binary.left && !is_node(graph, node->u.s_binary.left))
        return;
    /* `sizeof...` is a unary operator. */
    is_searched |=
        node->type == DEMANGLE_COMPONENT_PACK_EXPANSION || node->type == DEMANGLE_COMPONENT_UNARY;
    visit(graph, node->u.s_binary.left, is_searched);
    visit(graph, node->u.s_binary.right, is_searched);
}

/*
 * libiberty searches a pack expansion before it prints any of it, so the limit on its output does
 * not stop that. Gives a limit that bounds the searches too, or 0. Returns whether the name parses.
 */
static bool measure(const char *name, size_t *limit, spc_buffer *out)
{
    void *memory = NULL;
    errno = 0;
    const struct demangle_component *root =
        cplus_demangle_v3_components(name, CPP_OPTIONS | DMGL_PARAMS, &memory);
    if (!root) {
        out->failed |= errno == ENOMEM;
        return false;
    }
    struct graph graph = {memory, (struct demangle_component *)memory + 2 * strlen(name)};
    visit(&graph, root, false);
    free(memory);
    *limit = SPC_MIN(SPC_MAX_TEXT, MAX_SEARCH_WORK / (graph.searched + 1));
    if (graph.visited > SPC_MAX_TEXT)
        *limit = 0;
    return true;
}

/* Without a pack, or with too few back references, no search can be long. */
static bool may_search_long(const char *name)
{
    enum {
        FEW_REFERENCES = 32
    };
    size_t references = 0;
    for (const char *at = name; (at = strchr(at, 'S')); at++)
        references += at[1] < 'a';
    return references > FEW_REFERENCES &&
           (strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ") || strstr(name, "sP"));
}

static bool demangle_cpp(const char *name, spc_buffer *out)
{
    size_t limit = SPC_MAX_TEXT;
    if (may_search_long(name) && (!measure(name, &limit, out) || !limit))
        return false;
    enum outcome outcome =
        attempt(cplus_demangle_v3_callback, name, CPP_OPTIONS | DMGL_PARAMS, limit, out);
    /* It cannot print some sound parameter lists. Without them it would accept any ending. */
    if (outcome == FAILED && measure(name, &limit, out) && limit)
        outcome = attempt(cplus_demangle_v3_callback, name, CPP_OPTIONS, limit, out);
    return outcome == DEMANGLED;
}

static bool demangle_cpp_or_rust(const char *name, spc_buffer *out)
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
    if (attempt(rust_demangle_callback, mangled, DMGL_NO_OPTS, SPC_MAX_TEXT, out) != DEMANGLED &&
        !demangle_cpp(mangled, out))
        return false;
    spc_buffer_text(out, name + length);
    return true;
}

#else

static bool demangle_cpp_or_rust(const char *name, spc_buffer *out)
{
    (void)name;
    (void)out;
    return false;
}

#endif

bool spc_demangle(const char *name, spc_buffer *out)
{
    return demangle_cpp_or_rust(name, out) || demangle_ocaml(name, out);
}
