/* Function boundaries from .eh_frame, which stripping leaves in place. */
#include "binaries/symtab.h"

#include "base/hash.h"

#include <dwarf.h>

struct reader {
    const spc_binary *binary;
    const spc_section *section;
    spc_buffer bytes;
    spc_map encoding_of_cie;
};

/* libdw gives an FDE's addresses only as bytes. No compiler writes them as LEB128. */
static uint64_t read_encoded(const struct reader *reader, spc_cursor *cursor, unsigned encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = encoding & 7 ? sizes[encoding & 7] : spc_binary_word_size(reader->binary);
    uint64_t place = reader->section->address + (uint64_t)(cursor->at - reader->bytes.data);
    uint64_t value = spc_cursor_uint(cursor, size);
    if ((encoding & DW_EH_PE_signed) && size && size < 8 && value >> (8 * size - 1))
        value -= (uint64_t)1 << 8 * size;
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        value += place;
    return reader->binary->is_64_bit ? value : (uint32_t)value;
}

static uint32_t address_encoding(const struct reader *reader, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    spc_cursor data = spc_cursor_make(cie->augmentation_data, cie->augmentation_data_size,
                                      reader->binary->is_big_endian);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return spc_cursor_u8(&data);
        if (*letter == 'L')
            spc_cursor_u8(&data);
        else if (*letter == 'P')
            read_encoded(reader, &data, spc_cursor_u8(&data));
    }
    return DW_EH_PE_absptr;
}

static spc_error *add_fde(const struct reader *reader, const Dwarf_FDE *fde, spc_spans *spans)
{
    uint32_t encoding = spc_map_get(&reader->encoding_of_cie, fde->CIE_pointer);
    if ((encoding & ~0x0fU) > DW_EH_PE_pcrel || fde->end < fde->start)
        return NULL;
    spc_cursor fields =
        spc_cursor_make(fde->start, (size_t)(fde->end - fde->start), reader->binary->is_big_endian);
    uint64_t start = read_encoded(reader, &fields, encoding);
    uint64_t size = read_encoded(reader, &fields, encoding & 0x0f);
    if (fields.overrun || start < reader->binary->code_start)
        return NULL;
    return SPC_VEC_PUSH(spans, spc_span_make(start, size, 0));
}

static spc_error *read_entries(struct reader *reader, spc_spans *spans)
{
    const unsigned char ident[EI_NIDENT] = {
        [EI_CLASS] = reader->binary->is_64_bit ? ELFCLASS64 : ELFCLASS32,
        [EI_DATA] = reader->binary->is_big_endian ? ELFDATA2MSB : ELFDATA2LSB};
    SPC_TRY(spc_section_read(reader->binary, reader->section, &reader->bytes));
    Elf_Data data = {.d_buf = reader->bytes.data, .d_size = reader->bytes.size};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(ident, &data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry))
            SPC_TRY(
                spc_map_add(&reader->encoding_of_cie, at, address_encoding(reader, &entry.cie)));
        else
            SPC_TRY(add_fde(reader, &entry.fde, spans));
    }
    return spc_spans_sort(spans);
}

static spc_error *build_fdes(void *index, void *binary, size_t *size)
{
    struct reader reader = {binary, spc_binary_section(binary, ".eh_frame")};
    spc_error *error = reader.section ? read_entries(&reader, index) : NULL;
    spc_buffer_free(&reader.bytes);
    spc_map_free(&reader.encoding_of_cie);
    *size = spc_spans_memory(index);
    return error;
}

static void destroy_fdes(void *index)
{
    SPC_VEC_FREE((spc_spans *)index);
    free(index);
}

spc_error *spc_binary_fdes(spc_binary *binary, const spc_spans **out)
{
    static const spc_index_type type = {SPC_INDEX_FDES, sizeof(spc_spans), build_fdes,
                                        destroy_fdes};
    void *index;
    spc_error *error = spc_cached_file_index(binary->file, &type, binary, &index);
    *out = index;
    return error;
}
