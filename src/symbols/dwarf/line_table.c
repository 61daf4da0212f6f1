/*
 * Runs a unit's line program. Its sequences are kept apart, since they may overlap: linkers move
 * discarded functions to address 0, and fold identical ones.
 */
#include "symbols/dwarf/line_table.h"

#include <dwarf.h>

struct header {
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range, opcode_base;
    const uint8_t *operand_counts; /* Of the opcodes from 1 to below opcode_base. */
};

struct machine {
    spc_line_table *table;
    const spc_binary *binary;
    struct header header;
    spc_cursor program;
    size_t first_row; /* Of the open sequence. */
    uint64_t address;
    uint64_t last_address; /* That a row was given for. */
    uint32_t file, line;
};

static spc_error *damaged(void)
{
    return spc_fail(SPC_ERROR_CORRUPT, "its line table is damaged");
}

static spc_error *read_header(struct machine *machine, spc_cursor bytes, uint64_t offset)
{
    struct header *header = &machine->header;
    const uint8_t *origin = bytes.at;
    spc_dwarf_format format;
    spc_cursor unit = spc_cursor_take(&bytes, spc_dwarf_length(&bytes, &format));
    format.version = (uint8_t)spc_cursor_u16(&unit);
    format.address_size = format.version >= 5 ? spc_cursor_u8(&unit) : 0;
    spc_cursor_bytes(&unit, format.version >= 5); /* The size of a segment. */
    spc_cursor fields = spc_cursor_take(&unit, spc_cursor_uint(&unit, format.offset_size));
    header->instruction_size = spc_cursor_u8(&fields);
    spc_cursor_bytes(&fields, format.version >= 4 ? 2 : 1); /* VLIW operations, and is_stmt. */
    header->line_base = (int8_t)spc_cursor_u8(&fields);
    header->line_range = spc_cursor_u8(&fields);
    header->opcode_base = spc_cursor_u8(&fields);
    header->operand_counts = spc_cursor_bytes(&fields, (uint64_t)header->opcode_base - 1);
    SPC_TRY(spc_line_table_parse_files(machine->table, &fields, format,
                                       offset + (size_t)(fields.at - origin)));
    machine->program = unit;
    bool is_known = format.version >= 2 && format.version <= 5;
    return is_known && !fields.overrun && header->line_range ? NULL : damaged();
}

/* Keeps the open sequence, unless it is that of discarded code. */
static spc_error *close_sequence(struct machine *machine, uint64_t end)
{
    spc_line_table *table = machine->table;
    size_t first = machine->first_row;
    uint64_t start = first < table->rows.count ? table->rows.items[first].start : end;
    if (start >= end || start < machine->binary->code_start || start >= machine->binary->code_end) {
        table->rows.count = first;
        return NULL;
    }
    SPC_TRY(SPC_VEC_PUSH(&table->sequences,
                         spc_span_make(start, end - start, (uint32_t)table->row_ends.count)));
    machine->first_row = table->rows.count;
    return SPC_VEC_PUSH(&table->row_ends, table->rows.count);
}

static spc_error *add_row(struct machine *machine)
{
    spc_spans *rows = &machine->table->rows;
    if (rows->count > machine->first_row) {
        if (machine->address == rows->items[rows->count - 1].start)
            rows->count--;
        else if (machine->address < machine->last_address) /* Forbidden; the search needs order. */
            SPC_TRY(close_sequence(machine, machine->last_address));
    }
    machine->last_address = machine->address;
    spc_span row = {machine->address, machine->line <= INT32_MAX ? machine->line : 0,
                    machine->file};
    if (rows->count > machine->first_row) {
        const spc_span *last = &rows->items[rows->count - 1];
        if (last->size == row.size && last->value == row.value)
            return NULL;
    }
    return SPC_VEC_PUSH(rows, row);
}

static void reset(struct machine *machine)
{
    machine->address = 0;
    machine->file = machine->line = 1;
}

