/*
 * Follows the instructions from an address to the function's return, or to a call whose table entry
 * then leads there. Compiled code has the same frame at an address however it got there, so any one
 * path will do.
 */
#include "unwind/arch/arm/arm.h"

enum {
    MAX_STEPS = 4096,
    MAX_FORKS = 16,
    MAX_TARGETS = 128
};

struct path {
    spc_arm_state state;
    uint32_t address;
    unsigned conditionals_left; /* In a Thumb IT block. */
    /* It has passed over a conditional change of the stack, which a branch's condition may share.
     */
    bool has_skipped;
    bool has_popped_link;
    bool has_passed_call;
};

struct search {
    const spc_arm_code *code;
    struct path forks[MAX_FORKS];
    uint32_t targets[MAX_TARGETS];
    unsigned fork_count, target_count, steps;
    bool may_pass_calls;
    bool is_solved;
    /* A path that has passed a call may have strayed, so all such paths must agree. */
    bool has_candidate, has_conflict;
    spc_rule_draft candidate;
    bool has_seen_exit; /* Some path has changed the stack, or left for an unknown place. */
};

/* Most instructions are not decoded, so only these can be trusted to hold an address still. */
static bool is_frame_register(unsigned number)
{
    return number == SPC_ARM_SP || number == SPC_ARM_THUMB_FP || number == SPC_ARM_FP;
}

static void finish(struct search *search, const struct path *path)
{
    spc_rule_draft draft;
    search->has_seen_exit = true;
    if (path->state.registers[SPC_ARM_SP].is_loaded || !spc_arm_state_to_rule(&path->state, &draft))
        return;
    draft.rule.is_inferred = path->has_passed_call;
    search->is_solved = !path->has_passed_call;
    const spc_rule *earlier = &search->candidate.rule;
    if (search->has_candidate && !search->is_solved)
        search->has_conflict |= earlier->cfa_register == draft.rule.cfa_register &&
                                earlier->cfa_offset != draft.rule.cfa_offset;
    else
        search->candidate = draft;
    search->has_candidate = true;
}

static void return_by_link(struct search *search, struct path *path)
{
    path->state.registers[SPC_ARM_PC] = path->state.registers[SPC_ARM_LR];
    finish(search, path);
}

/* These return whether the path goes on. */
static bool jump(struct search *search, struct path *path, uint32_t target)
{
    if (search->code->is_stub(search->code->context, target)) {
        return_by_link(search, path);
        return false;
    }
    for (unsigned i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count == MAX_TARGETS) {
        search->has_seen_exit = true;
        return false;
    }
    path->address = search->targets[search->target_count++] = target;
    path->conditionals_left = 0;
    return true;
}

static bool run_set(struct search *search, struct path *path, const spc_arm_instruction *set)
{
    spc_arm_value *registers = path->state.registers;
    if (set->target == SPC_ARM_PC) {
        /* A jump elsewhere is a switch or a tail call. Only the latter follows an epilogue. */
        if ((set->source == SPC_ARM_LR && !set->offset) || path->has_popped_link)
            return_by_link(search, path);
        search->has_seen_exit = true;
        return false;
    }
    search->has_seen_exit |= set->target == SPC_ARM_SP;
    if (is_frame_register(set->target))
        registers[set->target] = is_frame_register(set->source)
                                     ? spc_arm_add(registers[set->source], set->offset)
                                     : SPC_ARM_UNKNOWN;
    return true;
}

static bool loads_pc(const spc_arm_instruction *transfer)
{
    return transfer->effect == SPC_ARM_LOAD &&
           memchr(transfer->list, SPC_ARM_PC, transfer->list_size);
}

static bool run_transfer(struct search *search, struct path *path,
                         const spc_arm_instruction *transfer)
{
    spc_arm_state *state = &path->state;
    const bool is_on_stack = transfer->source == SPC_ARM_SP;
    const spc_arm_value base = is_on_stack ? state->registers[SPC_ARM_SP] : SPC_ARM_UNKNOWN;
    for (unsigned i = 0; i < transfer->list_size; i++) {
        const spc_arm_value address = spc_arm_add(base, transfer->offset + 4 * i);
        const unsigned number = transfer->list[i];
        if (transfer->effect == SPC_ARM_STORE) {
            spc_arm_store(state, address, state->registers[number]);
            continue;
        }
        state->registers[number] = spc_arm_load(state, address);
        path->has_popped_link |= number == SPC_ARM_LR && is_on_stack && transfer->writeback;
    }
    if (transfer->writeback && is_frame_register(transfer->source)) {
        spc_arm_value *moved = &state->registers[transfer->source];
        *moved = spc_arm_add(*moved, transfer->writeback);
        search->has_seen_exit |= is_on_stack;
    }
    if (loads_pc(transfer))
        finish(search, path);
    return !loads_pc(transfer);
}

/* Without an entry, the path goes on as if the call returned. */
static bool run_call(struct search *search, struct path *path, uint32_t address)
{
    path->state.registers[SPC_ARM_LR] = SPC_ARM_UNKNOWN;
    const spc_arm_entry_result result =
        spc_arm_run_entry(search->code->tables, address, &path->state);
    if (result == SPC_ARM_RETURNED)
        finish(search, path);
    path->has_passed_call = true;
    path->has_popped_link = false;
    return result == SPC_ARM_NO_ENTRY && search->may_pass_calls;
}

