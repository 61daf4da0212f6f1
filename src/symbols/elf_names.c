/* Names the frames of an ELF file from its symbol tables. */
#include "base/text.h"
#include "binaries/go_table.h"
#include "binaries/symtab.h"
#include "symbols/naming.h"

struct namer {
    spc_naming *naming;
    spc_binary *binary;
    const spc_symtab *tables[3];  /* The debug file's, its own and MiniDebugInfo; or NULL. */
    const spc_spans *fdes;        /* Loaded when a site needs them. */
    const spc_go_table *go_table; /* Likewise; or NULL. */
    bool go_table_was_sought;
    bool plt_is_broken;
    /* The last site that a sized symbol named, and up to where that symbol is the only answer. */
    const spc_site *last_site;
    uint64_t end_of_last;
};

struct hit {
    const spc_symtab *table;
    const spc_span *symbol; /* Or NULL. */
};

static spc_error *load_tables(struct namer *namer)
{
    spc_naming *naming = namer->naming;
    spc_binary *binary = namer->binary;
    SPC_TRY(spc_finder_debug_file(naming->finder, naming->located));
    spc_binary *debug_file = naming->located->debug_file;
    if (debug_file && debug_file != binary)
        SPC_TRY(spc_naming_blame(naming, debug_file, SPC_WARN_BROKEN_DEBUG_INFO,
                                 spc_binary_symbols(debug_file, &namer->tables[0])));
    SPC_TRY(spc_naming_blame(naming, binary, SPC_WARN_BROKEN_BINARY,
                             spc_binary_symbols(binary, &namer->tables[1])));
    if (namer->tables[0] && namer->tables[0]->is_complete)
        return NULL;
    return spc_naming_blame(naming, binary, SPC_WARN_BROKEN_DEBUG_INFO,
                            spc_binary_mini_symbols(binary, &namer->tables[2]));
}

static struct hit find_symbol(const struct namer *namer, uint64_t address)
{
    struct hit best = {0};
    for (size_t i = 0; i < SPC_COUNT(namer->tables); i++) {
        const spc_symtab *table = namer->tables[i];
        const spc_span *symbol = table ? spc_spans_find(&table->symbols, address) : NULL;
        if (symbol && !(symbol->value & SPC_SYMBOL_UNSIZED))
            return (struct hit){table, symbol};
        if (symbol && (!best.symbol || symbol->start > best.symbol->start))
            best = (struct hit){table, symbol};
    }
    return best;
}

static spc_error *set_symbol(struct namer *namer, spc_site *site, struct hit hit, uint64_t size)
{
    const char *name = spc_symtab_name(hit.table, hit.symbol);
    size_t length = spc_symbol_name_length(name);
    if (name[length] && !(name = spc_arena_text(&namer->naming->arena, name, length)))
        return spc_no_memory();
    spc_site_set_function(site, length ? name : NULL, SPC_ORIGIN_SYMBOL_TABLE,
                          site->address - hit.symbol->start, size);
    return NULL;
}

static struct hit find_symbol_at(const struct namer *namer, uint64_t address)
{
    struct hit hit = find_symbol(namer, address);
    return hit.symbol && hit.symbol->start == address ? hit : (struct hit){0};
}

/* An indirect function's symbol is at its resolver, unless lld has moved it to the stub. */
static const char *name_of_indirect_function(const struct namer *namer, const spc_plt_stub *stub)
{
    struct hit hit = find_symbol_at(namer, stub->resolver);
    struct hit moved = find_symbol_at(namer, stub->start);
    if (hit.symbol && !(hit.symbol->value & SPC_SYMBOL_INDIRECT) && moved.symbol)
        hit = moved;
    return hit.symbol ? spc_symtab_name(hit.table, hit.symbol) : NULL;
}

static spc_error *name_plt_stub(struct namer *namer, spc_site *site)
{
    spc_plt_stub stub;
    spc_error *error = spc_binary_plt_stub(namer->binary, site->address, &stub);
    namer->plt_is_broken = error != NULL;
    if (error || !stub.size)
        return spc_naming_blame(namer->naming, namer->binary, SPC_WARN_BROKEN_BINARY, error);
    const char *name = stub.name ? stub.name : name_of_indirect_function(namer, &stub);
    if (name && !(name = spc_arena_printf(&namer->naming->arena, "%.*s@plt",
                                          (int)spc_symbol_name_length(name), name)))
        return spc_no_memory();
    spc_site_set_function(site, stub.section ? stub.section : name, SPC_ORIGIN_SYMBOL_TABLE,
                          site->address - stub.start, stub.size);
    return NULL;
}

