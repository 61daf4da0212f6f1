/*
 * Finds a binary's rules, and remembers them by address without a lock.
 *
 * Inputs share binaries, but one input may find a debug file that another lacks. So a file's cache
 * holds only what follows from that file alone, and a debug file has a cache of its own.
 */
#include "base/hash.h"
#include "binaries/search.h"
#include "binaries/symtab.h"
#include "unwind/go.h"
#include "unwind/rule_set.h"

enum {
    /* The dynamic loader's entry code, which has no CFI, is shorter than this. */
    ENTRY_CODE_SIZE = 96,
    LONGEST_PROLOGUE = 256,
    CODE_PER_BUCKET = 256,
    FEWEST_BUCKETS = 64,
    MOST_BUCKETS = 1 << 19
};

/* What a file says about one address. */
struct answer {
    struct answer *next;
    uint64_t address;
    const spc_rule *rule;
    bool is_final;         /* No debug file can have a better rule. */
    bool is_as_debug_file; /* A file may be one module's debug file and another's binary. */
};

struct rule_cache {
    spc_rule_set rules;
    _Atomic(struct answer *) *buckets;
    size_t bucket_count;
};

static spc_error *build_cache(void *index, void *context, size_t *size)
{
    struct rule_cache *cache = index;
    const spc_binary *binary = context;
    const uint64_t code_size = binary->code_end ? binary->code_end - binary->code_start
                                                : (uint64_t)binary->file->status.st_size;
    size_t count = FEWEST_BUCKETS;
    while (count < MOST_BUCKETS && count < code_size / CODE_PER_BUCKET)
        count *= 2;
    if (!(cache->buckets = calloc(count, sizeof *cache->buckets)))
        return spc_no_memory();
    cache->bucket_count = count;
    *size = sizeof *cache + count * sizeof *cache->buckets;
    return NULL;
}

static void destroy_cache(void *index)
{
    struct rule_cache *cache = index;
    for (size_t i = 0; i < cache->bucket_count; i++) {
        for (struct answer *answer = cache->buckets[i], *next; answer; answer = next) {
            next = answer->next;
            free(answer);
        }
    }
    free(cache->buckets);
    spc_rule_set_free(&cache->rules);
    free(cache);
}

/* A place in a file, and the rule that is being made for it. */
struct question {
    spc_binary *binary;
    const spc_arch *arch;
    uint64_t file_offset, address;
    spc_rule_draft draft;
    bool is_final;
};

static spc_error *ask_cfi(struct question *question, spc_cfi_section section)
{
    const spc_cfi *cfi;
    spc_fde fde;
    SPC_TRY(spc_binary_cfi(question->binary, section, &cfi));
    question->is_final = spc_cfi_find(cfi, question->address, &fde);
    if (!question->is_final)
        return NULL;
    /* glibc's _start says only after its first instruction that it has no caller. */
    if (question->address == question->binary->entry) {
        spc_draft_from_cfi(&question->draft, question->arch, cfi, &fde, fde.start + fde.size - 1);
        if (question->draft.rule.kind == SPC_RULE_OUTERMOST)
            return NULL;
    }
    spc_draft_from_cfi(&question->draft, question->arch, cfi, &fde, question->address);
    return NULL;
}

static spc_error *ask_eh_frame(struct question *question)
{
    return ask_cfi(question, SPC_CFI_EH_FRAME);
}

static spc_error *ask_debug_frame(struct question *question)
{
    SPC_TRY(ask_cfi(question, SPC_CFI_DEBUG_FRAME));
    return question->is_final
               ? spc_go_amend_rule(question->binary, question->address, &question->draft.rule)
               : NULL;
}

static spc_error *ask_plt(struct question *question)
{
    spc_plt_stub stub = {0};
    question->is_final = spc_binary_is_plt_section(question->binary, question->address);
    if (!question->is_final && spc_binary_is_plt(question->binary, question->address))
        SPC_TRY(
            spc_error_keep_fatal(spc_binary_plt_stub(question->binary, question->address, &stub)));
    question->is_final |= stub.size != 0;
    if (question->is_final)
        question->draft.rule.kind = SPC_RULE_STUB;
    return NULL;
}

static spc_error *ask_go_table(struct question *question)
{
    SPC_TRY(
        spc_go_make_rule(question->binary, question->arch, question->address, &question->draft));
    question->is_final = question->draft.rule.kind != SPC_RULE_NO_INFO;
    return NULL;
}

static spc_error *read_habit(struct question *question, uint64_t into_function)
{
    uint8_t code[LONGEST_PROLOGUE];
    const size_t size = (size_t)SPC_MIN(into_function, sizeof code);
    SPC_TRY(spc_cached_file_read(question->binary->file, question->file_offset - into_function,
                                 code, size));
    question->draft.rule.habit = (uint8_t)question->arch->read_habit(code, size);
    return NULL;
}

