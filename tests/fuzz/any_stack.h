/* Walks arbitrary bytes as a stack, in which most addresses have one given rule. */
#ifndef SPC_FUZZ_ANY_STACK_H
#define SPC_FUZZ_ANY_STACK_H

#include "unwind/unwinder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline spc_error *find_any_site(void *context, uint64_t address, bool is_return_address,
                                       spc_site *site)
{
    const spc_rule *rule = *(const spc_rule **)context;
    const spc_rule *const rules[] = {rule, rule, &spc_rule_no_info, &spc_rule_python_jit, NULL};
    *site = (spc_site){rules[address % SPC_COUNT(rules)], is_return_address, address % 7 == 0};
    return NULL;
}

static inline void unwind_any_stack(const spc_arch *arch, const spc_rule *rule, spc_cursor stack)
{
    const uint64_t top = 0x7000;
    uint32_t frames[16];
    spc_frame_trace trace[SPC_COUNT(frames)];
    spc_unwinder unwinder = {
        .arch = arch,
        .machine = {.stack = stack, .stack_address = top, .word_size = arch->word_size},
        .code_mask = UINT64_MAX,
        .precise_ip = spc_cursor_left(&stack) % 2 ? 0 : top + spc_cursor_left(&stack) % 16,
        .precise_effect = {spc_cursor_left(&stack) / 2 % 4, 5},
        .find_site = find_any_site,
        .context = &rule,
        .frames = frames,
        .trace = trace,
        .capacity = SPC_COUNT(frames)};
    for (unsigned number = 0; number < SPC_MAX_REGISTERS; number++)
        spc_machine_set(&unwinder.machine, number, number == arch->sp ? top : top + 8);
    if (spc_unwind_walk(&unwinder, true) || unwinder.count == 0)
        abort();
}

#endif
