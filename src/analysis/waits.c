#include "analysis/waits.h"

#include "base/text.h"

enum role {
    ROLE_SYSTEM, /* The kernel, a marker, a system library or a language's runtime. */
    ROLE_OWN,
    ROLE_WAITS, /* The program's own, with a name that says that it waits. */
    ROLE_HELPER /* Likewise, but its callers say better what is waited for. */
};

#define SEVERAL UINT32_MAX

/* Each is 0 for none, a function plus one, or SEVERAL. */
struct neighbours {
    uint32_t caller;
    uint32_t waiting_callee;
};

struct finder {
    const spc_call_tree *tree;
    /* These have an item for each function. */
    uint8_t *roles;
    struct neighbours *neighbours;
    uint32_t *rows;     /* Its place among the waiters, plus one. */
    uint64_t *heaviest; /* The weight of the stack that its row describes. */
};

/* `list` has a space after each item. */
static bool has_any(const char *text, const char *list, bool anywhere)
{
    for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
        size_t length = (size_t)(end - list);
        if (anywhere ? memmem(text, strlen(text), list, length) != NULL
                     : strncmp(text, list, length) == 0)
            return true;
    }
    return false;
}

static bool is_system_library(const char *module)
{
    return has_any(module,
                   "libc.so libpthread.so librt.so libstdc++.so libc++.so libgcc_s.so libgomp.so "
                   "libomp.so ld-linux ld-musl ld.so ld64.so [vdso] libuv.so libevent libjvm.so "
                   "libnio.so libpython ",
                   false);
}

/* Runtimes that are linked into the program, the C library of a static one included. */
static bool is_runtime_name(const char *name)
{
    static const char *const wrappers[] = {
        "accept",    "accept4", "clock_nanosleep", "connect", "epoll_pwait", "epoll_wait",
        "fdatasync", "fsync",   "nanosleep",       "pause",   "poll",        "ppoll",
        "pread",     "pselect", "pwrite",          "read",    "recv",        "recvfrom",
        "recvmsg",   "select",  "sem_wait",        "send",    "sleep",       "syscall",
        "usleep",    "wait4",   "waitpid",         "write"};
    for (size_t i = 0; i < SPC_COUNT(wrappers); i++)
        if (strcmp(name, wrappers[i]) == 0)
            return true;
    return has_any(name + (*name == '<'),
                   "__ pthread_ std:: core:: alloc:: runtime. runtime/ internal/ syscall. sync. "
                   "time.Sleep java. jdk. sun. ",
                   false);
}

static bool is_in_python_library(const char *file)
{
    return spc_starts_with(file, "<frozen ") ||
           (has_any(file, "/lib/python3 /lib64/python3 ", true) &&
            !has_any(file, "/site-packages/ /dist-packages/ ", true));
}

static enum role role_of(const spc_tree_function *function)
{
    if (function->kind == SPC_FRAME_KERNEL || function->kind == SPC_FRAME_MARKER)
        return ROLE_SYSTEM;
    if (function->kind == SPC_FRAME_PYTHON
            ? is_in_python_library(function->file)
            : is_system_library(function->module) || is_runtime_name(function->bare_name))
        return ROLE_SYSTEM;
    return has_any(function->bare_name, "wait Wait sleep Sleep park Park futex Futex Semaphore ",
                   true)
               ? ROLE_WAITS
               : ROLE_OWN;
}

static void meet(uint32_t *neighbour, uint32_t function)
{
    *neighbour = !*neighbour || *neighbour == function + 1 ? function + 1 : SEVERAL;
}