static spc_error *ask_code(struct question *question)
{
    spc_binary *binary = question->binary;
    const spc_arch *arch = question->arch;
    const uint64_t address = question->address, entry = binary->entry & ~(uint64_t)arch->mode_bits;
    const spc_symtab *table = NULL;
    SPC_TRY(spc_error_keep_fatal(spc_binary_symbols(binary, &table)));
    const spc_span *function = table ? spc_spans_find(&table->symbols, address) : NULL;
    const bool is_sized = function && !(function->value & SPC_SYMBOL_UNSIZED);
    if (arch->make_rule) {
        SPC_TRY(spc_error_keep_fatal(
            arch->make_rule(binary, question->file_offset, address, &question->draft)));
        /* glibc's .debug_frame describes its signal trampolines as ordinary functions. */
        question->is_final = question->draft.rule.is_signal_frame;
        if (spc_rule_is_from_table(&question->draft.rule) && !question->draft.rule.is_inferred)
            return NULL;
    }
    if (entry && address - entry < ENTRY_CODE_SIZE && !(is_sized && function->start > entry)) {
        spc_draft_init(&question->draft, SPC_RULE_OUTERMOST);
        return NULL;
    }
    /* Among only the exported symbols, one without a size may have swallowed other functions. */
    if (!arch->read_habit || !(is_sized || (function && table->is_complete)))
        return NULL;
    return spc_error_keep_fatal(read_habit(question, address - function->start));
}

/* The sources of rules, best first, ended by NULL. */
typedef spc_error *source(struct question *question);

static source *const sources_in_binary[] = {ask_eh_frame,    ask_go_table, ask_plt,
                                            ask_debug_frame, ask_code,     NULL};
static source *const sources_in_debug_file[] = {ask_debug_frame, NULL};

static spc_error *work_out(struct question *question, source *const *sources,
                           struct rule_cache *cache, struct answer **out)
{
    question->arch = spc_arch_of_binary(question->binary);
    question->is_final = !question->arch;
    spc_draft_init(&question->draft, SPC_RULE_NO_INFO);
    for (; *sources && !question->is_final; sources++)
        SPC_TRY((*sources)(question));
    question->draft.rule.binary = question->binary;
    const spc_rule *rule;
    size_t size = sizeof **out;
    SPC_TRY(spc_rule_set_add(&cache->rules, &question->draft.rule, &rule, &size));
    if (!(*out = malloc(sizeof **out)))
        return spc_no_memory();
    **out = (struct answer){NULL, question->address, rule, question->is_final,
                            sources == sources_in_debug_file};
    spc_cached_file_charge(question->binary->file, SPC_INDEX_UNWIND_RULES, size);
    return NULL;
}

/* Threads that ask the same new question at once all work it out, and get equal answers. */
static spc_error *ask(struct question *question, source *const *sources, const struct answer **out)
{
    static const spc_index_type type = {SPC_INDEX_UNWIND_RULES, sizeof(struct rule_cache),
                                        build_cache, destroy_cache};
    void *index;
    SPC_TRY(spc_cached_file_index(question->binary->file, &type, question->binary, &index));
    struct rule_cache *cache = index;
    const size_t hash = (size_t)spc_hash_u64(question->address);
    const bool is_as_debug_file = sources == sources_in_debug_file;
    _Atomic(struct answer *) *bucket = &cache->buckets[hash & (cache->bucket_count - 1)];
    /* A plain load would map a fresh page read-only, and the insertion would fault again. */
    struct answer *first = NULL;
    atomic_compare_exchange_strong(bucket, &first, NULL);
    struct answer *answer = first;
    while (answer &&
           (answer->address != question->address || answer->is_as_debug_file != is_as_debug_file))
        answer = answer->next;
    if (!answer) {
        SPC_TRY(work_out(question, sources, cache, &answer));
        do
            answer->next = first;
        while (!atomic_compare_exchange_weak(bucket, &first, answer));
    }
    *out = answer;
    return NULL;
}

spc_error *spc_rule_find(spc_binary *binary, spc_finder *finder, uint64_t file_offset,
                         const spc_rule **out)
{
    static const spc_rule outside_segments = {.kind = SPC_RULE_NO_INFO};
    struct question question;
    const struct answer *answer;
    question.binary = binary;
    question.file_offset = file_offset;
    *out = &outside_segments;
    if (!spc_binary_address(binary, file_offset, &question.address))
        return NULL;
    SPC_TRY(ask(&question, sources_in_binary, &answer));
    *out = answer->rule;
    if (answer->is_final)
        return NULL;

    question.binary = NULL;
    SPC_TRY(spc_error_keep_fatal(spc_finder_debug_file_of(finder, binary, &question.binary)));
    if (!question.binary || question.binary == binary)
        return NULL;
    SPC_TRY(ask(&question, sources_in_debug_file, &answer));
    if (answer->is_final)
        *out = answer->rule;
    return NULL;
}
