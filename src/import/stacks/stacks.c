#include "import/stacks/stacks.h"

#include "import/machine/jit.h"
#include "import/stacks/sites.h"

enum {
    /* The kernel's default for perf_event_max_stack. */
    DEFAULT_MAX_CHAIN = 127
};

spc_error *spc_stacks_init(spc_import *import)
{
    import->stacks = calloc(1, sizeof *import->stacks);
    if (!import->stacks)
        return spc_no_memory();
    import->stacks->import = import;
    return spc_sites_init(import);
}

void spc_stacks_free(spc_import *import)
{
    free(import->stacks);
    free(import->sites);
    free(import->chains);
    import->chains = NULL;
    import->stacks = NULL;
    import->sites = NULL;
}

spc_error *spc_stack_begin(spc_import *import, spc_image *image)
{
    spc_stack_builder *stack = import->stacks;
    stack->count = 0;
    stack->unwind = SPC_UNWIND_UNVERIFIED;
    stack->flags = 0;
    stack->is_deferred = false;
    stack->image = image;
    return image->jit ? spc_jit_catch_up(import, image) : NULL;
}

static spc_error *add_address(spc_stack_builder *stack, spc_mode mode, uint64_t address,
                              bool is_return_address)
{
    if (stack->count == SPC_MAX_FRAMES) {
        stack->unwind = SPC_UNWIND_TOO_DEEP;
        return NULL;
    }
    spc_frame_def frame;
    SPC_TRY(
        spc_site_describe(stack->import, stack->image, mode, address, is_return_address, &frame));
    return spc_write_frame(stack->import->writer, &frame, &stack->frames[stack->count++]);
}

static spc_mode mode_of_marker(uint64_t marker)
{
    switch (marker) {
    case SPC_CONTEXT_KERNEL:
        return SPC_MODE_KERNEL;
    case SPC_CONTEXT_USER:
    case SPC_CONTEXT_USER_DEFERRED:
        return SPC_MODE_USER;
    case SPC_CONTEXT_HYPERVISOR:
        return SPC_MODE_HYPERVISOR;
    case SPC_CONTEXT_GUEST_KERNEL:
        return SPC_MODE_GUEST_KERNEL;
    case SPC_CONTEXT_GUEST_USER:
        return SPC_MODE_GUEST_USER;
    default:
        return SPC_MODE_UNKNOWN;
    }
}

/* The addresses of one mode in a call chain. The first was sampled; the rest are returns. */
struct part {
    spc_mode mode;
    spc_cursor addresses;
};

/* Steps over the next part that has addresses. Notes a cookie in the stack. */
static bool next_part(spc_stack_builder *stack, spc_cursor *chain, struct part *part)
{
    while (spc_cursor_left(chain)) {
        spc_cursor rest = *chain;
        uint64_t entry = spc_cursor_u64(&rest);
        if (entry < SPC_CONTEXT_FIRST) {
            size_t count = 1;
            while (spc_cursor_left(&rest) && spc_cursor_u64(&rest) < SPC_CONTEXT_FIRST)
                count++;
            part->addresses = spc_cursor_take_array(chain, count, 8);
            return true;
        }
        part->mode = mode_of_marker(entry);
        if (entry == SPC_CONTEXT_USER_DEFERRED) {
            stack->cookie = spc_cursor_u64(&rest);
            stack->is_deferred = !rest.overrun;
        }
        *chain = rest;
    }
    return false;
}

/* A zero is what follows the outermost frame. */
static spc_error *add_returns(spc_stack_builder *stack, spc_mode mode, spc_cursor addresses)
{
    spc_import *import = stack->import;
    spc_image *image = mode == SPC_MODE_KERNEL ? &import->kernel : stack->image;
    bool is_host = mode == SPC_MODE_KERNEL || mode == SPC_MODE_USER;
    bool fits = spc_cursor_left(&addresses) / 8 <= SPC_MAX_FRAMES - stack->count;
    while (spc_cursor_left(&addresses)) {
        uint64_t address = spc_cursor_u64(&addresses);
        if (address && is_host && fits) {
            spc_site site;
            SPC_TRY(spc_site_find(import, image, address, SPC_SITE_RETURN, &site));
            stack->frames[stack->count++] = site.frame;
        } else if (address) {
            SPC_TRY(add_address(stack, mode, address, true));
        }
    }
    return NULL;
}

static spc_error *add_part(spc_stack_builder *stack, struct part part)
{
    uint64_t first = spc_cursor_u64(&part.addresses);
    if (!first || stack->count == SPC_MAX_FRAMES) {
        stack->unwind = first ? SPC_UNWIND_TOO_DEEP : stack->unwind;
        return add_returns(stack, part.mode, part.addresses);
    }
    /* The callers are added while the sampled frame's entry is on its way from memory. */
    spc_frame_def frame;
    uint32_t *sampled = &stack->frames[stack->count++];
    SPC_TRY(spc_site_describe(stack->import, stack->image, part.mode, first, false, &frame));
    spc_writer_expect_frame(stack->import->writer, &frame);
    SPC_TRY(add_returns(stack, part.mode, part.addresses));
    return spc_write_frame(stack->import->writer, &frame, sampled);
}

