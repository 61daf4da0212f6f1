/* Lookups in Go's table. The layouts are those of src/runtime/symtab.go in Go's source. */
#include "binaries/go_table_layout.h"

/* Which of a function's further tables, and of its further data, describe inlining. */
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

static spc_cursor from(spc_cursor part, uint64_t offset)
{
    spc_cursor_bytes(&part, offset);
    return part;
}

/* Before Go 1.18 the table holds addresses, and from then on 32-bit distances. */
static size_t reference_size(const spc_go_table *table)
{
    return table->magic == SPC_GO_1_16 ? table->word_size : 4;
}

bool spc_go_table_parse(spc_go_table *table, spc_cursor bytes)
{
    spc_cursor header = bytes;
    table->magic = spc_cursor_u32(&header);
    uint16_t padding = spc_cursor_u16(&header);
    table->quantum = spc_cursor_u8(&header);
    table->word_size = spc_cursor_u8(&header);
    if ((table->magic != SPC_GO_1_16 && table->magic != SPC_GO_1_18 &&
         table->magic != SPC_GO_1_20) ||
        padding || !table->quantum || (table->word_size != 4 && table->word_size != 8))
        return false;
    table->function_count = spc_cursor_uint(&header, table->word_size);
    /* The number of files, then the start of the text, which Go 1.26 leaves at 0. */
    spc_cursor_take_array(&header, table->magic == SPC_GO_1_16 ? 1 : 2, table->word_size);
    spc_cursor *parts[] = {&table->names, &table->unit_files, &table->files, &table->pc_tables,
                           &table->functions};
    for (size_t i = 0; i < SPC_COUNT(parts); i++) {
        *parts[i] = from(bytes, spc_cursor_uint(&header, table->word_size));
        if (parts[i]->overrun)
            return false;
    }
    return !header.overrun && table->function_count &&
           table->function_count < spc_cursor_left(&table->functions) / (2 * reference_size(table));
}

/* The function table is a list of pairs: an entry, and the offset of the function's record. */
static spc_cursor pair_at(const spc_go_table *table, uint64_t index)
{
    return from(table->functions, index * 2 * reference_size(table));
}

uint64_t spc_go_entry_at(const spc_go_table *table, uint64_t index)
{
    spc_cursor pair = pair_at(table, index);
    return table->text + spc_cursor_uint(&pair, reference_size(table));
}

/* Returns NULL for a text that is empty or outside the table. */
static const char *text_at(spc_cursor part, uint32_t offset)
{
    return offset < spc_cursor_left(&part) && part.at[offset] ? (const char *)part.at + offset
                                                              : NULL;
}

static uint64_t read_tree_reference(const spc_go_table *table, spc_cursor data, unsigned count)
{
    size_t size = reference_size(table);
    if (count <= FUNCDATA_INLINE_TREE)
        return SPC_GO_NO_TREE;
    spc_cursor_bytes(&data, (size_t)(data.at - table->functions.at) % size); /* To align them. */
    spc_cursor_take_array(&data, FUNCDATA_INLINE_TREE, size);
    uint64_t tree = spc_cursor_uint(&data, size);
    uint64_t none = table->magic == SPC_GO_1_16 ? 0 : UINT32_MAX;
    return data.overrun || tree == none ? SPC_GO_NO_TREE : tree;
}

bool spc_go_function_at(const spc_go_table *table, uint64_t index, spc_go_function *out)
{
    size_t size = reference_size(table);
    spc_cursor pair = from(pair_at(table, index), size);
    spc_cursor record = from(table->functions, spc_cursor_uint(&pair, size));
    uint64_t end = spc_go_entry_at(table, index + 1);
    *out = (spc_go_function){.entry = table->text + spc_cursor_uint(&record, size)};
    out->size = end - out->entry;
    out->name = text_at(table->names, spc_cursor_u32(&record));
    spc_cursor_bytes(&record, 8); /* The size of the arguments, and where deferred calls return. */
    out->sp_table = spc_cursor_u32(&record);
    out->file_table = spc_cursor_u32(&record);
    out->line_table = spc_cursor_u32(&record);
    uint32_t table_count = spc_cursor_u32(&record);
    out->first_file = spc_cursor_u32(&record);
    if (table->magic == SPC_GO_1_20)
        out->start_line = spc_cursor_u32(&record);
    spc_cursor_u8(&record); /* An id for some of the runtime's functions, which releases change. */
    out->flags = spc_cursor_u8(&record);
    spc_cursor_u8(&record);
    unsigned data_count = spc_cursor_u8(&record);
    spc_cursor tables = spc_cursor_take_array(&record, table_count, 4);
    spc_cursor_take_array(&tables, PCDATA_INLINE_INDEX, 4);
    out->inline_table = spc_cursor_u32(&tables);
    out->inline_tree = read_tree_reference(table, record, data_count);
    return !record.overrun && out->name && out->entry == spc_go_entry_at(table, index) &&
           out->entry <= end;
}

