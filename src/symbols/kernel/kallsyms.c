#include "symbols/kernel/kallsyms.h"

#include "binaries/aliases.h"
#include "symbols/text_lines.h"

#include <unistd.h>

/*
 * The table has no sizes: a function reaches to the next symbol. A longer way than any function
 * is means that symbols are missing there. In a table that is too small to be whole, so does a
 * way that is merely unusual.
 */
#define LARGEST_FUNCTION (256 * 1024)
#define LARGEST_FUNCTION_WHEN_TRIMMED (16 * 1024)
#define SMALLEST_WHOLE_TABLE 5000
#define LARGEST_PADDING 64

#define MAX_ALIASES 64

spc_landmark spc_landmark_named(const char *name)
{
    static const char *const names[SPC_LANDMARK_COUNT] = {"_text", "_stext", "_etext", "_edata"};
    for (size_t i = 0; name[0] == '_' && name[1] != '_' && i < SPC_LANDMARK_COUNT; i++)
        if (strcmp(name, names[i]) == 0)
            return (spc_landmark)i;
    return SPC_LANDMARK_COUNT;
}

static bool is_code(int type)
{
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static spc_error *find_owner(spc_kallsyms *table, spc_cursor tag, spc_span *symbol, int type)
{
    uint32_t index;
    SPC_TRY(spc_strings_intern(&table->modules, (const char *)tag.at + 1, spc_cursor_left(&tag) - 2,
                               &index));
    if (index == table->module_starts.count)
        SPC_TRY(SPC_VEC_PUSH(&table->module_starts, UINT64_MAX));
    if (is_code(type) && symbol->start < table->module_starts.items[index])
        table->module_starts.items[index] = symbol->start;
    symbol->size = index + 1;
    return NULL;
}

static spc_cursor take_word(spc_cursor *line)
{
    const uint8_t *end = line->at;
    while (end<line->end && * end> ' ')
        end++;
    spc_cursor word = spc_cursor_take(line, (size_t)(end - line->at));
    spc_cursor_skip_blanks(line);
    return word;
}

/* Most lines end with their name, and a vector search finds that out faster than a loop. */
static spc_cursor take_name(spc_cursor *line)
{
    size_t size = spc_cursor_left(line);
    if (size && *line->at && !memchr(line->at, '\t', size) && !memchr(line->at, ' ', size))
        return spc_cursor_take(line, size);
    return take_word(line);
}

/* "ADDRESS TYPE NAME [MODULE]" */
static spc_error *add_line(void *context, spc_cursor line, bool is_whole)
{
    (void)is_whole;
    spc_kallsyms *table = context;
    spc_span symbol = {.start = spc_cursor_hex_field(&line), .value = (uint32_t)table->names.size};
    spc_cursor type = take_word(&line), name = take_name(&line), tag = line;
    size_t length = spc_cursor_left(&name), tag_length = spc_cursor_left(&tag);
    if (spc_cursor_left(&type) != 1 || !length || *name.at == '$' ||
        table->names.size > INT32_MAX ||
        (tag_length && (tag_length < 3 || *tag.at != '[' || tag.end[-1] != ']')))
        return NULL;
    table->has_hidden_addresses |= !symbol.start;
    if (!symbol.start || (*type.at | 0x20) == 'a')
        return NULL;
    if (tag_length)
        SPC_TRY(find_owner(table, tag, &symbol, *type.at));
    uint8_t *text = spc_buffer_room(&table->names, length + 2);
    if (!text)
        return spc_no_memory();
    text[0] = *type.at;
    memcpy(text + 1, name.at, length);
    text[length + 1] = '\0';
    table->names.size += length + 2;
    spc_landmark landmark = spc_landmark_named((const char *)text + 1);
    if (!tag_length && landmark != SPC_LANDMARK_COUNT)
        table->landmarks[landmark] = symbol.start;
    return SPC_VEC_PUSH(&table->symbols, symbol);
}

spc_error *spc_kallsyms_read(spc_kallsyms *table, int fd)
{
    SPC_TRY(spc_read_lines(fd, add_line, table));
    return spc_spans_sort(&table->symbols);
}

void spc_kallsyms_free(spc_kallsyms *table)
{
    SPC_VEC_FREE(&table->symbols);
    SPC_VEC_FREE(&table->module_starts);
    spc_buffer_free(&table->names);
    spc_strings_free(&table->modules);
}

static spc_error *build_table(void *index, void *file, size_t *size)
{
    spc_kallsyms *table = index;
    int fd;
    SPC_TRY(spc_cached_file_open(file, &fd));
    spc_error *error = spc_kallsyms_read(table, fd);
    close(fd);
    *size = spc_spans_memory(&table->symbols) + table->names.capacity;
    return error;
}

static void destroy_table(void *index)
{
    spc_kallsyms_free(index);
    free(index);
}

spc_error *spc_kallsyms_of(spc_cached_file *file, const spc_kallsyms **out)
{
    static const spc_index_type type = {SPC_INDEX_KALLSYMS, sizeof(spc_kallsyms), build_table,
                                        destroy_table};
    void *index;
    spc_error *error = spc_cached_file_index(file, &type, file, &index);
    *out = index;
    return error;
}

uint32_t spc_kallsyms_owner(const spc_kallsyms *table, const char *module)
{
    for (uint32_t i = 0; i < table->modules.list.count; i++)
        if (strcmp(table->modules.list.items[i].text, module) == 0)
            return i + 1;
    return 0;
}

/* The linker's marks for the bounds of a section, such as _stext and __sched_text_start. */
static bool is_boundary(const char *name)
{
    return name[0] == '_' &&
           (spc_landmark_named(name) != SPC_LANDMARK_COUNT || spc_ends_with(name, "inittext") ||
            spc_ends_with(name, "__text") || spc_ends_with(name, "_text_start") ||
            spc_ends_with(name, "_text_end"));
}

bool spc_is_kernel_padding(const char *name)
{
    return spc_starts_with(name, "__pfx_") || spc_starts_with(name, "__cfi_");
}

/* These are texts that begin with the type letter. */
static bool is_better(const char *symbol, const char *other)
{
    /* On x86-64, a system call without arguments has one entry point for both ABIs. */
    if (spc_starts_with(symbol + 1, "__x64_") != spc_starts_with(other + 1, "__x64_"))
        return spc_starts_with(symbol + 1, "__x64_");
    if ((symbol[0] == 't') != (other[0] == 't'))
        return other[0] == 't';
    return spc_is_better_alias(symbol + 1, other + 1);
}

/* Chooses among the symbols that share the address of the one before `rank`. */
static const char *best_name(const spc_kallsyms *table, size_t rank, uint32_t owner)
{
    const spc_span *symbols = table->symbols.items;
    const char *best = NULL;
    for (size_t i = rank;
         i > 0 && rank - i < MAX_ALIASES && symbols[i - 1].start == symbols[rank - 1].start; i--) {
        const char *text = (const char *)table->names.data + symbols[i - 1].value;
        if (symbols[i - 1].size == owner && is_code(text[0]) && !is_boundary(text + 1) &&
            !spc_is_assembler_label(text + 1) && (!best || is_better(text, best)))
            best = text;
    }
    return best ? best + 1 : NULL;
}

const char *spc_kallsyms_find(const spc_kallsyms *table, uint32_t owner, uint64_t address,
                              uint64_t end, spc_span *function)
{
    const spc_spans *symbols = &table->symbols;
    size_t rank = spc_spans_rank(symbols->items, symbols->count, address);
    const char *name = table->names.data ? best_name(table, rank, owner) : NULL;
    if (!name)
        return NULL;
    if (rank < symbols->count && (!end || symbols->items[rank].start < end))
        end = symbols->items[rank].start;
    uint64_t start = symbols->items[rank - 1].start, limit = LARGEST_FUNCTION;
    if (spc_is_kernel_padding(name))
        limit = LARGEST_PADDING;
    else if (symbols->count < SMALLEST_WHOLE_TABLE && !owner)
        limit = LARGEST_FUNCTION_WHEN_TRIMMED;
    if (address >= end || end - start > limit)
        return NULL;
    *function = spc_span_make(start, end - start, 0);
    return name;
}