static void find_neighbours(const struct finder *finder, bool *has_weight)
{
    const spc_call_tree *tree = finder->tree;
    for (size_t i = tree->nodes.count; i--;) {
        const spc_tree_node *node = &tree->nodes.items[i];
        if (!(has_weight[i] || tree->self_weights[i]) || node->parent == SPC_NONE)
            continue;
        has_weight[node->parent] = true;
        const uint32_t caller = tree->nodes.items[node->parent].function;
        if (finder->roles[node->function] != ROLE_WAITS || caller == node->function ||
            finder->roles[caller] == ROLE_SYSTEM)
            continue;
        meet(&finder->neighbours[node->function].caller, caller);
        meet(&finder->neighbours[caller].waiting_callee, node->function);
    }
}

/* Several functions call it, or it is all that a function such as WaitOnLock waits in. */
static bool is_helper(const struct finder *finder, uint32_t function)
{
    const uint32_t caller = finder->neighbours[function].caller;
    if (!caller || caller == SEVERAL)
        return caller == SEVERAL;
    return finder->roles[caller - 1] != ROLE_OWN &&
           finder->neighbours[caller - 1].waiting_callee == function + 1;
}

static void assign_roles(const struct finder *finder, bool *has_weight)
{
    const spc_call_tree *tree = finder->tree;
    for (size_t i = 0; i < tree->functions.count; i++)
        finder->roles[i] = role_of(&tree->functions.items[i]);
    find_neighbours(finder, has_weight);
    for (uint32_t i = 0; i < tree->functions.count; i++)
        if (is_helper(finder, i))
            finder->roles[i] = ROLE_HELPER;
}

/* Under Python, the waiter is Python code, and not the built-in function that it called. */
static uint32_t skip_to_python(const spc_call_tree *tree, uint32_t leaf)
{
    for (uint32_t at = leaf; at != SPC_NONE; at = tree->nodes.items[at].parent)
        if (tree->functions.items[tree->nodes.items[at].function].kind == SPC_FRAME_PYTHON)
            return at;
    return leaf;
}

/* Without code of the program's own, the innermost user code has to do, or else the kernel's. */
static uint32_t choose_waiter(const struct finder *finder, uint32_t leaf)
{
    const spc_call_tree *tree = finder->tree;
    uint32_t at = skip_to_python(tree, leaf), chosen = at;
    const bool is_python =
        tree->functions.items[tree->nodes.items[at].function].kind == SPC_FRAME_PYTHON;
    enum {
        FOUND_NOTHING,
        FOUND_KERNEL,
        FOUND_USER,
        FOUND_HELPER,
        FOUND_OWN
    } found = FOUND_NOTHING;
    for (; at != SPC_NONE; at = tree->nodes.items[at].parent) {
        uint32_t function = tree->nodes.items[at].function;
        spc_frame_kind kind = tree->functions.items[function].kind;
        if (is_python && kind != SPC_FRAME_PYTHON)
            continue;
        enum role role = finder->roles[function];
        unsigned level = kind == SPC_FRAME_MARKER   ? FOUND_NOTHING
                         : kind == SPC_FRAME_KERNEL ? FOUND_KERNEL
                         : role == ROLE_SYSTEM      ? FOUND_USER
                         : role == ROLE_HELPER      ? FOUND_HELPER
                                                    : FOUND_OWN;
        if (level > found || level == FOUND_HELPER) {
            chosen = at;
            found = level;
        }
        if (role == ROLE_OWN)
            break;
    }
    return chosen;
}

/* The way into the kernel, which is the same for every system call or fault. */
static bool is_entry_stub(const spc_tree_function *function)
{
    return function->kind == SPC_FRAME_KERNEL &&
           has_any(function->bare_name,
                   "entry_ asm_ do_syscall_ do_fast_syscall_ __do_fast_syscall_ do_int80_ "
                   "do_SYSENTER_ x64_sys_call ia32_sys_call el0_ el0t_ do_el0_ invoke_syscall "
                   "__invoke_syscall system_call __do_syscall do_trap_ecall_ handle_exception "
                   "ret_from_ ",
                   false);
}

