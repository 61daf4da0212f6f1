/* Any bytes are a .debug_line section. Every sequence must then begin with a row, in order. */
#include "memory_file.h"

#include "symbols/dwarf/line_table.h"

static void check_sequence(const spc_line_table *table, const spc_span *sequence)
{
    size_t first = sequence->value ? table->row_ends.items[sequence->value - 1] : 0;
    size_t end = table->row_ends.items[sequence->value];
    if (first >= end || end > table->rows.count ||
        table->rows.items[first].start != sequence->start)
        abort();
    for (size_t i = first + 1; i < end; i++)
        if (table->rows.items[i].start <= table->rows.items[i - 1].start)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const spc_binary binary = {.code_start = 0x1000, .code_end = UINT64_MAX};
    spc_line_table table = {0};
    spc_error *error = spc_line_table_parse(&table, &binary, spc_cursor_make(data, size, false), 0);
    for (size_t i = 0; !error && i < table.sequences.count; i++)
        check_sequence(&table, &table.sequences.items[i]);
    spc_error_destroy(error);
    spc_line_table_free(&table);
    return 0;
}
