#include "import/stacks/builder.h"

#include "import/stacks/chain.h"
#include "import/stacks/known_chains.h"
#include "unwind/chain.h"

enum {
    /* The stacks that `perf record --off-cpu` collects have room for this many frames. */
    OFF_CPU_STACK_LIMIT = 32,
    /* Linux maps nothing below the first page. */
    LOWEST_CODE = 4096,
    LONGEST_CALL = 8
};

/* Nor does any architecture give user space more than 57 bits. */
#define HIGHEST_CODE (UINT64_C(1) << 57)
/* But x86-64 has its vsyscall page here. */
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

spc_error *spc_stack_builder_create(spc_stack_table *table, spc_finder *finder,
                                    spc_stack_builder **out)
{
    spc_stack_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return spc_no_memory();
    builder->sites.finder = finder;
    builder->sites.writer.table = table;
    *out = builder;
    return NULL;
}

void spc_stack_builder_destroy(spc_stack_builder *builder)
{
    if (!builder)
        return;
    spc_table_writer_free(&builder->sites.writer);
    spc_rule_set_free(&builder->sites.jit_rules);
    free(builder->sites.slots);
    free(builder->known_chains);
    free(builder);
}

static bool has_room(spc_stack_builder *stack)
{
    if (SPC_UNLIKELY(stack->count == SPC_MAX_FRAMES))
        stack->unwind = SPC_UNWIND_TOO_DEEP;
    return stack->count < SPC_MAX_FRAMES;
}

static spc_error *add_address(spc_stack_builder *stack, spc_mode mode, uint64_t address,
                              bool is_return_address)
{
    return has_room(stack) ? spc_site_frame(&stack->sites, mode, address, is_return_address,
                                            &stack->frames[stack->count++])
                           : NULL;
}

/* Reads a return address, or 0. One byte after a call site stands for the same instruction. */
static inline uint64_t next_return(const spc_stack_builder *stack, spc_cursor *addresses)
{
    uint64_t address = spc_cursor_u64(addresses);
    return address + (address && stack->request->source->attr.chain_has_call_sites);
}

/*
 * Where code keeps no frame pointer, the kernel follows whatever the register holds, and takes data
 * for return addresses. The chain ends before the first that is no code. That can be told only if
 * the process's mappings are all known, which a sampled address outside them disproves.
 */
static spc_error *look_up_returns(spc_stack_builder *stack, spc_cursor addresses, size_t *in_code)
{
    const spc_stack_table *table = stack->sites.writer.table;
    while (spc_cursor_left(&addresses)) {
        /* A zero is what follows the outermost frame. */
        uint64_t address = next_return(stack, &addresses);
        if (!address)
            continue;
        spc_site site;
        SPC_TRY(spc_site_find(&stack->sites, address, SPC_SITE_RETURN | SPC_SITE_CODE_ONLY, &site));
        *in_code += site.frame != SPC_NONE;
        if (SPC_UNLIKELY(site.frame == SPC_NONE)) {
            bool is_impossible =
                address < LOWEST_CODE || (address >= HIGHEST_CODE && address < VSYSCALL_PAGE);
            bool is_callee_mapped =
                stack->count &&
                spc_table_frame_at(table, stack->frames[stack->count - 1])->key.object;
            const spc_snapshot *memory = stack->sites.memory;
            if (is_impossible ? memory->user.highest_address
                              : memory->is_whole && is_callee_mapped) {
                stack->unwind = SPC_UNWIND_BROKEN_CHAIN;
                return NULL;
            }
            SPC_TRY(spc_site_find(&stack->sites, address, SPC_SITE_RETURN, &site));
        }
        if (!has_room(stack))
            return NULL;
        stack->frames[stack->count++] = site.frame;
    }
    return NULL;
}