/* The outermost function below `waiter` that is no entry stub, or SPC_NONE. */
static uint32_t find_call(const spc_call_tree *tree, uint32_t waiter, uint32_t leaf)
{
    uint32_t call = SPC_NONE;
    for (uint32_t node = leaf; node != waiter; node = tree->nodes.items[node].parent) {
        uint32_t index = tree->nodes.items[node].function;
        const spc_tree_function *function = &tree->functions.items[index];
        if (!is_entry_stub(function))
            call = function->kind == SPC_FRAME_MARKER ? SPC_NONE : index;
    }
    return call;
}

static void describe_stack(const spc_call_tree *tree, uint32_t node, uint32_t leaf,
                           spc_waiter *waiter)
{
    const spc_tree_node *nodes = tree->nodes.items;
    waiter->call = find_call(tree, node, leaf);
    for (size_t i = 0; i < SPC_WAIT_CALLERS; i++) {
        node = node == SPC_NONE ? SPC_NONE : nodes[node].parent;
        waiter->callers[i] = node == SPC_NONE ? SPC_NONE : nodes[node].function;
    }
}

static spc_error *charge(const struct finder *finder, uint32_t leaf, spc_waiters *waiters)
{
    const spc_call_tree *tree = finder->tree;
    const spc_tree_node *node = &tree->nodes.items[leaf];
    const uint64_t weight = tree->self_weights[leaf];
    uint32_t chosen = choose_waiter(finder, leaf);
    uint32_t function = tree->nodes.items[chosen].function;
    if (!finder->rows[function]) {
        SPC_TRY(SPC_VEC_PUSH(waiters, (spc_waiter){function}));
        finder->rows[function] = (uint32_t)waiters->count;
    }
    spc_waiter *waiter = &waiters->items[finder->rows[function] - 1];
    spc_total_add(&waiter->weight, weight);
    if (strcmp(tree->functions.items[node->function].name, "[preempted]") == 0)
        spc_total_add(&waiter->preempted, weight);
    if (weight > finder->heaviest[function]) {
        finder->heaviest[function] = weight;
        describe_stack(tree, chosen, leaf, waiter);
    }
    return NULL;
}

static int compare_waiters(const void *left, const void *right)
{
    const spc_waiter *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

static spc_error *finder_init(struct finder *finder, const spc_call_tree *tree)
{
    size_t count = tree->functions.count + 1;
    *finder = (struct finder){tree, calloc(count, sizeof(uint8_t)),
                              calloc(count, sizeof(struct neighbours)),
                              calloc(count, sizeof(uint32_t)), calloc(count, sizeof(uint64_t))};
    if (!finder->roles || !finder->neighbours || !finder->rows || !finder->heaviest)
        return spc_no_memory();
    bool *has_weight = calloc(tree->nodes.count + 1, sizeof *has_weight);
    if (!has_weight)
        return spc_no_memory();
    assign_roles(finder, has_weight);
    free(has_weight);
    return NULL;
}

static void finder_free(struct finder *finder)
{
    free(finder->roles);
    free(finder->neighbours);
    free(finder->rows);
    free(finder->heaviest);
}

spc_error *spc_find_waiters(const spc_call_tree *tree, spc_waiters *waiters)
{
    struct finder finder;
    spc_error *error = finder_init(&finder, tree);
    for (uint32_t i = 0; !error && i < tree->nodes.count; i++)
        if (tree->self_weights[i])
            error = charge(&finder, i, waiters);
    SPC_VEC_SORT(waiters, compare_waiters);
    finder_free(&finder);
    return error;
}

spc_error *spc_charge_waits(const spc_call_tree *tree, uint32_t **functions)
{
    struct finder finder;
    spc_error *error = finder_init(&finder, tree);
    if (!error && !(*functions = calloc(tree->nodes.count + 1, sizeof **functions)))
        error = spc_no_memory();
    for (uint32_t i = 0; !error && i < tree->nodes.count; i++)
        if (tree->self_weights[i])
            (*functions)[i] = tree->nodes.items[choose_waiter(&finder, i)].function;
    finder_free(&finder);
    return error;
}
