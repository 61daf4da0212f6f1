/*
 * Finds and loads Go's table. Not every kind of link gives it a section, and its header does not
 * say where the code and the inline trees are. The runtime's own description of the program, its
 * "module data", has all three. That has no section or symbol either, but its shape can be found.
 */
#include "binaries/elf_file.h"
#include "binaries/go_table_layout.h"

/* Words of the module data. A slice takes three: its address, its length and its capacity. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_UNIT_FILES = 4,
    MODULE_FUNCTIONS = 13,
    MODULE_MIN_PC = 20,
    MODULE_MAX_PC = 21,
    MODULE_TEXT = 22,
    MODULE_FIRST_DATA_BASE = 38, /* Where Go 1.18 has the base of the trees. It has moved since. */
    MODULE_WORDS = 48
};

/* The header is padded to the alignment of what follows it. */
#define MAX_HEADER_DISTANCE 256

struct loader {
    const spc_binary *binary;
    spc_go_table *table;
    spc_buffer relocations;
    spc_buffer scratch;
    uint64_t module[MODULE_WORDS];
    size_t memory;
};

static spc_error *damaged(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "its table of Go functions is damaged");
}

static bool file_offset_of(const spc_binary *binary, uint64_t address, uint64_t size,
                           uint64_t *offset)
{
    uint64_t file_size = (uint64_t)binary->file->status.st_size;
    SPC_VEC_EACH (segment, &binary->segments) {
        uint64_t distance = address - segment->p_vaddr;
        if (distance < segment->p_filesz && size <= segment->p_filesz - distance) {
            *offset = segment->p_offset + distance;
            return *offset <= file_size && size <= file_size - *offset && size < SIZE_MAX / 2;
        }
    }
    return false;
}

static spc_error *read_relocations(struct loader *loader)
{
    const spc_binary *binary = loader->binary;
    SPC_VEC_EACH (section, &binary->sections)
        if (binary->type == ET_DYN && section->type == SHT_RELA && (section->flags & SHF_ALLOC) &&
            loader->relocations.size < (uint64_t)binary->file->status.st_size)
            SPC_TRY(spc_section_read(binary, section, &loader->relocations));
    return NULL;
}

/* lld leaves a position-independent program's pointers at 0, and their values in relocations. */
static void relocate(const struct loader *loader, uint64_t address, spc_buffer *bytes)
{
    size_t word = spc_binary_word_size(loader->binary);
    spc_cursor entries = spc_binary_cursor(loader->binary, &loader->relocations);
    while (bytes->data && bytes->size >= word && spc_cursor_left(&entries) >= 3 * word) {
        uint64_t distance = spc_cursor_uint(&entries, word) - address;
        uint64_t symbol = spc_cursor_uint(&entries, word) >> (word == 8 ? 32 : 8);
        const uint8_t *addend = spc_cursor_bytes(&entries, word);
        if (addend && !symbol && distance <= bytes->size - word)
            memcpy(bytes->data + distance, addend, word);
    }
}

/* Replaces loader->scratch with memory of the program and a terminator; or empties it. */
static spc_error *read_memory(struct loader *loader, uint64_t address, uint64_t size)
{
    uint64_t offset;
    loader->scratch.size = 0;
    if (!file_offset_of(loader->binary, address, size, &offset))
        return NULL;
    uint8_t *room = spc_buffer_room(&loader->scratch, (size_t)size + 1);
    if (!room)
        return spc_no_memory();
    SPC_TRY(spc_cached_file_read(loader->binary->file, offset, room, (size_t)size));
    room[size] = '\0';
    loader->scratch.size = (size_t)size;
    return NULL;
}

static spc_cursor keep_scratch(struct loader *loader, uint8_t **owner)
{
    spc_cursor bytes = spc_binary_cursor(loader->binary, &loader->scratch);
    *owner = loader->scratch.data;
    loader->memory += loader->scratch.size;
    loader->scratch = (spc_buffer){0};
    return bytes;
}

static void read_words(spc_cursor at, size_t word, uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = spc_cursor_uint(&at, word);
}