/* The outer callers are mostly those of the thread's last chain, and need no looking up. */
static spc_error *add_user_returns(spc_stack_builder *stack, spc_cursor addresses)
{
    const size_t count = spc_cursor_left(&addresses) / 8, start = stack->count;
    size_t in_code = 0, shared = 0;
    if (count > SPC_KEPT_RETURNS || start + count > SPC_MAX_FRAMES)
        return look_up_returns(stack, addresses, &in_code);
    spc_kept_returns *kept = &stack->kept[stack->request->thread % SPC_COUNT(stack->kept)];
    const size_t most =
        kept->version == stack->sites.memory->user.version ? SPC_MIN(kept->count, count) : 0;
    while (shared < most && memcmp(addresses.at + 8 * (count - 1 - shared),
                                   &kept->addresses[SPC_KEPT_RETURNS - 1 - shared], 8) == 0)
        shared++;
    const size_t own = count - shared;
    const spc_cursor inner = spc_cursor_take_array(&addresses, own, 8);
    SPC_TRY(look_up_returns(stack, inner, &in_code));
    if (stack->unwind == SPC_UNWIND_BROKEN_CHAIN)
        return NULL;
    memcpy(&stack->frames[stack->count], &kept->frames[SPC_KEPT_RETURNS - shared],
           shared * sizeof *kept->frames);
    stack->count += shared;
    if (own && in_code == own) {
        kept->version = stack->sites.memory->user.version;
        kept->count = count;
        memcpy(&kept->addresses[SPC_KEPT_RETURNS - count], inner.at, own * 8);
        memcpy(&kept->frames[SPC_KEPT_RETURNS - count], &stack->frames[start],
               own * sizeof *kept->frames);
    }
    return NULL;
}

static spc_error *add_returns(spc_stack_builder *stack, spc_chain_part part)
{
    if (part.mode == SPC_MODE_USER)
        return add_user_returns(stack, part.addresses);
    while (spc_cursor_left(&part.addresses)) {
        uint64_t address = next_return(stack, &part.addresses);
        if (address && part.mode == SPC_MODE_KERNEL && has_room(stack)) {
            spc_site site;
            SPC_TRY(
                spc_site_find(&stack->sites, address, SPC_SITE_RETURN | SPC_SITE_IN_KERNEL, &site));
            stack->frames[stack->count++] = site.frame;
        } else if (address) {
            SPC_TRY(add_address(stack, part.mode, address, true));
        }
    }
    return NULL;
}

/* The address that the processor gave as exact, if it belongs in the stack at this point; or 0. */
static uint64_t precise_leaf(const spc_stack_builder *stack, spc_mode mode)
{
    const spc_record *record = stack->request->record;
    bool is_leaf = (record->header.misc & SPC_MISC_EXACT_IP) && stack->count == 0 &&
                   mode == spc_record_mode(record);
    return is_leaf ? record->sample.ip : 0;
}

/*
 * A precise sample's chain starts where the interrupt came, a few instructions after the event. If
 * the exact address is that of the call which the next entry returns from, the chain starts in the
 * callee, and both entries go.
 */
static uint64_t take_leaf(const spc_stack_builder *stack, spc_chain_part *part)
{
    uint64_t first = spc_cursor_u64(&part->addresses), exact = precise_leaf(stack, part->mode);
    if (!exact || exact == first)
        return first;
    spc_cursor callers = part->addresses;
    if (spc_cursor_u64(&callers) - exact - 1 < LONGEST_CALL && first - exact > LONGEST_CALL)
        part->addresses = callers;
    return exact;
}

static spc_error *find_site(void *context, uint64_t address, bool is_return_address, spc_site *site)
{
    const unsigned as_return = SPC_SITE_RETURN | SPC_SITE_CODE_ONLY;
    return spc_site_find(context, address, SPC_SITE_WITH_RULE | (is_return_address ? as_return : 0),
                         site);
}