/*
 * How far a symbol without a size is known to reach. The functions after it may have lost their
 * symbols, so it stops at the next boundary in the unwind table.
 */
static uint64_t reach_of(const spc_spans *fdes, struct hit hit)
{
    const spc_span *symbol = hit.symbol, *own = spc_spans_find(fdes, symbol->start);
    if (own)
        return SPC_MIN(symbol->size, own->start + own->size - symbol->start);
    if (!hit.table->is_complete)
        return 0;
    size_t next = spc_spans_rank(fdes->items, fdes->count, symbol->start);
    return next < fdes->count ? SPC_MIN(symbol->size, fdes->items[next].start - symbol->start)
                              : symbol->size;
}

static spc_error *load_fdes(struct namer *namer)
{
    static const spc_spans none;
    if (!namer->fdes)
        SPC_TRY(spc_naming_blame(namer->naming, namer->binary, SPC_WARN_BROKEN_BINARY,
                                 spc_binary_fdes(namer->binary, &namer->fdes)));
    if (!namer->fdes)
        namer->fdes = &none;
    return NULL;
}

/* Where the last instruction of a tiny function jumps to, or 0. */
static uint64_t thunk_target(const spc_binary *vdso, const spc_span *symbol)
{
    enum {
        LARGEST_THUNK = 16,
        X86_JUMP = 0xe9,
        X86_JUMP_SIZE = 5
    };
    const spc_section *text = spc_binary_section(vdso, ".text");
    uint64_t end = symbol->start + symbol->size;
    uint8_t code[X86_JUMP_SIZE];
    if (!text || vdso->machine != EM_X86_64 || symbol->size < sizeof code ||
        symbol->size > LARGEST_THUNK)
        return 0;
    spc_error *error = spc_cached_file_read(
        vdso->file, end - sizeof code - text->address + text->offset, code, sizeof code);
    spc_cursor jump = spc_cursor_make(code, error ? 0 : sizeof code, false);
    spc_error_destroy(error);
    return spc_cursor_u8(&jump) == X86_JUMP ? end + (uint64_t)(int32_t)spc_cursor_u32(&jump) : 0;
}

/* Many kernels' __vdso_clock_gettime is only a jump to its body, which has lost its symbol. */
static const char *name_of_vdso_body(const struct namer *namer, uint64_t start)
{
    const spc_symtab *table = namer->tables[1];
    const char *name = NULL;
    if (!table || spc_naming_module(namer->naming)->kind != SPC_MODULE_VDSO)
        return NULL;
    SPC_VEC_EACH (symbol, &table->symbols) {
        if (thunk_target(namer->binary, symbol) != start)
            continue;
        if (name)
            return NULL;
        name = spc_symtab_name(table, symbol);
    }
    return name;
}

/* These are returned to at their first byte, by a signal handler or a context's function. */
static bool is_trampoline(const char *name)
{
    static const char *const names[] = {
        "__restore_rt",           "__restore",
        "__kernel_sigreturn",     "__kernel_rt_sigreturn",
        "__start_context",        "__startcontext",
        "runtime.sigreturn.abi0", "runtime.sigreturn__sigaction.abi0",
        "runtime.sigreturn",      "runtime.sigreturn__sigaction"};
    return spc_text_is_one_of((spc_text){name, spc_symbol_name_length(name)}, names,
                              SPC_COUNT(names));
}

static spc_error *load_go_table(struct namer *namer)
{
    if (namer->go_table_was_sought)
        return NULL;
    namer->go_table_was_sought = true;
    return spc_naming_blame(namer->naming, namer->binary, SPC_WARN_BROKEN_BINARY,
                            spc_binary_go_table(namer->binary, &namer->go_table));
}

static bool is_return_address(const struct namer *namer, const spc_site *site)
{
    return namer->naming->model->frames.items[site->frame].offset != site->offset;
}