/* It starts with the address of the header, then slices of the parts that follow that in turn. */
static bool is_module_data(struct loader *loader, spc_cursor at)
{
    size_t word = spc_binary_word_size(loader->binary);
    uint64_t *words = loader->module, offset;
    read_words(at, word, words, MODULE_NAMES + 1);
    if (words[MODULE_NAMES] - words[MODULE_HEADER] - 1 >= MAX_HEADER_DISTANCE)
        return false;
    read_words(at, word, words, MODULE_WORDS);
    for (size_t i = MODULE_NAMES; i < MODULE_FUNCTIONS; i += 3)
        if (!words[i + 1] || words[i + 1] != words[i + 2] || words[i + 3] <= words[i])
            return false;
    return words[MODULE_UNIT_FILES] - words[MODULE_NAMES] >= words[MODULE_NAMES + 1] &&
           words[MODULE_MIN_PC] < words[MODULE_MAX_PC] &&
           words[MODULE_TEXT] <= words[MODULE_MIN_PC] &&
           file_offset_of(loader->binary, words[MODULE_HEADER], SPC_GO_MAX_HEADER, &offset);
}

static spc_error *search_range(struct loader *loader, uint64_t address, uint64_t size, bool *found)
{
    size_t word = spc_binary_word_size(loader->binary);
    SPC_TRY(read_memory(loader, address, size));
    relocate(loader, address, &loader->scratch);
    spc_cursor at = spc_binary_cursor(loader->binary, &loader->scratch);
    for (spc_cursor_bytes(&at, -address % word); spc_cursor_left(&at) && !*found;
         spc_cursor_bytes(&at, word))
        *found = is_module_data(loader, at);
    return NULL;
}

static spc_error *find_module_data(struct loader *loader, bool *found)
{
    const spc_binary *binary = loader->binary;
    const spc_section *section = spc_binary_section(binary, ".go.module");
    if (section || (section = spc_binary_section(binary, ".noptrdata")))
        SPC_TRY(search_range(loader, section->address, section->size, found));
    SPC_VEC_EACH (segment, &binary->segments)
        if (!*found && (segment->p_flags & PF_W))
            SPC_TRY(search_range(loader, segment->p_vaddr, segment->p_filesz, found));
    return NULL;
}

static spc_error *load_functions(struct loader *loader)
{
    spc_go_table *table = loader->table;
    const uint64_t *module = loader->module;
    uint64_t start = module[MODULE_HEADER];
    SPC_TRY(read_memory(loader, start,
                        module[MODULE_FUNCTIONS] + module[MODULE_FUNCTIONS + 1] - start));
    relocate(loader, start, &loader->scratch);
    if (!spc_go_table_parse(table, keep_scratch(loader, &table->table_bytes)))
        return spc_fail(SPC_ERROR_UNSUPPORTED,
                        "its table of Go functions is damaged, or of an unknown version");
    table->text = table->magic == SPC_GO_1_16 ? 0 : module[MODULE_TEXT];
    if (spc_go_entry_at(table, 0) != module[MODULE_MIN_PC])
        return damaged();
    /* An external linker may put stubs between the parts of a very large program's code. */
    if (spc_go_entry_at(table, table->function_count) != module[MODULE_MAX_PC])
        return spc_fail(SPC_ERROR_UNSUPPORTED,
                        "its table of Go functions does not match the layout of its code");
    return NULL;
}

static bool function_with_tree(const spc_go_table *table, uint64_t index, spc_go_function *out)
{
    return spc_go_function_at(table, index, out) && out->inline_tree != SPC_GO_NO_TREE &&
           out->inline_table;
}

