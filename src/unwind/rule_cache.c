/* Finds a binary's rules: in the cache that is attached to it, or else in its CFI. */
#include "unwind/rule.h"

#include "base/hash.h"
#include "base/vec.h"
#include "binaries/symtab.h"
#include "unwind/go.h"

#include <errno.h>

enum {
    /* The dynamic loader's entry code, which has no CFI, is shorter than this. */
    ENTRY_CODE_SIZE = 96,
    LONGEST_PROLOGUE = 256
};

struct rule_cache {
    spc_map by_offset;
    spc_map by_content;
    SPC_VEC(const spc_rule *) rules;
    spc_arena arena;
};

static void destroy_cache(void *data)
{
    struct rule_cache *cache = data;
    spc_map_free(&cache->by_offset);
    spc_map_free(&cache->by_content);
    SPC_VEC_FREE(&cache->rules);
    spc_arena_free(&cache->arena);
    free(cache);
}

static const spc_arch *arch_of(const spc_binary *binary)
{
    const spc_arch *const known[] = {&spc_arch_x86_64, &spc_arch_i386, &spc_arch_aarch64};
    for (size_t i = 0; i < SPC_COUNT(known); i++)
        if (known[i]->elf_machine == spc_binary_machine(binary))
            return known[i];
    return NULL;
}

/* Gives NULL when the section has no row. libdw tells that from a failed allocation by errno. */
static spc_error *find_row(spc_binary *binary, spc_finder *finder, spc_cfi_section section,
                           uint64_t address, Dwarf_Frame **row)
{
    Dwarf_CFI *cfi;
    SPC_TRY(spc_binary_cfi(binary, finder, section, &cfi));
    errno = 0;
    if (cfi && dwarf_cfi_addrframe(cfi, address, row) == 0)
        return NULL;
    *row = NULL;
    return errno == ENOMEM ? spc_no_memory() : NULL;
}

/* Looks for `mov %rsp, %rbp`, in either encoding, in the code that precedes an offset. */
static spc_error *find_x86_64_habit(const spc_binary *binary, uint64_t file_offset,
                                    uint64_t into_function, uint8_t *habit)
{
    uint8_t code[LONGEST_PROLOGUE];
    size_t size = (size_t)SPC_MIN(into_function, sizeof code);
    SPC_TRY(spc_cached_file_read(binary->file, file_offset - into_function, code, size));
    *habit = memmem(code, size, "\x48\x89\xe5", 3) || memmem(code, size, "\x48\x8b\xec", 3)
                 ? SPC_HABIT_OWN_FRAME
                 : SPC_HABIT_NO_FRAME;
    return NULL;
}

static spc_error *describe_bare_code(spc_binary *binary, uint64_t file_offset, uint64_t address,
                                     spc_rule *rule)
{
    const spc_symtab *table = NULL;
    SPC_TRY(spc_error_keep_fatal(spc_binary_symbols(binary, &table)));
    const spc_span *function = table ? spc_spans_find(&table->symbols, address) : NULL;
    const bool is_sized = function && !(function->value & SPC_SYMBOL_UNSIZED);
    const uint64_t entry = spc_binary_entry(binary);
    if (entry && address - entry < ENTRY_CODE_SIZE && !(is_sized && function->start > entry)) {
        rule->kind = SPC_RULE_OUTERMOST;
        return NULL;
    }
    /* Among only the exported symbols, one without a size may have swallowed other functions. */
    if (spc_binary_machine(binary) != EM_X86_64 || !(is_sized || (function && table->is_complete)))
        return NULL;
    return spc_error_keep_fatal(
        find_x86_64_habit(binary, file_offset, address - function->start, &rule->habit));
}