/* No mask is recorded, but a signature lies above every address that the process has mapped. */
static uint64_t code_mask(const spc_arch *arch, const spc_snapshot *memory)
{
    if (!arch->signs_return_addresses || !memory->user.highest_address)
        return UINT64_MAX;
    return UINT64_MAX >> __builtin_clzll(memory->user.highest_address);
}

/* Adds a chain's leaf and first callers, which the architecture mends. Steps over them. */
static spc_error *add_mended_start(spc_stack_builder *stack, const spc_arch *arch, uint64_t leaf,
                                   spc_chain_part *part)
{
    const spc_stack_request *request = stack->request;
    const spc_perf_sample *sample = &request->record->sample;
    spc_machine machine;
    spc_machine_load(&machine, arch, request->source->attr.user_register_mask, sample->registers,
                     sample->stack);
    spc_site site = {0};
    if (part->mode == SPC_MODE_USER)
        SPC_TRY(find_site(&stack->sites, leaf, false, &site));
    spc_chain_start start = {0};
    for (size_t i = 0; i < SPC_CHAIN_START_SIZE && spc_cursor_left(&part->addresses); i++)
        start.returns[i] = spc_cursor_u64(&part->addresses);
    arch->mend_chain(site.rule, &machine, code_mask(arch, request->memory), &start);
    SPC_TRY(add_address(stack, part->mode, leaf, false));
    if (start.is_cut) {
        stack->unwind = SPC_UNWIND_BROKEN_CHAIN;
        return NULL;
    }
    if (start.missing_caller)
        SPC_TRY(add_address(stack, part->mode, start.missing_caller, true));
    const spc_cursor returns =
        spc_cursor_make(start.returns, sizeof start.returns, SPC_HOST_BIG_ENDIAN);
    return add_returns(stack, (spc_chain_part){part->mode, returns});
}

/* aarch64's chains can be mended only with the link register, and POWER's always must be. */
static const spc_arch *arch_to_mend(const spc_stack_request *request, spc_mode mode)
{
    const spc_arch *arch = spc_sample_arch(request->source, request->record);
    if (!arch || !arch->mend_chain || request->source->role == SPC_ROLE_BPF_OFF_CPU)
        return NULL;
    const bool has_registers = request->record->sample.register_abi != SPC_REGS_ABI_NONE;
    return arch->has_link_in_chains || (has_registers && mode == SPC_MODE_USER) ? arch : NULL;
}

static spc_error *add_part(spc_stack_builder *stack, spc_chain_part part)
{
    uint64_t leaf = take_leaf(stack, &part);
    const spc_arch *arch = arch_to_mend(stack->request, part.mode);
    if (SPC_UNLIKELY(arch && leaf)) {
        SPC_TRY(add_mended_start(stack, arch, leaf, &part));
        return stack->unwind == SPC_UNWIND_BROKEN_CHAIN ? NULL : add_returns(stack, part);
    }
    if (leaf)
        SPC_TRY(add_address(stack, part.mode, leaf, false));
    return add_returns(stack, part);
}