static bool run(struct search *search, struct path *path, const spc_arm_instruction *instruction)
{
    const uint32_t address = path->address - instruction->size;
    spc_cursor table;
    switch (instruction->effect) {
    case SPC_ARM_SET:
        return run_set(search, path, instruction);
    case SPC_ARM_LOAD:
    case SPC_ARM_STORE:
        return run_transfer(search, path, instruction);
    case SPC_ARM_BRANCH:
        return jump(search, path, address + instruction->offset);
    case SPC_ARM_SWITCH:
        table = search->code->read(search->code->context, path->address);
        return jump(search, path,
                    path->address + 2 * (uint32_t)spc_cursor_uint(&table, instruction->offset));
    case SPC_ARM_CALL:
        return run_call(search, path, address);
    case SPC_ARM_IF_THEN:
        path->conditionals_left = instruction->offset;
        return true;
    default:
        return instruction->effect == SPC_ARM_NOTHING;
    }
}

/* The path takes every condition as false. One that leaves it starts another path. */
static void pass_over(struct search *search, struct path *path,
                      const spc_arm_instruction *instruction)
{
    const bool sets = instruction->effect == SPC_ARM_SET;
    const bool leaves = instruction->effect == SPC_ARM_BRANCH || loads_pc(instruction) ||
                        (sets && instruction->target == SPC_ARM_PC);
    if (leaves && !path->has_skipped && search->fork_count < MAX_FORKS) {
        struct path *fork = &search->forks[search->fork_count];
        *fork = *path;
        search->fork_count += run(search, fork, instruction);
        return;
    }
    const bool moves_stack = sets ? instruction->target == SPC_ARM_SP
                                  : instruction->writeback && instruction->source == SPC_ARM_SP;
    path->has_skipped |= moves_stack;
    search->has_seen_exit |= leaves || moves_stack;
}

/* After a call that never returns come the function's constants, and then another's prologue. */
static bool has_left_function(const struct path *path, const spc_arm_instruction *instruction)
{
    const bool pushes = instruction->effect == SPC_ARM_STORE && instruction->source == SPC_ARM_SP &&
                        instruction->writeback;
    return path->has_passed_call && (pushes || instruction->looks_like_data);
}

static void follow_path(struct search *search, struct path path)
{
    const spc_arm_code *code = search->code;
    for (bool goes_on = true; goes_on && !search->is_solved;) {
        spc_cursor bytes = code->read(code->context, path.address);
        const spc_arm_instruction instruction =
            code->is_thumb ? spc_thumb_decode(&bytes) : spc_arm_decode(&bytes);
        if (bytes.overrun || has_left_function(&path, &instruction) ||
            ++search->steps > MAX_STEPS) {
            search->has_seen_exit = true;
            return;
        }
        const bool is_conditional = instruction.is_conditional || path.conditionals_left;
        path.conditionals_left -= path.conditionals_left > 0;
        path.address += instruction.size;
        if (is_conditional)
            pass_over(search, &path, &instruction);
        else
            goes_on = run(search, &path, &instruction);
    }
}

static void search_from(struct search *search, uint32_t address, bool may_pass_calls)
{
    struct path *first = &search->forks[0];
    *first = (struct path){.address = address + (address & 1), .has_passed_call = address & 1};
    spc_arm_state_init(&first->state);
    if (first->has_passed_call)
        first->state.registers[SPC_ARM_LR] = SPC_ARM_UNKNOWN;
    search->fork_count = 1;
    search->target_count = search->steps = 0;
    search->may_pass_calls = may_pass_calls;
    search->has_seen_exit = false;
    while (search->fork_count && !search->is_solved)
        follow_path(search, search->forks[--search->fork_count]);
}

void spc_arm_follow(const spc_arm_code *code, uint32_t address, spc_rule_draft *draft)
{
    struct search search = {code};
    spc_arm_state by_entry;
    spc_arm_state_init(&by_entry);
    const spc_arm_entry_result entry = spc_arm_run_entry(code->tables, address, &by_entry);
    const bool is_at_call = address & 1;
    if (!is_at_call && entry != SPC_ARM_LEFT_SIGNAL_FRAME)
        search_from(&search, address, false);
    if (!search.is_solved && entry == SPC_ARM_NO_ENTRY)
        search_from(&search, address, true);
    if (search.is_solved || (search.has_candidate && !search.has_conflict)) {
        *draft = search.candidate;
        draft->rule.saves = draft->saves;
        return;
    }
    if (entry == SPC_ARM_NO_ENTRY)
        return;
    /* At a call the entry holds. So it does in a loop that never ends, which is no prologue. */
    if (search.has_seen_exit)
        spc_draft_init(draft, SPC_RULE_UNKNOWABLE);
    else if (entry == SPC_ARM_BAD_ENTRY || !spc_arm_state_to_rule(&by_entry, draft))
        spc_draft_init(draft, SPC_RULE_BAD_INFO);
}