bool spc_go_find_function(const spc_go_table *table, uint64_t address, spc_go_function *out)
{
    uint64_t low = 0, high = table->function_count;
    if (address < spc_go_entry_at(table, low) || address >= spc_go_entry_at(table, high))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(spc_go_entry_at(table, middle) <= address ? &low : &high) = middle;
    }
    return spc_go_function_at(table, low, out);
}

/* A pc table is a list of runs of code, each with a change of value and a length. */
struct run {
    spc_cursor rest;
    uint64_t end; /* From the function's entry. */
    uint32_t value;
};

static struct run before_first_run(const spc_go_table *table, uint32_t offset)
{
    return (struct run){from(table->pc_tables, offset ? offset : UINT64_MAX), 0, UINT32_MAX};
}

static inline bool next_run(const spc_go_table *table, struct run *run)
{
    uint32_t change = (uint32_t)spc_cursor_zigzag(&run->rest);
    /* No change ends the table, except in the first run. */
    if (!change && run->end)
        return false;
    run->value += change;
    run->end += (uint64_t)(uint32_t)spc_cursor_varint(&run->rest) * table->quantum;
    return !run->rest.overrun;
}

/* Negative where the table has nothing. */
static int32_t value_at(const spc_go_table *table, const spc_go_function *function, uint32_t offset,
                        uint64_t address)
{
    for (struct run run = before_first_run(table, offset); next_run(table, &run);)
        if (address - function->entry < run.end)
            return (int32_t)run.value;
    return -1;
}

bool spc_go_sp_delta(const spc_go_table *table, const spc_go_function *function, uint64_t address,
                     uint32_t *delta)
{
    int32_t value = value_at(table, function, function->sp_table, address);
    *delta = (uint32_t)SPC_MAX(value, 0);
    return value >= 0;
}

int32_t spc_go_call_index(const spc_go_table *table, const spc_go_function *function,
                          uint64_t address)
{
    return value_at(table, function, function->inline_table, address);
}

uint64_t spc_go_tree_size(const spc_go_table *table, const spc_go_function *function)
{
    int64_t last = -1;
    for (struct run run = before_first_run(table, function->inline_table); next_run(table, &run);)
        last = SPC_MAX(last, (int32_t)run.value);
    return (uint64_t)(last + 1) * spc_go_call_size(table);
}

bool spc_go_read_call(const spc_go_table *table, const spc_go_function *function, spc_cursor entry,
                      spc_go_call *out)
{
    spc_cursor_bytes(&entry, table->magic == SPC_GO_1_20 ? 4 : 12);
    uint32_t name = spc_cursor_u32(&entry);
    out->name = text_at(table->names, name);
    out->call_site = spc_cursor_u32(&entry);
    out->start_line = table->magic == SPC_GO_1_20 ? spc_cursor_u32(&entry) : 0;
    return !entry.overrun && out->name && (!name || !out->name[-1]) &&
           out->call_site < function->size;
}

static spc_go_level place_at(const spc_go_table *table, const spc_go_function *function,
                             uint64_t address)
{
    int32_t file = value_at(table, function, function->file_table, address);
    int32_t line = value_at(table, function, function->line_table, address);
    if (file < 0)
        return (spc_go_level){0};
    spc_cursor slot =
        from(table->unit_files, ((uint64_t)function->first_file + (uint32_t)file) * 4);
    uint32_t offset = spc_cursor_u32(&slot);
    const char *name = slot.overrun ? NULL : text_at(table->files, offset);
    return (spc_go_level){.file = name, .line = name && line > 0 ? (uint32_t)line : 0};
}

bool spc_go_walk_next(spc_go_walk *walk, spc_go_level *level)
{
    const spc_go_table *table = walk->table;
    const spc_go_function *function = walk->function;
    if (walk->is_done)
        return false;
    *level = place_at(table, function, walk->address);
    int32_t index = spc_go_call_index(table, function, walk->address);
    if (index < 0) {
        level->name = function->name;
        level->start_line = function->start_line;
        walk->is_done = true;
        return true;
    }
    spc_cursor tree = from(table->trees, function->inline_tree - table->first_tree);
    spc_go_call call;
    if ((uint32_t)index >= walk->bound || function->inline_tree == SPC_GO_NO_TREE ||
        !spc_go_read_call(table, function, from(tree, (uint64_t)index * spc_go_call_size(table)),
                          &call))
        return false;
    level->name = call.name;
    level->start_line = call.start_line;
    walk->address = function->entry + call.call_site;
    walk->bound = (uint32_t)index;
    return true;
}
