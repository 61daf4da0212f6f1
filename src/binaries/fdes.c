/* Reads and indexes the entries of a CFI section. */
#include "binaries/cfi.h"

#include <dwarf.h>

enum {
    ENCODING_FORMAT = 0x0f,
    ENCODING_BASE = 0x70,
    LONGEST_AUGMENTATION = 16
};

#define NO_CIE UINT64_MAX

int64_t spc_cfi_read_signed(spc_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = spc_cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return (int64_t)(byte & 0x40 ? value | UINT64_MAX << SPC_MIN(shift + 7, 63) : value);
    }
    spc_cursor_fail(cursor);
    return 0;
}

static uint64_t read_number(const spc_cfi *cfi, spc_cursor *cursor, unsigned encoding)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_signed:
        return spc_cursor_uint(cursor, cfi->word_size);
    case DW_EH_PE_uleb128:
        return spc_cursor_varint(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)spc_cfi_read_signed(cursor);
    case DW_EH_PE_udata2:
        return spc_cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)spc_cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return spc_cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)spc_cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return spc_cursor_u64(cursor);
    default:
        spc_cursor_fail(cursor);
        return 0;
    }
}

uint64_t spc_cfi_read_address(const spc_cfi *cfi, spc_cursor *cursor, unsigned encoding)
{
    uint64_t place = cfi->address + (uint64_t)(cursor->at - cfi->bytes.at);
    uint64_t value = read_number(cfi, cursor, encoding);
    if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
        value += place;
    else if (encoding & ENCODING_BASE)
        spc_cursor_fail(cursor);
    return cfi->word_size == 8 ? value : (uint32_t)value;
}

struct entry {
    spc_cursor body;
    uint64_t cie_offset; /* NO_CIE for a CIE itself. */
    uint64_t next;
};

/* Returns false at the end of the table. */
static bool read_entry(const spc_cfi *cfi, uint64_t offset, struct entry *entry)
{
    spc_cursor rest = cfi->bytes;
    spc_cursor_bytes(&rest, offset);
    uint64_t length = spc_cursor_u32(&rest);
    const bool is_long = length == UINT32_MAX;
    if (is_long)
        length = spc_cursor_u64(&rest);
    const uint64_t id_offset = (uint64_t)(rest.at - cfi->bytes.at);
    entry->body = spc_cursor_take(&rest, length);
    entry->next = id_offset + length;
    uint64_t id = is_long ? spc_cursor_u64(&entry->body) : spc_cursor_u32(&entry->body);
    if (cfi->section == SPC_CFI_EH_FRAME)
        entry->cie_offset = id ? id_offset - id : NO_CIE;
    else
        entry->cie_offset = !is_long && id == UINT32_MAX ? NO_CIE : id;
    return !rest.overrun && (length || cfi->section == SPC_CFI_DEBUG_FRAME);
}

/* A letter that is not known has data of unknown size, which hides that of the letters after it. */
static bool read_augmentation(const spc_cfi *cfi, const char *letters, spc_cursor *body,
                              spc_cie *cie)
{
    cie->is_signal_frame = strchr(letters, 'S') != NULL;
    cie->has_augmentation_data = *letters == 'z';
    if (!cie->has_augmentation_data)
        return strspn(letters, "S") == strlen(letters);
    spc_cursor data = spc_cursor_take(body, spc_cursor_varint(body));
    for (letters++; *letters; letters++) {
        if (*letters == 'R')
            cie->address_encoding = spc_cursor_u8(&data);
        else if (*letters == 'L')
            spc_cursor_u8(&data);
        else if (*letters == 'P')
            read_number(cfi, &data, spc_cursor_u8(&data));
        else if (*letters != 'S' && *letters != 'B' && *letters != 'G')
            break;
    }
    return !data.overrun;
}

static bool read_cie(const spc_cfi *cfi, uint64_t offset, spc_cie *cie)
{
    struct entry entry;
    if (!read_entry(cfi, offset, &entry) || entry.cie_offset != NO_CIE)
        return false;
    spc_cursor *body = &entry.body;
    const uint8_t version = spc_cursor_u8(body);
    if (!memchr(body->at, 0, SPC_MIN(spc_cursor_left(body), LONGEST_AUGMENTATION)))
        return false;
    const char *letters = spc_cursor_string(body);
    *cie = (spc_cie){.address_encoding = DW_EH_PE_absptr};
    if (version >= 4) {
        cie->address_encoding = spc_cursor_u8(body) == 8 ? DW_EH_PE_udata8 : DW_EH_PE_udata4;
        spc_cursor_u8(body); /* The size of a segment selector. */
    }
    cie->code_alignment = spc_cursor_varint(body);
    cie->data_alignment = spc_cfi_read_signed(body);
    cie->return_column = version == 1 ? spc_cursor_u8(body) : spc_cursor_varint(body);
    const bool is_known = read_augmentation(cfi, letters, body, cie);
    cie->instructions = *body;
    return is_known && !body->overrun && version >= 1 && version <= 4;
}

/* fde->cie must have been read. */
static bool read_fde(const spc_cfi *cfi, spc_cursor body, spc_fde *fde)
{
    fde->start = spc_cfi_read_address(cfi, &body, fde->cie.address_encoding);
    fde->size = spc_cfi_read_address(cfi, &body, fde->cie.address_encoding & ENCODING_FORMAT);
    if (fde->cie.has_augmentation_data)
        spc_cursor_bytes(&body, spc_cursor_varint(&body));
    fde->instructions = body;
    return !body.overrun;
}

spc_error *spc_cfi_index(spc_cfi *cfi, uint64_t lowest)
{
    struct entry entry;
    spc_fde fde;
    uint64_t known_cie = NO_CIE;
    for (uint64_t at = 0; at <= INT32_MAX && read_entry(cfi, at, &entry); at = entry.next) {
        if (entry.cie_offset == NO_CIE)
            continue;
        if (entry.cie_offset != known_cie)
            known_cie = read_cie(cfi, entry.cie_offset, &fde.cie) ? entry.cie_offset : NO_CIE;
        if (known_cie != NO_CIE && read_fde(cfi, entry.body, &fde) && fde.start >= lowest)
            SPC_TRY(SPC_VEC_PUSH(&cfi->fdes, spc_span_make(fde.start, fde.size, (uint32_t)at)));
    }
    return spc_spans_sort(&cfi->fdes);
}

bool spc_cfi_find(const spc_cfi *cfi, uint64_t address, spc_fde *fde)
{
    const spc_span *span = spc_spans_find(&cfi->fdes, address);
    struct entry entry;
    return span && read_entry(cfi, span->value, &entry) &&
           read_cie(cfi, entry.cie_offset, &fde->cie) && read_fde(cfi, entry.body, fde);
}

bool spc_cfi_first(const spc_cfi *cfi, spc_fde *fde)
{
    struct entry entry;
    for (uint64_t at = 0; read_entry(cfi, at, &entry); at = entry.next)
        if (entry.cie_offset != NO_CIE)
            return read_cie(cfi, entry.cie_offset, &fde->cie) && read_fde(cfi, entry.body, fde);
    return false;
}
