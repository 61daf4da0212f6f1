/* Loads a file's unwinding tables. */
#include "binaries/cfi.h"

#include "binaries/symtab.h"

struct loaded_cfi {
    spc_cfi cfi;
    spc_buffer bytes;
};

struct loaded_arm_tables {
    spc_arm_tables tables;
    spc_buffer index, entries;
};

/* Gives a segment as if it were a section. Its size is 0 when there is none of that type. */
static spc_error *find_segment(const spc_binary *binary, uint32_t type, spc_section *out)
{
    int fd;
    Elf *elf;
    GElf_Phdr header;
    *out = (spc_section){.name = "", .type = SHT_PROGBITS};
    SPC_TRY(spc_elf_begin(binary->file, &fd, &elf));
    for (int i = 0; !out->size && gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == type) {
            out->address = header.p_vaddr;
            out->offset = header.p_offset;
            out->size = header.p_filesz;
        }
    }
    spc_elf_detach(fd, elf);
    elf_end(elf);
    return NULL;
}

/* Gives what lies between an address and the end of its segment, as if it were a section. */
static spc_section rest_of_segment(const spc_binary *binary, uint64_t address)
{
    spc_section rest = {.name = "", .type = SHT_PROGBITS, .address = address};
    SPC_VEC_EACH (segment, &binary->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (into < segment->p_filesz) {
            rest.offset = segment->p_offset + into;
            rest.size = segment->p_filesz - into;
        }
    }
    return rest;
}

/* Without section headers, .eh_frame is found as the program does: through .eh_frame_hdr. */
static spc_error *find_bare_eh_frame(const spc_binary *binary, spc_section *out)
{
    uint8_t bytes[12];
    SPC_TRY(find_segment(binary, PT_GNU_EH_FRAME, out));
    const size_t size = (size_t)SPC_MIN(out->size, sizeof bytes);
    if (!size)
        return NULL;
    SPC_TRY(spc_cached_file_read(binary->file, out->offset, bytes, size));
    const spc_cfi header = {.bytes = spc_cursor_make(bytes, size, binary->is_big_endian),
                            .address = out->address,
                            .word_size = (unsigned)spc_binary_word_size(binary)};
    spc_cursor fields = header.bytes;
    const uint8_t version = spc_cursor_u8(&fields), encoding = spc_cursor_u8(&fields);
    spc_cursor_u16(&fields);
    *out = rest_of_segment(binary, spc_cfi_read_address(&header, &fields, encoding));
    if (version != 1 || fields.overrun)
        out->size = 0;
    return NULL;
}

static spc_error *load_cfi(struct loaded_cfi *loaded, const spc_binary *binary,
                           spc_cfi_section which, const spc_section *section, size_t *size)
{
    spc_cfi *cfi = &loaded->cfi;
    if (section && section->size)
        SPC_TRY(spc_error_keep_fatal(spc_section_read(binary, section, &loaded->bytes)));
    *cfi = (spc_cfi){spc_binary_cursor(binary, &loaded->bytes), section ? section->address : 0,
                     which, (unsigned)spc_binary_word_size(binary)};
    SPC_TRY(spc_cfi_index(cfi, binary->code_start));
    *size = loaded->bytes.size + spc_spans_memory(&cfi->fdes);
    return NULL;
}

static spc_error *build_eh_frame(void *index, void *context, size_t *size)
{
    const spc_binary *binary = context;
    const spc_section *section = spc_binary_section(binary, ".eh_frame");
    spc_section bare;
    if (!binary->sections.count) {
        spc_error *error = find_bare_eh_frame(binary, &bare);
        section = error ? NULL : &bare;
        SPC_TRY(spc_error_keep_fatal(error));
    }
    return load_cfi(index, binary, SPC_CFI_EH_FRAME, section, size);
}

static spc_error *build_debug_frame(void *index, void *binary, size_t *size)
{
    return load_cfi(index, binary, SPC_CFI_DEBUG_FRAME, spc_binary_section(binary, ".debug_frame"),
                    size);
}

static void destroy_cfi(void *index)
{
    struct loaded_cfi *loaded = index;
    SPC_VEC_FREE(&loaded->cfi.fdes);
    spc_buffer_free(&loaded->bytes);
    free(loaded);
}

spc_error *spc_binary_cfi(spc_binary *binary, spc_cfi_section section, const spc_cfi **out)
{
    static const spc_index_type types[] = {
        {SPC_INDEX_EH_FRAME, sizeof(struct loaded_cfi), build_eh_frame, destroy_cfi},
        {SPC_INDEX_DEBUG_FRAME, sizeof(struct loaded_cfi), build_debug_frame, destroy_cfi}};
    void *index;
    SPC_TRY(spc_cached_file_index(binary->file, &types[section], binary, &index));
    *out = &((struct loaded_cfi *)index)->cfi;
    return NULL;
}

spc_error *spc_binary_fdes(spc_binary *binary, const spc_spans **out)
{
    const spc_cfi *cfi;
    SPC_TRY(spc_binary_cfi(binary, SPC_CFI_EH_FRAME, &cfi));
    *out = &cfi->fdes;
    return NULL;
}

static spc_error *read_arm_tables(struct loaded_arm_tables *loaded, const spc_binary *binary)
{
    spc_section index, entries = {0};
    SPC_TRY(find_segment(binary, PT_ARM_EXIDX, &index));
    if (!index.size)
        return NULL;
    const spc_section *named = spc_binary_section(binary, ".ARM.extab");
    if (named)
        entries = *named;
    /* Without section headers, they are somewhere in the index's segment. */
    SPC_VEC_EACH (segment, &binary->segments)
        if (!binary->sections.count && index.address - segment->p_vaddr < segment->p_filesz)
            entries = rest_of_segment(binary, segment->p_vaddr);
    loaded->tables.index_address = index.address;
    loaded->tables.entries_address = entries.address;
    SPC_TRY(spc_section_read(binary, &index, &loaded->index));
    return entries.size ? spc_section_read(binary, &entries, &loaded->entries) : NULL;
}

static spc_error *build_arm_tables(void *index, void *binary, size_t *size)
{
    struct loaded_arm_tables *loaded = index;
    SPC_TRY(spc_error_keep_fatal(read_arm_tables(loaded, binary)));
    loaded->tables.index = spc_binary_cursor(binary, &loaded->index);
    loaded->tables.entries = spc_binary_cursor(binary, &loaded->entries);
    *size = loaded->index.size + loaded->entries.size;
    return NULL;
}

static void destroy_arm_tables(void *index)
{
    struct loaded_arm_tables *loaded = index;
    spc_buffer_free(&loaded->index);
    spc_buffer_free(&loaded->entries);
    free(loaded);
}

spc_error *spc_binary_arm_tables(spc_binary *binary, const spc_arm_tables **out)
{
    static const spc_index_type type = {SPC_INDEX_FDES, sizeof(struct loaded_arm_tables),
                                        build_arm_tables, destroy_arm_tables};
    void *index;
    SPC_TRY(spc_cached_file_index(binary->file, &type, binary, &index));
    *out = &((struct loaded_arm_tables *)index)->tables;
    return NULL;
}