static spc_error *add_stack_copy(spc_stack_builder *stack)
{
    const spc_stack_request *request = stack->request;
    const spc_perf_sample *sample = &request->record->sample;
    spc_unwinder unwinder;
    unwinder.arch = spc_sample_arch(request->source, request->record);
    if (!unwinder.arch) {
        stack->unwind = SPC_UNWIND_NO_UNWIND_INFO;
        stack->foreign_word_size =
            SPC_MAX(stack->foreign_word_size, sample->register_abi == SPC_REGS_ABI_32 ? 32U : 64U);
        return NULL;
    }
    if (request->flags & SPC_SAMPLE_IN_EXEC)
        return NULL;
    spc_machine_load(&unwinder.machine, unwinder.arch, request->source->attr.user_register_mask,
                     sample->registers, sample->stack);
    unwinder.code_mask = code_mask(unwinder.arch, request->memory);
    unwinder.find_site = find_site;
    unwinder.context = &stack->sites;
    unwinder.frames = stack->frames;
    unwinder.precise_ip = precise_leaf(stack, SPC_MODE_USER);
    spc_site precise = {0};
    if (unwinder.precise_ip && unwinder.arch->read_effect)
        SPC_TRY(spc_site_find(&stack->sites, unwinder.precise_ip, SPC_SITE_WITH_EFFECT, &precise));
    unwinder.precise_effect = precise.effect;
    unwinder.trace = stack->trace;
    unwinder.count = stack->count;
    unwinder.capacity = SPC_MAX_FRAMES;
    const bool is_full = sample->copy_size && sample->valid_size == sample->copy_size;
    SPC_TRY(spc_unwind_walk(&unwinder, is_full));
    if (unwinder.count > stack->count)
        stack->first_unwound = stack->count;
    stack->count = unwinder.count;
    stack->unwind = unwinder.outcome;
    stack->flags = unwinder.copy_had_room ? SPC_ENTRY_COPY_HAD_ROOM : 0;
    return NULL;
}

/* Each branch is a call that has not returned. Its source is the call itself, not a return. */
static spc_error *add_branches(spc_stack_builder *stack, uint64_t leaf)
{
    spc_cursor branches = stack->request->record->sample.branches;
    const uint32_t limit = stack->request->source->branch_limit;
    if (limit && spc_cursor_left(&branches) / SPC_BRANCH_ENTRY_SIZE >= limit)
        stack->unwind = SPC_UNWIND_TOO_DEEP;
    for (bool is_first = true; spc_cursor_left(&branches); is_first = false) {
        uint64_t from = spc_cursor_u64(&branches), to = spc_cursor_u64(&branches);
        spc_cursor_u64(&branches);
        if (is_first && (leaf || to))
            SPC_TRY(add_address(stack, SPC_MODE_USER, leaf ? leaf : to, false));
        if (from)
            SPC_TRY(add_address(stack, SPC_MODE_USER, from, false));
    }
    return NULL;
}

static spc_error *add_user_chain(spc_stack_builder *stack, spc_cursor chain)
{
    spc_chain_reader reader = {.rest = chain, .part.mode = SPC_MODE_USER};
    while (stack->unwind == SPC_UNWIND_UNVERIFIED && spc_chain_next(&reader))
        SPC_TRY(add_part(stack, reader.part));
    return NULL;
}

/*
 * Adds the user frames by the best means that the sample offers. A sample in the kernel has no
 * registers when there is no user part: in a kernel thread, or a task that has left its memory.
 */
static spc_error *add_user_part(spc_stack_builder *stack, spc_chain_part part, bool is_deferred)
{
    const spc_stack_request *request = stack->request;
    const spc_perf_sample *sample = &request->record->sample;
    const spc_stack_method method = request->source->stack_method;
    const bool has_registers = sample->register_abi != SPC_REGS_ABI_NONE;
    const bool is_in_user = spc_record_mode(request->record) == SPC_MODE_USER;
    const size_t start = stack->count;
    if (method == SPC_STACKS_LBR && spc_cursor_left(&sample->branches))
        return add_branches(stack, is_in_user ? sample->ip : spc_cursor_u64(&part.addresses));
    if (method == SPC_STACKS_DWARF && has_registers)
        SPC_TRY(add_stack_copy(stack));
    else if (is_deferred && request->user_chain)
        SPC_TRY(add_user_chain(stack, *request->user_chain));
    else if (is_deferred || (method == SPC_STACKS_DWARF && is_in_user))
        stack->unwind = SPC_UNWIND_NO_REGISTERS;
    if (stack->count > start)
        return NULL;
    if (spc_cursor_left(&part.addresses)) {
        stack->unwind = SPC_UNWIND_UNVERIFIED;
        return add_part(stack, part);
    }
    return is_in_user && sample->ip ? add_address(stack, SPC_MODE_USER, sample->ip, false) : NULL;
}

