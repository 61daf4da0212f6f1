/* Finds a binary's rules: in the cache that is attached to it, or else in its CFI. */
#include "unwind/rule.h"

#include "base/hash.h"
#include "base/vec.h"
#include "symbols/symtab.h"

#include <errno.h>

enum {
    /* The dynamic loader's entry code, which has no CFI, is shorter than this. */
    ENTRY_CODE_SIZE = 96
};

struct rule_cache {
    spc_map by_offset;
    SPC_VEC(const spc_rule *) rules;
    spc_arena arena;
};

static void destroy_cache(void *data)
{
    struct rule_cache *cache = data;
    spc_map_free(&cache->by_offset);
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

static spc_error *make_rule(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                            spc_arena *arena, spc_rule *rule)
{
    const spc_arch *arch = arch_of(binary);
    uint64_t address;
    rule->kind = SPC_RULE_NO_INFO;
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
    if (!row) {
        if (spc_binary_entry(binary) && address - spc_binary_entry(binary) < ENTRY_CODE_SIZE)
            rule->kind = SPC_RULE_OUTERMOST;
        return NULL;
    }
    spc_error *error = spc_rule_compile(row, arch, arena, rule);
    free(row);
    /* Go, whose CFI is in .debug_frame, never marks an outermost frame. */
    rule->ends_at_zero = is_debug_frame;
    return error;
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
    spc_rule *rule = spc_arena_alloc(&cache->arena, 1, sizeof *rule);
    if (!rule)
        return spc_no_memory();
    SPC_TRY(make_rule(binary, finder, file_offset, &cache->arena, rule));
    rule->binary = binary;
    SPC_TRY(SPC_VEC_PUSH(&cache->rules, rule));
    SPC_TRY(spc_map_add(&cache->by_offset, file_offset, (uint32_t)cache->rules.count - 1));
    attachment->size = cache->arena.total + cache->rules.capacity * sizeof *cache->rules.items +
                       cache->by_offset.mask * sizeof *cache->by_offset.slots;
    *out = rule;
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
