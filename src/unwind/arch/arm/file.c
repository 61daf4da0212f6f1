/* Gives spc_arm_follow() the code of a file. */
#include "binaries/symtab.h"
#include "unwind/arch/arm/arm.h"

enum {
    WINDOW_SIZE = 2048,
    /* How many words around an address tell its instruction set. */
    JUDGED_WORDS = 32
};

struct window {
    const spc_binary *binary;
    /* The bounds of the code's segment, and what turns an address in it into a file offset. */
    uint64_t start, end, to_offset;
    uint64_t address;
    size_t size;
    spc_error *error;
    uint8_t bytes[WINDOW_SIZE];
};

/* Instructions are little-endian even where data is not. */
static spc_cursor read_at_least(struct window *window, uint64_t address, size_t wanted)
{
    if (window->error || address < window->start || address >= window->end)
        return spc_cursor_make(NULL, 0, false);
    if (address < window->address ||
        SPC_MIN(address + wanted, window->end) > window->address + window->size) {
        window->address = address;
        window->size = (size_t)SPC_MIN(window->end - address, WINDOW_SIZE);
        window->error = spc_cached_file_read(window->binary->file, address + window->to_offset,
                                             window->bytes, window->size);
    }
    spc_cursor bytes = spc_cursor_make(window->bytes, window->error ? 0 : window->size, false);
    spc_cursor_bytes(&bytes, address - window->address);
    return bytes;
}

static spc_cursor read_code(void *window, uint32_t address)
{
    return read_at_least(window, address, 4);
}

static bool is_stub(void *context, uint32_t address)
{
    const struct window *window = context;
    return spc_binary_is_plt_section(window->binary, address);
}

/*
 * Nearly every Arm instruction starts with the condition "always", 0xe, or is one of NEON's, with
 * 0xf. In Thumb code, only VFP's instructions put 0xe there often, and they go on with 0xc or more.
 */
static bool looks_like_thumb(struct window *window, uint64_t address)
{
    const size_t size = 4 * (size_t)JUDGED_WORDS;
    spc_cursor words = read_at_least(
        window, SPC_MAX(address - SPC_MIN(address, size / 2), window->start) & ~(uint64_t)3, size);
    unsigned arm = 0, other = 0;
    for (unsigned i = 0; i < JUDGED_WORDS && spc_cursor_left(&words); i++) {
        const uint32_t top = spc_cursor_u32(&words) >> 24;
        arm += top >= 0xe0 && top < 0xe6;
        other += top < 0xe0;
    }
    return 3 * arm < other && other >= JUDGED_WORDS / 4;
}

/* perf does not record which instruction set was running. A function's symbol says it. */
static spc_error *find_mode(spc_binary *binary, struct window *window, uint64_t address,
                            bool *is_thumb)
{
    const spc_symtab *table = NULL;
    SPC_TRY(spc_error_keep_fatal(spc_binary_symbols(binary, &table)));
    const spc_span *function = table ? spc_spans_find(&table->arm_modes, address) : NULL;
    const uint64_t instruction = address + (address & 1);
    *is_thumb = function ? function->value : instruction % 4 || looks_like_thumb(window, address);
    return NULL;
}

/* Where clone has started a thread, the call of its function is followed by the system call exit.
 */
static bool ends_thread(struct window *window, uint64_t return_address, bool is_thumb)
{
    spc_cursor code = read_at_least(window, return_address, 8);
    const uint32_t first = spc_cursor_u32(&code), second = spc_cursor_u32(&code);
    /* mov r7, #1; svc 0 */
    if (is_thumb)
        return first == 0xdf002701 || (first == 0x0701f04f && (second & 0xffff) == 0xdf00);
    return first == 0xe3a07001 && second == 0xef000000;
}

spc_error *spc_arm_make_rule(spc_binary *binary, uint64_t file_offset, uint64_t address,
                             spc_rule_draft *draft)
{
    struct window window = {.binary = binary, .to_offset = file_offset - address};
    SPC_VEC_EACH (segment, &binary->segments) {
        if (address - segment->p_vaddr < segment->p_filesz) {
            window.start = segment->p_vaddr;
            window.end = segment->p_vaddr + segment->p_filesz;
        }
    }
    spc_arm_code code = {.read = read_code, .is_stub = is_stub, .context = &window};
    SPC_TRY(spc_binary_arm_tables(binary, &code.tables));
    SPC_TRY(find_mode(binary, &window, address, &code.is_thumb));
    spc_arm_follow(&code, (uint32_t)address, draft);
    if (address % 2 && (draft->rule.kind == SPC_RULE_NO_INFO || draft->rule.is_inferred) &&
        ends_thread(&window, address + 1, code.is_thumb))
        spc_draft_init(draft, SPC_RULE_OUTERMOST);
    return window.error;
}
