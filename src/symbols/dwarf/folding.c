/*
 * Linkers and compilers fold functions that have the same code into one, which keeps all their
 * symbols. DWARF describes it as one of them, and the others may have inlined something else.
 * Nothing marks such symbols, so all that are not evidently one function's are taken for them.
 */
#include "symbols/dwarf/folding.h"

#include "binaries/aliases.h"
#include "binaries/symtab.h"

/* Whether it is that name, but for a version or the suffix of a clone, as in "f.isra.0". */
static bool is_form_of(const char *symbol, const char *name)
{
    size_t length = spc_symbol_name_length(name);
    return strncmp(symbol, name, length) == 0 && strchr(".@", symbol[length]);
}

static bool is_mangled(const char *name)
{
    return spc_starts_with(name, "_Z") || spc_starts_with(name, "_R");
}

/* The variants of a C++ constructor or destructor differ in one digit: "C1E", "C2E", "CI1". */
static bool is_variant_of(const char *symbol, const char *name)
{
    size_t at = 0;
    while (name[at] && name[at] == symbol[at])
        at++;
    if (at < 2 || !name[at] || !symbol[at] || !strchr("012345", name[at]) ||
        !strchr("012345", symbol[at]))
        return false;
    bool is_marked = spc_starts_with(name + at - 2, "CI") ||
                     (strchr("CD", name[at - 1]) && name[at + 1] && strchr("EIB", name[at + 1]));
    return is_marked && is_form_of(symbol + at + 1, name + at + 1);
}

/* C libraries define malloc as __libc_malloc, and one routine as __memcpy_x and __memmove_x. */
static bool is_internal_name_of(const char *internal, const char *name)
{
    if (spc_starts_with(internal, "__") && spc_starts_with(name, "__"))
        return true;
    name += strspn(name, "_");
    return *internal == '_' && memmem(internal, strlen(internal), name, strcspn(name, ".@"));
}

static bool is_one_function(const char *symbol, const char *name)
{
    if (is_form_of(symbol, name) || is_form_of(name, symbol))
        return true;
    if (is_mangled(symbol) || is_mangled(name))
        return is_variant_of(symbol, name);
    return is_internal_name_of(symbol, name) || is_internal_name_of(name, symbol);
}

static uint64_t start_of(const spc_site *site)
{
    return site->address - (site->offset - site->symbol.start);
}

/* A compiler must leave an exported C function its own address, so only a linker folds one. */
static bool is_exported_from_c(const spc_symtab *table, const spc_site *site)
{
    const spc_span *symbol = spc_spans_find(&table->symbols, start_of(site));
    return symbol && !(symbol->value & SPC_SYMBOL_LOCAL) && !is_mangled(site->name);
}

static spc_error *settle(spc_naming *naming, const spc_symtab *table, spc_site *site)
{
    const char *described = site->levels[0].name, *best = NULL;
    const spc_spans *aliases = &table->aliases;
    uint64_t start = start_of(site);
    bool is_shared = false;
    for (size_t i = spc_spans_rank(aliases->items, aliases->count, start);
         i > 0 && aliases->items[i - 1].start == start; i--) {
        const char *alias = spc_symtab_name(table, &aliases->items[i - 1]);
        is_shared |= !is_one_function(alias, site->name);
        if (is_one_function(alias, described) && (!best || spc_is_better_alias(alias, best)))
            best = alias;
    }
    if (!is_shared)
        return NULL;
    if (!best) {
        site->symbol.level_count = 0;
        return NULL;
    }
    site->is_folded = true;
    site->levels[0].name = spc_arena_text(&naming->arena, best, spc_symbol_name_length(best));
    return site->levels[0].name ? NULL : spc_no_memory();
}

static bool is_in_doubt(const spc_site *site)
{
    return site->symbol.origin == SPC_ORIGIN_SYMBOL_TABLE && site->symbol.level_count &&
           site->levels[0].name && !is_one_function(site->name, site->levels[0].name);
}

/* A broken table has been warned of when the sites were named. */
static spc_error *load_table(const spc_located *located, const spc_symtab **table)
{
    SPC_TRY(spc_error_keep_fatal(spc_binary_symbols(located->debug_file, table)));
    if (*table && (*table)->symbols.count)
        return NULL;
    return spc_error_keep_fatal(spc_binary_symbols(located->binary, table));
}

spc_error *spc_settle_folded_functions(spc_naming *naming, bool linker_may_have_folded)
{
    const spc_symtab *table = NULL;
    for (spc_site *site = naming->sites; site < naming->sites + naming->site_count; site++) {
        if (!is_in_doubt(site))
            continue;
        if (!table)
            SPC_TRY(load_table(naming->located, &table));
        if (!table)
            break;
        if (linker_may_have_folded || !is_exported_from_c(table, site))
            SPC_TRY(settle(naming, table, site));
    }
    return NULL;
}
