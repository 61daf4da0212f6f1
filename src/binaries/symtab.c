#include "binaries/symtab.h"

#include "base/xz.h"
#include "binaries/aliases.h"

#define MAX_MINI_DEBUG_INFO ((size_t)1 << 30)

size_t spc_symbol_name_length(const char *name)
{
    /* Go's names hold import paths, in which an @ is no symbol version. */
    return strchr(name, '/') ? strlen(name) : strcspn(name, "@");
}

GElf_Sym spc_read_elf_symbol(const spc_binary *binary, spc_cursor *entries)
{
    GElf_Sym symbol = {.st_name = spc_cursor_u32(entries)};
    if (!binary->is_64_bit) {
        symbol.st_value = spc_cursor_u32(entries);
        symbol.st_size = spc_cursor_u32(entries);
    }
    symbol.st_info = spc_cursor_u8(entries);
    symbol.st_other = spc_cursor_u8(entries);
    symbol.st_shndx = spc_cursor_u16(entries);
    if (binary->is_64_bit) {
        symbol.st_value = spc_cursor_u64(entries);
        symbol.st_size = spc_cursor_u64(entries);
    }
    return symbol;
}

/* Returns the section of a symbol that marks code, or NULL for any other. */
static const spc_section *code_section_of(const spc_binary *binary, const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
        symbol->st_shndx >= SPC_MIN(binary->sections.count, SHN_LORESERVE))
        return NULL;
    const spc_section *section = &binary->sections.items[symbol->st_shndx];
    if (!spc_section_is_code(section) || symbol->st_value - section->address >= section->size)
        return NULL;
    return binary->type != ET_REL || strcmp(section->name, ".text") == 0 ? section : NULL;
}

static GElf_Sym read_symbol(const spc_binary *binary, spc_cursor *entries, bool *is_thumb)
{
    GElf_Sym symbol = spc_read_elf_symbol(binary, entries);
    *is_thumb = binary->machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE &&
                (symbol.st_value & 1);
    symbol.st_value -= *is_thumb;
    return symbol;
}

/* Their names are those in table->names from `first_name` on. */
static spc_error *add_symbols(spc_symtab *table, const spc_binary *binary, spc_cursor entries,
                              size_t first_name)
{
    size_t name_limit = SPC_MIN(table->names.size, SPC_SYMBOL_NAME_MASK);
    while (spc_cursor_left(&entries)) {
        bool is_thumb;
        GElf_Sym symbol = read_symbol(binary, &entries, &is_thumb);
        const spc_section *section = code_section_of(binary, &symbol);
        uint64_t name = (uint64_t)first_name + symbol.st_name;
        if (!section || entries.overrun || !symbol.st_name || name >= name_limit)
            continue;
        spc_span span = spc_span_make(symbol.st_value, symbol.st_size, (uint32_t)name);
        if (binary->machine == EM_ARM && span.size && GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE)
            SPC_TRY(SPC_VEC_PUSH(&table->arm_modes, (spc_span){span.start, span.size, is_thumb}));
        if (!span.size) {
            if (spc_is_assembler_label(spc_symtab_name(table, &span)))
                continue;
            span = spc_span_make(span.start, section->address + section->size - span.start,
                                 span.value | SPC_SYMBOL_UNSIZED);
        }
        if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL)
            span.value |= SPC_SYMBOL_LOCAL;
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
            span.value |= SPC_SYMBOL_INDIRECT;
        SPC_TRY(SPC_VEC_PUSH(&table->symbols, span));
    }
    return NULL;
}

static bool is_better(const spc_symtab *table, const spc_span *symbol, const spc_span *other)
{
    uint32_t differences = symbol->value ^ other->value;
    if (differences & SPC_SYMBOL_UNSIZED)
        return other->value & SPC_SYMBOL_UNSIZED;
    if (symbol->size != other->size)
        return symbol->size > other->size;
    if (differences & SPC_SYMBOL_INDIRECT)
        return symbol->value & SPC_SYMBOL_INDIRECT;
    if (differences & SPC_SYMBOL_LOCAL)
        return other->value & SPC_SYMBOL_LOCAL;
    return spc_is_better_alias(spc_symtab_name(table, symbol), spc_symtab_name(table, other));
}

/* Keeps the best name of each address, and drops labels that lie inside a function. */
static spc_error *thin_out(spc_symtab *table)
{
    spc_span *last = NULL;
    uint64_t functions_end = 0;
    SPC_VEC_EACH (symbol, &table->symbols) {
        if (!(symbol->value & SPC_SYMBOL_UNSIZED))
            functions_end = SPC_MAX(functions_end, symbol->start + symbol->size);
        else if (symbol->start < functions_end)
            continue;
        if (last && last->start == symbol->start) {
            spc_span worse = *symbol;
            if (is_better(table, symbol, last)) {
                worse = *last;
                *last = *symbol;
            }
            if (!(worse.value & SPC_SYMBOL_UNSIZED))
                SPC_TRY(SPC_VEC_PUSH(&table->aliases, worse));
            continue;
        }
        if (last && (last->value & SPC_SYMBOL_UNSIZED))
            last->size = (uint32_t)SPC_MIN(last->size, symbol->start - last->start);
        last = last ? last + 1 : table->symbols.items;
        *last = *symbol;
    }
    table->symbols.count = last ? (size_t)(last - table->symbols.items) + 1 : 0;
    return NULL;
}