/* No call precedes such a return address, so the byte before it says nothing, nor does its line. */
static void move_to_trampoline(spc_site *site)
{
    site->is_in_elf = false;
    site->symbol.address += site->symbol.has_address;
}

static spc_error *name_trampoline(struct namer *namer, spc_site *site)
{
    if (!is_return_address(namer, site))
        return NULL;
    struct hit hit = find_symbol_at(namer, site->address + 1);
    if (!hit.symbol || !is_trampoline(spc_symtab_name(hit.table, hit.symbol)))
        return NULL;
    move_to_trampoline(site);
    return set_symbol(namer, site, hit, hit.symbol->size);
}

static void name_from_go_table(const struct namer *namer, spc_site *site)
{
    spc_go_function function;
    if (is_return_address(namer, site) &&
        spc_go_find_function(namer->go_table, site->address + 1, &function) &&
        function.entry == site->address + 1 && is_trampoline(function.name))
        move_to_trampoline(site);
    else if (!spc_go_find_function(namer->go_table, site->address, &function))
        return;
    spc_site_set_function(site, function.name, SPC_ORIGIN_GO_TABLE, site->address - function.entry,
                          function.size);
}

/* Where, after an address in it, a symbol ends or another starts. */
static uint64_t next_boundary(const struct namer *namer, const spc_span *symbol, uint64_t address)
{
    uint64_t end = symbol->start + symbol->size;
    for (size_t i = 0; i < SPC_COUNT(namer->tables); i++) {
        const spc_spans *symbols = namer->tables[i] ? &namer->tables[i]->symbols : NULL;
        size_t next = symbols ? spc_spans_rank(symbols->items, symbols->count, address) : 0;
        if (symbols && next < symbols->count)
            end = SPC_MIN(end, symbols->items[next].start);
    }
    return end;
}

/* Sites come in order, and a busy function has many. */
static bool name_like_last(const struct namer *namer, spc_site *site)
{
    const spc_site *last = namer->last_site;
    if (!last || site->address < last->address || site->address + 1 >= namer->end_of_last)
        return false;
    const uint64_t start = last->address - (last->offset - last->symbol.start);
    spc_site_set_function(site, last->name, SPC_ORIGIN_SYMBOL_TABLE, site->address - start,
                          last->symbol.size);
    return true;
}

static spc_error *name_site(struct namer *namer, spc_site *site)
{
    if (name_like_last(namer, site))
        return NULL;
    SPC_TRY(name_trampoline(namer, site));
    if (site->name)
        return NULL;
    struct hit hit = find_symbol(namer, site->address);
    bool is_sized = hit.symbol && !(hit.symbol->value & SPC_SYMBOL_UNSIZED);
    if (is_sized) {
        namer->last_site = site;
        namer->end_of_last = next_boundary(namer, hit.symbol, site->address);
        return set_symbol(namer, site, hit, hit.symbol->size);
    }
    if (!namer->plt_is_broken && spc_binary_is_plt(namer->binary, site->address)) {
        SPC_TRY(name_plt_stub(namer, site));
        if (site->symbol.has_range)
            return NULL;
    }
    SPC_TRY(load_go_table(namer));
    if (namer->go_table)
        name_from_go_table(namer, site);
    if (site->name)
        return NULL;
    SPC_TRY(load_fdes(namer));
    uint64_t reach = hit.symbol ? reach_of(namer->fdes, hit) : 0;
    if (hit.symbol && site->address - hit.symbol->start < reach)
        return set_symbol(namer, site, hit, reach);
    const spc_span *fde = spc_spans_find(namer->fdes, site->address);
    if (fde)
        spc_site_set_function(site, name_of_vdso_body(namer, fde->start), SPC_ORIGIN_SYMBOL_TABLE,
                              site->address - fde->start, fde->size);
    return NULL;
}

/* Every static program starts through this function of musl's, which other C libraries lack. */
static bool holds_musl(const struct namer *namer)
{
    static const char name[] = "\0__init_libc";
    for (size_t i = 0; i < SPC_COUNT(namer->tables); i++) {
        const spc_symtab *table = namer->tables[i];
        if (table && table->names.size &&
            memmem(table->names.data, table->names.size, name, sizeof name))
            return true;
    }
    return false;
}