/* With the right base, a tree starts with a call that the function itself makes. */
static spc_error *is_tree_base(struct loader *loader, uint64_t base, bool *is_base)
{
    enum {
        SAMPLES = 16
    };
    const spc_go_table *table = loader->table;
    unsigned tried = 0, fitting = 0;
    for (uint64_t i = 0; i < table->function_count && tried < SAMPLES; i++) {
        spc_go_function function;
        spc_go_call call;
        if (!function_with_tree(table, i, &function))
            continue;
        SPC_TRY(read_memory(loader, base + function.inline_tree, spc_go_call_size(table)));
        tried++;
        fitting += spc_go_read_call(table, &function,
                                    spc_binary_cursor(loader->binary, &loader->scratch), &call) &&
                   call.name != (const char *)table->names.at &&
                   spc_go_call_index(table, &function, function.entry + call.call_site) < 0;
    }
    *is_base = fitting > tried * 3 / 4;
    return NULL;
}

static spc_error *read_trees(struct loader *loader, uint64_t base)
{
    spc_go_table *table = loader->table;
    spc_go_function function, last = {0};
    table->first_tree = SPC_GO_NO_TREE;
    for (uint64_t i = 0; i < table->function_count; i++) {
        if (!function_with_tree(table, i, &function))
            continue;
        table->first_tree = SPC_MIN(table->first_tree, function.inline_tree);
        if (function.inline_tree >= last.inline_tree)
            last = function;
    }
    SPC_TRY(read_memory(loader, base + table->first_tree,
                        last.inline_tree - table->first_tree + spc_go_tree_size(table, &last)));
    table->trees = keep_scratch(loader, &table->tree_bytes);
    return NULL;
}

/* Releases of one layout differ in which word is the base, so each is tried. */
static spc_error *load_trees(struct loader *loader)
{
    loader->table->trees = spc_cursor_make(NULL, 0, false);
    if (loader->table->magic == SPC_GO_1_16)
        return read_trees(loader, 0);
    for (size_t i = MODULE_FIRST_DATA_BASE; i < MODULE_WORDS; i++) {
        bool is_base;
        SPC_TRY(is_tree_base(loader, loader->module[i], &is_base));
        if (is_base)
            return read_trees(loader, loader->module[i]);
    }
    return NULL;
}

static spc_error *load(struct loader *loader)
{
    bool found = false;
    SPC_TRY(read_relocations(loader));
    SPC_TRY(find_module_data(loader, &found));
    if (!found)
        return NULL;
    SPC_TRY(load_functions(loader));
    return load_trees(loader);
}

/* A failure is kept too, since the unwinder asks for the table at each new address. */
struct index {
    spc_go_table table;
    spc_error *problem;
};

static spc_error *build_index(void *data, void *binary, size_t *size)
{
    struct index *index = data;
    struct loader loader = {binary, &index->table};
    spc_error *error = load(&loader);
    spc_buffer_free(&loader.relocations);
    spc_buffer_free(&loader.scratch);
    *size = loader.memory;
    if (spc_error_code(error) == SPC_ERROR_NO_MEMORY || spc_error_code(error) == SPC_ERROR_IO)
        return error;
    index->problem = error;
    return NULL;
}

static void destroy_index(void *data)
{
    struct index *index = data;
    free(index->table.table_bytes);
    free(index->table.tree_bytes);
    spc_error_destroy(index->problem);
    free(index);
}

static bool may_be_go(const spc_binary *binary)
{
    static const char *const marks[] = {".gopclntab", ".go.buildinfo", ".noptrdata"};
    for (size_t i = 0; i < SPC_COUNT(marks); i++)
        if (spc_binary_section(binary, marks[i]))
            return !binary->is_debug_only;
    return !binary->sections.count;
}

spc_error *spc_binary_go_table(spc_binary *binary, const spc_go_table **out)
{
    static const spc_index_type type = {SPC_INDEX_GO_TABLE, sizeof(struct index), build_index,
                                        destroy_index};
    *out = NULL;
    if (!may_be_go(binary))
        return NULL;
    void *data;
    SPC_TRY(spc_cached_file_index(binary->file, &type, binary, &data));
    const struct index *index = data;
    if (index->problem)
        return spc_fail(spc_error_code(index->problem), "%s", spc_error_message(index->problem));
    *out = index->table.function_count ? &index->table : NULL;
    return NULL;
}