/* Whether a function among the entries starts where none of the table's sorted symbols does. */
static bool has_more(const spc_symtab *table, const spc_binary *binary, spc_cursor entries)
{
    const spc_spans *known = &table->symbols;
    while (spc_cursor_left(&entries)) {
        bool is_thumb;
        GElf_Sym symbol = read_symbol(binary, &entries, &is_thumb);
        if (!code_section_of(binary, &symbol))
            continue;
        size_t rank = spc_spans_rank(known->items, known->count, symbol.st_value);
        if (!rank || known->items[rank - 1].start != symbol.st_value)
            return true;
    }
    return false;
}

static spc_error *merge(spc_symtab *table, const spc_binary *binary, const spc_section *section,
                        spc_cursor entries)
{
    if (section->type == SHT_DYNSYM && !has_more(table, binary, entries))
        return NULL;
    table->is_complete = section->type == SHT_SYMTAB;
    if (section->link >= binary->sections.count)
        return spc_fail(SPC_ERROR_CORRUPT, "its symbol table has no names");
    if (table->names.size)
        spc_buffer_byte(&table->names, 0);
    size_t first_name = table->names.size;
    SPC_TRY(spc_section_read(binary, &binary->sections.items[section->link], &table->names));
    SPC_TRY(add_symbols(table, binary, entries, first_name));
    return spc_spans_sort(&table->symbols);
}

static spc_error *add_section(spc_symtab *table, const spc_binary *binary, uint32_t type)
{
    const spc_section *section = spc_binary_section_of_type(binary, type);
    if (!section)
        return NULL;
    spc_buffer entries = {0};
    spc_error *error = spc_section_read(binary, section, &entries);
    if (!error)
        error = merge(table, binary, section, spc_binary_cursor(binary, &entries));
    spc_buffer_free(&entries);
    return error;
}

static spc_error *build_symtab(void *index, void *binary, size_t *size)
{
    spc_symtab *table = index;
    SPC_TRY(add_section(table, binary, SHT_SYMTAB));
    /* `strip --keep-symbol` leaves a .symtab that lacks even the exported functions. */
    spc_error *error = add_section(table, binary, SHT_DYNSYM);
    SPC_TRY(table->symbols.count ? spc_error_keep_fatal(error) : error);
    SPC_TRY(thin_out(table));
    SPC_TRY(spc_spans_sort(&table->arm_modes));
    *size = spc_spans_memory(&table->arm_modes) + spc_spans_memory(&table->symbols) +
            spc_spans_memory(&table->aliases) + table->names.size;
    return NULL;
}

static void destroy_symtab(void *index)
{
    spc_symtab *table = index;
    SPC_VEC_FREE(&table->symbols);
    SPC_VEC_FREE(&table->aliases);
    SPC_VEC_FREE(&table->arm_modes);
    spc_buffer_free(&table->names);
    free(table);
}

static spc_error *read_embedded_file(const spc_binary *binary, const spc_section *section,
                                     spc_cached_file **out)
{
    spc_buffer packed = {0}, bytes = {0};
    spc_error *error = spc_section_read(binary, section, &packed);
    if (!error)
        error = spc_xz_unpack(&packed, MAX_MINI_DEBUG_INFO, "its MiniDebugInfo", &bytes);
    if (!error)
        error = spc_cached_file_create(section->name, bytes.data, bytes.size, out);
    spc_buffer_free(&packed);
    spc_buffer_free(&bytes);
    return error;
}

static spc_error *build_mini_symtab(void *index, void *binary, size_t *size)
{
    const spc_section *section = spc_binary_section(binary, ".gnu_debugdata");
    if (!section)
        return NULL;
    spc_cached_file *file = NULL;
    SPC_TRY(read_embedded_file(binary, section, &file));
    spc_binary *embedded;
    spc_error *error = spc_binary_of(file, &embedded);
    if (!error)
        error = build_symtab(index, embedded, size);
    spc_cached_file_destroy(file);
    return error;
}

static spc_error *get_symtab(spc_binary *binary, const spc_index_type *type, const spc_symtab **out)
{
    void *index;
    spc_error *error = spc_cached_file_index(binary->file, type, binary, &index);
    *out = index;
    return error;
}

spc_error *spc_binary_symbols(spc_binary *binary, const spc_symtab **out)
{
    static const spc_index_type type = {SPC_INDEX_SYMBOLS, sizeof(spc_symtab), build_symtab,
                                        destroy_symtab};
    return get_symtab(binary, &type, out);
}

spc_error *spc_binary_mini_symbols(spc_binary *binary, const spc_symtab **out)
{
    static const spc_index_type type = {SPC_INDEX_MINI_SYMBOLS, sizeof(spc_symtab),
                                        build_mini_symtab, destroy_symtab};
    return get_symtab(binary, &type, out);
}