static spc_error *make_rule(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                            spc_arena *arena, spc_rule_draft *draft)
{
    spc_rule *rule = &draft->rule;
    const spc_arch *arch = arch_of(binary);
    uint64_t address;
    *rule = (spc_rule){.kind = SPC_RULE_NO_INFO, .saves = draft->saves};
    if (!arch || !spc_binary_address(binary, file_offset, &address))
        return NULL;
    Dwarf_Frame *row;
    SPC_TRY(find_row(binary, finder, SPC_CFI_EH_FRAME, address, &row));
    if (!row && spc_binary_is_plt(binary, address)) {
        rule->kind = SPC_RULE_STUB;
        return NULL;
    }
    bool is_debug_frame = !row;
    if (is_debug_frame)
        SPC_TRY(find_row(binary, finder, SPC_CFI_DEBUG_FRAME, address, &row));
    if (!row)
        return describe_bare_code(binary, file_offset, address, rule);
    spc_error *error = spc_rule_compile(row, arch, arena, draft);
    free(row);
    return error || !is_debug_frame ? error : spc_go_amend_rule(binary, address, rule);
}

/* All of a rule but its saves and expressions, in 64 bits. */
static uint64_t shape_of(const spc_rule *rule)
{
    unsigned flags = rule->saves_return_address | (unsigned)rule->is_signal_frame << 1 |
                     (unsigned)rule->ends_at_zero << 2 | (unsigned)rule->habit << 3;
    uint32_t bytes = (uint32_t)(rule->kind << 5 | flags) << 24 |
                     (uint32_t)rule->cfa_register << 16 | (uint32_t)rule->return_column << 8 |
                     rule->save_count;
    return spc_pair(bytes, (uint32_t)rule->cfa_offset);
}

/* Thousands of addresses share a few hundred rules, which then stay in the processor's cache. */
static spc_error *intern_rule(struct rule_cache *cache, const spc_rule *rule, uint32_t *index)
{
    const size_t size = rule->save_count * sizeof *rule->saves;
    spc_map_probe probe =
        spc_map_probe_for(spc_hash_combine(spc_hash_bytes(rule->saves, size), shape_of(rule)));
    while (!rule->expressions && (*index = spc_map_next(&cache->by_content, &probe)) != SPC_NONE) {
        const spc_rule *known = cache->rules.items[*index];
        if (shape_of(known) == shape_of(rule) && memcmp(known->saves, rule->saves, size) == 0)
            return NULL;
    }
    spc_rule *copy = spc_arena_alloc(&cache->arena, 1, sizeof *copy + size);
    if (!copy)
        return spc_no_memory();
    *copy = *rule;
    copy->saves = memcpy(copy + 1, rule->saves, size);
    *index = (uint32_t)cache->rules.count;
    SPC_TRY(SPC_VEC_PUSH(&cache->rules, copy));
    return rule->expressions ? NULL : spc_map_add(&cache->by_content, probe.key, *index);
}

static spc_error *find_locked(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                              const spc_rule **out)
{
    spc_attachment *attachment = spc_binary_unwind_rules(binary);
    if (!attachment->data)
        *attachment = (spc_attachment){calloc(1, sizeof(struct rule_cache)), NULL, 0};
    struct rule_cache *cache = attachment->data;
    if (!cache)
        return spc_no_memory();
    attachment->destroy = destroy_cache;
    uint32_t index = spc_map_get(&cache->by_offset, file_offset);
    if (index != SPC_NONE) {
        *out = cache->rules.items[index];
        return NULL;
    }
    spc_rule_draft draft;
    SPC_TRY(make_rule(binary, finder, file_offset, &cache->arena, &draft));
    draft.rule.binary = binary;
    SPC_TRY(intern_rule(cache, &draft.rule, &index));
    SPC_TRY(spc_map_add(&cache->by_offset, file_offset, index));
    attachment->size = cache->arena.total + cache->rules.capacity * sizeof *cache->rules.items +
                       cache->by_offset.mask * sizeof *cache->by_offset.slots;
    *out = cache->rules.items[index];
    return NULL;
}

spc_error *spc_rule_find(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                         const spc_rule **out)
{
    spc_binary_lock(binary);
    spc_error *error = find_locked(binary, finder, file_offset, out);
    spc_binary_unlock(binary);
    return error;
}
