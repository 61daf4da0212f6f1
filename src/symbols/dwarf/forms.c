#include "symbols/dwarf/forms.h"

#include <dwarf.h>

uint8_t spc_form_size(unsigned form, spc_dwarf_format format)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return format.address_size;
    case DW_FORM_ref_addr:
        return format.version < 3 ? format.address_size : format.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return format.offset_size;
    default:
        return SPC_FORM_VARIABLE;
    }
}

static uint64_t read_fixed(spc_cursor *cursor, size_t size)
{
    if (size == 3) {
        uint64_t first = spc_cursor_u8(cursor), rest = spc_cursor_u16(cursor);
        return cursor->swap != SPC_HOST_BIG_ENDIAN ? first << 16 | rest : rest << 8 | first;
    }
    if (size && size <= 8)
        return spc_cursor_uint(cursor, size);
    spc_cursor_bytes(cursor, size);
    return 0;
}

static uint64_t read_variable(spc_cursor *cursor, unsigned form, uint64_t offset)
{
    switch (form) {
    case DW_FORM_string:
        spc_cursor_string(cursor);
        return offset;
    case DW_FORM_sdata:
        return spc_dwarf_signed(cursor);
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return spc_cursor_varint(cursor);
    case DW_FORM_block:
    case DW_FORM_exprloc:
        spc_cursor_bytes(cursor, spc_cursor_varint(cursor));
        return 0;
    case DW_FORM_block1:
        spc_cursor_bytes(cursor, spc_cursor_u8(cursor));
        return 0;
    case DW_FORM_block2:
    case DW_FORM_block4:
        spc_cursor_bytes(cursor, spc_cursor_uint(cursor, form == DW_FORM_block2 ? 2 : 4));
        return 0;
    default:
        spc_cursor_fail(cursor);
        return 0;
    }
}

spc_dwarf_value spc_form_read(spc_cursor *cursor, unsigned form, spc_dwarf_format format,
                              uint64_t offset)
{
    if (form == DW_FORM_indirect) {
        const uint8_t *start = cursor->at;
        form = (unsigned)spc_cursor_varint(cursor);
        offset += (size_t)(cursor->at - start);
    }
    uint8_t size = spc_form_size(form, format);
    return (spc_dwarf_value){(uint16_t)form, size == SPC_FORM_VARIABLE
                                                 ? read_variable(cursor, form, offset)
                                                 : read_fixed(cursor, size)};
}
