#include "unwind/go.h"

#include "base/text.h"
#include "binaries/go_table.h"
#include "binaries/symtab.h"

/* mcall leaves its goroutine for good, and runs the scheduler at the top of the thread's stack. */
static const char *const top_frames[] = {"runtime.goexit", "runtime.mcall", "runtime.mstart",
                                         "runtime.rt0_go", NULL};

/* Their callers are on a stack that perf did not copy. Go flags most of them from 1.17 on. */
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
    "runtime.sigtramp",
    "runtime.switchToCrashStack0",
    "runtime.systemstack",
    "runtime.vgetrandom1",
    "runtime.walltime",
    NULL,
};

/* A signal handler makes it look as if the interrupted code had called these. */
static const char *const injected_calls[] = {"runtime.asyncPreempt", "runtime.debugCallV2",
                                             "runtime.sigpanic", "runtime.sigpanic0", NULL};

/* In a symbol table, a function written in assembly may have a suffix. */
static bool is_among(const char *symbol, const char *const *names)
{
    for (; *names; names++) {
        if (!spc_starts_with(symbol, *names))
            continue;
        const char *suffix = symbol + strlen(*names);
        if (!*suffix || strcmp(suffix, ".abi0") == 0)
            return true;
    }
    return false;
}

static bool mark_end_of_stack(const char *name, unsigned flags, spc_rule *rule)
{
    const bool switches = is_among(name, stack_switchers);
    if (is_among(name, top_frames) || ((flags & SPC_GO_TOP_FRAME) && !switches))
        rule->kind = SPC_RULE_OUTERMOST;
    else if (switches || (flags & SPC_GO_WRITES_SP))
        rule->kind = SPC_RULE_STACK_SWITCH;
    else
        return false;
    return true;
}

/* x86 has the return address above the frame. The others save their link at its bottom. */
static void describe_frame(spc_rule_draft *draft, const spc_arch *arch, int32_t frame_size)
{
    spc_rule *rule = &draft->rule;
    const bool has_link = arch->link != SPC_NO_REGISTER;
    const int32_t word = (int32_t)arch->word_size;
    rule->cfa_register = arch->sp;
    rule->cfa_offset = has_link ? frame_size : frame_size + word;
    rule->return_column = has_link ? arch->link : arch->pc;
    rule->ends_at_zero = true;
    if (frame_size || !has_link)
        spc_draft_add_save(draft, rule->return_column, SPC_SAVE_AT_OFFSET,
                           has_link ? -frame_size : -word);
    spc_draft_finish(draft);
}

spc_error *spc_go_make_rule(spc_binary *binary, const spc_arch *arch, uint64_t address,
                            spc_rule_draft *draft)
{
    const spc_go_table *table = NULL;
    spc_go_function function;
    uint32_t frame_size;
    SPC_TRY(spc_error_keep_fatal(spc_binary_go_table(binary, &table)));
    if (!table || !spc_go_find_function(table, address, &function) ||
        mark_end_of_stack(function.name, function.flags, &draft->rule) ||
        !spc_go_sp_delta(table, &function, address, &frame_size) || frame_size > INT32_MAX / 2)
        return NULL;
    describe_frame(draft, arch, (int32_t)frame_size);
    draft->rule.interrupts_caller = is_among(function.name, injected_calls);
    /* There the handler has also pushed the interrupted code's link, which no table says. */
    if (draft->rule.interrupts_caller && arch->link != SPC_NO_REGISTER)
        spc_draft_init(draft, SPC_RULE_UNKNOWABLE);
    return NULL;
}

spc_error *spc_go_amend_rule(spc_binary *binary, uint64_t address, spc_rule *rule)
{
    rule->ends_at_zero = true;
    const spc_symtab *table = NULL;
    SPC_TRY(spc_error_keep_fatal(spc_binary_symbols(binary, &table)));
    const spc_span *function = table ? spc_spans_find(&table->symbols, address) : NULL;
    if (function)
        mark_end_of_stack(spc_symtab_name(table, function), 0, rule);
    return NULL;
}