static spc_error *add_sample(spc_stack_builder *stack)
{
    const spc_record *record = stack->request->record;
    const spc_mode mode = spc_record_mode(record);
    spc_chain_reader reader = {.rest = record->sample.chain, .part.mode = mode};
    spc_chain_part user = {SPC_MODE_USER, spc_cursor_take(&reader.rest, 0)};
    bool has_part = spc_chain_next(&reader);
    if (mode != SPC_MODE_USER && record->sample.ip &&
        (!has_part || (reader.part.mode != mode && mode)))
        SPC_TRY(add_address(stack, mode, record->sample.ip, false));

    /* The interrupt for an event in user code may come once the thread is in the kernel. */
    const bool ends_in_user = precise_leaf(stack, SPC_MODE_USER) != 0;
    for (; has_part; has_part = spc_chain_next(&reader)) {
        if (reader.part.mode != SPC_MODE_USER && !ends_in_user)
            SPC_TRY(add_part(stack, reader.part));
        else if (reader.part.mode == SPC_MODE_USER && !spc_cursor_left(&user.addresses))
            user = reader.part;
    }
    SPC_TRY(add_user_part(stack, user, reader.is_deferred));
    if ((stack->request->flags & SPC_SAMPLE_CHAIN_FULL) && stack->unwind == SPC_UNWIND_UNVERIFIED)
        stack->unwind = SPC_UNWIND_TOO_DEEP;
    return NULL;
}

static spc_error *add_off_cpu_sample(spc_stack_builder *stack)
{
    const spc_stack_request *request = stack->request;
    SPC_TRY(add_user_chain(stack, *request->user_chain));
    if (stack->count == 0 && !spc_cursor_left(&request->record->sample.raw))
        return add_sample(stack);
    if (stack->count == OFF_CPU_STACK_LIMIT && stack->unwind == SPC_UNWIND_UNVERIFIED)
        stack->unwind = SPC_UNWIND_TOO_DEEP;
    return NULL;
}

static spc_error *build(spc_stack_builder *stack, uint32_t *later, spc_built_stack *out)
{
    const spc_stack_request *request = stack->request;
    stack->count = 0;
    stack->unwind = SPC_UNWIND_UNVERIFIED;
    stack->flags = 0;
    SPC_TRY(request->source->role == SPC_ROLE_BPF_OFF_CPU ? add_off_cpu_sample(stack)
                                                          : add_sample(stack));
    size_t count = stack->count;
    if (count == 0 || stack->unwind > SPC_UNWIND_UNVERIFIED) {
        spc_marker root = count ? SPC_MARKER_TRUNCATED : SPC_MARKER_NO_STACK;
        SPC_TRY(spc_table_add_marker(&stack->sites.writer, root, &stack->frames[count++]));
    }
    out->unwind = (uint8_t)stack->unwind;
    out->flags = stack->flags;
    out->node = SPC_EMPTY_STACK;
    spc_table_writer *writer = &stack->sites.writer;
    return later ? spc_table_queue_stack(writer, request->thread, stack->frames, count, later)
                 : spc_table_add_stack(writer, request->thread, stack->frames, count, &out->node);
}

spc_error *spc_stack_build(spc_stack_builder *builder, const spc_stack_request *request,
                           spc_built_stack *out)
{
    builder->request = request;
    builder->sites.memory = request->memory;
    builder->sites.arch = spc_sample_arch(request->source, request->record);
    builder->first_unwound = SIZE_MAX;
    spc_built_stack *known = NULL;
    if (request->source->role != SPC_ROLE_PLAIN || request->source->tracepoint)
        SPC_TRY(spc_known_chains_find(&builder->known_chains, request, &known));
    if (!known)
        return build(builder, request->later, out);
    if (known->node == SPC_EMPTY_STACK)
        SPC_TRY(build(builder, NULL, known));
    *out = *known;
    return NULL;
}