static void advance(struct machine *machine, uint64_t instructions)
{
    machine->address += instructions * machine->header.instruction_size;
}

static spc_error *run_extended(struct machine *machine)
{
    spc_cursor body = spc_cursor_take(&machine->program, spc_cursor_varint(&machine->program));
    uint8_t opcode = spc_cursor_u8(&body);
    if (opcode == DW_LNE_set_address) {
        machine->address = spc_cursor_uint(&body, spc_cursor_left(&body));
    } else if (opcode == DW_LNE_end_sequence) {
        SPC_TRY(close_sequence(machine, machine->address));
        reset(machine);
    }
    if (body.overrun)
        spc_cursor_fail(&machine->program);
    return NULL;
}

static spc_error *run_opcode(struct machine *machine)
{
    const struct header *header = &machine->header;
    spc_cursor *program = &machine->program;
    unsigned opcode = spc_cursor_u8(program);
    if (opcode >= header->opcode_base) {
        opcode -= header->opcode_base;
        advance(machine, opcode / header->line_range);
        machine->line += (uint32_t)header->line_base + opcode % header->line_range;
        return add_row(machine);
    }
    switch (opcode) {
    case 0:
        return run_extended(machine);
    case DW_LNS_copy:
        return add_row(machine);
    case DW_LNS_advance_pc:
        advance(machine, spc_cursor_varint(program));
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (255U - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += spc_cursor_u16(program);
        break;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)spc_dwarf_signed(program);
        break;
    case DW_LNS_set_file:
        machine->file = (uint32_t)spc_cursor_varint(program);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            spc_cursor_varint(program);
    }
    return NULL;
}

spc_error *spc_line_table_parse(spc_line_table *table, const spc_binary *binary, spc_cursor bytes,
                                uint64_t offset)
{
    struct machine machine = {table, binary};
    SPC_TRY(read_header(&machine, bytes, offset));
    reset(&machine);
    while (spc_cursor_left(&machine.program))
        SPC_TRY(run_opcode(&machine));
    if (machine.program.overrun)
        return damaged();
    SPC_TRY(close_sequence(&machine, machine.address));
    return spc_spans_sort(&table->sequences);
}

spc_error *spc_line_table_read(spc_line_table *table, const spc_dwarf_unit *unit,
                               spc_line_workspace *work)
{
    const spc_dwarf_section *section = unit->sections.of[SPC_DEBUG_LINE];
    spc_dwarf_value offset = unit->values.of[SPC_AT_STMT_LIST];
    if (table->is_read || !offset.form)
        return NULL;
    spc_dwarf_format format;
    spc_cursor start = spc_dwarf_at(unit->reader, section, offset.number, SPC_DWARF_SMALL_ITEM);
    const uint8_t *origin = start.at;
    uint64_t size = spc_dwarf_length(&start, &format);
    size += (size_t)(start.at - origin);
    spc_cursor bytes = spc_dwarf_range(unit->reader, section, offset.number, size, &work->program);
    SPC_TRY(spc_dwarf_check(unit->reader));
    spc_error *error = spc_line_table_parse(table, section->binary, bytes, offset.number);
    if (error)
        spc_line_table_free(table);
    table->is_read = !error;
    return error;
}

size_t spc_line_table_memory(const spc_line_table *table)
{
    return spc_spans_memory(&table->rows) + spc_spans_memory(&table->sequences) +
           table->row_ends.capacity * sizeof(size_t) + table->arena.total +
           (table->files.capacity + table->folders.capacity) * sizeof(spc_line_file);
}

void spc_line_table_free(spc_line_table *table)
{
    SPC_VEC_FREE(&table->rows);
    SPC_VEC_FREE(&table->row_ends);
    SPC_VEC_FREE(&table->sequences);
    SPC_VEC_FREE(&table->files);
    SPC_VEC_FREE(&table->folders);
    spc_arena_free(&table->arena);
}