spc_error *spc_stack_add_chain(spc_import *import, spc_cursor chain, spc_mode mode)
{
    for (struct part part = {.mode = mode}; next_part(import->stacks, &chain, &part);)
        SPC_TRY(add_part(import->stacks, part));
    return NULL;
}

static spc_error *find_site(void *context, uint64_t address, bool is_return_address, spc_site *site)
{
    spc_stack_builder *stack = context;
    return spc_site_find(stack->import, stack->image, address,
                         SPC_SITE_WITH_RULE | (is_return_address ? SPC_SITE_RETURN : 0), site);
}

/* No mask is recorded, but a signature lies above every address that the process has mapped. */
static uint64_t code_mask(const spc_arch *arch, const spc_image *image)
{
    if (!arch->signs_return_addresses || !image->highest_address)
        return UINT64_MAX;
    return UINT64_MAX >> __builtin_clzll(image->highest_address);
}

static const spc_arch *arch_of(const spc_import *import, const spc_record *record)
{
    const spc_source *source = &import->sources.items[record->attr];
    return record->sample.register_abi == SPC_REGS_ABI_32 ? source->arch_32 : source->arch_64;
}

static spc_error *warn_of_architecture(spc_import *import, const spc_record *record)
{
    if (import->has_warned_of_architecture)
        return NULL;
    import->has_warned_of_architecture = true;
    const char *name = spc_import_recording(import)->architecture;
    return spc_warn(
        &import->session.warnings, SPC_WARN_UNSUPPORTED_ARCHITECTURE,
        "stack copies of %s processes on %s cannot be unwound, so user stacks hold only "
        "the sampled frame; record with --call-graph fp",
        record->sample.register_abi == SPC_REGS_ABI_32 ? "32-bit" : "64-bit",
        *name ? name : "an unnamed architecture");
}

/* Until an exec returns, the registers are those of a program whose code and stack are gone. */
static bool is_in_exec(spc_image *image, const spc_record *record, const spc_unwinder *unwinder)
{
    const unsigned pc = unwinder->arch->pc;
    image->may_be_in_exec = image->may_be_in_exec && spc_record_mode(record) == SPC_MODE_KERNEL &&
                            spc_machine_knows(&unwinder->machine, pc) &&
                            !spc_space_find(image->space, unwinder->machine.registers[pc]);
    return image->may_be_in_exec;
}

static spc_error *add_stack_copy(spc_stack_builder *stack, const spc_record *record)
{
    const spc_perf_sample *sample = &record->sample;
    spc_unwinder unwinder;
    unwinder.arch = arch_of(stack->import, record);
    if (!unwinder.arch) {
        stack->unwind = SPC_UNWIND_NO_UNWIND_INFO;
        return warn_of_architecture(stack->import, record);
    }
    spc_machine_load(&unwinder.machine, unwinder.arch,
                     spc_import_attr(stack->import, record)->user_register_mask, sample->registers,
                     sample->stack);
    if (is_in_exec(stack->image, record, &unwinder))
        return NULL;
    unwinder.code_mask = code_mask(unwinder.arch, stack->image);
    unwinder.find_site = find_site;
    unwinder.context = stack;
    unwinder.frames = stack->frames;
    unwinder.count = stack->count;
    unwinder.capacity = SPC_MAX_FRAMES;
    SPC_TRY(spc_unwind_stack(&unwinder, sample->stack_is_full));
    stack->count = unwinder.count;
    stack->unwind = unwinder.outcome;
    stack->flags = unwinder.copy_had_room ? SPC_ENTRY_COPY_HAD_ROOM : 0;
    return NULL;
}

