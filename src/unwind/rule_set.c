#include "unwind/rule_set.h"

#include "base/hash.h"

struct spc_kept_rule {
    struct spc_kept_rule *next;
    spc_rule rule;
    spc_save saves[];
};

/* All of a rule's small members. */
static uint64_t shape_of(const spc_rule *rule)
{
    unsigned flags = rule->saves_return_address | (unsigned)rule->is_signal_frame << 1 |
                     (unsigned)rule->interrupts_caller << 2 | (unsigned)rule->ends_at_zero << 3 |
                     (unsigned)rule->is_inferred << 4 | (unsigned)rule->habit << 5;
    return spc_pair(flags << 8 | rule->kind, (uint32_t)rule->cfa_register << 16 |
                                                 (uint32_t)rule->return_column << 8 |
                                                 rule->save_count);
}

static bool are_equal(const spc_rule *a, const spc_rule *b)
{
    return a->cfa_offset == b->cfa_offset && shape_of(a) == shape_of(b) &&
           a->expressions == b->expressions && a->binary == b->binary &&
           memcmp(a->saves, b->saves, a->save_count * sizeof *a->saves) == 0;
}

/* Two threads may both add a rule. That wastes a little memory, and changes no result. */
spc_error *spc_rule_set_add(spc_rule_set *set, const spc_rule *rule, const spc_rule **out,
                            size_t *size)
{
    const size_t saves_size = rule->save_count * sizeof *rule->saves;
    uint64_t hash = spc_hash_combine(spc_hash_bytes(rule->saves, saves_size), shape_of(rule));
    hash = spc_hash_u64(spc_hash_combine(hash, (uint32_t)rule->cfa_offset));
    _Atomic(struct spc_kept_rule *) *bucket = &set->buckets[hash % SPC_COUNT(set->buckets)];
    struct spc_kept_rule *first = atomic_load(bucket), *kept = first;
    while (kept && !are_equal(&kept->rule, rule))
        kept = kept->next;
    if (!kept) {
        if (!(kept = malloc(sizeof *kept + saves_size)))
            return spc_no_memory();
        *size += sizeof *kept + saves_size;
        kept->rule = *rule;
        kept->rule.saves = memcpy(kept->saves, rule->saves, saves_size);
        do
            kept->next = first;
        while (!atomic_compare_exchange_weak(bucket, &first, kept));
    }
    *out = &kept->rule;
    return NULL;
}

void spc_rule_set_free(spc_rule_set *set)
{
    for (size_t i = 0; i < SPC_COUNT(set->buckets); i++) {
        for (struct spc_kept_rule *kept = set->buckets[i], *next; kept; kept = next) {
            next = kept->next;
            free(kept);
        }
        atomic_init(&set->buckets[i], NULL);
    }
}

/* The record belongs to one function, and runtimes disagree on what its FDE's start is from. */
spc_error *spc_rule_of_jit_code(spc_rule_set *set, const spc_arch *arch, spc_cursor eh_frame,
                                uint64_t offset, const spc_rule **out)
{
    const spc_cfi cfi = {.bytes = eh_frame, .word_size = arch->word_size};
    spc_fde fde;
    if (!spc_cfi_first(&cfi, &fde) || offset >= fde.size)
        return NULL;
    spc_rule_draft draft;
    fde.start = 0;
    spc_draft_from_cfi(&draft, arch, &cfi, &fde, offset);
    if (draft.rule.kind > SPC_RULE_GENERAL || draft.rule.expressions)
        return NULL;
    size_t size = 0;
    return spc_rule_set_add(set, &draft.rule, out, &size);
}