spc_error *spc_name_from_symbol_tables(spc_naming *naming)
{
    struct namer namer = {naming, naming->located->binary};
    SPC_TRY(load_tables(&namer));
    naming->status.holds_musl = holds_musl(&namer);
    for (size_t i = 0; i < naming->site_count; i++)
        if (naming->sites[i].is_in_elf && !naming->sites[i].name)
            SPC_TRY(name_site(&namer, &naming->sites[i]));
    if (!naming->located->debug_problem)
        return NULL;
    return spc_naming_warn(naming, SPC_WARN_BROKEN_DEBUG_INFO, "reinstall or remove that file",
                           "%s", naming->located->debug_problem);
}

/*
 * A debug file has lost the file offsets of its segments. They can be told from the mapping if
 * that is the whole of its only executable segment.
 */
static bool infer_bias(const spc_binary *debug_file, const spc_module_def *module, uint64_t *bias)
{
    const GElf_Phdr *code = NULL;
    SPC_VEC_EACH (segment, &debug_file->segments) {
        if ((segment->p_flags & PF_X) && code)
            return false;
        if (segment->p_flags & PF_X)
            code = segment;
    }
    for (uint64_t page = SPC_SMALLEST_PAGE; code && page <= SPC_LARGEST_PAGE; page *= 4) {
        uint64_t start = code->p_vaddr & -page;
        uint64_t end = (code->p_vaddr + code->p_memsz + page - 1) & -page;
        bool is_first = code == debug_file->segments.items && module->map_offset == 0;
        *bias = start - module->map_offset;
        if (is_first || (end - start == module->map_size && module->map_offset % page == 0))
            return true;
    }
    return false;
}

static spc_error *translate_offsets(spc_naming *naming)
{
    const spc_binary *binary = naming->located->binary;
    uint64_t bias = 0, base = binary->segments.count ? binary->segments.items[0].p_vaddr : 0;
    if (binary->is_debug_only && !infer_bias(binary, spc_naming_module(naming), &bias)) {
        naming->status.match = SPC_MATCH_MISSING;
        naming->status.file = NULL;
        return spc_naming_warn(
            naming, SPC_WARN_MISSING_BINARY, "give it with --symfs or --debug-dir",
            "only its debug file was found, which does not tell where its code was mapped");
    }
    for (size_t i = 0; i < naming->site_count; i++) {
        spc_site *site = &naming->sites[i];
        site->address = site->offset + bias;
        site->is_in_elf =
            binary->is_debug_only || spc_binary_address(binary, site->offset, &site->address);
        site->symbol.has_address = site->is_in_elf && site->address >= base;
        site->symbol.address = site->symbol.has_address ? site->address - base : 0;
    }
    return NULL;
}

static bool is_from_perf_inject(const char *path)
{
    return spc_starts_with(spc_base_name(path), "jitted-") && spc_ends_with(path, ".so");
}

/* A file that was proven by its inode when the spool was made is known by its build id since. */
spc_error *spc_naming_locate(const spc_naming *naming, spc_located **out)
{
    spc_module_def module = *spc_naming_module(naming);
    const spc_module_status *earlier = &naming->model->module_statuses.items[naming->id];
    if (!module.build_id.size && earlier->match >= SPC_MATCH_INODE)
        module.build_id = earlier->build_id;
    return spc_finder_locate(naming->finder, naming->id, &module, out);
}

spc_error *spc_name_file(spc_naming *naming)
{
    const char *path = spc_naming_module(naming)->path;
    spc_located *located;
    SPC_TRY(spc_naming_locate(naming, &located));
    naming->status = located->status;
    if (!located->binary || naming->finder->options->symbols == SPC_SYMBOLS_NONE)
        return NULL;
    naming->located = located;
    SPC_TRY(translate_offsets(naming));
    SPC_TRY(spc_name_from_symbol_tables(naming));
    for (size_t i = 0; is_from_perf_inject(path) && i < naming->site_count; i++)
        if (naming->sites[i].name)
            SPC_TRY(spc_site_interpret_jit_name(&naming->sites[i], &naming->arena));
    return NULL;
}
