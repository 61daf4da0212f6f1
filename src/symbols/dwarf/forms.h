/* The encodings of values, which DWARF calls forms. */
#ifndef SPC_SYMBOLS_DWARF_FORMS_H
#define SPC_SYMBOLS_DWARF_FORMS_H

#include "base/cursor.h"

/* What a unit's header says about the sizes of its values. */
typedef struct spc_dwarf_format {
    uint8_t version, address_size, offset_size;
} spc_dwarf_format;

/* A constant, an address, an offset or an index, as the form tells. */
typedef struct spc_dwarf_value {
    uint16_t form;   /* 0 for a value that is absent. */
    uint64_t number; /* Of a string that stands in place, its offset in the section. */
} spc_dwarf_value;

#define SPC_FORM_VARIABLE 255

/* The bytes that a value takes, or SPC_FORM_VARIABLE. */
uint8_t spc_form_size(unsigned form, spc_dwarf_format format);

/* Reads a value that lies at `offset` in its section. An unknown form is an overrun. */
spc_dwarf_value spc_form_read(spc_cursor *cursor, unsigned form, spc_dwarf_format format,
                              uint64_t offset);

/* Signed LEB128, modulo 2^64. */
static inline uint64_t spc_dwarf_signed(spc_cursor *cursor)
{
    uint64_t value = 0, weight = 1;
    uint8_t byte;
    do {
        byte = spc_cursor_u8(cursor);
        value += (byte & 0x7fU) * weight;
        weight <<= 7;
    } while (byte & 0x80);
    return byte & 0x40 ? value - weight : value;
}

/* Reads the length that starts a unit, which also tells the size of its offsets. */
static inline uint64_t spc_dwarf_length(spc_cursor *cursor, spc_dwarf_format *format)
{
    uint32_t length = spc_cursor_u32(cursor);
    format->offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? spc_cursor_u64(cursor) : length;
}

#endif
