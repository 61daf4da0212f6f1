/*
 * Runs a unit's line program. libdw would sort the rows of all sequences into one list, but
 * sequences overlap: linkers move discarded functions to address 0, and fold identical ones.
 */
#include "symbols/dwarf/unit.h"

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
    uint32_t file, line;
};

static bool read_header(struct machine *machine, spc_cursor section)
{
    struct header *header = &machine->header;
    uint64_t size = spc_cursor_u32(&section);
    size_t offset_size = size == UINT32_MAX ? 8 : 4;
    spc_cursor unit = spc_cursor_take(&section, offset_size == 8 ? spc_cursor_u64(&section) : size);
    unsigned version = spc_cursor_u16(&unit);
    spc_cursor_bytes(&unit, version >= 5 ? 2 : 0); /* The sizes of an address and a segment. */
    spc_cursor fields = spc_cursor_take(&unit, spc_cursor_uint(&unit, offset_size));
    header->instruction_size = spc_cursor_u8(&fields);
    spc_cursor_bytes(&fields, version >= 4 ? 2 : 1); /* VLIW operations, and is_stmt. */
    header->line_base = (int8_t)spc_cursor_u8(&fields);
    header->line_range = spc_cursor_u8(&fields);
    header->opcode_base = spc_cursor_u8(&fields);
    header->operand_counts = spc_cursor_bytes(&fields, (uint64_t)header->opcode_base - 1);
    machine->program = unit;
    return !fields.overrun && header->line_range;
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
        uint64_t last = rows->items[rows->count - 1].start;
        if (machine->address == last)
            rows->count--;
        else if (machine->address < last) /* DWARF forbids it, and the search needs order. */
            SPC_TRY(close_sequence(machine, last));
    }
    uint32_t line = machine->line <= INT32_MAX ? machine->line : 0;
    return SPC_VEC_PUSH(rows, (spc_span){machine->address, line, machine->file});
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

/* Signed LEB128, modulo 2^32. */
static uint32_t read_signed(spc_cursor *cursor)
{
    uint32_t value = 0, weight = 1;
    uint8_t byte;
    do {
        byte = spc_cursor_u8(cursor);
        value += (byte & 0x7fU) * weight;
        weight <<= 7;
    } while (byte & 0x80);
    return byte & 0x40 ? value - weight : value;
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
        machine->line += read_signed(program);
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

spc_error *spc_line_table_read_rows(spc_line_table *table, const spc_dwarf_image *image,
                                    uint64_t offset)
{
    struct machine machine = {table, image->binary};
    spc_cursor section = spc_dwarf_image_section(image, ".debug_line");
    spc_cursor_bytes(&section, offset);
    bool is_sound = read_header(&machine, section);
    reset(&machine);
    while (is_sound && spc_cursor_left(&machine.program))
        SPC_TRY(run_opcode(&machine));
    if (!is_sound || machine.program.overrun)
        return spc_fail(SPC_ERROR_CORRUPT, "its line table is damaged");
    SPC_TRY(close_sequence(&machine, machine.address));
    return spc_spans_sort(&table->sequences);
}
