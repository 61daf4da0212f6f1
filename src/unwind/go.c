#include "unwind/go.h"

#include "base/text.h"
#include "binaries/symtab.h"

/* These set the stack pointer. Their callers are on a stack that perf did not copy. */
static const char *const stack_switchers[] = {
    "gogo",
    "runtime.asmcgocall",
    "runtime.asmcgocall_no_g",
    "runtime.callCgoMmap",
    "runtime.callCgoMunmap",
    "runtime.callCgoSigaction",
    "runtime.cgocallback",
    "runtime.morestack",
    "runtime.nanotime1",
    "runtime.sigfwd",
    "runtime.switchToCrashStack0",
    "runtime.systemstack",
    "runtime.vgetrandom1",
    "runtime.walltime",
};

/* The linker may add a suffix to a function written in assembly. */
static bool is_function(const char *symbol, const char *name)
{
    if (!spc_starts_with(symbol, name))
        return false;
    const char *suffix = symbol + strlen(name);
    return !*suffix || strcmp(suffix, ".abi0") == 0;
}

spc_error *spc_go_amend_rule(spc_binary *binary, uint64_t address, spc_rule *rule)
{
    rule->ends_at_zero = true;
    const spc_symtab *table = NULL;
    SPC_TRY(spc_error_keep_fatal(spc_binary_symbols(binary, &table)));
    const spc_span *function = table ? spc_spans_find(&table->symbols, address) : NULL;
    if (!function)
        return NULL;
    const char *symbol = spc_symtab_name(table, function);
    /* The first starts the program. The second leaves its goroutine for the scheduler. */
    if (is_function(symbol, "runtime.rt0_go") || is_function(symbol, "runtime.mcall"))
        rule->kind = SPC_RULE_OUTERMOST;
    for (size_t i = 0; i < SPC_COUNT(stack_switchers); i++)
        if (is_function(symbol, stack_switchers[i]))
            rule->kind = SPC_RULE_BAD_INFO;
    return NULL;
}