/* Each branch is a call that has not returned. Its source is the call itself, not a return. */
static spc_error *add_branches(spc_stack_builder *stack, const spc_record *record, uint64_t leaf)
{
    spc_cursor branches = record->sample.branches;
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

/* A function that has not saved the link register has no frame record, so its caller is missed. */
static spc_error *add_part_with_link(spc_stack_builder *stack, const spc_record *record,
                                     struct part part)
{
    const spc_arch *arch = arch_of(stack->import, record);
    if (!arch || arch->link == SPC_NO_REGISTER)
        return add_part(stack, part);
    spc_machine machine;
    spc_machine_load(&machine, arch, spc_import_attr(stack->import, record)->user_register_mask,
                     record->sample.registers, record->sample.stack);
    spc_site leaf;
    SPC_TRY(find_site(stack, spc_cursor_u64(&part.addresses), false, &leaf));
    if (stack->count < SPC_MAX_FRAMES)
        stack->frames[stack->count++] = leaf.frame;
    if (leaf.rule && spc_rule_keeps_link(leaf.rule) && spc_machine_knows(&machine, arch->link)) {
        uint64_t link = machine.registers[arch->link] & code_mask(arch, stack->image);
        spc_cursor next = part.addresses;
        if (link && link != spc_cursor_u64(&next))
            SPC_TRY(add_address(stack, SPC_MODE_USER, link, true));
    }
    return add_returns(stack, SPC_MODE_USER, part.addresses);
}

/*
 * Adds the user frames by the best means that the sample offers. A sample in the kernel has no
 * registers when there is no user part: in a kernel thread, or a task that has left its memory.
 */
static spc_error *add_user_part(spc_stack_builder *stack, const spc_record *record,
                                struct part part)
{
    const spc_perf_sample *sample = &record->sample;
    const spc_stack_method method = stack->import->sources.items[record->attr].stack_method;
    const bool has_registers = sample->register_abi != SPC_REGS_ABI_NONE;
    const bool is_in_user = spc_record_mode(record) == SPC_MODE_USER;
    const size_t start = stack->count;
    if (method == SPC_STACKS_LBR && spc_cursor_left(&sample->branches))
        return add_branches(stack, record,
                            is_in_user ? sample->ip : spc_cursor_u64(&part.addresses));
    if (method == SPC_STACKS_DWARF && has_registers)
        SPC_TRY(add_stack_copy(stack, record));
    else if (method == SPC_STACKS_DWARF && is_in_user)
        stack->unwind = SPC_UNWIND_NO_REGISTERS;
    if (stack->count > start)
        return NULL;
    if (spc_cursor_left(&part.addresses)) {
        stack->unwind = SPC_UNWIND_UNVERIFIED;
        return has_registers ? add_part_with_link(stack, record, part) : add_part(stack, part);
    }
    bool leaf_comes_later = stack->is_deferred;
    return is_in_user && sample->ip && !leaf_comes_later
               ? add_address(stack, SPC_MODE_USER, sample->ip, false)
               : NULL;
}

/* The kernel stops at its limit without a sign. The default is no limit once a chain exceeds it. */
static bool is_cut_by_kernel(spc_import *import, const spc_record *record, size_t length)
{
    uint16_t limit = spc_import_attr(import, record)->max_stack;
    spc_source *source = &import->sources.items[record->attr];
    source->has_longer_chains |= length > DEFAULT_MAX_CHAIN;
    if (source->stack_method == SPC_STACKS_LBR)
        return false;
    return limit ? length == limit : length == DEFAULT_MAX_CHAIN && !source->has_longer_chains;
}

spc_error *spc_stack_add_sample(spc_import *import, const spc_record *record)
{
    spc_stack_builder *stack = import->stacks;
    const spc_perf_sample *sample = &record->sample;
    const spc_mode mode = spc_record_mode(record);
    spc_cursor chain = sample->chain;
    struct part part = {.mode = mode}, user = {SPC_MODE_USER, spc_cursor_take(&chain, 0)};
    bool has_part = next_part(stack, &chain, &part);
    if (mode != SPC_MODE_USER && sample->ip && (!has_part || (part.mode != mode && mode)))
        SPC_TRY(add_address(stack, mode, sample->ip, false));

    size_t length = 0;
    for (; has_part; has_part = next_part(stack, &chain, &part)) {
        length += spc_cursor_left(&part.addresses) / 8;
        if (part.mode != SPC_MODE_USER)
            SPC_TRY(add_part(stack, part));
        else if (!spc_cursor_left(&user.addresses))
            user = part;
    }
    SPC_TRY(add_user_part(stack, record, user));

    if (is_cut_by_kernel(import, record, length) && stack->unwind == SPC_UNWIND_UNVERIFIED)
        stack->unwind = SPC_UNWIND_TOO_DEEP;
    return NULL;
}

bool spc_sample_has_user_part(const spc_record *record)
{
    if (spc_record_mode(record) == SPC_MODE_USER ||
        record->sample.register_abi != SPC_REGS_ABI_NONE)
        return true;
    for (spc_cursor chain = record->sample.chain; spc_cursor_left(&chain);)
        if (spc_cursor_u64(&chain) == SPC_CONTEXT_USER)
            return spc_cursor_u64(&chain) != 0;
    return false;
}

/* Roots the stack in a marker if it needs one. */
static spc_error *seal(spc_import *import)
{
    spc_stack_builder *stack = import->stacks;
    if (stack->count && stack->unwind <= SPC_UNWIND_UNVERIFIED)
        return NULL;
    spc_marker root = stack->count ? SPC_MARKER_TRUNCATED : SPC_MARKER_NO_STACK;
    return spc_write_marker(import->writer, root, &stack->frames[stack->count++]);
}

spc_error *spc_stack_end(spc_import *import, const spc_thread_state *thread, spc_stack_ref *out)
{
    spc_stack_builder *stack = import->stacks;
    SPC_TRY(seal(import));
    *out = (spc_stack_ref){SPC_NONE, (uint8_t)stack->unwind, stack->flags, false};
    return spc_write_stack(import->writer, thread->index, stack->frames, stack->count, &out->node);
}

spc_error *spc_stack_end_in_sample(spc_import *import, const spc_thread_state *thread,
                                   spc_entry *sample)
{
    spc_stack_builder *stack = import->stacks;
    SPC_TRY(seal(import));
    sample->unwind = (uint8_t)stack->unwind;
    sample->flags |= stack->flags;
    return spc_write_sample(import->writer, thread->index, stack->frames, stack->count, sample);
}
